"""Why a refresh was inserted, in the words of the report."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.types import Claim

COMMON_OPERANDS = "the operands of an SNI gadget depend on one sharing"
LATER_OPERANDS = "a later SNI gadget needs operands that depend on different sharings"
TWO_INPUTS = "one probe must not count against two inputs (MIMO_SNI)"
INEXACT = "the result of an inexact gadget depends on the shares, so they must be fresh"
STORED = "a stored secret gets new shares each time that it is used"
OTHER_ARGUMENTS = "stored shares must not meet another argument before a fresh mask"
UNIFORM = "the rounds after it draw nothing, and need a uniform sharing"
FRESH_RESULT = "a secret result is a fresh sharing"


def exposed_result(claim: Claim) -> str:
    return f"a result must not give away shares of the inputs ({claim.name})"


def weak_outputs(gadget: ir.Gadget) -> str:
    return f"the outputs of `{gadget.name}` are only {gadget.claim.name}"
