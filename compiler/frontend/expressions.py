"""Elaborates expressions. A *hint* is the type that the context would like, if it has one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from maskc.compiler.frontend import (
    branches,
    calls,
    indexing,
    memory,
    names,
    scalars,
    types,
    variables,
)
from maskc.compiler.frontend import syntax as ast
from maskc.compiler.frontend.diagnostics import suggestion
from maskc.compiler.frontend.frames import Frame
from maskc.compiler.frontend.modules import Definition
from maskc.compiler.frontend.operands import (
    Exact,
    Fill,
    Number,
    Operand,
    Record,
    Ref,
    Single,
    buffers,
)
from maskc.compiler.frontend.types import BYTE, INT, TRUTH, ArrayType, RecordType, ScalarType, Type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.source import InputError


def value(frame: Frame, node: ast.Node, hint: Type | None = None) -> Operand:
    operand = reference(frame, node, hint)
    return memory.read(frame.emitter(node), operand)


def scalar(frame: Frame, node: ast.Node, hint: Type | None = None) -> Single:
    operand = reference(frame, node, hint)
    return memory.single(frame.emitter(node), operand)


def typed(frame: Frame, node: ast.Node, type: Type) -> Operand:
    operand = reference(frame, node, type)
    return memory.coerce(frame.emitter(node), operand, type)


def reference(frame: Frame, node: ast.Node, hint: Type | None = None) -> Operand:
    """As `value`, but a scalar in memory is left there."""
    frame.enter(node)
    match node:
        case ast.Name() | ast.Member():
            return _path(frame, node)
        case ast.Literal():
            if not node.suffix:
                return Exact(node.number)
            type = names.resolve_type(frame, ast.Name(node.at, node.suffix))
            return memory.coerce(frame.emit, Exact(node.number), type)
        case ast.Binary():
            return _binary(frame, node, hint)
        case ast.Index() | ast.Slice():
            return indexing.select(frame, node, reference(frame, node.base))
        case ast.Call():
            return calls.call(frame, node, hint)
        case ast.Cast():
            return _cast(frame, node)
        case ast.Unary():
            operand = scalar(frame, node.operand, hint)
            return scalars.unary(frame.emitter(node), node.operator, operand)
        case ast.If():
            return branches.conditional(frame, node, hint)
    return _aggregate(frame, node, hint)


def _aggregate(frame: Frame, node: ast.Node, hint: Type | None) -> Operand:
    element = hint.element if isinstance(hint, ArrayType) else None
    match node:
        case ast.Bytes():
            array = types.array_of(BYTE, len(node.data), node.at)
            return memory.tabulate(frame.emit.tables, array, [list(node.data)], "text")
        case ast.Fill():
            item = value(frame, node.item, element)
            length = names.integer(frame, node.length, "the length of an array")
            return Fill(types.array_of(item.type, length, node.at), item)
        case ast.Array():
            return _array(frame, node, element)
        case ast.Tuple():
            hints = types.parts_of(hint) if isinstance(hint, RecordType) else []
            items = values(frame, node.items, hints)
            return Record(types.tuple_of([item.type for item in items], node.at), tuple(items))
        case ast.StructValue():
            return _struct(frame, node, hint)
    raise InputError("expected a value", node.at, "call a generic function like `f<3>(x)`")


def values(frame: Frame, nodes: Sequence[ast.Node], hints: Sequence[Type | None]) -> list[Operand]:
    padded = [*hints, *[None] * len(nodes)]
    return in_order(
        frame, [partial(value, frame, n, h) for n, h in zip(nodes, padded, strict=False)]
    )


def in_order(frame: Frame, steps: Sequence[Callable[[], Operand]]) -> list[Operand]:
    """Evaluates left to right: an array is copied if a later step changes it."""
    emit, operands, ends = frame.emit, [], []
    for step in steps:
        operands.append(step())
        ends.append(len(emit.block))
    changed: set[ir.Buffer] = set()
    stop = len(emit.block)
    for i in reversed(range(len(operands))):
        if buffers(operands[i]):
            changed |= walk.written(emit.block[ends[i] : stop])
            stop = ends[i]
            with emit.into([]) as copies:
                operands[i] = memory.snapshot(emit, operands[i], changed)
            emit.block[stop:stop] = copies
    return operands


def _path(frame: Frame, node: ast.Name | ast.Member) -> Operand:
    if (meaning := names.find(frame, node)) is not None:
        return names.operand(frame, node, meaning)
    if isinstance(node, ast.Name):
        raise names.unknown(frame, node, "variable or constant")
    return member(frame, node, reference(frame, node.base))


def member(frame: Frame, node: ast.Member, record: Operand) -> Operand:
    known = [m.name for m in record.type.members] if isinstance(record.type, RecordType) else []
    if node.name not in known:
        otherwise = f"it has {', '.join(known)}" if known else "only structs and tuples have fields"
        hint = "write `len(a)`" if node.name == "len" else suggestion(node.name, known, otherwise)
        raise InputError(f"`{record.type}` has no field `{node.name}`", node.at, hint)
    return memory.members(frame.emit, record)[known.index(node.name)]


def _binary(frame: Frame, node: ast.Binary, hint: Type | None) -> Operand:
    symbol = node.operator
    if symbol in ("&&", "||"):
        return branches.logical(frame, node)
    if symbol in ("==", "!="):
        left, right = values(frame, (node.left, node.right), ())
        if not isinstance(left, Single):
            same = Number(TRUTH, _equal(frame, node, left, right))
            return same if symbol == "==" else scalars.unary(frame.emit, "~", same)
        return scalars.binary(frame.emitter(node), symbol, left, memory.single(frame.emit, right))
    first = scalar(frame, node.left, None if symbol in scalars.COMPARISONS else hint)
    return operate(frame, node, first, node.right, hint)


def operate(
    frame: Frame, node: ast.Binary | ast.Assign, left: Single, right: ast.Node, hint: Type | None
) -> Single:
    if not left.type.untyped or node.operator in scalars.COMPARISONS:
        hint = left.type
    second = scalar(frame, right, None if node.operator in scalars.SHIFTS else hint)
    return scalars.binary(frame.emitter(node), node.operator, left, second)


def _equal(frame: Frame, node: ast.Node, left: Operand, right: Operand) -> ir.Value:
    emit = frame.emitter(node)
    type = types.unify(left.type, right.type)
    if type is None:
        raise memory.mismatch(emit, left.type, right.type)
    sides = [memory.coerce(emit, side, types.without_length(type)) for side in (left, right)]
    return memory.equal(emit, *(memory.in_memory(emit, side) for side in sides))


def _cast(frame: Frame, node: ast.Cast) -> Operand:
    type = names.resolve_type(frame, node.type)
    if not isinstance(type, ScalarType):
        raise InputError(f"`as` cannot make `{type}`", node.type.at, "convert each element")
    operand = scalar(frame, node.operand)
    return scalars.cast(frame.emitter(node), operand, type)


def _array(frame: Frame, node: ast.Array, hint: Type | None) -> Operand:
    items = values(frame, node.items, [hint] * len(node.items))
    element = items[0].type if items else hint or INT
    for item, written in zip(items, node.items, strict=True):
        if (common := types.unify(element, item.type)) is None:
            raise memory.mismatch(frame.emitter(written), element, item.type)
        element = common
    pairs = zip(items, node.items, strict=True)
    items = [memory.coerce(frame.emitter(written), item, element) for item, written in pairs]
    return Record(types.array_of(element, len(items), node.at), tuple(items))


def _struct(frame: Frame, node: ast.StructValue, hint: Type | None) -> Operand:
    type = struct_type(frame, node, hint)
    wanted = {member.name: member.type for member in type.members}
    steps = [partial(typed, frame, field.content, wanted[field.name]) for field in node.fields]
    given = dict(zip((field.name for field in node.fields), in_order(frame, steps), strict=True))
    return Record(type, tuple(given[name] for name in wanted))


def struct_type(frame: Frame, node: ast.StructValue, hint: Type | None) -> RecordType:
    meaning = names.find(frame, node.type)
    declared = meaning.node.at if isinstance(meaning, Definition) else None
    if isinstance(hint, RecordType) and hint.generics and hint.declared == declared:
        type: Type = hint
    else:
        type = names.resolve_type(frame, node.type)
    if not isinstance(type, RecordType) or not type.name:
        raise InputError(f"`{type}` is not a struct", node.at, "declare one with `struct`")
    wanted = [member.name for member in type.members]
    for field in node.fields:
        if field.name not in wanted:
            advice = suggestion(field.name, wanted, f"it has {', '.join(wanted)}")
            raise InputError(f"`{type}` has no field `{field.name}`", field.at, advice)
    given = {field.name for field in node.fields}
    if missing := [name for name in wanted if name not in given]:
        raise InputError(f"the field `{missing[0]}` has no value", node.at, "give every field one")
    return type


def into(frame: Frame, node: ast.Node, target: Ref) -> None:
    """Stores the expression's value, building it in place where that is safe."""
    if isinstance(node, ast.Call):
        frame.enter(node)
        operand = calls.call(frame, node, target.type, target)
    elif isinstance(node, ast.If) and _may_branch_into(frame, node, target):
        memory.overwrite(frame.emit, target)
        operand = branches.conditional(frame, node, target.type, target)
    elif (parts := _missing_parts(frame, node, target)) is not None:
        for part, place in parts:
            into(frame, part, place)
        return
    else:
        operand = value(frame, node, target.type)
    if operand is not target:
        memory.store(frame.emitter(node), target, operand)


