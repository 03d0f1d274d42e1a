"""Emits a loop as chunks of iterations, each of which goes through the phases in turn."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, INDEX, Kind, Scalar, Word, storage_bytes
from maskc.compiler.passes.analysis import facts
from maskc.compiler.passes.analysis.costs import Costs
from maskc.compiler.passes.analysis.demand import pieces
from maskc.compiler.passes.analysis.iterations import is_recomputed
from maskc.compiler.passes.bitslice.circuits import Circuits, Planes
from maskc.compiler.passes.bitslice.phases import Phases
from maskc.compiler.passes.bitslice.transpose import BLOCK, Shape
from maskc.compiler.passes.lookups.routines import Routines, Table
from maskc.compiler.passes.lookups.span import ones
from maskc.compiler.passes.rewriting.emitter import index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

Transposers = Callable[[Shape, bool], ir.Function]


@dataclass(frozen=True)
class _Run:
    """Neighbouring bits of a value."""

    value: ir.Value
    start: int
    width: int


@dataclass
class _Column:
    """Runs packed into one word for each lane, to be transposed together."""

    runs: list[_Run]
    elements: ir.Place
    direct: bool = False
    """The elements are the program's own array, so that no loop has to move them."""

    @property
    def planes(self) -> int:
        return sum(run.width for run in self.runs)


