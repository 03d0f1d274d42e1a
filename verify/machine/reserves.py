"""The code for a Reserve: a pool's count falls by the size, so no later one gets those bytes."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.resources import PASSING
from maskc.compiler.ir.runtime import LEFT, START, Runtime
from maskc.compiler.ir.types import INDEX
from maskc.verify.isa.model import Primitive
from maskc.verify.machine.cursor import Cursor
from maskc.verify.machine.findings import Rule
from maskc.verify.machine.processor import State
from maskc.verify.machine.terms import Term
from maskc.verify.machine.values import Values

_PASSING = tuple(place.value for place in PASSING)
"""The places through which a pool's count passes."""


class Reserves:
    def __init__(self, code: Cursor, values: Values, runtime: Runtime, context: Term) -> None:
        self._code, self._values, self._runtime, self._context = code, values, runtime, context
        self._terms, self._memory = code.processor.terms, code.memory
        self._core = code.processor.core
        self._words = ir.Buffer("the context", INDEX, None)

    def take(self, s: ir.Reserve, state: State) -> State:
        left, short, enough, test = self._test(s, state)
        self._refill(s, short, enough, test)
        self._memory.forget(self._words)
        self._memory.forget(self._values.pools[s.pool])
        self._memory.plan_store(s, self._words, self._field(s, LEFT), 4, left)
        start = self._word(s, START) if s.pool else self._at(self._runtime.context_size)
        self._values.starts[s] = self._terms.apply(Primitive.ADD, start, left)
        return enough

    def _test(self, s: ir.Reserve, state: State) -> tuple[Term, State, State, int]:
        """The new count, the paths on which it is negative and not, and the branch."""
        self._memory.forget(self._words)
        left = self._terms.apply(Primitive.SUB, self._word(s, LEFT), s.size)
        short, enough, test = self._code.decide(state, self._terms.apply(Primitive.SHR, left, 31))
        self._code.expect(enough, test, self._core.scratch, left)
        return left, short, enough, test

    def _refill(self, s: ir.Reserve, state: State, enough: State, test: int) -> None:
        """The slow path refills and comes back to the test, where only the count has changed."""
        code, count, link = self._code, self._core.scratch, self._core.link
        index = code.call(state, self._runtime.pools[s.pool].shim)
        code.expect(state, index, self._core.context, self._context)
        code.expect(state, index, "sp", self._memory.sp)
        state.places[count] = self._terms.atom(False)
        if enough.places[link].secret:  # It may stay, or become public.
            code.processor.ledger.flow(enough.places[link], lost := self._terms.atom(True))
        else:
            lost = self._terms.atom(False)
        state.places[link] = enough.places[link] = lost
        _, _, again, retest = self._test(s, state)
        if not again.places[link].secret:  # A long jump may have written it.
            again.places[link] = lost
        changed = [p for p, term in again.places.items() if term is not enough.places[p]]
        if retest != test or any(
            place != count and (place not in _PASSING or again.places[place].secret)
            for place in changed
        ):
            raise code.processor.rejection(index, Rule.RANDOM, "it does not just repeat the test")

    def _word(self, s: ir.Reserve, field: int) -> Term:
        at = self._field(s, field)
        return self._memory.plan_load(s, self._words, at, 4, self._terms.atom(False))

    def _field(self, s: ir.Reserve, field: int) -> Term:
        return self._at(4 * (self._runtime.pools[s.pool].words + field))

    def _at(self, offset: int) -> Term:
        return self._terms.apply(Primitive.ADD, self._context, offset)
