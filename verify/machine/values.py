"""The IR's side of a straight line: the term of each value, and the accesses that it plans."""

from collections import defaultdict

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import BITWISE, SHIFTS, Op
from maskc.compiler.ir.types import INDEX, Private, storage_bytes
from maskc.verify.isa.model import Primitive
from maskc.verify.machine import meaning
from maskc.verify.machine.frame import Frame
from maskc.verify.machine.ledger import Ledger, Probe
from maskc.verify.machine.memory import Memory
from maskc.verify.machine.processor import Cell
from maskc.verify.machine.terms import Term, Terms

_HOISTED = 6
"""How long a chain of public arithmetic is worked out ahead of its statements, to match a hint."""


class Values:
    def __init__(self, frame: Frame, terms: Terms, ledger: Ledger, memory: Memory) -> None:
        self._frame, self._terms, self._ledger, self._memory = frame, terms, ledger, memory
        self.terms: dict[ir.Value, Term] = {}
        self.starts: dict[ir.Buffer | ir.Reserve, Term] = {
            buffer: terms.apply(Primitive.ADD, memory.sp, extent.start)
            for buffer, extent in frame.extents.items()
        }
        """The address of each buffer, and of each Reserve's bytes."""
        self.pools = defaultdict[int, ir.Buffer](lambda: ir.Buffer("the pool", INDEX, None))
        self._public = {
            result: s
            for s in frame.positions
            if isinstance(s, ir.Compute) and not any(v.secret for v in (*s.args, *s.results))
            for result in s.results
        }

    def of(self, value: ir.Value) -> Term:
        return (
            self._terms.constant(value.bits) if isinstance(value, ir.Const) else self.terms[value]
        )

    def ahead(self, value: ir.Value, depth: int = _HOISTED) -> Term | None:
        """As `of`, but also for public arithmetic that the code does before the IR."""
        if isinstance(value, ir.Const) or value in self.terms:
            return self.of(value)
        if not depth or not (s := self._public.get(value)):
            return None
        args = [term for arg in s.args if (term := self.ahead(arg, depth - 1))]
        if len(args) < len(s.args):
            return None
        return meaning.results(self._terms, s.op, args)[s.results.index(value)]

    def leave(self, block: ir.Block) -> None:
        """Other paths have not revealed what this block has, so no hint may name its values."""
        for value in (value for s in block for value in walk.defined(s)):
            self.terms.pop(value, None)

    def address(self, place: ir.Place) -> Term:
        apply = self._terms.apply
        index = apply(
            Primitive.ADD, self.of(place.index) if place.index else 0, place.offset % 2**32
        )
        distance = apply(Primitive.MUL, index, storage_bytes(place.buffer.type))
        return apply(Primitive.ADD, self.starts[place.buffer], distance)

    def run(self, s: ir.Statement, cells: dict[Cell, Term]) -> None:
        match s:
            case ir.Compute():
                self._compute(s)
            case ir.Load() if s.place.buffer in self._frame.promoted:
                self._define(s.result, cells.get(cell_at(s.place)) or self._terms.constant(0))
            case ir.Store() if s.place.buffer in self._frame.promoted:
                cells[cell_at(s.place)] = self._terms.field(self.of(s.value), 0, _size(s))
            case ir.Load():
                self._load(s, s.place.buffer, self.address(s.place), _size(s))
            case ir.Store():
                at, value = self.address(s.place), self.of(s.value)
                self._memory.plan_store(s, s.place.buffer, at, _size(s), value)
            case ir.Draw():
                at = self._terms.apply(Primitive.ADD, self.starts[s.reserve], s.offset)
                self._load(s, self.pools[s.reserve.pool], at, s.size)
            case ir.Declare():
                self._memory.plan_declare(s.buffer)
                for element in (
                    range(s.buffer.length or 0) if s.buffer in self._frame.promoted else ()
                ):
                    cells.pop((s.buffer, element), None)

    def _load(self, s: ir.Load | ir.Draw, buffer: ir.Buffer, at: Term, size: int) -> None:
        fresh = self._terms.atom(s.result.secret, (1 << 8 * size) - 1)
        self._define(s.result, self._memory.plan_load(s, buffer, at, size, fresh))

    def _compute(self, s: ir.Compute) -> None:
        args = [self.of(arg) for arg in s.args]
        for result, term in zip(s.results, meaning.results(self._terms, s.op, args), strict=True):
            self._define(result, term)
            if (probe := self._probe(result)) and (self._terms.core.in_place or _shows_operands(s)):
                for arg in args:
                    self._ledger.show_operand(arg, probe, self._terms.segment)

    def _define(self, value: ir.Value, term: Term) -> None:
        """A term from an earlier segment may be in use on other paths, so it gets no new label."""
        probe, own = self._probe(value), term.segment == self._terms.segment
        if term.secret and (own or not (probe and self._ledger.explains(term, probe))):
            term = term if own else self._terms.alias(term, True)
            self._ledger.state(term, probe)
            if probe is None:
                term = self._terms.alias(term, False)
        self.terms[value] = term

    def _probe(self, value: ir.Value) -> Probe | None:
        label = value.label
        return (label, self._terms.segment) if isinstance(label, Private) else label


def cell_at(place: ir.Place) -> Cell:
    return place.buffer, place.offset


def _size(s: ir.Load | ir.Store) -> int:
    return s.span * storage_bytes(s.place.buffer.type)


def _shows_operands(s: ir.Compute) -> bool:
    """The leaf verifier's rule, which covers the steps that such an operation takes."""
    moves_bits = s.op in SHIFTS and isinstance(s.args[1], ir.Const)
    return not (moves_bits or s.op in BITWISE or s.op is Op.COPY)