def _may_branch_into(frame: Frame, node: ast.If, target: Ref) -> bool:
    aggregate = not isinstance(target.type, ScalarType) and memory.is_whole(target)
    return aggregate and _is_independent(frame, node, buffers(target))


def _missing_parts(frame: Frame, node: ast.Node, target: Ref) -> list[tuple[ast.Node, Ref]] | None:
    """The parts that are not in their places yet, if each can be built there in turn."""
    parts, missing, present = _parts(frame, node, target), [], set()
    for part, place in parts:
        found = frame.scope.get(part.text) if isinstance(part, ast.Name) else None
        if isinstance(found, Ref) and (found.type, found.places) == (place.type, place.places):
            present |= {frame.owners.get(buffer) for buffer in buffers(found)}
        else:
            missing.append((part, place))
    written = {buffer for _, place in missing for buffer in buffers(place)}
    if not parts or (present and not present.isdisjoint(variables.changed(frame, node))):
        return None
    return missing if all(_is_independent(frame, part, written) for part, _ in missing) else None


def _parts(frame: Frame, node: ast.Node, target: Ref) -> list[tuple[ast.Node, Ref]]:
    """Where each part of a tuple's or a struct's value goes."""
    if not isinstance(target.type, RecordType):
        return []
    fields = memory.fields(target)
    if isinstance(node, ast.Tuple) and not target.type.name and len(node.items) == len(fields):
        return list(zip(node.items, fields, strict=True))
    if isinstance(node, ast.StructValue) and struct_type(frame, node, target.type) == target.type:
        places = dict(zip((member.name for member in target.type.members), fields, strict=True))
        return [(field.content, places[field.name]) for field in node.fields]
    return []


def _is_independent(frame: Frame, node: ast.Node, written: set[ir.Buffer]) -> bool:
    """Whether the expression surely runs to its end, and without looking at these buffers."""
    for inner in ast.descendants(node):
        found = frame.scope.get(inner.text) if isinstance(inner, ast.Name) else None
        if isinstance(inner, ast.Jump | ast.Return):
            return False
        if isinstance(found, Operand) and buffers(found) & written:
            return False
    return True
