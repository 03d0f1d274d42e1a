"""Where paths meet. A hint proposes what each place holds there; every path is held to it."""

from collections.abc import Iterable
from dataclasses import dataclass

from maskc.compiler.ir.codemap import Home, Join
from maskc.verify.isa.model import WORD, Primitive
from maskc.verify.machine.findings import Rule
from maskc.verify.machine.processor import Cell, Processor, State, describe
from maskc.verify.machine.prover import equal
from maskc.verify.machine.terms import Term


def cell_of(processor: Processor, state: State, cell: Cell) -> Term:
    return state.cells.get(cell) or processor.terms.constant(0)


def merge(processor: Processor, states: list[State], join: Join) -> State:
    """What holds on all of these paths. Any other place gets a term that equals nothing."""
    merged = states[0].fork(join.index)
    if len(states) == 1:
        return merged
    terms, kept = processor.terms, set(join.kept)
    merged.flags = {}
    for cell in dict.fromkeys(cell for state in states for cell in state.cells):
        first, *others = (cell_of(processor, state, cell) for state in states)
        same = all(other is first for other in others)
        merged.cells[cell] = first if same else terms.atom(cell[0].secret)
    carried = {
        home: cell_of(processor, merged, (buffer, element))
        for home, buffer, element in join.cells
        if all(_holds(processor, state, home, (buffer, element)) for state in states)
    }
    for place, first in merged.places.items():
        sources = [state.places[place] for state in states]
        same = all(
            source is first or (place in kept and equal(source, first)) for source in sources
        )
        if same and carried.get(place, first) is first:
            continue
        merged.places[place] = term = carried.get(place) or terms.atom(True)
        for source in sources if term.segment == terms.segment else ():
            _flow(processor, join.index, place, source, term)
    for state in states[1:]:
        for buffer, bits in state.dirty.items():
            merged.dirty[buffer] = merged.dirty.get(buffer, 0) | bits
    return merged


@dataclass(frozen=True)
class Invariant:
    """What holds at the head of a loop, in terms of the number of iterations so far."""

    processor: Processor
    steps: dict[Home, int]
    segment: int
    """The first segment of the body."""
    iterations: Term
    head: State

    @staticmethod
    def assume(
        processor: Processor, entry: State, join: Join, changing: Iterable[Cell]
    ) -> "Invariant":
        """Makes it hold on entry. `changing` are the cells that the body stores to."""
        terms, head = processor.terms, entry.fork(join.index)
        iterations, head.flags = terms.atom(False), {}
        head.cells.update({cell: terms.atom(cell[0].secret) for cell in changing})
        stated = {home: entry.places[home] for home in join.kept if home in entry.places}
        cells = {home: (buffer, element) for home, buffer, element in join.cells}
        steps = {h: step & WORD for h, step in join.steps if h in entry.places and h not in cells}
        for home, step in steps.items():
            grown = terms.apply(Primitive.MUL, iterations, step)
            stated[home] = terms.apply(Primitive.ADD, entry.places[home], grown)
        for home, cell in cells.items():
            if _holds(processor, entry, home, cell):
                stated[home] = cell_of(processor, head, cell)
        invariant = Invariant(processor, steps, terms.segment, iterations, head)
        for place, source in entry.places.items():
            head.places[place] = term = stated.get(place) or terms.atom(True)
            if invariant._varies(term):
                _flow(processor, join.index, place, source, term)
        return invariant

    def restore(self, state: State, index: int) -> None:
        """Shows that it holds again, one iteration later, after the branch at `index`."""
        processor, terms = self.processor, self.processor.terms
        cells = {term: cell for cell, term in self.head.cells.items() if self._varies(term)}
        for place, term in self.head.places.items():
            found, expected = state.places[place], term
            if self._varies(term):
                _flow(processor, index, place, found, term, self.segment)
                if term not in cells:
                    continue
                expected = cell_of(processor, state, cells[term])
            elif place in self.steps:
                expected = terms.apply(Primitive.ADD, term, self.steps[place])
            if not equal(found, expected):
                detail = f"{describe(place)} is not what the next iteration takes it to be"
                raise processor.rejection(index, Rule.MISMATCH, detail)

    def _varies(self, term: Term) -> bool:
        """Whether it is an unknown made for this head, rather than a kept or a stepped value."""
        return term.number > self.iterations.number and not term.operands and term.weights is None


def _holds(processor: Processor, state: State, home: Home, cell: Cell) -> bool:
    return home in state.places and equal(state.places[home], cell_of(processor, state, cell))


def _flow(
    processor: Processor, index: int, place: Home, source: Term, join: Term, loop: int | None = None
) -> None:
    if join.secret:
        processor.ledger.flow(source, join, loop)
    else:
        processor.ledger.demand_public(index, Rule.VALUE, None, describe(place), source)
