"""The signature of an export, and its layout in C."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from math import prod

from maskc.compiler.ir.types import Kind, Scalar, storage_bytes


def share_stride(scalar: Scalar, length: int) -> int:
    """Elements from one share of a buffer to the next, where each share has `length`."""
    return length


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
    def alignment(self) -> int:
        return storage_bytes(self.type) if self.type.width <= 64 else 4

    def elements(self, length: int = 1) -> int:
        """Scalars in one share, given the run-time length if there is one."""
        return prod(self.shape) * (length if self.unsized else 1)

    def size(self, shares: int, length: int = 1) -> int:
        copies = 1 if self.kind is Kind.PUBLIC else shares
        return copies * self.elements(length) * storage_bytes(self.type)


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
    def layout(self) -> tuple[object, ...]:
        """Equal for arguments of one C type, which a caller may put on top of each other."""
        return tuple((f.size(1), f.alignment, f.kind is Kind.PUBLIC) for f in self.fields)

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
        return end + -end % max(field.alignment for field in self.fields)


def arm_words(arguments: Sequence[Argument], numbers: Sequence[int], rng: int) -> list[int]:
    """The C arguments as r0 to r3 and then the stack hold them: a 64-bit one starts even."""
    wide = [a.by_value and a.size(1) == 8 for a in arguments for _ in range(1 + a.unsized)]
    words: list[int] = []
    for number, is_wide in zip(numbers, wide, strict=True):
        if is_wide:
            words += [0] * (len(words) % 2) + [number & 0xFFFF_FFFF, number >> 32]
        else:
            words.append(number)
    return [*words, rng]
