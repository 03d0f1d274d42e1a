"""Makes a value agree with the type that is expected of it."""

from dataclasses import replace

from maskc.compiler.frontend.draft import conversions, memory
from maskc.compiler.frontend.draft.emitter import Emitter
from maskc.compiler.frontend.draft.operands import (
    Exact,
    Fill,
    Operand,
    Record,
    Ref,
    Single,
    is_constant,
)
from maskc.compiler.frontend.draft.types import (
    UNIT,
    ArrayType,
    ScalarType,
    Type,
    parts_of,
    unify,
    without_length,
)
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import BIT


def mismatch(emit: Emitter, expected: Type, found: Type) -> InputError:
    hint = "make the types agree"
    if isinstance(expected, ScalarType) and isinstance(found, ScalarType):
        hint = f"convert it with `as {expected}`; there is no implicit conversion"
    elif isinstance(expected, ArrayType) and isinstance(found, ArrayType):
        hint = "declare the array with its element type, or convert each element with `as`"
        if expected.length != found.length and unify(expected.element, found.element):
            hint = "make the lengths agree, or take a slice: `a[lo..hi]`"
    elif found == UNIT:
        hint = "give it a value: `return` one, or end the block with an expression and no `;`"
    return emit.error(f"expected `{expected}`, found `{found}`", hint)


def coerce(emit: Emitter, operand: Operand, type: Type) -> Operand:
    """Gives the `int`s in an operand their types. For `[T]`, it keeps its own length."""
    operand = memory.read(emit, operand)
    if operand.type == type:
        return operand
    common = unify(operand.type, type)
    if common is None or type not in (common, without_length(common)):
        raise mismatch(emit, type, operand.type)
    if isinstance(operand, Single):
        assert isinstance(common, ScalarType)
        return conversions.adapt(emit, operand, common)
    assert not isinstance(common, ScalarType)
    if isinstance(operand, Ref) and isinstance(common, ArrayType):
        return _coerce_array(emit, operand, common)
    if isinstance(operand, Fill):
        assert isinstance(common, ArrayType)
        return Fill(common, coerce(emit, operand.item, common.element))
    items = operand.items if isinstance(operand, Record) else memory.members(emit, operand)
    types = parts_of(common) * (len(items) if isinstance(common, ArrayType) else 1)
    return Record(common, tuple([coerce(emit, x, t) for x, t in zip(items, types, strict=True)]))


def _coerce_array(emit: Emitter, array: Ref, type: ArrayType) -> Ref:
    if array.length is not None and type.length is not None:
        emit.check(emit.compute(Op.EQ, BIT, array.length, emit.index(type.length)))
        array = replace(array, length=None)
    places = []
    for place, found, wanted in zip(array.places, array.type.leaves, type.leaves, strict=True):
        if found.type != wanted.type:
            if place.buffer.table is None:
                emit.inference.needs_type(array, type)
                raise mismatch(emit, type, array.type)
            bounds = emit.tables.bounds(place.buffer)
            if is_constant(array):
                part = place.buffer.table[place.offset : place.offset + found.count]
                bounds = min(part, default=0), max(part, default=0)
            for bound in bounds:
                conversions.require_fit(emit, Exact(bound), wanted.type)
            place = replace(place, buffer=emit.tables.retyped(place.buffer, wanted.type.scalar))
        places.append(place)
    return replace(array, type=type, places=tuple(places))
