"""`concat` and `flatten` on arrays. Each part is built where it will lie in the whole."""

from collections.abc import Sequence
from dataclasses import replace

from maskc.compiler.frontend.draft import memory, stores, types
from maskc.compiler.frontend.draft.coercion import mismatch
from maskc.compiler.frontend.draft.operands import Operand, Ref, buffers, variable_part
from maskc.compiler.frontend.draft.types import ArrayType, Type
from maskc.compiler.frontend.elaborate import mutations
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.ir.source import InputError


def part_hint(hint: Type | None) -> ArrayType | None:
    """A part has the elements of the whole, and a length of its own."""
    return ArrayType(hint.element, None) if isinstance(hint, ArrayType) else None


def concat(
    frame: Frame, node: ast.Call, first: Operand, hint: Type | None, target: Ref | None
) -> Ref:
    """`first` is a trial of the first part. Gives `target` if it has left the array there."""
    tried = [first, *(frame.trial(part, part_hint(hint)) for part in node.args[1:])]
    advice = "join arrays with arrays: write `[x]` for one element"
    shapes = [_shape(frame, *pair, advice) for pair in zip(node.args, tried, strict=True)]
    element = _common_element(frame, node.args, [element for element, _ in shapes], hint)
    type = types.array_of(element, sum(length for _, length in shapes), node.at)
    whole, start = _destination(frame, node, type, target), 0
    for part, (_, length) in zip(node.args, shapes, strict=True):
        emit = frame.emitter(part)
        frame.into(part, memory.part(emit, whole, emit.index(start), emit.index(length)))
        start += length
    return whole


def flatten(frame: Frame, node: ast.Call, hint: Type | None, target: Ref | None) -> Ref:
    """Rows lie one after another in memory, so only the type changes."""
    (rows,) = node.args
    row_hint = part_hint(hint)
    tried = frame.trial(rows, row_hint and ArrayType(row_hint, None))
    advice = "`flatten` takes an array of arrays"
    row, count = _shape(frame, rows, tried, advice)
    if not isinstance(row, ArrayType) or row.length is None:
        raise InputError(f"expected an array in each element, found `{row}`", rows.at, advice)
    element = _common_element(frame, [rows], [row.element], hint)
    nested = ArrayType(ArrayType(element, row.length), count)
    type = types.array_of(element, count * row.length, node.at)
    if target is None:
        return replace(stores.in_memory(frame.emit, frame.typed(rows, nested)), type=type)
    whole = _destination(frame, node, type, target)
    frame.into(rows, replace(whole, type=nested))
    return whole


def _shape(frame: Frame, node: ast.Node, array: Operand, advice: str) -> tuple[Type, int]:
    """The element type and the length of an array."""
    if not isinstance(array.type, ArrayType):
        raise InputError(f"expected an array, found `{array.type}`", node.at, advice)
    if array.type.length is None:
        message = "the length of this array must be known at compile time"
        error = InputError(message, node.at, "take a slice of a fixed length: `a[i..i + N]`")
        frame.emit.demand(variable_part(array), error)
    return array.type.element, array.type.length


def _common_element(
    frame: Frame, nodes: Sequence[ast.Node], elements: list[Type], hint: Type | None
) -> Type:
    """`int`s take the type of the other parts, or else the one that the context wants."""
    common = elements[0]
    for node, element in zip(nodes, elements, strict=True):
        if (unified := types.unify(common, element)) is None:
            raise mismatch(frame.emitter(node), ArrayType(common, None), ArrayType(element, None))
        common = unified
    wanted = types.unify(common, hint.element) if isinstance(hint, ArrayType) else None
    return wanted or common


def _destination(frame: Frame, node: ast.Call, type: Type, target: Ref | None) -> Ref:
    emit = frame.emitter(node)
    if not (
        target and target.type == type and mutations.is_independent(frame, node, buffers(target))
    ):
        target = memory.allocate(emit, type, "array")
    stores.overwrite(emit, target)
    return target
