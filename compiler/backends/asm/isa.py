"""What the backend asks of a family of cores: which instructions it has.

Instructions go by their Thumb names. The defaults here suit a core with three registers to an
instruction, and no flags that last.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from maskc.compiler.backends.asm.code import SP, WORD, ZERO, Block, Placed
from maskc.compiler.ir.resources import Route
from maskc.compiler.ir.targets import Core


class Isa(ABC):
    reach: int
    """The largest offset of a word from sp."""
    rich = False
    """True of Thumb-2: flags survive other instructions, operands can be shifted, and no scratch
    register is set aside."""
    zero = False
    """It has the register ZERO."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.context, self.scratch, self.link = range(core.parameters, len(core.registers))
        self.pointer = self.link
        """Where a Reserve leaves the address of its bytes."""
        self.blank: int | None = ZERO if self.zero else None if self.rich else self.scratch
        """A register that is always public, and whose content nothing needs."""
        self.names = {ZERO: "x0", SP: "sp", **dict(enumerate(core.registers))}

    @property
    def cleared_at_once(self) -> int:
        """How many registers one instruction can clear."""
        return 1

    def usable(self, scratch: bool) -> tuple[int, ...]:
        """The registers that the allocator may use: with `scratch`, all but that one."""
        return tuple(r for r in range(self.link + 1) if not scratch or r != self.scratch)

    @abstractmethod
    def takes(self, op: str, number: int) -> bool:
        """Whether the number can be an immediate, in place of the last register."""

    @abstractmethod
    def window(self, size: int) -> int:
        """A power of two: an access of this size takes the offsets from zero to below it."""

    def reaches(self, offset: int, size: int) -> bool:
        return 0 <= offset < self.window(size)

    @abstractmethod
    def constant(self, register: int, number: int) -> list[Placed]: ...

    def in_place(self, op: str, imm: int | None) -> bool:
        """Whether the result must have the register of the first operand."""
        return False

    def flags(self, placed: Placed) -> Route | None:
        """The route by which the instruction changes the flags as a side effect, if it does."""
        return None

    def strays(self, placed: Placed) -> Sequence[tuple[Route, int]]:
        """The registers that its immediate selects on a read port."""
        return ()

    def finish(self, block: Block) -> None:
        """Rewrites the instructions whose best form depends on the registers that they were
        given."""
        return

    @abstractmethod
    def clear(
        self, registers: Sequence[int], source: int | None, latches: bool, keeps_flags: bool
    ) -> Iterator[Placed]:
        """Overwrites those registers, and the latches if asked. `source` is public."""

    def words(self, size: int) -> int:
        """Rounds up the size of a frame. Thumb aligns its own stack for an interrupt."""
        return size + -size % (WORD if self.core.thumb else self.core.alignment)
