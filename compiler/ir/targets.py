"""What the compiler and the checkers know about each target. No pass or command names one."""

from dataclasses import dataclass, replace
from enum import Enum


class Family(Enum):
    """An instruction set."""

    THUMB2 = "Thumb-2"
    THUMB1 = "Thumb-1"
    RISCV = "RISC-V"


@dataclass(frozen=True, slots=True)
class Core:
    """A processor for which assembly is written."""

    name: str
    family: Family
    cpu: str
    """As `-mcpu` spells it, or for RISC-V `-march`."""
    registers: tuple[str, ...]
    """The registers that may hold a secret. The last three are `context`, `scratch` and `link`; the
    others bring a function's first parameters."""
    arguments: tuple[str, ...]
    """The registers of a C function's first parameters."""
    saved: tuple[str, ...]
    """The callee-saved registers, which an entry saves for its C caller."""
    quiet: tuple[str, ...] = ()
    """The registers that the code keeps at zero."""
    platform: str | None = None
    """One that `fill` must get as the caller had it."""
    interrupt: int = 108
    """The most bytes that an interrupt pushes, with its padding. Shares are among them."""
    alignment: int = 8
    """Of the stack, at a call of a C function."""
    dsp: bool = False
    long_products: bool = True
    """Whether the upper half of a product takes the same time for all operands."""
    divides: bool = True

    @property
    def parameters(self) -> int:
        return len(self.registers) - 3

    @property
    def context(self) -> str:
        return self.registers[-3]

    @property
    def scratch(self) -> str:
        return self.registers[-2]

    @property
    def link(self) -> str:
        return self.registers[-1]

    @property
    def thumb(self) -> bool:
        """Whether it runs Thumb code, whose addresses are odd when they are values."""
        return self.family is not Family.RISCV

    @property
    def counts_zeros(self) -> bool:
        return self.family is Family.THUMB2

    @property
    def carries(self) -> bool:
        """Whether a carry flag can outlast a load of a constant."""
        return self.family is Family.THUMB2

    @property
    def in_place(self) -> bool:
        """A result overwrites an operand, so a probe on any operation sees its operands too."""
        return self.family is Family.THUMB1


@dataclass(frozen=True, slots=True)
class Description:
    word_bits: int
    """The widest integer that the backend computes with."""
    registers: int
    """About how many words a function can hold at once."""
    vectors: bool
    """Whether bitwise operations, and loops over lanes, run on 128 or 256 bits at once."""
    scarce_memory: bool
    """Whether kilobytes of stack are worth cycles."""
    byte_price: float
    """Cycles for a byte from the built-in generator, by `maskc bench`."""
    core: Core | None = None
    """None if a C compiler picks the instructions."""


def _named(letter: str, *numbers: int) -> tuple[str, ...]:
    return tuple(f"{letter}{number}" for number in numbers)


M4 = Core(
    "Cortex-M4",
    Family.THUMB2,
    "cortex-m4",
    registers=(*_named("r", *range(13)), "lr"),
    arguments=_named("r", *range(4)),
    saved=(*_named("r", *range(4, 12)), "lr"),
    platform="r9",
    dsp=True,
)
M3 = replace(M4, name="Cortex-M3", cpu="cortex-m3", dsp=False, long_products=False)
M0 = Core(
    "Cortex-M0+",
    Family.THUMB1,
    "cortex-m0plus",
    registers=(*_named("r", *range(8)), "lr"),
    arguments=M4.arguments,
    saved=(*_named("r", *range(4, 8)), "lr"),
    quiet=("r12",),
    long_products=False,
    divides=False,
)
RV32 = Core(
    "RV32IM",
    Family.RISCV,
    "rv32im",
    registers=_named(
        "x", 10, 11, 13, 14, 15, 17, 5, 6, 7, 9, 18, 19, 21, 22, 23, 25, 26, 29, 30, 27, 31, 1
    ),
    arguments=_named("x", *range(10, 18)),
    saved=_named("x", 8, 9, *range(18, 28), 1),
    # The offset of any word selects one of these, x0 or x4 on the second read port.
    quiet=_named("x", 8, 12, 16, 20, 24, 28),
    interrupt=144,
    alignment=16,
)


def _on(core: Core, byte_price: float) -> Description:
    return Description(32, len(core.registers), False, True, byte_price, core)


DESCRIPTIONS = {
    "c": Description(word_bits=64, registers=16, vectors=True, scarce_memory=False, byte_price=2),
    "m4": _on(M4, byte_price=8),
    "m3": _on(M3, byte_price=8),
    "m0": _on(M0, byte_price=26),
    "rv32": _on(RV32, byte_price=14),
}
"""By the name that `--target` takes."""
