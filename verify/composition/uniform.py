"""The rule for a function that permutes a uniform sharing, at order 1, and draws nothing for it.

After a refresh, share i of the whole array is uniform whatever the secrets are. A step that maps
the first shares one to one, for any secrets, keeps that so. A single probe then sees nothing, and
the result is as fresh as the refresh made it: the function is SNI, and so PINI.

Share i before a layer of products and share i after it give a secret away together. So nothing may
hold the one and then the other. Each step is a call, which clears the core. A layer's results have
labels of their own, and go to an array that was cleared; and it clears the array that it read.
"""

from itertools import product

from maskc.compiler.ir import linear, walk
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import trace
from maskc.compiler.ir.linear import Array, Bits, Linear, Literal, NotLinear
from maskc.compiler.ir.ops import BITWISE, Op, evaluator
from maskc.compiler.ir.types import BIT, Claim, Kind, Share
from maskc.verify.composition import form
from maskc.verify.composition.demand import Rejection


def check(function: ir.Function, shares: int, hardened: bool) -> None:
    for reached in walk.reachable([function]):
        form.check_graph(reached, shares, False)
    match function.body, [param for param in function.params if param.secret]:
        case [
            ir.Call(function=ir.Function(body=[ir.RefreshArray() as refresh]) as first) as call,
            ir.Declare(buffer=other),
            ir.For(body=steps),
        ], [ir.Buffer(kind=Kind.BOOLEAN) as state] if shares == 2:
            whole = first.params == [refresh.target] and refresh.source is refresh.target
            _require(
                whole and _arrays(call, state) == [state], "it must start with a refresh", call
            )
        case _:
            raise Rejection("a uniform function is a refresh and a loop, at order 1", function.at)
    live, cleared = state, False
    for s in steps:
        if not isinstance(s, ir.Call):
            public = isinstance(s, ir.Compute) and not s.result.secret
            _require(public, "each step must be a call", s)
            continue
        spare = other if live is state else state
        after, gates = _run(s, live, spare, hardened)
        if not gates and live not in after and _is_zero(after.get(spare)):
            cleared = True
        elif gates:
            _check_layer(s, live, after.get(spare, []), gates)
            apart = cleared and _is_zero(after.get(live))
            _require(apart or not hardened, "old and new shares may meet", s)
            live, cleared = spare, hardened
        else:
            live, cleared = (spare, False) if spare in after else (live, cleared)
            forms = [x for bits in _words(after.get(live, [])) for x in bits]
            _require(linear.is_invertible(forms), "this step is not one to one", s)
            _require(len(after) < 2, "a linear step writes one array", s)
    _require(live is state, "the loop must end in the array that it starts in", function.body[-1])


def _require(holds: object, message: str, s: ir.Statement) -> None:
    if not holds:
        raise Rejection(message, s.at)


def _words(array: Array) -> list[Bits]:
    """The bits of each element. One that was not written is unknown: neither zero nor a
    variable."""
    return [bits or (linear.UNKNOWN,) for bits in array]


def _is_zero(array: Array | None) -> bool:
    """Whether a step has written it, and with nothing but zeros."""
    return array is not None and not any(map(any, _words(array)))


def _arrays(s: ir.Call, like: ir.Buffer) -> list[ir.Buffer]:
    """Its secret arguments, which must be whole arrays and all different."""
    found = []
    for param, arg in zip(s.function.params, s.args, strict=True):
        if param.secret:
            if not isinstance(param, ir.Buffer) or not isinstance(arg, ir.Place):
                raise Rejection("a step takes no wire", s.at)
            alike = all((b.type, b.length) == (like.type, like.length) for b in (param, arg.buffer))
            whole = (
                alike and like.length and not (arg.offset or arg.index) and arg.buffer not in found
            )
            _require(whole and not s.function.sharewise, "a step takes whole arrays", s)
            found.append(arg.buffer)
    return found


