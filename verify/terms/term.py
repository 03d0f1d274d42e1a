"""A 32-bit limb of a value, with what it is on some samples of the inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import INDEX, Scalar

LANES = 64
FULL = (1 << 32) - 1
Samples = NDArray[np.uint32]


class Signature(NamedTuple):
    """The types of an operation, and which limb of its result is meant."""

    result: Scalar
    operands: tuple[Scalar, ...]
    limb: int = 0


ON_LIMBS = Signature(INDEX, (INDEX, INDEX))
"""Compared by identity: it marks an operation on two limbs, in which a shift is by a constant."""


@dataclass(eq=False, slots=True)
class Term:
    """A constant, an unknown (no `op`), or an operation on the limbs of its operands."""

    number: int
    """Above that of every operand."""
    samples: Samples
    largest: int
    ones: int
    """The bits that may be set."""
    constant: int | None = None
    surely: int = 0
    """The bits that are known to be set."""
    op: Op | None = None
    args: tuple[Term, ...] = ()
    signature: Signature = ON_LIMBS
    assuming: bool = False
    """Made by the program under test, and not by the one that it is compared with."""
    whole: tuple[Limbs, int] | None = None
    """For the top limb of a wide number: all of its limbs, and their largest value."""


Limbs = tuple[Term, ...]
"""A number, lowest limb first."""


def count(scalar: Scalar) -> int:
    return -(-scalar.width // 32)


def largest_of(limbs: Limbs) -> int:
    bound = sum(limb.largest << 32 * i for i, limb in enumerate(limbs))
    whole = limbs[-1].whole
    return min(bound, whole[1]) if whole and whole[0] == limbs else bound
