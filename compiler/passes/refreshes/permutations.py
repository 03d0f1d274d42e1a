"""At order 1, runs the rounds of a permutation such as Keccak's without randoms.

It looks for a loop whose steps are linear and one to one, or layers of `x ^ (p & q)` on whole
elements of an array. Such a loop becomes a function that verify/composition/uniform.py describes.
"""

from dataclasses import replace
from itertools import groupby, product

import networkx as nx

from maskc.compiler.ir import linear, walk
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.linear import Array, Bits, Linear, Literal, NotLinear
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import INDEX, Kind, Word
from maskc.compiler.options import Strategy
from maskc.compiler.passes.analysis import costs
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.refreshes import reasons
from maskc.compiler.passes.refreshes.leaves import applied, refresh_of_array
from maskc.compiler.passes.rewriting.emitter import index

_MOST_BITS = 4096
_LARGEST_ROW = 8
"""The most elements that may depend on each other, since both orders of each one's operands are
tried."""
_CLEARING = 4
"""Cycles for each limb of the array in each layer: two stores for each share."""

_Gate = tuple[Literal, ...]
"""x, p and q; or x alone."""


def keep_uniform(program: ir.Program, library: Library) -> None:
    options = library.options
    if options.order != 1 or options.strategy is not Strategy.AUTO:
        return
    for function in masked_functions(program):
        for block in list(walk.blocks(function.body)):
            for position, s in enumerate(block):
                if isinstance(s, ir.For) and (s.trips or 0) > 1:
                    try:
                        block[position] = _Rounds(s, f"{function.name}_rounds", library).call()
                    except NotLinear:
                        continue


def _expect(holds: object) -> None:
    if not holds:
        raise NotLinear


def _function(name: str, block: ir.Block, at: Location) -> ir.Call:
    """Its statements keep their values, so only one of the two places may stay in the program."""
    params = walk.free(block)
    args = (ir.Place(p) if isinstance(p, ir.Buffer) else p for p in params)
    return ir.Call(ir.Function(name, params, block, at), tuple(args), at=at)


