"""Executes a function's instructions on terms, and notes in the ledger what each one shows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Protocol

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.codemap import Home
from maskc.compiler.ir.resources import PASSING, Model, Reached, Resource, Route, reached
from maskc.compiler.ir.targets import Core
from maskc.verify.isa.model import (
    FLAGS,
    LOADED,
    MASK,
    NAMES,
    PC,
    STRAYS,
    X0,
    C,
    Effect,
    Primitive,
    Transfer,
    V,
    registers,
    sources,
    varies,
)
from maskc.verify.machine.code import Routine
from maskc.verify.machine.findings import Rejected, Rule
from maskc.verify.machine.ledger import Ledger
from maskc.verify.machine.prover import equal
from maskc.verify.machine.terms import Term, Terms

Cell = tuple[ir.Buffer, int]


@dataclass(slots=True)
class State:
    """One path: where the code is, what it holds, and the IR's promoted buffers."""

    index: int
    places: dict[Home, Term]
    """sp, the other registers, the frame's spill slots, and the places that values pass."""
    flags: dict[int, Callable[[], Term]] = field(default_factory=dict)
    cells: dict[Cell, Term] = field(default_factory=dict)
    dirty: dict[ir.Buffer, int] = field(default_factory=dict)
    """For each local buffer, a bit for each byte of the frame where it may have left a secret."""

    def fork(self, index: int) -> State:
        return State(index, dict(self.places), dict(self.flags), dict(self.cells), dict(self.dirty))


class Storage(Protocol):
    around: Term | None
    """The word around the latest access, if that was narrow and may have been among secrets."""

    def load(self, state: State, address: Term, size: int) -> Term: ...

    def store(self, state: State, address: Term, size: int, value: Term) -> None: ...

    def move_sp(self, state: State, sp: Term) -> None: ...


@dataclass(frozen=True, slots=True)
class Branch:
    """An instruction that leaves the straight line. Its other effects have taken place."""

    index: int
    target: Term
    condition: Term | None
    calls: bool


