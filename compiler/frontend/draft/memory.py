"""Where a value and its parts lie."""

from collections.abc import Iterator
from dataclasses import replace

from maskc.compiler.frontend.draft import conversions
from maskc.compiler.frontend.draft.conversions import value_of
from maskc.compiler.frontend.draft.emitter import EXACT, Emitter, Tables
from maskc.compiler.frontend.draft.operands import (
    Deferred,
    Exact,
    Number,
    Operand,
    Record,
    Ref,
    Single,
    constant,
)
from maskc.compiler.frontend.draft.types import UNIT, ArrayType, ScalarType, Type, parts_of
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op


def allocate(emit: Emitter, type: Type, name: str = "temporary") -> Ref:
    places = tuple(
        emit.declare("_".join((name, *leaf.path)), emit.scalar(leaf.type), leaf.count)
        for leaf in type.leaves
    )
    return Ref(type, places, fresh=True)


def tabulate(tables: Tables, type: Type, columns: list[list[int]], name: str) -> Operand:
    """The constant that has these numbers for each leaf of its type."""
    if isinstance(type, ScalarType):
        return constant(type, columns[0][0])
    places = (
        ir.Place(tables.get("_".join((name, *leaf.path)), scalar, column))
        for leaf, column in zip(type.leaves, columns, strict=True)
        for scalar in [EXACT if leaf.type.untyped else leaf.type.scalar]
    )
    return Ref(type, tuple(places))


def read(emit: Emitter, operand: Operand) -> Operand:
    """Loads a scalar. An aggregate stays where it is."""
    if not (isinstance(operand, Ref) and isinstance(operand.type, ScalarType)):
        return operand
    (place,) = operand.places
    if place.buffer.table is not None and place.index is None:
        return constant(operand.type, place.buffer.table[place.offset])
    if place.buffer.type == EXACT and not emit.exact:
        bits = max(map(conversions.signed_bits, emit.tables.bounds(place.buffer)))
        return Deferred("table", (), bits, place=place)
    value = emit.load(place)
    emit.inference.loaded(value, place.buffer)
    return Number(operand.type, value)


def single(emit: Emitter, operand: Operand) -> Single:
    number = read(emit, operand)
    if not isinstance(number, Single):
        hint = "work on its elements or fields one by one"
        if number.type == UNIT:
            hint = "this gives no value; an `if` that has one needs an `else`"
        raise emit.error(f"expected a word, a residue or an `int`, found `{number.type}`", hint)
    return number


def members(emit: Emitter, operand: Operand) -> tuple[Operand, ...]:
    """The parts of a tuple or a struct. Scalars in memory are not loaded yet."""
    if isinstance(operand, Record):
        return operand.items
    assert isinstance(operand, Ref)
    return fields(operand)


def fields(record: Ref) -> tuple[Ref, ...]:
    parts, start = [], 0
    for type in parts_of(record.type):
        stop = start + len(type.leaves)
        parts.append(replace(record, type=type, places=record.places[start:stop]))
        start = stop
    return tuple(parts)


def length_of(emit: Emitter, array: Operand) -> ir.Value:
    assert isinstance(array.type, ArrayType)
    if isinstance(array, Ref) and array.length is not None:
        return array.length
    return emit.index(array.type.length or 0)


def element(emit: Emitter, array: Ref, index: ir.Value) -> Ref:
    assert isinstance(array.type, ArrayType)
    type = array.type.element
    places = zip(array.places, type.leaves, strict=True)
    moved = tuple(emit.advanced(place, index, leaf.count) for place, leaf in places)
    return Ref(type, moved, mutable=array.mutable)


def part(emit: Emitter, array: Ref, start: ir.Value, length: ir.Value) -> Ref:
    first = element(emit, array, start)
    if isinstance(length, ir.Const):
        return replace(first, type=ArrayType(first.type, length.bits))
    return replace(first, type=ArrayType(first.type, None), length=length)


def extents(emit: Emitter, ref: Ref) -> Iterator[tuple[ir.Place, ir.Value]]:
    """For each leaf, where it starts and how many elements it has."""
    for place, leaf in zip(ref.places, ref.type.leaves, strict=True):
        yield place, emit.times(ref.length or emit.index(1), leaf.count)


def rows(emit: Emitter, type: Type, counts: list[ir.Value]) -> ir.Value:
    """The length of a `[T]` parameter, from the number of elements of each leaf."""
    pairs = [(count, leaf.count) for count, leaf in zip(counts, type.leaves, strict=True)]
    count, each = next((pair for pair in pairs if pair[1]), (None, 0))
    if count is None:
        raise emit.error(f"the elements of `{type}` are empty", "give the array a length")
    if each == 1:
        return count
    length = ir.Value(emit.integer, name="length")
    # Not through `compute`: a Demand must stop at this value, which stands for the parameter.
    emit.add(ir.Compute(Op.DIVS, (length,), (count, emit.index(each))))
    return length


def is_whole(ref: Ref) -> bool:
    return ref.length is None and all(
        not place.offset and not place.index and place.buffer.length == leaf.count
        for place, leaf in zip(ref.places, ref.type.leaves, strict=True)
    )


def run_time_place(emit: Emitter, place: ir.Place) -> ir.Place:
    """A table of `int`s is exact, and has to be narrowed before code can point at it."""
    if place.buffer.type != EXACT or emit.exact:
        return place
    for bound in emit.tables.bounds(place.buffer):
        value_of(emit, Exact(bound))
    return replace(place, buffer=emit.tables.retyped(place.buffer, emit.integer))