class _Rounds:
    def __init__(self, loop: ir.For, name: str, library: Library) -> None:
        self._loop, self._name, self._library = loop, name, library
        outer = [item for item in walk.free([loop]) if item.secret]
        inner = [s.buffer for s in loop.body if isinstance(s, ir.Declare)]
        _expect(len(outer) == len(inner) == 1 and isinstance(state := outer[0], ir.Buffer))
        assert isinstance(state, ir.Buffer)
        self._state, self._other = state, inner[0]
        shapes = {(b.type, b.length, b.kind) for b in (state, self._other)}
        _expect(
            shapes == {(state.type, state.length, Kind.BOOLEAN)} and isinstance(state.type, Word)
        )
        _expect(0 < state.type.width * (state.length or 0) <= _MOST_BITS)
        _expect(state.access is Access.INOUT and state.type.width % 32 == 0)

    def call(self) -> ir.Call:
        loop, state, steps = self._loop, self._state, list[ir.Statement]()
        live, gates, layers = state, 0, 0
        for s in self._calls():
            spare = self._other if live is state else state
            after, layer = self._run(s, live, spare)
            _expect(len(after) == 1)
            ((target, words),) = after.items()
            if layer:
                _expect(target is spare)
                steps += [self._clear(spare)] * self._library.options.hardened
                steps.append(self._layer(s, live, spare, _oriented(layer)))
                gates, layers = gates + sum(len(gate) > 1 for gate in layer), layers + 1
            else:
                _expect(linear.is_invertible([x for bits in words for x in bits]))
                steps.append(s)
            live = target
        random, length = costs.Costs.of(self._library.options).random, state.length or 0
        clearing = _CLEARING * self._library.options.hardened
        saved = (loop.trips or 0) * (gates * random - layers * length * clearing) - length * random
        _expect(live is state and saved > 0)
        own = replace(state)
        refresh = ir.Function(f"{self._name}_refresh", [own], [], loop.at)
        refresh.body.append(refresh_of_array(refresh, own, own, self._library, reasons.UNIFORM))
        first = ir.Call(refresh, (ir.Place(state),), at=loop.at)
        body = [first, ir.Declare(self._other, at=loop.at), replace(loop, body=steps)]
        call = _function(self._name, body, loop.at)
        call.function.uniform = True
        return call

    def _calls(self) -> list[ir.Call]:
        """The body, with each stretch between its calls as a function."""
        found: list[ir.Call] = []
        body = (s for s in self._loop.body if not isinstance(s, ir.Declare))
        for calls, group in groupby(body, lambda s: isinstance(s, ir.Call)):
            stretch = list(group)
            if not calls:
                stretch = [_function(f"{self._name}_step", stretch, stretch[0].at)]
            found += (s for s in stretch if isinstance(s, ir.Call))
        inside = {v for s in walk.statements(self._loop.body) for v in walk.defined(s)}
        _expect(all(inside.isdisjoint(walk.used(s)) for s in found))
        return found

    def _run(
        self, s: ir.Call, live: ir.Buffer, spare: ir.Buffer
    ) -> tuple[dict[ir.Buffer, list[Bits]], list[_Gate]]:
        """The arrays that it writes; and if it has products, a gate for each element."""
        state, callee = self._state, s.function
        size, products = state.type.width * (state.length or 0), dict[int, tuple[int, int]]()

        def multiply(apply: ir.Apply, operands: list[Bits]) -> Bits:
            word = apply.results[0].type
            _expect(apply.gadget is self._library.product(Kind.BOOLEAN, word, pini=True))
            first = len(products)
            for pair in zip(*operands, strict=True):
                products[linear.FIRST << size + len(products)] = pair
            return tuple(linear.FIRST << size + n for n in range(first, len(products)))

        names: dict[ir.Buffer, ir.Buffer] = {}
        for param, arg in zip(callee.params, s.args, strict=True):
            if param.secret:
                _expect(isinstance(arg, ir.Place) and not (arg.offset or arg.index))
                assert isinstance(param, ir.Buffer) and isinstance(arg, ir.Place)
                _expect(param.length == state.length and arg.buffer not in names.values())
                names[param] = arg.buffer
        _expect(not callee.sharewise and callee.claim is None)
        empty: Array = [None] * (state.length or 0)
        arrays = {p: [*(linear.variables(live) if b is live else empty)] for p, b in names.items()}
        Linear(multiply).run(callee.body, arrays)
        written = {names[p]: arrays[p] for p in walk.written(callee.body) if p in names}
        _expect(all(all(array) for array in written.values()))
        after = {buffer: [bits or () for bits in array] for buffer, array in written.items()}
        if not products:
            return after, []
        known = linear.literals(live)
        return after, [_gate(bits, products, size, known) for bits in after.get(spare, ())]

    def _clear(self, array: ir.Buffer) -> ir.Call:
        own, at = replace(array, access=Access.OUT), self._loop.at
        function = ir.Function(
            f"{self._name}_clear", [own], _zeros(own, own.length or 0, None, at), at
        )
        return ir.Call(function, (ir.Place(array),), at=at)

    def _layer(self, s: ir.Call, live: ir.Buffer, spare: ir.Buffer, gates: list[_Gate]) -> ir.Call:
        library, word, at = self._library, live.type, s.function.at
        source, target = replace(live, access=Access.INOUT), replace(spare, access=Access.OUT)
        hardened, body = library.options.hardened, list[ir.Statement]()
        wires: dict[Literal, ir.Value] = {}
        row, counter, start = _period(gates), ir.Value(INDEX, name="row"), ir.Value(INDEX)
        body.append(ir.Compute(Op.MUL, (start,), (counter, index(row)), at=at))

        def wire(literal: Literal) -> ir.Value:
            if literal not in wires:
                (element, flipped), value = literal, ir.Value(word, Kind.BOOLEAN, shares=range(2))
                if flipped:
                    body.append(ir.Compute(Op.NOT, (value,), (wire((element, False)),), at=at))
                else:
                    body.append(ir.Load(value, ir.Place(source, element, start), at=at))
                wires[literal] = value
            return wires[literal]

        for element, gate in enumerate(gates[:row]):
            operands = tuple(map(wire, gate))
            result = operands[0]
            if len(gate) > 1:
                result = ir.Value(word, Kind.BOOLEAN, shares=range(2), isolated=hardened)
                body.append(applied(library.leaf("reversible.toffoli", word), result, operands, at))
            body.append(ir.Store(ir.Place(target, element, start), result, at=at))
        body += _zeros(source, row * hardened, start, at)
        body = [ir.For(counter, index(0), index(len(gates) // row), body, at=at)]
        function = ir.Function(f"{self._name}_layer", [target, source], body, at)
        return ir.Call(function, (ir.Place(spare), ir.Place(live)), at=s.at)


def _zeros(array: ir.Buffer, count: int, start: ir.Value | None, at: Location) -> ir.Block:
    zero = ir.const(array.type, 0)
    return [ir.Store(ir.Place(array, k, start), zero, at=at) for k in range(count)]


def _period(gates: list[_Gate]) -> int:
    """The length of the shortest rows that are all alike, and use only their own elements."""

    def repeats(row: int) -> bool:
        local = [[(k - n // row * row, flip) for k, flip in gate] for n, gate in enumerate(gates)]
        inside = all(0 <= k < row for gate in local for k, _ in gate)
        return inside and local == local[:row] * (len(gates) // row)

    return next(filter(repeats, range(1, len(gates) + 1)))


def _gate(
    bits: Bits, products: dict[int, tuple[int, int]], size: int, known: dict[Bits, Literal]
) -> _Gate:
    """Each bit must be the same bit of x, and of p and q in at most one product."""
    limit = linear.FIRST << size
    terms = [products.get(form - form % limit) for form in bits]
    columns = [tuple(form % limit for form in bits)]
    if any(form >= limit for form in bits):
        _expect(all(terms))
        columns += zip(*filter(None, terms), strict=True)
    _expect(all(column in known for column in columns))
    gate = tuple(known[column] for column in columns)
    _expect(len({element for element, _ in gate}) == len(gate))
    return gate


def _oriented(gates: list[_Gate]) -> list[_Gate]:
    """With p and q exchanged wherever that is needed to keep the sharing uniform."""
    _expect(sorted(gate[0][0] for gate in gates) == list(range(len(gates))))
    pairs = {x[0]: (rest[0], rest[1]) for x, *rest in gates if rest}
    graph = nx.Graph((k, operand[0]) for k, pair in pairs.items() for operand in pair)
    for row in (sorted(row & pairs.keys()) for row in nx.connected_components(graph)):
        _expect(len(row) <= _LARGEST_ROW)
        orders = product(*((pairs[k], pairs[k][::-1]) for k in row))
        tried = (dict(zip(row, order, strict=True)) for order in orders)
        _expect(found := next(filter(linear.permutes_shares, tried), {}))
        pairs |= found
    return [(gate[0], *pairs.get(gate[0][0], ())) for gate in gates]
