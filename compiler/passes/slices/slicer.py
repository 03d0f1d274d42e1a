"""Writes a function again, with its batches of lookups on planes and its states held in planes.

A linear operation on what lies in planes is not emitted: its result is only noted, bit by bit. So
is a store to a state. Code is written where a batch, another operation or memory needs the bits.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import xor

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import INDEX, Kind, Word
from maskc.compiler.passes.analysis import tuning
from maskc.compiler.passes.lookups.routines import Routines
from maskc.compiler.passes.lookups.span import ones
from maskc.compiler.passes.rewriting.rewriter import Rewriter
from maskc.compiler.passes.slices.batches import Batch
from maskc.compiler.passes.slices.bits import ZERO, Bit, Bits, constant, linear
from maskc.compiler.passes.slices.planes import Layout, Traffic
from maskc.compiler.passes.slices.words import Atoms, Sliced


@dataclass
class _State:
    place: ir.Place
    lanes: Layout
    width: int
    """The width of an element of the spec's array."""
    held: Sliced | None = None
    """What memory holds, if that has been loaded or stored in this block."""
    changed: dict[int, Bits] = field(default_factory=dict)
    """The elements that have been stored since, the latest last."""
    is_new: bool = False
    """Memory holds nothing yet, so it counts as zeros."""


