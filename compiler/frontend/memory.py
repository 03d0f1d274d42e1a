"""Aggregates: their types' agreement, their parts, and moving them with few copies."""

from collections.abc import Iterator
from dataclasses import replace

from maskc.compiler.frontend import scalars
from maskc.compiler.frontend.emitter import EXACT, FALSE, Emitter, Overwrite, Tables
from maskc.compiler.frontend.operands import (
    Deferred,
    Exact,
    Fill,
    Number,
    Operand,
    Record,
    Ref,
    Single,
    buffers,
    constant,
    flatten,
    is_constant,
)
from maskc.compiler.frontend.types import (
    INT,
    UNIT,
    ArrayType,
    RecordType,
    ScalarType,
    Type,
    is_unsized,
    parts_of,
    unify,
    without_length,
)
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import BIT

_STORED_ONE_BY_ONE = 4
"""A longer array of constants is copied from a table."""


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
        bits = max(map(scalars.signed_bits, emit.tables.bounds(place.buffer)))
        return Deferred("table", (), bits, place=place)
    return Number(operand.type, emit.load(place))


def single(emit: Emitter, operand: Operand) -> Single:
    number = read(emit, operand)
    if not isinstance(number, Single):
        hint = "work on its elements or fields one by one"
        if number.type == UNIT:
            hint = "this gives no value; an `if` that has one needs an `else`"
        raise emit.error(f"expected a word, a residue or an `int`, found `{number.type}`", hint)
    return number


def mismatch(emit: Emitter, expected: Type, found: Type) -> InputError:
    hint = "make the types agree"
    if expected == INT:
        hint = "a variable that starts as a bare number is an `int`: declare it like "
        hint += f"`var x: {found} = 0;`, or convert a public value with `as int`"
    elif isinstance(expected, ScalarType) and isinstance(found, ScalarType):
        hint = f"convert it with `as {expected}`; there is no implicit conversion"
    elif isinstance(expected, ArrayType) and isinstance(found, ArrayType):
        hint = "declare the array with its element type, or convert each element with `as`"
        if unify(expected.element, found.element):
            hint = "make the lengths agree, or take a slice: `a[lo..hi]`"
    elif found == UNIT:
        hint = "give it a value: `return` one, or end the block with an expression and no `;`"
    return emit.error(f"expected `{expected}`, found `{found}`", hint)


def coerce(emit: Emitter, operand: Operand, type: Type) -> Operand:
    """Gives the `int`s in an operand their types. For `[T]`, it keeps its own length."""
    operand = read(emit, operand)
    if operand.type == type:
        return operand
    common = unify(operand.type, type)
    if common is None or type not in (common, without_length(common)):
        raise mismatch(emit, type, operand.type)
    if isinstance(operand, Single):
        assert isinstance(common, ScalarType)
        return scalars.adapt(emit, operand, common)
    assert not isinstance(common, ScalarType)
    if isinstance(operand, Ref) and isinstance(common, ArrayType):
        return _coerce_array(emit, operand, common)
    if isinstance(operand, Fill):
        assert isinstance(common, ArrayType)
        return Fill(common, coerce(emit, operand.item, common.element))
    items = operand.items if isinstance(operand, Record) else members(emit, operand)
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
                raise mismatch(emit, type, array.type)
            bounds = emit.tables.bounds(place.buffer)
            if is_constant(array):
                part = place.buffer.table[place.offset : place.offset + found.count]
                bounds = min(part, default=0), max(part, default=0)
            for bound in bounds:
                scalars.require_fit(emit, Exact(bound), wanted.type)
            place = replace(place, buffer=emit.tables.retyped(place.buffer, wanted.type.scalar))
        places.append(place)
    return replace(array, type=type, places=tuple(places))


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


def in_memory(emit: Emitter, operand: Operand, name: str = "temporary") -> Ref:
    if isinstance(operand, Ref):
        return operand
    if isinstance(operand, Record | Fill) and is_constant(operand):
        table = tabulate(emit.tables, operand.type, flatten(operand), name)
        assert isinstance(table, Ref)
        return table
    target = allocate(emit, operand.type, name)
    store(emit, target, operand)
    return target


def run_time_place(emit: Emitter, place: ir.Place) -> ir.Place:
    """A table of `int`s is exact, and has to be narrowed before code can point at it."""
    if place.buffer.type != EXACT or emit.exact:
        return place
    for bound in emit.tables.bounds(place.buffer):
        scalars.value_of(emit, Exact(bound))
    return replace(place, buffer=emit.tables.retyped(place.buffer, emit.integer))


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
        return read(emit, operand)
    places = []
    for (place, count), leaf in zip(extents(emit, operand), operand.type.leaves, strict=True):
        room = leaf.count if operand.length is None else place.buffer.length
        if room is None:
            hint = "copy it in pieces of a fixed length"
            emit.demand([count], emit.error("cannot copy an array of any length", hint))
        places.append(emit.declare(place.buffer.name, emit.scalar(leaf.type), room))
        copy(emit, places[-1], place, count)
    return Ref(operand.type, tuple(places), operand.length, fresh=operand.length is None)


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


