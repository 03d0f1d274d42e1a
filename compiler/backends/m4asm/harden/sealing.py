"""Starts a sealed function by overwriting all that it inherits, which may be an attacker's data."""

from maskc.compiler.backends.m4asm.allocate.frame import Frame
from maskc.compiler.backends.m4asm.code import LR, SP, WORD, Block, Placed
from maskc.compiler.backends.m4asm.places import Places


def seal(first: Block, frame: Frame, places: Places) -> None:
    """Afterwards every public value in the core and in the frame is a constant or an address."""
    free = [register for register in range(LR) if register not in first.entry.values()]
    registers = [Placed("mov", (register,), (), first.at, 0, clear=True) for register in free]
    latches = Placed("orr", (free[0],), (free[0], free[0]), first.at, clear=True)
    words = range(0, frame.end, WORD)
    stack = [Placed("str", (), (SP, SP), first.at, word, clear=True) for word in words]
    flags = Placed("cmp", (), (free[0],), first.at, 0, clear=True)
    read_bus = Placed("ldr", (free[0],), (SP,), first.at, frame.blank, clear=True)
    first.code[:0] = [*registers, latches, *stack, *([flags, read_bus] if places.flags else [])]
