"""What the compiler and the checkers know about each target. No pass or command names one."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Core:
    """A processor for which assembly is written."""

    name: str
    cpu: str
    """As `-mcpu` spells it."""
    triple: str
    """As clang's `--target` spells it."""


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
    core: Core | None = None
    """None if a C compiler picks the instructions."""


DESCRIPTIONS = {
    "c": Description(word_bits=64, registers=16, vectors=True, scarce_memory=False),
    "m4": Description(
        word_bits=32,
        registers=14,
        vectors=False,
        scarce_memory=True,
        core=Core("Cortex-M4", "cortex-m4", "thumbv7em-none-eabi"),
    ),
}
"""By the name that `--target` takes."""
