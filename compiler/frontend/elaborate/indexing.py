"""`a[i]` and `a[lo..hi]`, on arrays and on the bits of words, with their range checks."""

from dataclasses import dataclass
from itertools import pairwise

from maskc.compiler.frontend.draft import conversions, memory, operators, stores, types
from maskc.compiler.frontend.draft.conversions import value_of
from maskc.compiler.frontend.draft.emitter import Emitter, TableCheck
from maskc.compiler.frontend.draft.operands import (
    Exact,
    Number,
    Operand,
    Record,
    Ref,
    Single,
    is_constant,
    known,
)
from maskc.compiler.frontend.draft.types import INT, ArrayType, ScalarType, shown
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import BIT, Status


@dataclass(frozen=True)
class Bits:
    low: ir.Value
    type: ScalarType


def select(frame: Frame, node: ast.Index | ast.Slice, base: Operand) -> Operand:
    if isinstance(base.type, ScalarType):
        word = memory.single(frame.emitter(node), base)
        bits = bit_range(frame, node, word.type)
        return operators.extract(frame.emitter(node), word, bits.low, bits.type)
    if not isinstance(base.type, ArrayType):
        hint = "take its parts with `.name` or `let (a, b) = ...`"
        raise InputError(f"cannot index `{base.type}`", node.at, hint)
    length = memory.length_of(frame.emit, base)
    if isinstance(node, ast.Slice):
        start, count = _range(frame, node, length, "elements")
        return memory.part(frame.emit, stores.in_memory(frame.emit, base), start, count)
    index = _index(frame, node.index, length, "elements", _is_table(base))
    if isinstance(base, Record) and isinstance(index, ir.Const):
        return base.items[index.bits]
    return memory.element(frame.emit, stores.in_memory(frame.emit, base), index)


def _is_table(array: Operand) -> bool:
    if isinstance(array, Ref):
        return all(place.buffer.table is not None for place in array.places)
    return is_constant(array)


def bit_range(frame: Frame, node: ast.Index | ast.Slice, word: ScalarType) -> Bits:
    operators.require_word(frame.emitter(node), "taking bits", word)
    # An int's sign goes on for ever, so it has a bit at any index.
    width = frame.emit.index(INT.range.stop - 1 if word.untyped else word.width)
    if isinstance(node, ast.Index):
        return Bits(_index(frame, node.index, width, "bits"), types.TRUTH)
    low, count = _range(frame, node, width, "bits")
    if not isinstance(count, ir.Const):
        hint = "write `x[i..i + N]` with a constant N, or shift and mask"
        error = InputError("the width of a bit range must be known at compile time", node.at, hint)
        frame.emit.demand([count], error)
    return Bits(low, types.word(count.bits, (node.high or node).at))


def _position(frame: Frame, node: ast.Node) -> Single:
    return _as_position(frame.emit, frame.scalar(node))


def _as_position(emit: Emitter, number: Single) -> Single:
    operators.require_word(emit, "an index", number.type)
    if number.type.untyped and known(number) is None:
        return Number(INT, value_of(emit, number))
    return number


def _bounds(frame: Frame, node: ast.Slice, end: Single) -> tuple[Single, Single]:
    """In `i..i + N` the sum does not wrap, however narrow `i` is."""
    emit, high = frame.emit, node.high
    low = _position(frame, node.low) if node.low else Exact(0)
    if not (low.type.is_word and isinstance(high, ast.Binary) and high.operator == "+"):
        return low, _position(frame, high) if high else end
    first, second = (frame.scalar(term) for term in (high.left, high.right))
    if isinstance(second, Exact) and _size(emit, low, first) == 0:
        first = low = conversions.cast(emit, low, INT) if low.type.width < 32 else low
    return low, _as_position(emit, operators.binary(frame.emitter(high), "+", first, second))


def _check(emit: Emitter, in_range: ir.Value, table: bool) -> None:
    if table and not emit.in_gadget and not isinstance(in_range, ir.Const):
        emit.add(TableCheck(in_range, Status.INDEX))
    else:
        emit.check(in_range)


def _as_int(emit: Emitter, number: Single, table: bool = False) -> ir.Value:
    if known(number) is None and number.type.width > 32 and not emit.exact:
        unsigned = conversions.cast(emit, number, ScalarType(number.type.scalar))
        _check(emit, value_of(emit, operators.binary(emit, "<", unsigned, Exact(1 << 31))), table)
    return value_of(emit, conversions.cast(emit, number, INT))


def _out_of_range(emit: Emitter, what: str, length: ir.Value, unit: str) -> InputError:
    if not isinstance(length, ir.Const):
        return emit.error(f"{what} is out of range", "indices count from 0")
    hint = f"indices count from 0, and a range excludes its end: all of it is 0..{length.bits}"
    return emit.error(f"{what} is out of range for {length.bits} {unit}", hint)


def _limit(length: ir.Value) -> int:
    return length.bits if isinstance(length, ir.Const) else INT.range.stop - 1


def _index(
    frame: Frame, node: ast.Node, length: ir.Value, unit: str, table: bool = False
) -> ir.Value:
    emit, number = frame.emit, _position(frame, node)
    if (fixed := known(number)) is not None and not 0 <= fixed < _limit(length):
        raise _out_of_range(emit, f"index {shown(fixed)}", length, unit)
    index = _as_int(emit, number, table)
    if fixed is None or not isinstance(length, ir.Const):
        _check(emit, emit.compute(Op.LTU, BIT, index, length), table)
    return index


def _range(frame: Frame, node: ast.Slice, length: ir.Value, unit: str) -> tuple[ir.Value, ir.Value]:
    """The start and the length of a slice, with the checks that it is in range."""
    emit = frame.emit
    end = Exact(length.bits) if isinstance(length, ir.Const) else Number(INT, length)
    with emit.sharing():
        low, high = _bounds(frame, node, end)
    frame.emitter(node.low or node.high or node)
    size = _size(emit, low, high)
    fixed = [number for number in (known(low), known(high), size) if number is not None]
    if not all(0 <= number <= _limit(length) for number in fixed):
        bounds = (known(low), known(high))
        text = "..".join(shown(n) for n in bounds if n is not None)
        if size is not None and size < 0:
            raise emit.error("this range ends before it starts", "write `low..high`")
        raise _out_of_range(emit, "this range" if None in bounds else text, length, unit)
    start = _as_int(emit, low)
    if size is None:
        stop = _as_int(emit, high)
        _check_order(emit, start, stop, length)
        if known(low) == 0:
            return start, stop
        return start, emit.compute(Op.SUB, emit.integer, stop, start)
    _check_order(emit, emit.index(size), length)
    _check_order(emit, start, emit.plus(length, emit.index(-size)))
    return start, emit.index(size)


def _size(emit: Emitter, low: Single, high: Single) -> int | None:
    start, stop = known(low), known(high)
    if start is not None and stop is not None:
        return stop - start
    if isinstance(low, Number) and isinstance(high, Number) and low.type == high.type:
        return emit.difference(high.value, low.value)
    return None


def _check_order(emit: Emitter, *bounds: ir.Value) -> None:
    """Checks that the bounds ascend. The last is not negative, so checking from there down shows
    that none is."""
    for low, high in reversed(list(pairwise(bounds))):
        settled = isinstance(low, ir.Const) and (not low.bits or isinstance(high, ir.Const))
        if low is not high and not settled:
            emit.check(emit.at_most(low, high))
        elif isinstance(low, ir.Const) and isinstance(high, ir.Const) and low.bits > high.bits:
            raise emit.error("this range is out of range", "check its bounds")
