"""What an expression stands for while it is elaborated."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from maskc.compiler.frontend.draft.types import INT, UNIT, ArrayType, RecordType, ScalarType, Type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import signed


@dataclass(frozen=True)
class Exact:
    """An `int` that is known at compile time."""

    number: int
    complement: bool = False
    """Made with `~`, so that `~0xff` fits an unsigned word although it is negative."""
    type: ClassVar[ScalarType] = INT


@dataclass(frozen=True)
class Number:
    """A scalar held in a value of the IR."""

    type: ScalarType
    value: ir.Value


@dataclass(frozen=True, eq=False)
class Deferred:
    """A run-time `int` that is computed once its type is known, so that `1 << i` can be a u64.

    The operator is one of the language's, "if" on a condition and two ints, or "table".
    """

    operator: str
    args: tuple[Single, ...]
    bits: int
    """The width of a signed word that holds each constant in it."""
    size: int = 1
    place: ir.Place | None = None
    computed: ir.Value | None = None
    """Its 32 bits, if a `let` has asked for them."""
    type: ClassVar[ScalarType] = INT


@dataclass(frozen=True)
class Ref:
    """A value in memory: a place for each leaf of its type."""

    type: Type
    places: tuple[ir.Place, ...]
    length: ir.Value | None = None
    """That of an array whose type has none."""
    mutable: bool = False
    fresh: bool = False
    """A whole temporary that nothing else refers to, and which a variable may take over."""


@dataclass(frozen=True)
class Record:
    """A tuple, a struct or an array whose parts are not stored together yet."""

    type: RecordType | ArrayType
    items: tuple[Operand, ...]


@dataclass(frozen=True)
class Fill:
    type: ArrayType
    item: Operand


Single = Exact | Number | Deferred
Operand = Single | Ref | Record | Fill

NOTHING = Record(UNIT, ())


def known(operand: Operand) -> int | None:
    """The number, with its sign, if the operand is a scalar constant."""
    if isinstance(operand, Exact):
        return operand.number
    if isinstance(operand, Number) and isinstance(operand.value, ir.Const):
        bits = operand.value.bits
        return signed(bits, operand.type.width) if operand.type.signed else bits
    return None


def constant(type: ScalarType, number: int) -> Single:
    return Exact(number) if type.untyped else Number(type, ir.const(type.scalar, number))


def atoms(operand: Operand) -> Iterator[Single | Ref]:
    if isinstance(operand, Record):
        for item in operand.items:
            yield from atoms(item)
    elif isinstance(operand, Fill):
        yield from atoms(operand.item)
    else:
        yield operand


def buffers(operand: Operand) -> set[ir.Buffer]:
    return {p.buffer for atom in atoms(operand) if isinstance(atom, Ref) for p in atom.places}


def is_constant(operand: Operand) -> bool:
    return all(
        atom.length is None and all(p.buffer.table is not None and not p.index for p in atom.places)
        if isinstance(atom, Ref)
        else known(atom) is not None
        for atom in atoms(operand)
    )


def flatten(operand: Operand) -> list[list[int]]:
    """The numbers of a constant, for each leaf of its type."""
    match operand:
        case Ref():
            return [
                list((place.buffer.table or ())[place.offset : place.offset + leaf.count])
                for place, leaf in zip(operand.places, operand.type.leaves, strict=True)
            ]
        case Fill():
            return [column * (operand.type.length or 0) for column in flatten(operand.item)]
        case Record(type=RecordType()):
            return [column for item in operand.items for column in flatten(item)]
        case Record():
            rows = [flatten(item) for item in operand.items]
            return [[n for row in rows for n in row[i]] for i in range(len(operand.type.leaves))]
        case Number(value=ir.Const(bits=number)) | Exact(number=number):
            return [[number]]
    raise TypeError(operand)


def inputs(number: Single) -> list[ir.Value]:
    """The run-time values that it is made of."""
    if isinstance(number, Deferred):
        index = [number.place.index] if number.place and number.place.index else []
        return index + [value for arg in number.args for value in inputs(arg)]
    return [number.value] if isinstance(number, Number) else []


def variable_part(arg: Operand) -> list[ir.Value]:
    """What keeps a scalar's value, or an array's length, from being known."""
    if isinstance(arg, Single):
        return inputs(arg)
    return [arg.length] if isinstance(arg, Ref) and arg.length else []


def run_time_inputs(operand: Operand) -> list[ir.Value] | None:
    """The values on which an operand depends, unless it depends on memory that changes."""
    values: list[ir.Value] = []
    for atom in atoms(operand):
        if isinstance(atom, Single):
            values += inputs(atom)
        elif not is_constant(atom):
            return None
    return values