@dataclass(frozen=True)
class Processor:
    routine: Routine
    terms: Terms
    ledger: Ledger
    resources: Model
    storage: Storage
    named: Callable[[ir.Value], Term | None]
    """The term of an IR value, if the IR has got that far."""

    def step(self, state: State) -> Branch | None:
        """Leaves `state.index` at the next instruction."""
        index, terms = state.index, self.terms
        effect = self.routine.effect(index)
        before = {number: self._read(state, number) for number in _inputs(effect)}
        read = before.__getitem__
        if effect.condition and (len(effect.writes) != 1 or effect.target is None):
            raise self.rejection(index, Rule.MISMATCH, "only a branch may be conditional")
        self._show_operands(state, effect, before)
        strays = self._strays(state, index)
        for route, term in strays:
            self._send(state, route, term)
        results = []
        for number, expression in effect.writes:
            if number in FLAGS:
                state.flags[number] = partial(terms.evaluate, expression, read)
            else:
                results.append((number, terms.evaluate(expression, read)))
        for transfer in effect.transfers:
            if loaded := self._transfer(state, transfer, before):
                results.append((transfer.register, loaded))
        target, written = None, []
        for position, (number, term) in enumerate(results):
            if number == PC:
                target = term
            else:
                written.append(self._by_its_name(index, position, term))
                if number != X0:
                    self._write(state, NAMES[number], written[-1])
        if effect.operands and self._reached[Route.RESULT]:
            self._show_results(state, effect, before, written)
        for route, term in strays:
            self._send(state, route, term)
        if effect.condition and not self.core.thumb and self._reached[Route.STRAY_FIRST]:
            self._demand_idle(state, index + 1)
        state.index += 1
        condition = terms.evaluate(effect.condition, read) if effect.condition else None
        return Branch(index, target, condition, effect.calls) if target else None

    def put(self, state: State, resource: Resource, place: Home, term: Term) -> None:
        if resource in self.resources:
            old = state.places[place]
            self.ledger.demand_allowed(state.index, resource, describe(place), old, term)
        state.places[place] = term

    @property
    def core(self) -> Core:
        return self.routine.core

    @cached_property
    def core_places(self) -> dict[str, Resource]:
        """The places outside memory."""
        registers = dict.fromkeys(self.core.registers, Resource.REGISTER)
        return registers | {place.value: place for place in PASSING}

    def _strays(self, state: State, index: int) -> list[tuple[Route, Term]]:
        """Where a linker chooses the immediate, a port may show any register."""
        effect, found = self.routine.effect(index), []
        jumps = any(n == PC and not registers(target) for n, target in effect.writes)
        for route, number in zip(STRAYS, effect.strays, strict=False):
            if number is None or not self._reached[route]:
                continue
            if jumps or self.routine.hint(index).table:
                found.append((route, any_one := self.terms.atom(True)))
                self.ledger.flow(self._doubt, any_one)
                for name in self.core.registers:
                    self.ledger.flow(state.places[name], any_one)
            elif term := state.places.get(NAMES[number]):
                found.append((route, term))
        return found

    def _demand_idle(self, state: State, index: int) -> None:
        """On Ibex the instruction after a branch reaches the ALU even if the branch is taken."""
        shown = [self._read(state, number) for number in _inputs(self.routine.effect(index))]
        for term in (*shown, *(term for _, term in self._strays(state, index))):
            place = "after a branch, a read port"
            self.ledger.demand_public(index, Rule.TRANSITION, Resource.LATCH_A, place, term)

    @cached_property
    def _reached(self) -> Reached:
        return reached(self.resources)

    @cached_property
    def _doubt(self) -> Term:
        """An unknown public bit."""
        return self.terms.atom(False, 1)

    def _either(self, a: Term, b: Term) -> Term:
        """A term that stands for either of the two, and so has only the labels that both have."""
        if not a.secret or a is b:
            return b
        return self.terms.apply(Primitive.SELECT, self._doubt, a, b) if b.secret else a

    def _send(self, state: State, route: Route, term: Term) -> None:
        for resource, sure in self._reached[route]:
            if sure or term.secret:
                old = state.places[resource.value]
                self.put(state, resource, resource.value, term)
                if not sure:
                    state.places[resource.value] = self._either(old, term)

    def _show_results(
        self, state: State, effect: Effect, before: dict[int, Term], written: list[Term]
    ) -> None:
        result, *others = written or [self._doubt]
        if effect.compared:
            result = self.terms.evaluate(effect.compared, before.__getitem__)
            self.ledger.demand_covered(state.index, "the comparison", result)
        for other in others:  # It may come before the result, or after.
            self._send(state, Route.BY_PRODUCT, other)
        self._send(state, Route.BY_PRODUCT if effect.compared else Route.RESULT, result)
        for other in others:
            self._send(state, Route.BY_PRODUCT, other)
        if flags := [number for number, _ in effect.writes if number in FLAGS]:
            # The sign and the zero flag are functions of the result; the others, of the operands.
            operands = (term for number, term in before.items() if number not in FLAGS)
            for term in operands if {C, V}.intersection(flags) else ():
                result = self._either(result, term)
            self.ledger.demand_covered(state.index, "the flags", result)
            whole = len(flags) == len(FLAGS)
            self._send(state, Route.ALL_FLAGS if whole else Route.SOME_FLAGS, result)

    def rejection(self, index: int, rule: Rule, detail: str) -> Rejected:
        return Rejected(rule, self.routine.site(index), detail)

    def _read(self, state: State, number: int) -> Term:
        if number in FLAGS:
            return state.flags[number]() if number in state.flags else self.terms.atom(True, 1)
        if number == X0:
            return self.terms.constant(0)
        if NAMES[number] not in state.places:
            raise self.rejection(state.index, Rule.MISMATCH, f"it uses {NAMES[number]}")
        return state.places[NAMES[number]]

    def _show_operands(self, state: State, effect: Effect, before: dict[int, Term]) -> None:
        for route, number in sources(effect):
            self._send(state, route, before[number])
        present = [before[number] for number in effect.operands if number is not None]
        if len(present) == 2 and all(number in FLAGS for number, _ in effect.writes):
            compared = self.terms.apply(Primitive.SUB, *present)
            self.ledger.demand_covered(state.index, "the comparison", compared)
        for term in present if varies(effect, self.core.long_products) else ():
            self.ledger.demand_public(state.index, Rule.TIMING, None, "an operand", term)

    def _transfer(self, state: State, transfer: Transfer, before: dict[int, Term]) -> Term | None:
        terms, size = self.terms, transfer.size
        address = terms.evaluate(transfer.address, before.__getitem__)
        if address.secret:
            raise self.rejection(state.index, Rule.TIMING, "its address may be secret")
        if transfer.store:
            value = terms.field(before[transfer.register], 0, size)
            self.storage.store(state, address, size, value)
            self._send_datum(state, Route.STORED, Route.WORD_WRITTEN, value)
            return None
        value = self.storage.load(state, address, size)
        if replaced := state.places.get(NAMES[transfer.register]):
            self._send(state, Route.REPLACED, replaced)
        self._send_datum(state, Route.LOADED, Route.WORD_READ, value)
        return terms.evaluate(transfer.result, {LOADED: value}.__getitem__)

    def _send_datum(self, state: State, route: Route, whole: Route, datum: Term) -> None:
        """A word holds one share at most, so a narrow secret stands for the word around it."""
        if word := None if datum.secret else self.storage.around:
            self._send(state, whole, word)
        self._send(state, route, datum)
        if word:
            self._send(state, whole, word)

    def _by_its_name(self, index: int, position: int, term: Term) -> Term:
        """The IR's own term for the value that a hint names, once it is proved to be this one.
        Two results may happen to be equal, so the hint at its own position comes first."""
        values = self.routine.hint(index).values
        hinted = [self.named(v) for v in (*values[position:], *values[:position]) if v]
        if term in hinted:
            return term
        return next((other for other in hinted if other and equal(term, other)), term)

    def _write(self, state: State, name: str, term: Term) -> None:
        if name == "sp":
            self.storage.move_sp(state, term)
        elif name in (MASK, *self.core.quiet) and name in state.places:
            state.places[name] = term
        elif name in self.core.registers:
            if term.operands:
                self.ledger.demand_covered(state.index, name, term)
            self.put(state, Resource.REGISTER, name, term)
        else:
            raise self.rejection(state.index, Rule.MISMATCH, f"it writes {name}")


def describe(place: Home) -> str:
    if isinstance(place, int):
        return f"the stack word at sp+{place}"
    return f"the {place}" if place.endswith(("bus", "latch", "flags")) else place


@cache
def _inputs(effect: Effect) -> frozenset[int]:
    expressions = [expression for _, expression in effect.writes]
    expressions += [transfer.address for transfer in effect.transfers]
    expressions += [effect.condition] if effect.condition else []
    stored = (transfer.register for transfer in effect.transfers if transfer.store)
    shown = (number for number in effect.operands if number is not None)
    return frozenset(
        (*stored, *shown, *(n for expression in expressions for n in registers(expression)))
    )
