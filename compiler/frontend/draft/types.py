"""The types of the language, and their layout as flat buffers."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod

from maskc.compiler.frontend import limits
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import BIT, INDEX, Kind, Residue, Scalar, Word


@dataclass(frozen=True)
class ScalarType:
    scalar: Scalar
    signed: bool = False
    untyped: bool = False
    """True of `int` alone."""
    polynomial: int = 0
    """That of a binary field, whose elements are held as words."""

    @property
    def width(self) -> int:
        return self.scalar.width

    @property
    def is_residue(self) -> bool:
        return isinstance(self.scalar, Residue)

    @property
    def is_word(self) -> bool:
        return not (self.is_residue or self.untyped or self.polynomial)

    @property
    def range(self) -> range:
        start = -self.scalar.modulus // 2 if self.signed else 0
        return range(start, start + self.scalar.modulus)

    @cached_property
    def leaves(self) -> tuple[Leaf, ...]:
        return (Leaf(self),)

    def __str__(self) -> str:
        if self.polynomial:
            return f"gf<{self.polynomial:#x}>"
        return "int" if self.untyped else f"i{self.width}" if self.signed else str(self.scalar)


@dataclass(frozen=True)
class Leaf:
    """What one buffer of a value holds. An array of structs has a buffer for each field."""

    type: ScalarType
    path: tuple[str, ...] = ()
    shape: tuple[int, ...] = ()
    """Without a run-time length."""
    label: Kind | None = None

    @property
    def count(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True)
class ArrayType:
    element: Type
    length: int | None
    """None if it is known only at run time."""

    @cached_property
    def leaves(self) -> tuple[Leaf, ...]:
        outer = () if self.length is None else (self.length,)
        return tuple(replace(leaf, shape=outer + leaf.shape) for leaf in self.element.leaves)

    def __str__(self) -> str:
        return f"[{self.element}]" if self.length is None else f"[{self.element}; {self.length}]"


@dataclass(frozen=True)
class Member:
    name: str
    type: Type
    label: Kind | None = field(default=None, compare=False)


@dataclass(frozen=True)
class RecordType:
    """A struct, or a tuple, which has no name."""

    members: tuple[Member, ...]
    name: str = ""
    generics: tuple[GenericValue, ...] = ()
    declared: Location | None = field(default=None, hash=False)

    @cached_property
    def leaves(self) -> tuple[Leaf, ...]:
        return tuple(
            replace(leaf, path=(member.name, *leaf.path), label=leaf.label or member.label)
            for member in self.members
            for leaf in member.type.leaves
        )

    def __str__(self) -> str:
        if not self.name:
            return f"({', '.join(str(member.type) for member in self.members)})"
        return self.name + (f"<{', '.join(map(str, self.generics))}>" if self.generics else "")


Type = ScalarType | ArrayType | RecordType
GenericValue = int | Type

INT = ScalarType(INDEX, signed=True, untyped=True)
TRUTH = ScalarType(BIT)
BYTE = ScalarType(Word(8))
U32 = ScalarType(INDEX)
UNIT = RecordType(())


def word(width: int, at: Location, signed: bool = False) -> ScalarType:
    if not 1 <= width <= limits.WORD_BITS:
        hint = f"a word has from 1 to {limits.WORD_BITS} bits"
        raise InputError(f"there is no word of {shown(width)} bits", at, hint)
    return ScalarType(Word(width), signed)


def residue(modulus: int, at: Location) -> ScalarType:
    if not 2 <= modulus <= limits.MODULUS:
        raise InputError(f"{shown(modulus)} is not a modulus", at, "choose one from 2 to 2^62")
    return ScalarType(Residue(modulus))


def array_of(element: Type, length: int | None, at: Location) -> ArrayType:
    if length is not None and length < 0:
        raise InputError(f"an array cannot have {shown(length)} elements", at, "check its length")
    array = ArrayType(sized(element, at), length)
    if max([length or 0, *(leaf.count for leaf in array.leaves)]) > limits.ELEMENTS:
        message = f"this array has more than {limits.ELEMENTS:,} elements"
        raise InputError(message, at, "work on it in pieces")
    _limit_parts(array, at)
    return array


def record_of(record: RecordType, at: Location) -> RecordType:
    for member in record.members:
        sized(member.type, at)
    _limit_parts(record, at)
    return record


def tuple_of(types: list[Type], at: Location) -> RecordType:
    return record_of(RecordType(tuple(Member(str(i), t) for i, t in enumerate(types))), at)


def is_unsized(type: Type) -> bool:
    return isinstance(type, ArrayType) and type.length is None


def without_length(type: Type) -> Type:
    return ArrayType(type.element, None) if isinstance(type, ArrayType) else type


def sized(type: Type, at: Location) -> Type:
    if is_unsized(type):
        hint = "only a parameter may have any length; write `[T; N]`"
        raise InputError(f"`{type}` needs a length here", at, hint)
    return type


def _limit_parts(type: Type, at: Location) -> None:
    level, parts = [type], 0
    for _ in range(limits.NESTING):
        level = [inner for outer in level for inner in parts_of(outer)]
        parts += len(level)
        if not level:
            return
        if parts > limits.FIELDS:
            raise InputError(f"this type has more than {limits.FIELDS:,} fields", at, "use arrays")
    raise InputError(f"this type nests more than {limits.NESTING} deep", at, "flatten it")


def parts_of(type: Type) -> list[Type]:
    if isinstance(type, RecordType):
        return [member.type for member in type.members]
    return [type.element] if isinstance(type, ArrayType) else []


def is_untyped(type: Type) -> bool:
    """Whether an `int` in it may still take another type."""
    if isinstance(type, ScalarType):
        return type.untyped
    named = isinstance(type, RecordType) and type.name
    return not named and any(map(is_untyped, parts_of(type)))


def unify(first: Type, second: Type) -> Type | None:
    """The type that both can take."""
    if first == second:
        return first
    match first, second:
        case ScalarType(), ScalarType() if first.untyped or second.untyped:
            return second if first.untyped else first
        case ArrayType(), ArrayType():
            lengths = {first.length, second.length} - {None}
            element = unify(first.element, second.element)
            if element and len(lengths) < 2:
                return ArrayType(element, lengths.pop() if lengths else None)
        case RecordType(name=""), RecordType(name="") if len(first.members) == len(second.members):
            parts = [unify(a, b) for a, b in zip(parts_of(first), parts_of(second), strict=True)]
            members = tuple(Member(str(i), part) for i, part in enumerate(parts) if part)
            return RecordType(members) if len(members) == len(parts) else None
    return None


def shown(number: int) -> str:
    """A number for a message."""
    return str(number) if number.bit_length() <= 256 else f"a {number.bit_length()}-bit number"
