"""What the user asks of one compilation."""

from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import cast

from maskc.compiler.ir.targets import DESCRIPTIONS, Core, Description

MAX_ORDER = 31
FEW_SHARES = 4
"""Up to here every leaf is inlined, with its groups, and is proved in each build."""
SOME_SHARES = 8
"""Up to here the busiest functions inline their leaves. Beyond, all leaves are functions."""


class Target(Enum):
    C = "c"
    M4 = "m4"
    M3 = "m3"
    M0 = "m0"
    RV32 = "rv32"

    @property
    def description(self) -> Description:
        return DESCRIPTIONS[self.value]

    @property
    def core(self) -> Core | None:
        """None unless the output is assembly."""
        return self.description.core

    @property
    def limb(self) -> int:
        """The widest integer that the backend computes with, in bits."""
        return self.description.word_bits


DEFAULT_CORE = Target.M4
"""For commands that need assembly, and for C that is built for firmware."""


class Strategy(Enum):
    AUTO = "auto"
    SNI = "sni"
    PINI = "pini"


class Goal(Enum):
    SPEED = "speed"
    SIZE = "size"
    """Less flash and stack, for more cycles."""


class Leakage(Enum):
    """What a probe sees. Each model includes the one before."""

    VALUE = "value"
    TRANSITION = "transition"
    LATCH = "latch"
    PIPELINE = "pipeline"


_OF_TARGET = cast(Leakage, None)


@dataclass(frozen=True)
class Options:
    order: int = 1
    target: Target = Target.C
    strategy: Strategy = Strategy.AUTO
    leakage: Leakage = _OF_TARGET
    """Unless given, the target's own: PIPELINE for assembly, and VALUE for C."""
    prefix: str | None = None
    defines: dict[str, str] = field(default_factory=dict)
    include: tuple[Path, ...] = ()
    bitslice: bool = True
    mask_interrupts: bool = False
    """While shares are in registers, since an interrupt pushes them back to back."""
    optimise: Goal = Goal.SPEED
    random_cost: float | None = None
    """Cycles for a random byte. Unless given, those of the built-in generator."""

    def __post_init__(self) -> None:
        if self.leakage is _OF_TARGET:
            leakage = Leakage.PIPELINE if self.target.core else Leakage.VALUE
            object.__setattr__(self, "leakage", leakage)

    @property
    def shares(self) -> int:
        return self.order + 1

    @property
    def hardened(self) -> bool:
        return self.leakage is not Leakage.VALUE and self.order > 0

    @property
    def in_place(self) -> bool:
        """Whether the proof must let a probe on any operation see its operands."""
        return self.hardened and bool(self.target.core and self.target.core.in_place)

    @property
    def byte_price(self) -> float:
        return self.target.description.byte_price if self.random_cost is None else self.random_cost

    @property
    def small(self) -> bool:
        return self.optimise is Goal.SIZE

    @property
    def few_shares(self) -> bool:
        return self.shares <= FEW_SHARES
