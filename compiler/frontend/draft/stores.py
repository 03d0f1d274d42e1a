"""Stores values, with a copy only where source and target may meet."""

from dataclasses import replace

from maskc.compiler.frontend.draft import memory
from maskc.compiler.frontend.draft.coercion import coerce, mismatch
from maskc.compiler.frontend.draft.conversions import value_of
from maskc.compiler.frontend.draft.emitter import Emitter, Overwrite
from maskc.compiler.frontend.draft.operands import (
    Fill,
    Operand,
    Record,
    Ref,
    Single,
    buffers,
    flatten,
    is_constant,
)
from maskc.compiler.frontend.draft.types import RecordType, ScalarType, is_unsized
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT

_STORED_ONE_BY_ONE = 4
"""A longer array of constants is copied from a table."""


def in_memory(emit: Emitter, operand: Operand, name: str = "temporary") -> Ref:
    if isinstance(operand, Ref):
        return operand
    if isinstance(operand, Record | Fill) and is_constant(operand):
        table = memory.tabulate(emit.tables, operand.type, flatten(operand), name)
        assert isinstance(table, Ref)
        return table
    target = memory.allocate(emit, operand.type, name)
    store(emit, target, operand)
    return target


def snapshot(emit: Emitter, operand: Operand, changing: set[ir.Buffer]) -> Operand:
    """The same value, no longer in any of the buffers that are about to change."""
    if not buffers(operand) & changing:
        return operand
    if isinstance(operand, Record):
        return replace(operand, items=tuple([snapshot(emit, x, changing) for x in operand.items]))
    if isinstance(operand, Fill):
        return replace(operand, item=snapshot(emit, operand.item, changing))
    assert isinstance(operand, Ref)
    if isinstance(operand.type, ScalarType):
        return memory.read(emit, operand)
    places = []
    for (place, count), leaf in zip(
        memory.extents(emit, operand), operand.type.leaves, strict=True
    ):
        room = leaf.count if operand.length is None else place.buffer.length
        if room is None:
            hint = "copy it in pieces of a fixed length"
            emit.demand([count], emit.error("cannot copy an array of any length", hint))
        places.append(emit.declare(place.buffer.name, emit.scalar(leaf.type), room))
        copy(emit, places[-1], place, count)
    return Ref(operand.type, tuple(places), operand.length, fresh=operand.length is None)


def overwrite(emit: Emitter, target: Ref) -> None:
    if memory.is_whole(target):
        for place in target.places:
            emit.add(Overwrite(place.buffer))


def store(emit: Emitter, target: Ref, operand: Operand) -> None:
    """The operand may lie in the target."""
    if emit.inference.needs_type(target, operand.type):
        emit.inference.postpone(mismatch(emit, target.type, operand.type))
        return
    operand = coerce(emit, operand, target.type)
    if target.length is not None:
        emit.check(emit.compute(Op.EQ, BIT, target.length, memory.length_of(emit, operand)))
        if not is_unsized(operand.type):
            target = Ref(operand.type, target.places)
    if isinstance(operand, Single):
        emit.store(target.places[0], value_of(emit, operand))
    elif isinstance(operand, Ref):
        if not buffers(operand) & buffers(target):
            overwrite(emit, target)
        for (place, count), source in zip(
            memory.extents(emit, target), operand.places, strict=True
        ):
            copy(emit, place, memory.run_time_place(emit, source), count)
    elif isinstance(operand, Record) and isinstance(operand.type, RecordType):
        store_all(emit, list(zip(memory.fields(target), operand.items, strict=True)))
    else:
        _store_array(emit, target, snapshot(emit, operand, buffers(target)))


def store_all(emit: Emitter, pairs: list[tuple[Ref, Operand]]) -> None:
    """As if at once: no store changes what a later one stores."""
    written: set[ir.Buffer] = set()
    safe = []
    for target, operand in pairs:
        safe.append((target, snapshot(emit, operand, written)))
        written |= buffers(target)
    for target, operand in safe:
        store(emit, target, operand)


def _store_array(emit: Emitter, target: Ref, operand: Operand) -> None:
    if isinstance(operand, Fill):
        overwrite(emit, target)
        for i in emit.repeat(memory.length_of(emit, operand)):
            store(emit, memory.element(emit, target, i), operand.item)
    elif isinstance(operand, Record):
        if len(operand.items) > _STORED_ONE_BY_ONE and is_constant(operand):
            store(emit, target, in_memory(emit, operand, "table"))
            return
        overwrite(emit, target)
        for position, item in enumerate(operand.items):
            store(emit, memory.element(emit, target, emit.index(position)), item)


def copy(emit: Emitter, target: ir.Place, source: ir.Place, count: ir.Value) -> None:
    """As memmove."""
    if target.buffer is not source.buffer:
        _copy(emit, target, source, count, backwards=False)
        return
    to, start = emit.position(target), emit.position(source)
    distance = emit.difference(to, start)
    if distance is None:
        with emit.into([]) as down:
            _copy(emit, target, source, count, backwards=True)
        with emit.into([]) as up:
            _copy(emit, target, source, count, backwards=False)
        emit.add(ir.If(emit.compute(Op.LTU, BIT, start, to), down, up))
    elif distance:
        apart = isinstance(count, ir.Const) and distance >= count.bits
        _copy(emit, target, source, count, backwards=distance > 0 and not apart)


def _copy(
    emit: Emitter, target: ir.Place, source: ir.Place, count: ir.Value, backwards: bool
) -> None:
    for i in emit.repeat(count):
        if backwards:
            i = emit.compute(Op.SUB, emit.integer, emit.plus(count, emit.index(-1)), i)
        emit.store(emit.advanced(target, i), emit.load(emit.advanced(source, i)))
