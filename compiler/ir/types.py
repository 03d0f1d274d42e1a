"""Scalar types, sharings, claims and leakage labels."""

from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cache


@dataclass(frozen=True, slots=True)
class Word:
    """Bits with no sign: signedness belongs to the operation.

    A `vector` word lives in one SIMD register of the host, and has bitwise operations only.
    """

    width: int
    vector: bool = False

    @property
    def modulus(self) -> int:
        return 1 << self.width

    def __str__(self) -> str:
        return f"{'v' if self.vector else 'u'}{self.width}"


@dataclass(frozen=True, slots=True)
class Residue:
    """An integer modulo `modulus`, held as its representative in [0, modulus)."""

    modulus: int

    @property
    def width(self) -> int:
        return (self.modulus - 1).bit_length()

    def __str__(self) -> str:
        return f"mod<{self.modulus}>"


Scalar = Word | Residue

BIT = Word(1)
INDEX = Word(32)


def storage_bytes(scalar: Scalar) -> int:
    """The size in memory: the smallest C integer that fits, or 32-bit limbs beyond 64 bits."""
    for size in (1, 2, 4, 8):
        if scalar.width <= 8 * size:
            return size
    return 4 * -(-scalar.width // 32)


def random_bytes(scalar: Scalar) -> int:
    """The size of a random in its pool. A probe sees a whole word, so no two randoms share one."""
    return max(storage_bytes(scalar), 4)


class Kind(Enum):
    """How a value is held. SECRET is a secret whose sharing is not chosen yet, or one share."""

    __hash__ = object.__hash__

    PUBLIC = "public"
    SECRET = "secret"
    BOOLEAN = "boolean"
    ARITH = "arith"


class Claim(Enum):
    """A security property. PROBING does not compose."""

    PROBING = "probing"
    NI = "ni"
    SNI = "sni"
    PINI = "pini"
    MIMO_SNI = "mimo_sni"


class Status(IntEnum):
    """What an export returns."""

    OK = 0
    RNG = -1
    INDEX = -2
    FAIL = -3

    @property
    def is_fail(self) -> bool:
        """Of a `fail`, with a name or without."""
        return self <= Status.FAIL

    @classmethod
    def named(cls, position: int) -> "Status":
        """Of the `fail` that carries this one of Program.failures."""
        return cls(-16 - position)

    @classmethod
    @cache
    def _missing_(cls, value: object) -> "Status | None":
        if not isinstance(value, int) or not -256 <= value <= -16:
            return None
        status = int.__new__(cls, value)
        status._name_, status._value_ = f"NAMED({-16 - value})", value
        return status


@dataclass(frozen=True, slots=True)
class Share:
    """The label of every value that one probe on share `index` is allowed to see."""

    index: int

    def __str__(self) -> str:
        return f"share{self.index}"


@dataclass(frozen=True, slots=True)
class Private:
    """The label of values inside one gadget that one probe is allowed to see together.

    It holds for one run of a straight line: the next loop iteration's is another label.
    """

    number: int

    def __str__(self) -> str:
        return f"private{self.number}"


Label = Share | Private | None
"""None is public. One value may replace another if either is public or their labels are equal."""


class Stage(Enum):
    """The rules that a program keeps, which verify/stages.py states."""

    PLAIN = "plain"
    """Up to and including the gadget graph."""
    SHARES = "shares"
    MACHINE = "machine"
