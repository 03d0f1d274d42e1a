"""The form that a program must have after each pass, whatever the pass did."""

from collections.abc import Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import DIVISIONS, Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Kind, Stage

_ABSENT = {
    Stage.PLAIN: (ir.Group, ir.Reserve, ir.Draw),
    Stage.SHARES: (ir.Group, ir.Reserve, ir.Apply, ir.RefreshArray),
    Stage.MACHINE: (ir.Group, ir.Apply, ir.RefreshArray),
}
_VARIABLE_TIME = DIVISIONS | {Op.CLZ}


def problems(function: ir.Function, stage: Stage) -> Iterator[tuple[Location, str]]:
    return _block(function.body, set(function.params), stage)


def _block(
    block: ir.Block, visible: set[ir.Parameter], stage: Stage
) -> Iterator[tuple[Location, str]]:
    introduced: list[ir.Parameter] = []
    unread: dict[int, tuple[ir.Reserve, set[int]]] = {}
    for s in block:
        used, defined = walk.used(s), walk.defined(s)
        problem = _scope(s, used, visible) or _flow(s, used, stage)
        if stage is not Stage.PLAIN:
            problem = problem or _labels(s, defined, stage)
        if stage is Stage.MACHINE:
            problem = problem or _draws(s, unread)
        if problem:
            yield s.at, problem
        made: tuple[ir.Parameter, ...] = (s.buffer,) if isinstance(s, ir.Declare) else defined
        if not visible.isdisjoint(made):
            yield s.at, "a name is defined twice"
        visible.update(made)
        introduced += made
        for child in walk.children(s):
            yield from _block(child, visible, stage)
        if isinstance(s, ir.For):
            visible.discard(s.counter)
    visible.difference_update(introduced)


def _scope(s: ir.Statement, used: tuple[ir.Value, ...], visible: set[ir.Parameter]) -> str:
    if any(value not in visible and type(value) is not ir.Const for value in used):
        return "a value is used out of its scope"
    if isinstance(s, ir.Call) and len(s.args) != len(s.function.params):
        return "the call has the wrong arguments"
    for buffer, access in () if isinstance(s, ir.Compute) else walk.accesses(s):
        if buffer not in visible and buffer.table is None:
            return f"`{buffer.name}` is used out of its scope"
        if access is not Access.IN and buffer.table is not None:
            return f"the table `{buffer.name}` is written"
    return ""


def _flow(s: ir.Statement, used: tuple[ir.Value, ...], stage: Stage) -> str:
    """No secret steers control or an address, and only a reveal or a leaf makes one public."""
    if isinstance(s, _ABSENT[stage]):
        return f"{type(s).__name__} belongs to another stage"
    match s:
        case ir.Compute():
            opens = not s.result.secret and any(arg.secret for arg in used)
            if opens and not s.pinned and s.op is not Op.REVEAL:
                return f"`{s.op.value}` makes a secret public"
            used = used if stage is Stage.MACHINE and s.op in _VARIABLE_TIME else ()
        case ir.Apply():
            used = ()
        case ir.Load() if s.place.buffer.secret and not s.result.secret:
            return f"a public value is loaded from the secret `{s.place.buffer.name}`"
        case ir.Store():
            used = used[1:]
            if s.value.secret and not s.place.buffer.secret:
                return f"a secret is stored in the public `{s.place.buffer.name}`"
        case ir.Call():
            used = tuple(a.index for a in s.args if isinstance(a, ir.Place) and a.index)
            if any(map(_exposes, s.args, s.function.params)):
                return "an argument is passed with another secrecy"
    return "a secret is an index, a condition or in a division" * any(x.secret for x in used)


def _exposes(arg: ir.Value | ir.Place, param: ir.Parameter) -> bool:
    if isinstance(arg, ir.Value):
        return arg.secret and not param.secret
    read_only = isinstance(param, ir.Buffer) and param.access is Access.IN
    return arg.buffer.secret != param.secret and (arg.buffer.secret or not read_only)


def _labels(s: ir.Statement, defined: tuple[ir.Value, ...], stage: Stage) -> str:
    if any(v.kind is not (Kind.SECRET if v.label else Kind.PUBLIC) for v in defined):
        return "a value must have a label exactly if it is one share"
    if isinstance(s, ir.Call) and any(isinstance(a, ir.Value) and a.secret for a in s.args):
        return "a share is passed by value"
    if isinstance(s, ir.Compute) and not s.pinned:
        for arg in s.args:
            if arg.label and any(arg.label != result.label for result in defined):
                return f"`{s.op.value}` makes {s.result.label} from {arg.label}"
    return ""


def _draws(s: ir.Statement, unread: dict[int, tuple[ir.Reserve, set[int]]]) -> str:
    """`unread` has the bytes of each pool's latest Reserve, within one straight line."""
    if isinstance(s, ir.Call | ir.For | ir.Loop | ir.If):
        unread.clear()
    elif isinstance(s, ir.Reserve):
        unread[s.pool] = s, set(range(s.size))
    elif isinstance(s, ir.Draw):
        reserve, left = unread.get(s.reserve.pool, (None, set()))
        wanted = range(s.offset, s.offset + s.size)
        if reserve is not s.reserve or not left.issuperset(wanted):
            return f"bytes {wanted.start}..{wanted.stop} are not reserved, or are drawn twice"
        # A probe sees the whole word, so the rest of it may serve no other draw.
        left.difference_update(range(wanted.start & ~3, wanted.stop + 3 & ~3))
    return ""