def overwrite(emit: Emitter, target: Ref) -> None:
    if is_whole(target):
        for place in target.places:
            emit.add(Overwrite(place.buffer))


def store(emit: Emitter, target: Ref, operand: Operand) -> None:
    """The operand may lie in the target."""
    operand = coerce(emit, operand, target.type)
    if target.length is not None:
        emit.check(emit.compute(Op.EQ, BIT, target.length, length_of(emit, operand)))
        if not is_unsized(operand.type):
            target = Ref(operand.type, target.places)
    if isinstance(operand, Single):
        emit.store(target.places[0], scalars.value_of(emit, operand))
    elif isinstance(operand, Ref):
        if not buffers(operand) & buffers(target):
            overwrite(emit, target)
        for (place, count), source in zip(extents(emit, target), operand.places, strict=True):
            copy(emit, place, run_time_place(emit, source), count)
    elif isinstance(operand, Record) and isinstance(operand.type, RecordType):
        store_all(emit, list(zip(fields(target), operand.items, strict=True)))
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
        for i in emit.repeat(length_of(emit, operand)):
            store(emit, element(emit, target, i), operand.item)
    elif isinstance(operand, Record):
        if len(operand.items) > _STORED_ONE_BY_ONE and is_constant(operand):
            store(emit, target, in_memory(emit, operand, "table"))
            return
        overwrite(emit, target)
        for position, item in enumerate(operand.items):
            store(emit, element(emit, target, emit.index(position)), item)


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


def apart(emit: Emitter, first: Ref, second: Ref) -> list[ir.Value]:
    """The conditions under which two references do not overlap; none if they never do."""
    if not buffers(first) & buffers(second):
        return []
    others = {place.buffer: (place, count) for place, count in extents(emit, second)}
    # All leaves of an array have the same index, so one that they share decides.
    one = next(extent for extent in extents(emit, first) if extent[0].buffer in others)
    starts, ends = [], []
    for place, count in (one, others[one[0].buffer]):
        starts.append(emit.position(place))
        ends.append(emit.plus(starts[-1], count))
    gaps = [emit.difference(starts[1], ends[0]), emit.difference(starts[0], ends[1])]
    if any(gap is not None and gap >= 0 for gap in gaps):
        return []
    if None not in gaps:
        return [FALSE]
    orders = emit.at_most(ends[0], starts[1]), emit.at_most(ends[1], starts[0])
    return [emit.compute(Op.OR, BIT, *orders)]


def may_overlap(emit: Emitter, first: Ref, second: Ref) -> bool:
    with emit.into([]):
        return bool(apart(emit, first, second))


def equal(emit: Emitter, first: Ref, second: Ref) -> ir.Value:
    """Looks at every element, since any may be secret."""
    verdict = emit.declare("equal", BIT, 1)
    lengths = [ref.length or length_of(emit, ref) for ref in (first, second) if _is_array(ref)]
    same = emit.compute(Op.EQ, BIT, *lengths) if lengths else emit.const(BIT, 1)
    emit.store(verdict, same)
    with emit.into([]) as block:
        for (place, count), other in zip(extents(emit, first), second.places, strict=True):
            places = run_time_place(emit, place), run_time_place(emit, other)
            agree = _equal_elements(emit, places, count)
            emit.store(verdict, emit.compute(Op.AND, BIT, emit.load(verdict), agree))
    if isinstance(same, ir.Const):
        emit.block += block
    else:
        emit.add(ir.If(same, block, []))
    return emit.load(verdict)


def _is_array(ref: Ref) -> bool:
    return isinstance(ref.type, ArrayType)


def _equal_elements(emit: Emitter, places: tuple[ir.Place, ir.Place], count: ir.Value) -> ir.Value:
    """Words are compared once, after their differences are gathered: far cheaper in shares."""
    scalar = places[0].buffer.type
    by_bits = ScalarType(scalar).is_word and scalar != EXACT
    gathered = scalar if by_bits else BIT
    differences = emit.declare("differences", gathered, 1)
    emit.store(differences, emit.const(gathered, 0))
    for i in emit.repeat(count):
        a, b = (emit.load(emit.advanced(place, i)) for place in places)
        if by_bits:
            difference = emit.compute(Op.XOR, scalar, a, b)
        else:
            difference = emit.compute(Op.NOT, BIT, emit.compute(Op.EQ, BIT, a, b))
        emit.store(differences, emit.compute(Op.OR, gathered, emit.load(differences), difference))
    return emit.compute(Op.EQ, BIT, emit.load(differences), emit.const(gathered, 0))