_Gates = dict[Bits, list[Bits]]
"""For the new variables that stand for a gate's result: its operands."""


def _run(
    s: ir.Call, live: ir.Buffer, spare: ir.Buffer, hardened: bool
) -> tuple[dict[ir.Buffer, Array], _Gates]:
    """Runs one step on symbolic bits. Returns the arrays that it writes, and its gates."""
    gates: _Gates = {}
    width, body = live.type.width, s.function.body

    def gate(apply: ir.Apply, operands: list[Bits]) -> Bits:
        (result,) = apply.results
        _require(_is_toffoli(apply.gadget), "a layer has only Toffoli gates", apply)
        users = (t for t in walk.statements(body) if result in walk.used(t))
        stored = all(isinstance(t, ir.Store) and names.get(t.place.buffer) is spare for t in users)
        _require(
            stored and result.isolated >= hardened, "a gate's result must only be stored", apply
        )
        first = linear.FIRST << width * ((live.length or 0) + len(gates))
        gates[bits := tuple(first << i for i in range(width))] = operands
        return bits

    params = (param for param in s.function.params if isinstance(param, ir.Buffer) and param.secret)
    names = dict(zip(params, _arrays(s, live), strict=True))
    empty: Array = [None] * (live.length or 0)
    arrays = {p: [*(linear.variables(live) if b is live else empty)] for p, b in names.items()}
    try:
        Linear(gate).run(body, arrays)
    except NotLinear:
        raise Rejection("this step is neither linear nor a layer of gates", s.at) from None
    loaded = {names.get(t.place.buffer) for t in walk.statements(body) if isinstance(t, ir.Load)}
    _require(not gates or spare not in loaded, "a layer may not read its results", s)
    written = walk.written(body)
    return {buffer: arrays[param] for param, buffer in names.items() if param in written}, gates


def _check_layer(s: ir.Call, source: ir.Buffer, results: Array, gates: _Gates) -> None:
    known, edges = linear.literals(source), dict[int, tuple[Literal, Literal]]()
    kept = []
    for bits in _words(results):
        operands = [known.get(operand) for operand in gates.pop(bits, [bits])]
        elements = [literal[0] for literal in operands if literal]
        _require(len(set(elements)) == len(operands), "a gate takes three different elements", s)
        kept.append(elements[0])
        if len(operands) > 1 and operands[1] and operands[2]:
            edges[elements[0]] = operands[1], operands[2]
    each_once = not gates and sorted(kept) == list(range(source.length or 0))
    _require(each_once and linear.permutes_shares(edges), "this layer is not one to one", s)


def _is_toffoli(gadget: ir.Gadget) -> bool:
    """Its first share is x0 ^ (p0 & q), bit by bit. The leaf verifier proves the rest."""
    circuit = trace(gadget, 2, True)
    inputs = [value for sharing in circuit.inputs for value in sharing.values]
    steps = circuit.body
    plain = all(s.op in BITWISE | {Op.COPY} and all(a.secret for a in s.args) for s in steps)
    # One probe sees the values of a share index in all the gates, so they must be its own.
    both = (
        s for c in (circuit, trace(gadget, 2, False)) for s in c.body if s.result not in c.results
    )
    indexed = (s for s in both if isinstance(s.result.label, Share))
    plain &= all(a.label == s.result.label for s in indexed for a in s.args)
    if not plain or len(inputs) != 6 or gadget.claim is not Claim.PROBING:
        return False
    for shares in product((0, 1), repeat=6):
        values, (x0, x1, p0, p1, q0, q1) = dict(zip(inputs, shares, strict=True)), shares
        for s in steps:
            values[s.result] = evaluator(s.op, BIT, BIT, len(s.args))(*map(values.get, s.args))
        wanted = [x0 ^ p0 & (q0 ^ q1), x1 ^ p1 & (q0 ^ q1)]
        if [values.get(value) for value in circuit.outputs[0].values] != wanted:
            return False
    return True
