"""The rules that the machine IR must keep by itself, whatever code is made from it."""

from collections.abc import Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.verify.machine.findings import Rule, Site, Violation
from maskc.verify.machine.meaning import OPERATIONS, PUBLIC_ONLY

_Problem = tuple[Rule, str]
_LINE_ENDS = ir.Call | ir.For | ir.Loop | ir.If


def check_labels(function: ir.Function, symbol: str) -> Iterator[Violation]:
    for block in walk.blocks(function.body):
        pools = _Pools()
        for s in block:
            for rule, detail in (*_problems(s), *pools.problems(s)):
                yield Violation(rule, Site(symbol, at=s.at), detail)


def _problems(s: ir.Statement) -> Iterator[_Problem]:
    if any(value.secret != (value.label is not None) for value in walk.defined(s)):
        yield Rule.LABEL, "a value must have a label exactly if it is secret"
    steering = walk.used(s)
    match s:
        case ir.Compute():
            steering = s.args if s.op in PUBLIC_ONLY else ()
            yield from _compute_problems(s)
        case ir.Load() if s.place.buffer.secret and not s.result.secret:
            yield Rule.LABEL, f"a public value is loaded from the secret `{s.place.buffer.name}`"
        case ir.Store():
            steering = steering[1:]
            if s.value.secret and not s.place.buffer.secret:
                yield Rule.LABEL, f"a secret is stored in the public `{s.place.buffer.name}`"
        case ir.Call():
            for param, arg in zip(s.function.params, s.args, strict=True):
                if isinstance(arg, ir.Place) and _exposes(arg.buffer, param):
                    yield Rule.LABEL, f"`{arg.buffer.name}` is passed with another secrecy"
        case ir.Apply() | ir.RefreshArray() | ir.Group():
            yield Rule.LABEL, f"{type(s).__name__} does not belong in the machine IR"
    if any(value.secret for value in steering):
        yield Rule.TIMING, "a secret is used as an index, a condition, an argument or in a division"


def _exposes(buffer: ir.Buffer, param: ir.Value | ir.Buffer) -> bool:
    read_only = isinstance(param, ir.Buffer) and param.access is Access.IN
    return buffer.secret != param.secret and (buffer.secret or not read_only)


def _compute_problems(s: ir.Compute) -> Iterator[_Problem]:
    if s.op not in OPERATIONS:
        yield Rule.LABEL, f"`{s.op.value}` does not belong in the machine IR"
    operands = {arg.label for arg in s.args} - {None}
    if not s.pinned and any(operands - {result.label} for result in s.results):
        names = ", ".join(sorted(map(str, operands)))
        yield Rule.LABEL, f"`{s.op.value}` makes {s.result.label or 'a public value'} from {names}"


class _Pools:
    """The bytes of each pool's latest Reserve that are still unread, within one straight line."""

    def __init__(self) -> None:
        self._unread: dict[int, tuple[ir.Reserve, set[int]]] = {}

    def problems(self, s: ir.Statement) -> Iterator[_Problem]:
        if isinstance(s, _LINE_ENDS):
            self._unread.clear()
        elif isinstance(s, ir.Reserve):
            self._unread[s.pool] = s, set(range(s.size))
        elif isinstance(s, ir.Draw):
            reserve, unread = self._unread.get(s.reserve.pool, (None, set()))
            wanted = range(s.offset, s.offset + s.size)
            if reserve is not s.reserve or not unread.issuperset(wanted):
                yield (
                    Rule.RANDOM,
                    f"bytes {wanted.start}..{wanted.stop} are not reserved, or reused",
                )
            # A probe sees the whole word, so the rest of it may serve no other draw.
            unread.difference_update(range(wanted.start & ~3, wanted.stop + 3 & ~3))
