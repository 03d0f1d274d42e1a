"""Puts every value in a register or in a slot of the frame.

spills     which values are in registers when; `eviction` does it for one block, knowing from
           `liveness` when each is next used and from `copies` which need no slot
bursts     the order of the loads and stores
registers  which register each gets; `chooser` chooses, and `moves` shuffles for calls and joins
frame      the slots and buffers
"""

from maskc.compiler.backends.asm.allocate.bursts import gather
from maskc.compiler.backends.asm.allocate.frame import Frame, lay_out
from maskc.compiler.backends.asm.allocate.liveness import Liveness, analyse
from maskc.compiler.backends.asm.allocate.registers import assign_registers
from maskc.compiler.backends.asm.allocate.spills import plan_spills
from maskc.compiler.backends.asm.places import Places
from maskc.compiler.backends.asm.select.buffers import Locals
from maskc.compiler.backends.asm.select.control import Lowered

__all__ = ["Frame", "Liveness", "allocate"]


def allocate(
    lowered: Lowered, local: Locals, places: Places, scratch: bool, sealed: bool
) -> tuple[Liveness, Frame]:
    """With `scratch`, the scratch register is given to no value."""
    blocks, parameters = lowered.blocks, lowered.blocks[0].entry
    isa, usable = places.isa, places.isa.usable(scratch)
    checks = any(i.op == "check" for block in blocks for i in block.body)
    # A failed check reads the context from its spill slot.
    lowered.context.spilled |= checks
    live = analyse(blocks)
    plan_spills(blocks, live, len(usable), isa)
    for block in blocks:
        gather(block, len(usable))
    assign_registers(blocks, parameters, usable, isa)
    for block in blocks:
        isa.finish(block)
    clears = sealed or any(p.tag or p.word for block in blocks for p in block.code)
    pinned = [lowered.context] if checks else []
    return live, lay_out(blocks, local, pinned, places.hardened and clears, isa)
