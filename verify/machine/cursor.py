"""The code's side of the walk: runs it up to the next branch, call or join, and no further."""

from dataclasses import dataclass

from maskc.compiler.ir.codemap import FAIL
from maskc.verify.machine.findings import Rejected, Rule
from maskc.verify.machine.memory import Memory
from maskc.verify.machine.processor import Branch, Processor, State, describe
from maskc.verify.machine.prover import equal
from maskc.verify.machine.terms import Term


@dataclass(frozen=True)
class Cursor:
    processor: Processor
    memory: Memory
    symbols: dict[str, int]
    wipe: str

    def advance(self, state: State, join: int | None = None, wipes: bool = True) -> Branch | None:
        """Follows plain jumps and wipes of the frame. Gives the first other branch, or None at
        `join`."""
        indices = self.processor.routine.indices
        for _ in range(len(indices) + 1):
            if state.index == join:
                self.memory.barrier(state.index)
                return None
            branch = self.processor.step(state)
            if branch is None:
                continue
            target, names = branch.target.constant, self.processor.core.registers
            if wipes and branch.calls and target == self.symbols.get(self.wipe, -1):
                self.memory.wipe_range(state, branch.index, *(state.places[n] for n in names[:2]))
                self.hand_over(state, branch.index)
            elif branch.condition is None and target in indices and indices[target] >= branch.calls:
                # Thumb-1's long jump is a call. One of the function's start would be a true call.
                state.index = indices[target]
            else:
                return branch
        raise self.mismatch(state.index, "it loops where the IR does not")

    def reach(self, state: State, join: int) -> None:
        if branch := self.advance(state, join):
            raise self._stray(branch, "straight code")

    def decide(self, state: State, truth: Term) -> tuple[State, State, int]:
        """The paths on which the bit is one and zero, and the branch that parts them."""
        branch = self._next(state)
        index = self.processor.routine.indices.get(branch.target.constant or -1)
        if branch.condition is None or index is None:
            raise self._stray(branch, "a conditional branch")
        taken, opposite = state.fork(index), self.processor.terms.opposite(truth)
        if branch.condition is not opposite and equal(branch.condition, truth):
            return taken, state, self._caught_up(branch)
        if equal(branch.condition, opposite):
            return state, taken, self._caught_up(branch)
        raise self._stray(branch, "a branch on another condition")

    def call(self, state: State, symbol: str) -> int:
        """Runs up to a call of `symbol`, and gives its index."""
        branch = self._next(state, wipes=symbol != self.wipe)
        if (
            not branch.calls
            or branch.condition
            or branch.target.constant != self.symbols.get(symbol, -1)
        ):
            raise self._stray(branch, f"a call of {symbol}")
        return self._caught_up(branch)

    def leave(self, state: State, target: Term | None = None) -> int:
        """Runs up to a jump out of the function, to `target` or else to the failure exit."""
        branch = self._next(state)
        expected = target or self.processor.terms.constant(self.symbols.get(FAIL, 0))
        if (branch.calls and target) or branch.condition or not equal(branch.target, expected):
            raise self._stray(branch, "a return" if target else "a failure")
        return self._caught_up(branch)

    def hand_over(self, state: State, index: int) -> None:
        """A callee takes the registers, and keeps nothing but sp."""
        self.expect(state, index, "sp", self.memory.sp)
        self.demand_clean(state, index, "at the call")
        state.places.update({place: self.unknown() for place in self.processor.core_places})
        state.flags = {}

    def demand_clean(self, state: State, index: int, when: str) -> None:
        for place, resource in self.processor.core_places.items():
            if resource in self.processor.resources:
                name, term = f"{when}, {describe(place)}", state.places[place]
                self.processor.ledger.demand_public(index, Rule.RESIDUE, resource, name, term)

    def unknown(self) -> Term:
        """What other code has left in a place: in hardened code, something public."""
        return self.processor.terms.atom(not self.processor.resources)

    def expect(self, state: State, index: int, place: str | int, term: Term) -> None:
        if place not in state.places or not equal(state.places[place], term):
            raise self.mismatch(index, f"{describe(place)} is not what the IR has here")

    def mismatch(self, index: int, detail: str) -> Rejected:
        return self.processor.rejection(index, Rule.MISMATCH, detail)

    def _caught_up(self, branch: Branch) -> int:
        self.memory.barrier(branch.index)
        return branch.index

    def _next(self, state: State, wipes: bool = True) -> Branch:
        branch = self.advance(state, wipes=wipes)
        assert branch is not None
        return branch

    def _stray(self, branch: Branch, expected: str) -> Rejected:
        secret = branch.condition.secret if branch.condition else branch.target.secret
        rule = Rule.TIMING if secret else Rule.MISMATCH
        return self.processor.rejection(branch.index, rule, f"the IR has {expected} here")
