"""Cuts a very long straight line into functions, so that time and stack grow no faster than it.

Wires pass from one part to the next in arrays, whose places are used again once a wire is dead.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import effects
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Kind, Scalar
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis.wires import is_product, masked_functions

_LONGEST_LINE = {True: 2500, False: 192}
_PART = {True: 256, False: 48}
"""The gates in one part, with few shares and with more. With more, a gate takes a hundred bytes of
stack or more."""

_Row = tuple[Scalar, Kind]


def cut_long_lines(program: ir.Program, options: Options) -> None:
    for function in masked_functions(program) if options.order else ():
        statements = list(walk.statements(function.body))
        if sum(map(is_product, statements)) <= _LONGEST_LINE[options.few_shares]:
            continue
        uses = Counter(value for s in statements for value in walk.used(s))
        names = (f"{function.name}_part{number}" for number in count(1))
        for block in list(walk.blocks(function.body)):
            block[:] = [s for line in _lines(block) for s in _cut(line, uses, names, options)]


def _on_wires(s: ir.Statement) -> bool:
    return isinstance(s, ir.Compute) and s.result.secret and not effects(s)


def _lines(block: ir.Block) -> Iterator[ir.Block]:
    """The runs of statements in which all loads and public operations could come first, and all
    stores last."""
    line: ir.Block = []
    stored = False
    for s in block:
        public = isinstance(s, ir.Compute) and not any(v.secret for v in (*s.args, s.result))
        # An export's parameters may be one buffer, so no load passes any store.
        fits = public or _on_wires(s) or isinstance(s, ir.Store)
        if not fits and (stored or not isinstance(s, ir.Load)):
            yield line
            line, stored = [], False
        if fits or isinstance(s, ir.Load):
            line.append(s)
            stored |= isinstance(s, ir.Store)
        else:
            yield [s]
    yield line


def _cut(
    line: ir.Block, uses: Counter[ir.Value], names: Iterator[str], options: Options
) -> ir.Block:
    work = [s for s in line if isinstance(s, ir.Compute) and _on_wires(s)]
    if sum(map(is_product, work)) < 2 * _PART[options.few_shares]:
        return line
    inside = Counter(arg for s in work for arg in s.args)
    inputs = [v for v in walk.free([*work]) if isinstance(v, ir.Value) and v.secret]
    outputs = [s.result for s in work if uses[s.result] > inside[s.result]]
    if any(len(wire.shares) < options.shares for wire in (*inputs, *outputs)):
        return line  # An array holds all the shares.
    ends = {arg: position for position, s in enumerate(work) for arg in s.args}
    ends |= dict.fromkeys(outputs, len(work))
    carrier, at = _Carrier(), work[0].at
    middle: ir.Block = [ir.Store(carrier.take(wire), wire, at=at) for wire in inputs]
    for start, stop in _spans(work, ends, options):
        middle.append(carrier.call(next(names), work[start:stop], ends, stop))
    middle += [ir.Load(wire, carrier.places[wire], at=at) for wire in outputs]
    rest = [s for s in line if not _on_wires(s)]
    first, last = ([s for s in rest if isinstance(s, ir.Store) == side] for side in (False, True))
    return [*first, *carrier.declarations(at), *middle, *last]


def _spans(
    work: list[ir.Compute], ends: dict[ir.Value, int], options: Options
) -> Iterator[tuple[int, int]]:
    """Where to cut. No part ends while a wire on fewer than all the shares is live."""
    start = gates = partial = 0
    for stop, s in enumerate(work, 1):
        gates += is_product(s)
        if len(s.result.shares) < options.shares:
            partial = max(partial, ends.get(s.result, 0))
        if stop == len(work) or (gates >= _PART[options.few_shares] and partial < stop):
            yield start, stop
            start, gates = stop, 0


class _Carrier:
    """One array for each type and sharing."""

    def __init__(self) -> None:
        self.places: dict[ir.Value, ir.Place] = {}
        self._arrays: dict[_Row, ir.Buffer] = {}
        self._free: dict[_Row, list[int]] = defaultdict(list)
        self._params: list[tuple[ir.Buffer, ir.Buffer]] = []

    def take(self, wire: ir.Value) -> ir.Place:
        row = wire.type, wire.kind
        array = self._arrays.setdefault(row, ir.Buffer("carried", wire.type, 0, wire.kind))
        if not self._free[row]:
            self._free[row].append(length := array.length or 0)
            array.length = length + 1
        self.places[wire] = ir.Place(array, self._free[row].pop())
        return self.places[wire]

    def call(
        self, name: str, part: list[ir.Compute], ends: dict[ir.Value, int], stop: int
    ) -> ir.Call:
        at, arrays = part[0].at, dict[ir.Buffer, ir.Buffer]()
        given = [value for value in walk.free([*part]) if isinstance(value, ir.Value)]
        own = {value: replace(value) for value in (*given, *(s.result for s in part))}

        def inner(place: ir.Place) -> ir.Place:
            return ir.Place(arrays.setdefault(place.buffer, replace(place.buffer)), place.offset)

        body: ir.Block = []
        for wire in (value for value in given if value.secret):
            body.append(ir.Load(own[wire], inner(self.places[wire]), at=at))
            if ends[wire] < stop:
                self._free[wire.type, wire.kind].append(self.places[wire].offset)
        for s in part:
            args = tuple(own.get(arg, arg) for arg in s.args)
            body.append(replace(s, results=(own[s.result],), args=args))
        kept = (s.result for s in part if ends.get(s.result, 0) >= stop)
        body += [ir.Store(inner(self.take(wire)), own[wire], at=at) for wire in kept]
        self._params += arrays.items()
        public = [value for value in given if not value.secret]
        function = ir.Function(name, [*arrays.values(), *(own[v] for v in public)], body, at)
        return ir.Call(function, (*map(ir.Place, arrays), *public), at=at)

    def declarations(self, at: Location) -> Iterator[ir.Statement]:
        """Only now are the lengths known. A callee may read any element, so each starts as zero."""
        for array, param in self._params:
            param.length = array.length
        for array in self._arrays.values():
            yield ir.Declare(array, at=at)
            for offset in range(array.length or 0):
                yield ir.Store(ir.Place(array, offset), ir.const(array.type, 0), at=at)
