"""Checks that a function is a gadget graph at all, as docs/architecture.md defines it.

The calculus takes every Compute to be share-wise and all control to be public. This is where that
is established.
"""

from collections import Counter

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import EFFECTS, SHIFTS, Op
from maskc.compiler.ir.types import Claim, Kind
from maskc.verify.composition import nodes
from maskc.verify.composition.demand import Rejection

_ANY_WIRES = {
    Kind.BOOLEAN: frozenset({Op.COPY, Op.XOR, Op.NOT, Op.RESIZE, Op.EXTEND}),
    Kind.ARITH: frozenset({Op.COPY, Op.ADD, Op.SUB, Op.NEG, Op.NOT}),
}
_EITHER_OPERAND = {Kind.BOOLEAN: frozenset({Op.AND}), Kind.ARITH: frozenset({Op.MUL})}
_FIRST_OPERAND = {Kind.BOOLEAN: SHIFTS, Kind.ARITH: frozenset({Op.SHL})}


def check_graph(function: ir.Function, shares: int, hardened: bool) -> None:
    everywhere = range(shares)
    for param in function.params:
        if isinstance(param, ir.Value) and param.secret and param.shares != everywhere:
            raise Rejection(f"parameter `{param.name}` is not on all share indices", function.at)
    _check_block(function, function.body, set(function.params), everywhere)
    if hardened:
        _check_isolation(function)


def check_one_share(function: ir.Function) -> None:
    """The body of a share-wise gadget, or of a function that one calls."""
    for s in walk.statements(function.body):
        _check_flow(s)
        is_effect = isinstance(s, ir.Compute) and (s.op in EFFECTS or s.op is Op.SHARE)
        is_gadget = isinstance(s, ir.Apply | ir.RefreshArray)
        _require(
            not (is_effect or is_gadget),
            "code for one share may not use a gadget, `random`, `reveal`, `refresh` or `share`",
            s,
        )


def _require(holds: bool, message: str, s: ir.Statement) -> None:
    if not holds:
        raise Rejection(message, s.at)


def _check_flow(s: ir.Statement) -> None:
    """No secret steers control or an address, and only a leaf makes one public."""
    steering = walk.used(s)
    match s:
        case ir.Compute():
            steering = ()
            if any(arg.secret for arg in s.args):
                _require(all(r.secret for r in s.results), "a secret becomes public here", s)
        case ir.Apply():
            steering = ()
        case ir.Load():
            _require(s.result.secret >= s.place.buffer.secret, "a secret is loaded as public", s)
        case ir.Store():
            steering = steering[1:]
            _require(s.place.buffer.secret >= s.value.secret, "a secret is stored as public", s)
        case ir.Call():
            steering = tuple(a.index for a in s.args if isinstance(a, ir.Place) and a.index)
            _check_arguments(s)
        case ir.Group() | ir.Reserve() | ir.Draw():
            _require(False, "this statement belongs to a later stage", s)
    _require(
        not any(value.secret for value in steering), "a secret is an index, bound or condition", s
    )


def _check_arguments(s: ir.Call) -> None:
    _require(len(s.args) == len(s.function.params), "the call has the wrong arguments", s)
    for param, arg in zip(s.function.params, s.args, strict=True):
        if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
            fits = param.secret == arg.buffer.secret
        else:
            fits = isinstance(param, ir.Value) and isinstance(arg, ir.Value)
            fits = fits and not (isinstance(arg, ir.Value) and arg.secret and not param.secret)
        _require(fits, f"the argument for `{param.name}` does not have its secrecy", s)


def _check_block(
    function: ir.Function, block: ir.Block, visible: set[nodes.Wire], everywhere: range
) -> None:
    """`visible` holds the wires in scope: a demand on any other would be lost."""
    introduced: list[nodes.Wire] = []
    for s in block:
        _check_flow(s)
        for value in walk.used(s):
            _require(not value.secret or value in visible, "a wire is used out of its scope", s)
        for buffer, access in walk.accesses(s):
            if buffer.secret:
                _require(buffer in visible, f"`{buffer.name}` is used out of its scope", s)
                _require(buffer.kind in _ANY_WIRES, f"`{buffer.name}` has no sharing", s)
                read_only = buffer.access is Access.IN and buffer in function.params
                _require(access is Access.IN or not read_only, f"`{buffer.name}` is read-only", s)
        made = nodes.wires([s.buffer] if isinstance(s, ir.Declare) else walk.defined(s))
        for wire in made:
            _require(wire not in visible, "a wire is defined twice", s)
            if isinstance(wire, ir.Value):
                _require(_is_wire(wire, everywhere), "a secret has no sharing or no indices", s)
        visible.update(made)
        introduced += made
        _check_node(function, s, everywhere)
        for child in walk.children(s):
            _check_block(function, child, visible, everywhere)
    visible.difference_update(introduced)


def _is_wire(value: ir.Value, everywhere: range) -> bool:
    return value.kind in _ANY_WIRES and bool(value.shares) and _within(value.shares, everywhere)


def _within(inner: range, outer: range) -> bool:
    return inner.step == 1 and outer.start <= inner.start and inner.stop <= outer.stop


