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
    def packed(self) -> bool:
        """Whether C's own rules would let a share of it start inside a word."""
        return any(f.kind is not Kind.PUBLIC and f.alignment < 4 for f in self.fields)

    @property
    def sizes(self) -> int:
        """How many size_t follow its pointer."""
        return int(self.unsized)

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


def argument_words(arguments: Sequence[Argument]) -> list[int]:
    """Where each C argument starts, and then `rng`, if the argument registers and the stack are
    one row of 32-bit words. A 64-bit value starts at an even one."""
    starts = [0]
    for argument in arguments:
        wide = argument.by_value and argument.size(1) == 8
        starts[-1] += starts[-1] % 2 * wide
        starts.append(starts[-1] + 1 + wide + argument.sizes)
    return starts


def arm_words(arguments: Sequence[Argument], numbers: Sequence[int], rng: int) -> list[int]:
    """That row, for these values of the C parameters."""
    *starts, last = argument_words(arguments)
    words, rest = [0] * last + [rng], iter(numbers)
    for argument, start in zip(arguments, starts, strict=True):
        for place in range(start, start + 1 + argument.sizes):
            words[place] = next(rest)
        if argument.by_value and argument.size(1) == 8:
            words[start + 1], words[start] = divmod(words[start], 1 << 32)
    return words
