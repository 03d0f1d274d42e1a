"""`let` and `var`."""

from collections.abc import Iterator
from dataclasses import replace

from maskc.compiler.frontend.draft import conversions, memory, stores, types
from maskc.compiler.frontend.draft.coercion import coerce
from maskc.compiler.frontend.draft.operands import (
    Fill,
    Operand,
    Record,
    Ref,
    Single,
    buffers,
    is_constant,
)
from maskc.compiler.frontend.draft.types import ArrayType, RecordType, ScalarType, Type
from maskc.compiler.frontend.elaborate import aggregates, calls, comprehensions, homes, mutations
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.frontend.resolve.type_syntax import resolve_type
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.source import InputError


def let(frame: Frame, node: ast.Let) -> None:
    type = resolve_type(frame, node.type) if node.type else _learnt_type(frame, node)
    home = homes.of_pattern(frame, node.pattern)
    if type is None and isinstance(node.value, ast.StructValue):
        type = aggregates.struct_type(frame, node.value, None)
    if type is None and home is not None and isinstance(node.value, ast.Call):
        # Only the call itself knows whether its result has the home's type.
        frame.enter(node.value)
        operand = calls.call(frame, node.value, None, home)
    elif type is None and home is not None and isinstance(node.value, ast.Comprehension):
        operand = comprehensions.array(frame, node.value, home.type, home)
    elif type is None:
        operand = frame.value(node.value)
    elif home is not None and home.type == type:
        frame.into(node.value, operand := home)
    elif _is_built(node, type):
        frame.into(node.value, operand := _new(frame, node.pattern, type))
    else:
        operand = frame.typed(node.value, type)
    frame.scope.update(list(_bind(frame, node, node.pattern, operand)))


def _learnt_type(frame: Frame, node: ast.Let) -> Type | None:
    """An array of `int`s that is computed cannot be converted afterwards. Once its use has shown
    the type that it needs, it is computed in that type."""
    inference, at = frame.emit.inference, node.pattern.at
    if not (isinstance(node.pattern, ast.Name) and inference.has_learnt(at)):
        return None
    if not isinstance(node.value, ast.Comprehension | ast.Call):
        return None
    first = frame.trial(node.value).type
    return inference.type_of(at, first) if isinstance(first, ArrayType) else None


def _is_built(node: ast.Let, type: Type) -> bool:
    """Whether the value is made anew, so that it may as well be made where it will live."""
    sized = not isinstance(type, ScalarType) and not types.is_unsized(type)
    made = isinstance(node.value, ast.Call) or node.mutable
    return sized and made and isinstance(node.pattern, ast.Name)


def _new(frame: Frame, name: ast.Node, type: Type) -> Ref:
    assert isinstance(name, ast.Name)
    return memory.allocate(frame.emitter(name), type, name.text)


def _bind(
    frame: Frame, node: ast.Let, pattern: ast.Node, operand: Operand
) -> Iterator[tuple[str, Operand]]:
    if isinstance(pattern, ast.Tuple):
        for inner, part in zip(pattern.items, unpack(frame, pattern, operand), strict=True):
            yield from _bind(frame, node, inner, part)
    elif isinstance(pattern, ast.Name) and pattern.text != "_":
        frame.note(pattern.at, held := _held(frame, node, pattern, operand))
        yield pattern.text, held


def _held(frame: Frame, node: ast.Let, name: ast.Name, operand: Operand) -> Operand:
    emit, home = frame.emitter(name), frame.homes.get(name)
    inferred = node.type is None and types.is_untyped(operand.type)
    if inferred:
        operand = coerce(emit, operand, emit.inference.type_of(name.at, operand.type))
    if home is not None and home.type == operand.type:
        stores.store(emit, home, operand)
        operand = replace(home, fresh=True)
    held = (_variable if node.mutable else _immutable)(frame, name.text, operand)
    if inferred:
        emit.inference.declare(name.at, held)
    return held


def unpack(frame: Frame, pattern: ast.Tuple, operand: Operand) -> tuple[Operand, ...]:
    type, count = operand.type, len(pattern.items)
    if not isinstance(type, RecordType) or type.name or len(type.members) != count:
        message = f"this pattern has {count} parts, but the value is `{type}`"
        raise InputError(message, pattern.at, "write one name for each part of a tuple")
    return memory.members(frame.emit, operand)


def _variable(frame: Frame, name: str, operand: Operand) -> Ref:
    emit = frame.emit
    if isinstance(operand, Ref) and operand.length is not None:
        hint = "give it a type with a length, like `[u8; 32]`"
        error = emit.error("the length of a variable must be known at compile time", hint)
        emit.demand([operand.length], error)
    if isinstance(operand, Ref) and operand.fresh:
        ref = _renamed(operand, name)
    else:
        ref = memory.allocate(emit, operand.type, name)
        try:
            stores.store(emit, ref, operand)
        except InputError as error:  # A constant beyond 32 bits, which a later type may hold.
            emit.inference.postpone(error)
    frame.owners |= dict.fromkeys(buffers(ref), name)
    return replace(ref, mutable=True, fresh=False)


def _renamed(ref: Ref, name: str) -> Ref:
    for place, leaf in zip(ref.places, ref.type.leaves, strict=True):
        if place.buffer.access is Access.INOUT:
            place.buffer.name = "_".join((name, *leaf.path))
    return ref


def _immutable(frame: Frame, name: str, operand: Operand) -> Operand:
    emit = frame.emit
    operand = memory.read(emit, operand)
    if isinstance(operand, Single):
        return conversions.named(emit, operand, name)
    if isinstance(operand, Record) and isinstance(operand.type, RecordType):
        return replace(operand, items=tuple([_immutable(frame, name, x) for x in operand.items]))
    if isinstance(operand, Record | Fill):
        if types.is_untyped(operand.type) and is_constant(operand) and isinstance(operand, Fill):
            return operand
        operand = stores.in_memory(emit, operand, name)
    changing = {buffer for buffer in buffers(operand) if mutations.may_change(frame, buffer)}
    held = stores.snapshot(emit, operand, changing)
    assert isinstance(held, Ref)
    return replace(_renamed(held, name) if held.fresh else held, mutable=False, fresh=False)
