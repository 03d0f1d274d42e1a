"""What the user asks of one compilation."""

from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import cast

MAX_ORDER = 31
MAX_UNROLLED_SHARES = 4
"""With more shares than this, loops over shares stay rolled and leaves are called, not inlined."""


class Target(Enum):
    C = "c"
    M4 = "m4"

    @property
    def limb(self) -> int:
        """The widest integer that the backend computes with, in bits."""
        return 32 if self is Target.M4 else 64


class Strategy(Enum):
    AUTO = "auto"
    SNI = "sni"
    PINI = "pini"


class Leakage(Enum):
    """What a probe sees. Each model includes the one before."""

    VALUE = "value"
    TRANSITION = "transition"
    LATCH = "latch"


_OF_TARGET = cast(Leakage, None)


@dataclass(frozen=True)
class Options:
    order: int = 1
    target: Target = Target.C
    strategy: Strategy = Strategy.AUTO
    leakage: Leakage = _OF_TARGET
    """Unless given, the target's own: TRANSITION for M4, and VALUE for C."""
    prefix: str | None = None
    defines: dict[str, str] = field(default_factory=dict)
    include: tuple[Path, ...] = ()
    bitslice: bool = True

    def __post_init__(self) -> None:
        if self.leakage is _OF_TARGET:
            leakage = Leakage.TRANSITION if self.target is Target.M4 else Leakage.VALUE
            object.__setattr__(self, "leakage", leakage)

    @property
    def shares(self) -> int:
        return self.order + 1

    @property
    def hardened(self) -> bool:
        return self.leakage is not Leakage.VALUE and self.order > 0

    @property
    def rolled(self) -> bool:
        return self.shares > MAX_UNROLLED_SHARES
