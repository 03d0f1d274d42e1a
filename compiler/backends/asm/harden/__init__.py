"""Clears each place that would still go from one label to another, or be left with a secret.

Scheduling and allocation only try to make such places rare; this stage alone removes them.

sealing   what a sealed function inherits
stack     the frame's memory
latches   an order of operands that needs fewer clears
clears    the registers, buses, latches and flags, by the tags that `dataflow` follows
"""

from maskc.compiler.backends.asm.allocate.frame import Frame
from maskc.compiler.backends.asm.code import Block
from maskc.compiler.backends.asm.context import Shared
from maskc.compiler.backends.asm.harden.clears import NoFreeRegister, insert_clears
from maskc.compiler.backends.asm.harden.latches import orient_operands
from maskc.compiler.backends.asm.harden.sealing import seal
from maskc.compiler.backends.asm.harden.stack import clear_private_slots, wipe_frame
from maskc.compiler.backends.asm.select.buffers import Locals
from maskc.compiler.ir import nodes as ir

__all__ = ["NoFreeRegister", "harden"]


def harden(
    function: ir.Function, shared: Shared, blocks: list[Block], frame: Frame, local: Locals
) -> None:
    places = shared.places
    clear_private_slots(blocks, frame)
    if function not in shared.exported:  # The runtime wipes all the stack right afterwards.
        wipe_frame(blocks[-1], frame, local, shared.wipe)
    if function.sealed:
        seal(blocks[0], frame, places)
    for block in blocks if places.latches and not shared.isa.core.in_place else ():
        orient_operands(block, places)
    insert_clears(blocks, frame, places)
