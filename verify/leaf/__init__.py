"""The leaf verifier: decides a security claim for a straight line of operations on shares.

checker                   the entry: picks an encoding, and runs the search
model, encodings          a circuit as terms: whole words, one lane, or bit by bit
terms, identities         the terms, and their normal form
sites, claims             where probes go, and what the simulator gets for them
search                    which sets of probes could break the claim
judge                     decides one set, with
  rules, affine, bdd        symbolic proofs
  exact, numeric            enumeration
  sampling                  statistical refutation
narrow                    the same circuit on small words, for evidence
meter, verdict            the budget, and the answer
"""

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
