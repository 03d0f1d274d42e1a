"""How hard a proof tries before it cites or gives up."""

import time
from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.verify.leaf import DEFAULT_BUDGET, QUICK_BUDGET

_OWN_EQUIVALENCE = 3_000_000


@dataclass(frozen=True, slots=True)
class Effort:
    """Budgets count steps, so without a timeout the verdicts are the same on every machine."""

    budgets: tuple[tuple[int, int], ...]
    """For a gadget that can be cited: pairs of a most shares and the budget up to there."""
    equivalence: int
    """For a shipped gadget's function: polynomial terms, and units of z3's resource limit."""
    trial_steps: int
    """Statements that the interpreter may run, to compare an export with its spec."""
    timeout: float | None = None
    """Seconds for each obligation. One that runs out of time is unproven, never cited."""

    def budget(self, origin: ir.Origin, shares: int) -> int:
        if not citable(origin):
            return DEFAULT_BUDGET
        return next((budget for most, budget in self.budgets if shares <= most), 0)

    def equivalence_budget(self, origin: ir.Origin) -> int:
        return self.equivalence if origin.shipped else _OWN_EQUIVALENCE

    def deadline(self) -> float | None:
        return None if self.timeout is None else time.monotonic() + self.timeout


QUICK = Effort(((4, QUICK_BUDGET // 2), (6, QUICK_BUDGET // 8)), 200_000, 1_000_000)
"""Of `compile`."""
THOROUGH = Effort(
    ((4, 2 * QUICK_BUDGET), (5, 5 * QUICK_BUDGET), (7, DEFAULT_BUDGET // 4)), 600_000, 4_000_000
)
"""Of `verify`."""


def citable(origin: ir.Origin) -> bool:
    return origin.shipped and bool(origin.cites)


def expired(deadline: float | None) -> bool:
    return deadline is not None and time.monotonic() > deadline