class Slicer(Rewriter):
    def __init__(
        self,
        routines: Routines,
        batches: list[Batch],
        states: set[ir.Buffer],
        cell: int,
        layout: Layout,
        masked: bool,
    ) -> None:
        super().__init__()
        self.traffic = Traffic()
        self._routines, self._sliced, self._cell = routines, states, cell
        self._layout, self._masked = layout, masked
        self._batches = {s: batch for batch in batches for s in batch.lookups}
        self._atoms = Atoms(self.out, self.traffic)
        self._states: dict[ir.Buffer, _State] = {}
        self._bits: dict[ir.Value, Bits] = {}
        self._recent: list[ir.Value] = []
        """The values that were noted since planes were last written."""

    def body(self, function: ir.Function) -> ir.Block:
        """A parameter that is a state is worked on in a copy."""
        out = self.out
        out.at = function.at
        params = [p for p in function.params if isinstance(p, ir.Buffer) and p in self._sliced]
        for param in params:
            self.declare(ir.Declare(param))
            for i in range(0 if param.access is Access.OUT else param.length or 0):
                element = out.load(ir.Place(param, i), param.type)
                self._states[param].changed[i] = self._atoms.of_word(element)
        super().statements(function.body)
        for param in params:
            for i in range(param.length or 0):
                out.store(
                    ir.Place(param, i), self._atoms.word(self._element(self._states[param], i))
                )
        return out.block

    def statements(self, block: Iterable[ir.Statement]) -> None:
        """Of a nested block."""
        outer = dict(self._states)
        super().statements(block)
        self._states = outer
        self._write_back()

    def statement(self, s: ir.Statement) -> None:
        if walk.children(s) or isinstance(s, ir.Jump):
            self._write_back()
        weight = self.traffic.weight
        self.traffic.weight *= tuning.STATE_ROUNDS if isinstance(s, ir.For | ir.Loop) else 1
        super().statement(s)
        self.traffic.weight = weight

    def value(self, old: ir.Value) -> ir.Value:
        if old in self._bits and old not in self.values:
            return self._atoms.word(self._bits[old])
        return super().value(old)

    def _bits_of(self, old: ir.Value) -> Bits:
        if isinstance(old, ir.Const):
            return constant(old.bits, old.type.width)
        return self._bits.get(old) or self._atoms.of_word(self.value(old))

    def _note(self, value: ir.Value, bits: Bits) -> None:
        self._bits[value] = bits
        self._recent.append(value)

    def compute(self, s: ir.Compute) -> None:
        if s in self._batches:
            if s.result not in self._bits:
                self._batch(self._batches[s])
            return
        words = all(isinstance(value.type, Word) for value in (s.result, *s.args))
        followed = words and s.args and (s.result.secret or not self._masked)
        operands = s.args[:1] if s.op is Op.LOOKUP else s.args
        bits = linear(s, [self._bits_of(arg) for arg in operands]) if followed else None
        atoms = max(map(len, bits)) if bits else 0
        if bits and atoms <= tuning.STATE_SUM_TERMS and any(map(self._atoms.in_planes, bits)):
            self._note(s.result, bits)
            return
        super().compute(s)
        if bits and atoms <= 1:  # It only moves bits, which a row can take from where they were.
            self._bits[s.result] = bits

    def _batch(self, batch: Batch) -> None:
        """A lookup takes the lane in which its index lies, if it can."""
        free, cells = list(self._layout), {}
        for s in batch.lookups:
            bits = [self._bits_of(s.args[0])[j] for j in ones(batch.table.free)]
            own = [atom % 32 for atom in self._atoms.in_planes(bits[0])]
            lane = own[0] if len(own) == 1 and own[0] in free else free[0]
            free.remove(lane)
            cells[lane] = bits
        planes = self._atoms.planes(cells)
        holders = (x.place for x in self._states.values() if x.held and x.held.planes == planes)
        entries = self._routines.on_planes(self.out, batch.table, planes, next(holders, None))
        sliced = self._atoms.of_planes(entries, list(cells))
        for s, lane in zip(batch.lookups, cells, strict=True):
            self._note(s.result, sliced.cells[lane])

    def declare(self, s: ir.Declare) -> None:
        buffer = s.buffer
        if buffer not in self._sliced:
            super().declare(s)
            return
        kind = Kind.SECRET if self._masked else Kind.PUBLIC
        place = ir.Place(self.out.declare(ir.Buffer(buffer.name, INDEX, self._cell, kind)))
        lanes = self._layout[: (buffer.length or 0) * buffer.type.width // self._cell]
        self.places[buffer] = place
        self._states[buffer] = _State(place, lanes, buffer.type.width, is_new=True)

    def store(self, s: ir.Store) -> None:
        if (state := self._states.get(s.place.buffer)) is None:
            super().store(s)
            return
        state.changed.pop(s.place.offset, None)
        state.changed[s.place.offset] = self._bits_of(s.value)

    def load(self, s: ir.Load) -> None:
        """A step of the round has ended when the next one reads what it has written all over the
        state. Each step is written on its own, since their product is much denser than they are."""
        if (state := self._states.get(s.place.buffer)) is None:
            super().load(s)
            return
        element, length = s.place.offset, s.place.buffer.length or 0
        updated_again = length > 1 and element == next(reversed(state.changed), None)
        if element in state.changed and 2 * len(state.changed) > length and not updated_again:
            self._write(state)
        self._note(s.result, self._element(state, element))

    def _element(self, state: _State, element: int) -> Bits:
        if element in state.changed or state.is_new:
            return state.changed.get(element, [ZERO] * state.width)
        if state.held is None:
            places = (replace(state.place, offset=j) for j in range(self._cell))
            planes = [self.out.load(place, INDEX) for place in places]
            state.held = self._atoms.of_planes(planes, state.lanes)
        positions = range(element * state.width, (element + 1) * state.width)
        return [state.held.cells[state.lanes[k // self._cell]][k % self._cell] for k in positions]

    def _write(self, state: _State) -> None:
        size = self._cell
        elements = range(len(state.lanes) * size // state.width)
        bits = [bit for element in elements for bit in self._element(state, element)]
        cells = {lane: bits[k * size : (k + 1) * size] for k, lane in enumerate(state.lanes)}
        planes = self._atoms.planes(cells)
        for j, plane in enumerate(planes):
            self.out.store(replace(state.place, offset=j), plane)
        state.held = self._atoms.of_planes(planes, state.lanes)
        state.changed, state.is_new = {}, False
        self._rename(bits, [bit for cell in state.held.cells.values() for bit in cell])

    def _rename(self, old: Bits, new: Bits) -> None:
        """The next step may have begun with elements that this one left in place."""
        names = {min(a): b for a, b in zip(old, new, strict=True) if len(a) == 1 and min(a) >= 0}

        def renamed(bit: Bit) -> Bit:
            return reduce(xor, (names.get(atom, frozenset({atom})) for atom in bit), ZERO)

        for value in self._recent if names else ():
            self._bits[value] = [renamed(bit) for bit in self._bits[value]]
        self._recent = []

    def _write_back(self) -> None:
        """Stores the planes, before a branch, a loop or a call. What follows loads them again."""
        self._recent = []
        jumped = self.out.block and isinstance(self.out.block[-1], ir.Jump)
        for state in self._states.values():
            if (state.changed or state.is_new) and not jumped:
                self._write(state)
            state.held = None
