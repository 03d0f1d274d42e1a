"""The leaf verifier: decides a security claim for a straight line of operations on shares."""

from maskc.verify.leaf.checker import DEFAULT_BUDGET, QUICK_BUDGET, check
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
