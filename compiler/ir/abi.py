"""The signature of an export, and its layout in C."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from math import gcd, prod

from maskc.compiler.ir.targets import Core
from maskc.compiler.ir.types import Kind, Residue, Scalar, storage_bytes

MAX_BYTES = (1 << 31) - 1
"""Of one argument, since positions in a buffer are signed 32-bit numbers."""


def share_stride(scalar: Scalar, length: int) -> int:
    """Elements from one share of a buffer to the next, where each share has `length`.

    A narrow load moves its whole word, so no word may hold parts of two shares.
    """
    return length + -length % max(4 // storage_bytes(scalar), 1)


class Access(Enum):
    IN = "in"
    OUT = "out"
    INOUT = "inout"


@dataclass(frozen=True, slots=True)
class Field:
    """A scalar or an array of scalars. A secret one has the share index first."""

    path: tuple[str, ...]
    """The member names that lead to it; empty outside a struct."""
    type: Scalar
    signed: bool
    shape: tuple[int, ...]
    """Without a run-time length, which would come first."""
    kind: Kind
    unsized: bool = False

    @property
    def limb_bytes(self) -> int:
        """Of the C type that holds a scalar, or one of its limbs."""
        return storage_bytes(self.type) if self.type.width <= 64 else 4

    @property
    def alignment(self) -> int:
        return self.limb_bytes if self.kind is Kind.PUBLIC else max(self.limb_bytes, 4)

    @property
    def padded(self) -> bool:
        """Whether a share may end inside a word."""
        return self.kind is not Kind.PUBLIC and self.share_bytes() % 4 != 0

    @property
    def widened(self) -> bool:
        """A narrow secret scalar: C sees each share as a uint32_t."""
        return self.padded and not self.shape and not self.unsized

    @property
    def packed(self) -> bool:
        """Whether C's own rules would let a share of it start inside a word."""
        return self.limb_bytes < self.alignment and not self.widened

    @property
    def additive(self) -> bool:
        return self.kind is Kind.ARITH or isinstance(self.type, Residue)

    @property
    def granule(self) -> int:
        """A stride of run-time length is a multiple of this."""
        return 4 // gcd(self.share_bytes(), 4) if self.padded else 1

    def copies(self, shares: int) -> int:
        return 1 if self.kind is Kind.PUBLIC else shares

    def elements(self, length: int = 1) -> int:
        """Scalars in one share, given the run-time length if there is one."""
        return prod(self.shape) * (length if self.unsized else 1)

    def share_bytes(self, length: int = 1) -> int:
        return self.elements(length) * storage_bytes(self.type)

    def stride(self, length: int) -> int:
        """The least one for this run-time length, in the same unit."""
        return length + -length % self.granule

    def step(self, length: int = 1) -> int:
        """Bytes from one share to the next."""
        if self.unsized:
            return self.share_bytes(self.stride(length))
        return self.share_bytes() + -self.share_bytes() % 4 * self.padded

    def size(self, shares: int, length: int = 1) -> int:
        """An array of run-time length ends with its last element, so its size tells its length."""
        last = self.share_bytes(length) if self.unsized else self.step()
        return (self.copies(shares) - 1) * self.step(length) + last


@dataclass(frozen=True, slots=True)
class Argument:
    """One result (Access.OUT) or parameter. Only a struct has other than one field."""

    name: str
    access: Access
    fields: tuple[Field, ...]
    struct: str | None = None

    @property
    def unsized(self) -> bool:
        """Passed as a pointer and a size_t."""
        return any(field.unsized for field in self.fields)

    @property
    def packed(self) -> bool:
        return any(field.packed for field in self.fields)

    @property
    def strided(self) -> bool:
        """Whether a stride follows its length."""
        return self.unsized and self.fields[0].padded

    @property
    def sizes(self) -> int:
        """How many size_t follow its pointer."""
        return self.unsized + self.strided

    @property
    def layout(self) -> tuple[object, ...]:
        """Equal for arguments of one C type, which a caller may put on top of each other."""
        return tuple((f.share_bytes(), f.limb_bytes, f.kind is Kind.PUBLIC) for f in self.fields)

    @property
    def is_secret_stream(self) -> bool:
        """Read-only and of any length, so there is nowhere to put a refreshed copy."""
        return self.access is Access.IN and self.unsized and self.fields[0].kind is not Kind.PUBLIC

    @property
    def by_value(self) -> bool:
        if self.struct is not None or self.access is not Access.IN:
            return False
        (field,) = self.fields
        scalar = not field.shape and not field.unsized
        return scalar and field.kind is Kind.PUBLIC and field.type.width <= 64

    def offsets(self, shares: int) -> list[int]:
        """Where each field starts, in bytes, as a C compiler lays out the struct."""
        offsets, end = [], 0
        for field in self.fields:
            offsets.append(end + -end % field.alignment)
            end = offsets[-1] + field.size(shares)
        return offsets

    def size(self, shares: int, length: int = 1) -> int:
        end = self.offsets(shares)[-1] + self.fields[-1].size(shares, length)
        return end if self.unsized else end + -end % max(f.alignment for f in self.fields)

    def longest(self, shares: int) -> int:
        """The largest run-time length or stride that is accepted."""
        field = self.fields[0]
        return MAX_BYTES // (field.copies(shares) * field.share_bytes() or 1)


def argument_words(arguments: Sequence[Argument], core: Core) -> list[int]:
    """Where each C argument starts, and then `rng`, if the argument registers and the stack are
    one row of 32-bit words. A 64-bit value starts at an even one, except in RISC-V's registers."""
    starts = [0]
    for argument in arguments:
        wide = argument.by_value and argument.size(1) == 8
        starts[-1] += starts[-1] % 2 * (wide and (core.thumb or starts[-1] >= len(core.arguments)))
        starts.append(starts[-1] + 1 + wide + argument.sizes)
    return starts


def call_words(
    arguments: Sequence[Argument], numbers: Sequence[int], rng: int, core: Core
) -> list[int]:
    """That row, for these values of the C parameters."""
    *starts, last = argument_words(arguments, core)
    words, rest = [0] * last + [rng], iter(numbers)
    for argument, start in zip(arguments, starts, strict=True):
        for place in range(start, start + 1 + argument.sizes):
            words[place] = next(rest)
        if argument.by_value and argument.size(1) == 8:
            words[start + 1], words[start] = divmod(words[start], 1 << 32)
    return words
