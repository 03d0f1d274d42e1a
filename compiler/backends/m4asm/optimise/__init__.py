"""Makes the selected instructions fewer."""

from maskc.compiler.backends.m4asm.optimise.combine import combine
from maskc.compiler.backends.m4asm.optimise.prune import prune
from maskc.compiler.backends.m4asm.places import Places
from maskc.compiler.backends.m4asm.select import Lowered


def optimise(lowered: Lowered, places: Places) -> None:
    prune(lowered)
    combine(lowered.blocks, lowered.constant, places)
