"""The leaf verifier: decides a security claim for a straight line of operations on shares."""

from maskc.compiler.ir.circuit import Circuit
from maskc.compiler.ir.types import Claim
from maskc.verify.leaf.verdict import Outcome, Probe, ProbeModel, Verdict, Witness

__all__ = [
    "DEFAULT_BUDGET",
    "QUICK_BUDGET",
    "Outcome",
    "Probe",
    "ProbeModel",
    "Verdict",
    "Witness",
    "check",
]

QUICK_BUDGET = 2_000_000
DEFAULT_BUDGET = 200_000_000


def check(
    circuit: Circuit,
    claim: Claim,
    order: int,
    *,
    probe: ProbeModel = ProbeModel.WORD,
    groups: bool = False,
    operands: bool = True,
    budget: int = DEFAULT_BUDGET,
    deadline: float | None = None,
) -> Verdict:
    return Verdict(Outcome.UNDECIDED, reason="no rule applies")
