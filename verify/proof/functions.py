"""The functional obligations of gadgets: each recombines to what it `computes`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, trace
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Kind
from maskc.verify.equivalence import polynomials, symbolic
from maskc.verify.equivalence.miter import Miter, miter
from maskc.verify.equivalence.trials import Mismatch, run_trials
from maskc.verify.leaf.narrow import narrowed
from maskc.verify.proof.effort import Effort
from maskc.verify.proof.findings import Finding, Status, Topic
from maskc.verify.proof.leaves import instance_name
from maskc.verify.straighten import NotStraight, length, straighten

MAX_TRIALS = 128
MAX_PROVED_ELEMENTS = 64
"""A shipped share-wise gadget on more scalars than this is only tested."""
MAX_SOLVED_SHARES = 2
"""Beyond this, a shipped gadget is not worth z3's time."""
MAX_SYMBOLIC_STEPS = 2_000_000
REDUCED_WIDTH = 3
_TESTED_SHARES = 1024
"""The trials of one obligation process about this many shares of scalars."""
_HINTS = {
    Status.REFUTED: "correct the gadget, or what it `computes`",
    Status.UNPROVEN: "write a smaller gadget on arguments of fixed size, and call it in a loop",
}


def leaf_function(gadget: ir.Gadget, shares: int, effort: Effort) -> list[Finding]:
    """Whether a leaf computes its plain function. An inexact one declares none, and has no
    finding."""
    kinds = [port.kind for port in (*gadget.outputs, *gadget.inputs)]
    obligation = _Obligation(instance_name(gadget), gadget.at, gadget.origin, shares, effort)
    # A leaf's work grows with the square of its shares.
    return obligation.decide(gadget.body(shares), kinds, shares, lambda: trace(gadget, shares))


def sharewise_function(function: ir.Function, shares: int, effort: Effort) -> list[Finding]:
    assert function.origin is not None
    params = function.params
    obligation = _Obligation(function.name, function.at, function.origin, shares, effort)
    elements, shipped = sum(length(param) or 1 for param in params), function.origin.shipped

    def circuit() -> Circuit:
        if shipped and elements > MAX_PROVED_ELEMENTS:
            raise NotStraight
        return straighten(function, params, shares)

    return obligation.decide(function, [param.kind for param in params], elements, circuit)


class _Attempt(NamedTuple):
    proved: bool
    shown: str
    """How it is proved; or else what to add to the count of trials."""


@dataclass(frozen=True)
class _Obligation:
    subject: str
    at: Location
    origin: ir.Origin
    shares: int
    effort: Effort

    def decide(
        self, body: ir.Function, kinds: Sequence[Kind], size: int, circuit: Callable[[], Circuit]
    ) -> list[Finding]:
        plain = self.origin.plain
        if plain is None:
            return []
        count = max(2, min(MAX_TRIALS, _TESTED_SHARES // (size * self.shares)))
        try:
            trials = run_trials(body, plain, kinds, self.shares, count)
            status, basis = self._judged(trials, self._attempt(circuit, plain))
        except Mismatch as mismatch:
            status, basis = Status.REFUTED, str(mismatch)
        claim = f"computes its plain function on {self.shares} share{'s' * (self.shares > 1)}"
        hint = _HINTS.get(status, "")
        return [Finding(Topic.FUNCTION, self.subject, claim, status, basis, self.at, (), hint)]

    def _judged(self, trials: int, attempt: _Attempt) -> tuple[Status, str]:
        if attempt.proved:
            return Status.CHECKED, attempt.shown
        if not trials:
            return Status.UNPROVEN, "its plain function failed in every trial"
        if not self.origin.shipped:
            return Status.UNPROVEN, f"it passes {trials} trials, which prove nothing{attempt.shown}"
        return Status.TESTED, f"{trials} seeded trials{attempt.shown}"

    def _attempt(self, circuit: Callable[[], Circuit], function: ir.Function) -> _Attempt:
        """The cheapest method first."""
        try:
            gadget, plain = circuit(), straighten(function, function.params, 1)
        except NotStraight:
            return _Attempt(False, "")
        joined, budget = miter(gadget, plain), self.effort.equivalence_budget(self.origin)
        if polynomials.proves(joined, budget):
            return _Attempt(True, "equal polynomials")
        steps = min(self.effort.budget(self.origin, self.shares), MAX_SYMBOLIC_STEPS)
        if symbolic.proves_on_words(joined, steps):
            return _Attempt(True, "equal terms after rewriting")
        if symbolic.proves_on_bits(joined, steps):
            return _Attempt(True, "equal decision diagrams for each bit")
        if self.origin.shipped and self.shares > MAX_SOLVED_SHARES:
            return _Attempt(False, "")
        return _solved(joined, gadget, plain, budget)


def _solved(joined: Miter, gadget: Circuit, plain: Circuit, budget: int) -> _Attempt:
    from maskc.verify.equivalence import solver  # z3 is slow to load, and seldom needed.

    with suppress(solver.Undecided):
        if (values := solver.counterexample(joined, budget)) is None:
            return _Attempt(True, "z3, at the real width")
        raise Mismatch(f"z3 found another result for {_assignment(joined, values)}")
    # Narrowing changes constants too, so a difference there shows nothing.
    small = miter(narrowed(gadget, REDUCED_WIDTH), narrowed(plain, REDUCED_WIDTH))
    with suppress(solver.Undecided):
        if solver.counterexample(small, budget) is None:
            shown = f", and z3 at the reduced width {REDUCED_WIDTH}; not at the real width"
            return _Attempt(False, shown)
    return _Attempt(False, "; z3 could not decide")


def _assignment(joined: Miter, values: dict[ir.Value, int]) -> str:
    return ", ".join(f"{value.name or 'random'} = {values[value]:#x}" for value in joined.variables)
