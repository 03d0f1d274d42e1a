"""Starts a sealed function by overwriting all that it inherits, which may be an attacker's data."""

from maskc.compiler.backends.asm.allocate.frame import Frame
from maskc.compiler.backends.asm.code import SP, WORD, Block, Placed
from maskc.compiler.backends.asm.places import Places


def seal(first: Block, frame: Frame, places: Places) -> None:
    """Afterwards every public value in the core and in the frame is a constant or an address."""
    isa = places.isa
    free = [register for register in range(isa.link) if register not in first.entry.values()]
    registers = [Placed("mov", (register,), (), first.at, 0, clear=True) for register in free]
    latches = Placed("orr", (free[0],), (free[0], free[0]), first.at, clear=True)
    words = range(0, frame.size - WORD * frame.saves_lr, WORD)
    stack = [Placed("str", (), (SP, SP), first.at, word, clear=True) for word in words]
    flags = [Placed("cmp", (), (free[0],), first.at, 0, clear=True)] * isa.core.thumb
    read_bus = Placed("ldr", (free[0],), (SP,), first.at, frame.blank, clear=True)
    first.code[:0] = [*registers, latches, *stack, *([*flags, read_bus] if places.flags else [])]
