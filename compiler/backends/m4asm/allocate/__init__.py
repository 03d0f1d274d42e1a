"""Puts every value in a register or in a slot of the frame."""

from maskc.compiler.backends.m4asm.allocate.blocks import assign, insert_spills
from maskc.compiler.backends.m4asm.allocate.frame import Frame, lay_out
from maskc.compiler.backends.m4asm.allocate.liveness import Liveness, analyse
from maskc.compiler.backends.m4asm.allocate.polish import polish
from maskc.compiler.backends.m4asm.code import SCRATCH
from maskc.compiler.backends.m4asm.select import Locals, Lowered
from maskc.compiler.ir.resources import REGISTERS

__all__ = ["Frame", "Liveness", "allocate"]


def allocate(
    lowered: Lowered, local: Locals, hardened: bool, scratch: bool
) -> tuple[Liveness, Frame]:
    """With `scratch`, that register is left alone."""
    blocks = lowered.blocks
    live = analyse(blocks)
    assign(blocks, live, tuple(r for r in range(len(REGISTERS)) if not scratch or r != SCRATCH))
    checks = any(i.op == "check" for block in blocks for i in block.body)
    lowered.context.spilled |= checks  # Where a failed check finds it.
    insert_spills(blocks)
    for block in blocks:
        polish(block)
    return live, lay_out(blocks, local, [lowered.context] if checks else [], hardened)