def _check_node(function: ir.Function, s: ir.Statement, everywhere: range) -> None:
    match s:
        case ir.Compute(op=Op.RANDOM):
            fits = len(everywhere) == 1 or (s.result.secret and s.result.shares == everywhere)
            _require(fits, "a random secret must be on all share indices", s)
        case ir.Compute() if any(arg.secret for arg in s.args):
            _require(_is_sharewise(s), f"`{s.op.value}` is not share-wise on these wires", s)
        case ir.Load() if s.place.buffer.secret:
            fits = s.result.kind is s.place.buffer.kind and s.result.shares == everywhere
            _require(fits, "a load changes the sharing", s)
        case ir.Store() if s.value.secret:
            _require(s.value.kind is s.place.buffer.kind, "a store changes the sharing", s)
        case ir.Call():
            for param, arg in zip(s.function.params, s.args, strict=True):
                given = arg.buffer if isinstance(arg, ir.Place) else arg
                fits = given.kind in (Kind.PUBLIC, param.kind)
                _require(fits, f"the argument for `{param.name}` has another sharing", s)
            if s.function.sealed:
                _check_sealed(function, s)
        case ir.Apply():
            _check_leaf(s)
        case ir.RefreshArray():
            _check_refresh(function, s)


def _is_sharewise(s: ir.Compute) -> bool:
    operands = [arg for arg in s.args if arg.secret]
    result, first = s.result, s.args[0]
    if s.op in EFFECTS or len(s.results) != 1:
        return False
    if s.op is Op.SHARE:
        index = s.args[1]
        return isinstance(index, ir.Const) and result.shares == range(index.bits, index.bits + 1)
    if not all(_within(operand.shares, result.shares) for operand in operands):
        return False
    if len(result.shares) == 1 or s.op is Op.RELABEL:
        return True
    if any(operand.kind is not result.kind for operand in operands):
        return False
    if s.op is Op.SELECT:
        return not first.secret
    if s.op is Op.RESIZE and result.type.width <= first.type.width:
        return True
    return (
        s.op in _ANY_WIRES[result.kind]
        or (s.op in _EITHER_OPERAND[result.kind] and len(operands) == 1)
        or (s.op in _FIRST_OPERAND[result.kind] and operands == [first])
    )


def _check_leaf(s: ir.Apply) -> None:
    gadget, indices = s.gadget, nodes.span(s)
    fits = (
        len(s.args) == len(gadget.inputs)
        and len(s.results) == len(gadget.outputs)
        and all(
            arg.type == port.type and arg.kind in (Kind.PUBLIC, port.kind)
            for arg, port in zip(s.args, gadget.inputs, strict=True)
        )
        and all(
            (result.type, result.kind) == (port.type, port.kind)
            and (not result.secret or result.shares == indices)
            for result, port in zip(s.results, gadget.outputs, strict=True)
        )
    )
    _require(fits, f"these wires do not fit the ports of `{gadget.name}`", s)


def _check_refresh(function: ir.Function, s: ir.RefreshArray) -> None:
    ports = (*s.gadget.inputs, *s.gadget.outputs)
    _require(
        nodes.is_refresh(s.gadget) and len(ports) == 2, f"`{s.gadget.name}` is no SNI refresh", s
    )
    for port, buffer in zip(ports, (s.source, s.target), strict=True):
        fits = (buffer.type, buffer.kind) == (port.type, port.kind)
        _require(fits, f"`{buffer.name}` does not fit the ports of `{s.gadget.name}`", s)
    _require_whole(function, s.target, s.length, s)


def _check_sealed(caller: ir.Function, s: ir.Call) -> None:
    """One isolated refresh, which is given nothing but its buffers and fills its target."""
    callee = s.function
    match callee.body:
        case [ir.RefreshArray(isolated=True) as inner]:
            params = [p for p in (inner.target, inner.source, inner.length) if p in callee.params]
            _require([*dict.fromkeys(params)] == callee.params, "it is given other data", s)
            _check_refresh(callee, inner)
            length = s.args[-1] if inner.length in params else inner.length
            _require_whole(caller, nodes.sealed_buffers(s)[0], length, s)
        case _:
            _require(False, "a sealed function is one isolated refresh", s)


def _require_whole(
    function: ir.Function, target: ir.Buffer, length: ir.Value | ir.Place, s: ir.Statement
) -> None:
    if target.length is None:
        whole = length is function.params[function.params.index(target) + 1]
    else:
        whole = isinstance(length, ir.Const) and length.bits == target.length
    _require(whole, f"the refresh does not cover all of `{target.name}`", s)


def _check_isolation(function: ir.Function) -> None:
    uses: Counter[nodes.Wire] = Counter()
    loaded: set[ir.Value] = set()
    for s in walk.statements(function.body):
        if isinstance(s, ir.RefreshArray) and s.isolated:
            _require(not uses[s.source], f"`{s.source.name}` is used before it is refreshed", s)
        if isinstance(s, ir.Load):
            loaded.add(s.result)
        uses.update(buffer for buffer, _ in walk.accesses(s))
        for value in (value for value in walk.used(s) if value.isolated):
            uses[value] += 1
            if not isinstance(s, ir.Apply) or uses[value] > 1:
                raise Rejection("an isolated wire may be used by one leaf only", s.at)
            # A result may overwrite this very buffer, so no demand on it may reach the buffer.
            stops = s.gadget.claim in (Claim.SNI, Claim.MIMO_SNI)
            _require(stops or value not in loaded, "an isolated input must go to an SNI leaf", s)
