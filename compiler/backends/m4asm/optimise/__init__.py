"""Makes the selected instructions fewer."""

from maskc.compiler.backends.m4asm.optimise.combine import combine
from maskc.compiler.backends.m4asm.optimise.prune import prune
from maskc.compiler.backends.m4asm.select import Lowered


def optimise(lowered: Lowered) -> None:
    prune(lowered)
    combine(lowered.blocks, lowered.constant)