class Chunks(Rewriter):
    def __init__(
        self,
        phases: Phases,
        blocks: int,
        prices: Costs,
        transposers: Transposers,
        routines: Routines,
    ) -> None:
        super().__init__(range(prices.shares))
        self._prices = prices
        self.overhead = 0
        """Cycles that each iteration spends on being moved about, for each share."""
        self._phases, self._blocks, self._transposers = phases, blocks, transposers
        self._routines = routines
        self._lanes = BLOCK * blocks
        self._plane = Word(self._lanes, vector=self._lanes > 64)
        self._circuits = Circuits(self.out, self._plane)
        self._planes: dict[ir.Value, Planes] = {}
        self._columns: dict[ir.Value, list[_Column]] = {}
        self._extends: dict[ir.Value, tuple[int, bool]] = {}
        self._stashes: dict[ir.Value, ir.Place] = {}
        self._done: set[ir.Statement] = set()
        self._locals: ir.Block = []
        trips = phases.loop.trips
        self._whole = trips is not None and trips % self._lanes == 0
        self._base: ir.Value = index(0)
        self._count: ir.Value = index(self._lanes)
        self._lane: ir.Value = index(0)

    def block(self) -> ir.Block:
        out, loop = self.out, self._phases.loop
        out.at = loop.at
        total = out.binary(Op.SUB, loop.stop, loop.start)
        chunks = out.binary(Op.DIVU, out.binary(Op.ADD, total, self._lanes - 1), self._lanes)
        with out.counting(index(0), chunks, name="chunk") as chunk:
            self._base = out.binary(Op.ADD, loop.start, out.binary(Op.MUL, chunk, self._lanes))
            if not self._whole:
                left = out.binary(Op.SUB, loop.stop, self._base)
                short = out.op(Op.LTU, BIT, left, self._count)
                self._count = out.op(Op.SELECT, INDEX, short, left, self._count)
            for phase in range(0, self._phases.last, 2):
                inputs = self._gather(phase)
                self._word_phase(phase, inputs)
                self._plane_phase(phase + 1, inputs)
            self._word_phase(self._phases.last, [])
        return self._locals + out.block

    def _local(
        self, name: str, scalar: Scalar, kind: Kind, length: int, gathered: bool = False
    ) -> ir.Place:
        """A short chunk's idle lanes are transposed too, so a gathered column starts as zeros."""
        place, at = ir.Place(ir.Buffer(name, scalar, length, kind)), self._phases.loop.at
        self._locals.append(ir.Declare(place.buffer, at=at))
        if gathered and not self._whole:
            lane = ir.Value(INDEX, name="lane")
            zero = ir.Store(replace(place, index=lane), ir.const(scalar, 0), at=at)
            self._locals.append(ir.For(lane, index(0), index(length), [zero], at=at))
        return place

    def _packed(self, runs: Iterable[_Run], gathered: bool) -> list[_Column]:
        """Packs runs into columns. Bits of additive shares are not packed with other runs: later
        passes could let a neighbour's sharing of zero spill into them, which keeps their XOR but
        not their sum."""

        def sort(run: _Run) -> tuple[bool, bool]:
            return run.value.secret, gathered and self._phases.is_relabelled(run.value)

        groups: list[list[_Run]] = []
        for run in sorted(runs, key=lambda run: -run.width):
            fits = (
                group
                for group in groups
                if sum(r.width for r in group) + run.width <= BLOCK and sort(group[0]) == sort(run)
            )
            if (group := next(fits, None)) is None:
                groups.append(group := [])
            group.append(run)
        columns = []
        for group in groups:
            word = Word(8 * storage_bytes(Word(sum(run.width for run in group))))
            kind = Kind.BOOLEAN if group[0].value.secret else Kind.PUBLIC
            columns.append(_Column(group, self._local("column", word, kind, self._lanes, gathered)))
        return columns

    def _direct(self, s: ir.Statement | None) -> ir.Place | None:
        """Where a load or a store is in this chunk, if the lanes lie next to each other."""
        if not (self._whole and isinstance(s, ir.Load | ir.Store)):
            return None
        loop = self._phases.loop
        guarded = effects(loop) & Effect.STOPS
        if self._phases.step(s.place) != 1 or guarded or s.place.buffer.type.width > BLOCK:
            return None
        self.values = {loop.counter: self._base}
        return self.place(s.place)

    def _gather(self, phase: int) -> list[_Column]:
        """The columns for what the next plane phase takes from words."""
        phases = self._phases
        used = (value for s in phases.statements(phase + 1) for value in walk.used(s))
        columns, runs = [], []
        for value in dict.fromkeys(used):
            if isinstance(value, ir.Const) or value in self._planes or phases.is_sliced(value):
                continue
            live = phases.demand.get(value, 0) & phases.facts(value).maybe
            self._planes[value] = self._circuits.constant(0, value.type.width)
            source = phases.definitions.get(value)
            if isinstance(source, ir.Compute) and source.op is Op.RELABEL:
                source = phases.definitions.get(source.args[0])
            if live and isinstance(source, ir.Load) and (place := self._direct(source)):
                columns.append(_Column([_Run(value, 0, live.bit_length())], place, direct=True))
            else:
                runs += _runs(value, live)
        return columns + self._packed(runs, gathered=True)

    def _word_phase(self, phase: int, inputs: list[_Column]) -> None:
        out, phases = self.out, self._phases
        body = [s for s in phases.statements(phase) if s not in self._done]
        later = [s for s in phases.loop.body if phases.phase.get(s, 0) > phase + 1]
        wanted = {
            producer
            for s in later
            for producer in phases.producers(s)
            if not self._covered(s, producer)
        }
        out.at = phases.loop.at
        with out.counting(index(0), self._count, name="lane") as self._lane:
            self.values = {phases.loop.counter: out.binary(Op.ADD, self._base, self._lane)}
            self.statements(body)
            for value in (value for s in body if s in wanted for value in walk.defined(s)):
                self._stashes[value] = self._local(value.name, value.type, value.kind, self._lanes)
                out.store(self._at_lane(self._stashes[value]), self.value(value))
                self.overhead += 4
            for column in inputs:
                if not column.direct:
                    out.store(self._at_lane(column.elements), self._element(column))

    def _covered(self, user: ir.Statement, producer: ir.Statement) -> bool:
        """Whether the user finds the result in planes."""
        sliced = self._phases.phase[user] % 2 == 1
        return sliced and all(v in self._planes and v.secret for v in walk.defined(producer))

    def _at_lane(self, start: ir.Place) -> ir.Place:
        return self.out.place(start, position=self._lane)

    def _element(self, column: _Column) -> ir.Value:
        out, word, position = self.out, column.elements.buffer.type, 0
        element: ir.Value = ir.const(word, 0)
        for run in column.runs:
            bits = out.bits(self.value(run.value), run.start, run.width)
            element = out.binary(Op.XOR, element, out.placed(bits, position, word.width))
            position += run.width
        return element

    def value(self, old: ir.Value) -> ir.Value:
        """The value in the current word phase: recomputed, reloaded, or taken from planes."""
        s = self._phases.definitions.get(old)
        if s is not None and old not in self.values:
            if is_recomputed(s):
                self.statement(s)
            elif old in self._stashes:
                self.values[old] = self.out.load(self._at_lane(self._stashes[old]), old.type)
            else:
                self.values[old] = self._scattered(old)
        return super().value(old)

    def _scattered(self, value: ir.Value) -> ir.Value:
        out, (width, signed) = self.out, self._extends[value]
        joined: ir.Value = ir.const(Word(width), 0)
        for column in self._columns[value]:
            element = out.load(self._at_lane(column.elements), column.elements.buffer.type)
            position = 0
            for run in column.runs:
                if run.value is value:
                    bits = out.bits(element, position, run.width)
                    joined = out.binary(Op.XOR, joined, out.placed(bits, run.start, width))
                position += run.width
        joined = (out.extend if signed else out.resize)(joined, value.type.width)
        return out.op(Op.RELABEL, value.type, joined, kind=value.kind)

    def _transpose(self, column: _Column, to_planes: bool) -> list[ir.Place]:
        """The place of each plane. Coming from planes, they are stored first."""
        out, buffer = self.out, column.elements.buffer
        shape = Shape(buffer.type, buffer.kind, column.planes, self._blocks)
        planes = self._local("planes", INDEX, shape.plane_kind, column.planes * self._blocks)
        places = [out.place(planes, j * self._blocks) for j in range(column.planes)]
        if not to_planes:
            bits = (
                p for r in column.runs for p in self._planes[r.value][r.start : r.start + r.width]
            )
            for place, plane in zip(places, bits, strict=True):
                out.store(place, plane, self._blocks)
        args = (planes, column.elements) if to_planes else (column.elements, planes)
        out.emit(ir.Call(self._transposers(shape, to_planes), args))
        self.overhead += shape.words // 2 + (0 if column.direct else 5 + 2 * len(column.runs))
        return places

    def _plane_phase(self, phase: int, inputs: list[_Column]) -> None:
        out, phases, circuits = self.out, self._phases, self._circuits
        out.at = phases.loop.at
        for column, places in [(column, self._transpose(column, True)) for column in inputs]:
            bits = ((run.value, run.start + j) for run in column.runs for j in range(run.width))
            for (value, j), place in zip(bits, places, strict=True):
                self._planes[value][j] = out.load(place, self._plane, self._blocks, value.name)
        body = [s for s in phases.statements(phase) if isinstance(s, ir.Compute)]
        for s in body:
            out.at = replace(s.at, gadget=f"bitsliced {s.op.value}")
            if s.op is Op.LOOKUP:
                self._planes[s.result] = self._lookup(s)
                continue
            used = phases.demand.get(s.result, 0)
            width, signed = facts.narrowest(phases.facts(s.result), used)
            if s.op is Op.CONVERT:
                width, signed = s.result.type.width, False
            args = [
                circuits.constant(arg.bits, arg.type.width)
                if isinstance(arg, ir.Const)
                else self._planes[arg]
                for arg in s.args
            ]
            low = circuits.operation(s, args, width, phases.facts(s.args[0]).largest)
            self._planes[s.result] = circuits.fitted(low, s.result.type.width, signed)
        out.at = phases.loop.at
        self._scatter([s.result for s in body])

    def _lookup(self, s: ir.Compute) -> Planes:
        known, shares = self._phases.facts(s.args[0]), len(self.out.shares)
        table = Table.of(s, known.maybe, known.surely)
        if not table.free:
            return self._circuits.constant(table.entries[0], table.width)
        self.overhead += table.cost_of_planes(self._prices) // (shares * BLOCK)
        planes = [self._planes[s.args[0]][j] for j in ones(table.free)]
        return self._routines.on_planes(self.out, table, planes)

    def _scatter(self, values: list[ir.Value]) -> None:
        phases = self._phases
        words = [s for s in phases.loop.body if phases.phase.get(s, 1) % 2 == 0]
        columns, runs = [], []
        for value in values:
            users = [s for s in words if value in walk.used(s)]
            if not users:
                continue
            planes = self._planes[value][: phases.demand.get(value, 0).bit_length() or 1]
            self._extends[value] = _significant(planes, self._circuits.zero)
            if place := self._stored_directly(users):
                self._done.update(users)
                columns.append(_Column([_Run(value, 0, len(planes))], place, direct=True))
            else:
                runs += _runs(value, (1 << self._extends[value][0]) - 1)
        for column in columns + self._packed(runs, gathered=False):
            self._transpose(column, to_planes=False)
            for value in dict.fromkeys(run.value for run in column.runs):
                self._columns.setdefault(value, []).append(column)

    def _stored_directly(self, users: ir.Block) -> ir.Place | None:
        store = users[0]
        if (
            len(users) > 1
            or not isinstance(store, ir.Store)
            or not isinstance(store.value.type, Word)
        ):
            return None
        phases = self._phases
        made = phases.phase[phases.definitions[store.value]]
        others = (
            s for s in phases.loop.body if isinstance(s, ir.Load | ir.Store) and s is not store
        )
        clash = any(s.place.buffer is store.place.buffer and phases.phase[s] > made for s in others)
        return None if clash else self._direct(store)


def _runs(value: ir.Value, live: int) -> list[_Run]:
    return [_Run(value, start, width) for start, width in pieces(live, BLOCK)]


def _significant(planes: Planes, zero: ir.Value) -> tuple[int, bool]:
    """How many planes differ from the zeros, or the copies of the sign, above them."""
    width, signed = len(planes), planes[-1] is not zero
    while width > 1 and planes[width - 1] is (planes[width - 2] if signed else zero):
        width -= 1
    return width, signed
