"""The values of arrays, tuples and structs, and their members."""

from functools import partial

from maskc.compiler.frontend import habits
from maskc.compiler.frontend.diagnostics import suggestion
from maskc.compiler.frontend.draft import memory, types
from maskc.compiler.frontend.draft.coercion import coerce, mismatch
from maskc.compiler.frontend.draft.operands import Fill, Operand, Record
from maskc.compiler.frontend.draft.types import BYTE, INT, ArrayType, RecordType, Type
from maskc.compiler.frontend.elaborate import ordering
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import names
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.frontend.resolve.modules import Definition
from maskc.compiler.frontend.resolve.type_syntax import resolve_type
from maskc.compiler.ir.source import InputError


def literal(frame: Frame, node: ast.Node, hint: Type | None) -> Operand:
    element = hint.element if isinstance(hint, ArrayType) else None
    match node:
        case ast.Bytes():
            array = types.array_of(BYTE, len(node.data), node.at)
            return memory.tabulate(frame.emit.tables, array, [list(node.data)], "text")
        case ast.Fill():
            item = frame.value(node.item, element)
            length = frame.integer(node.length, "the length of an array")
            return Fill(types.array_of(item.type, length, node.at), item)
        case ast.Array():
            return _array(frame, node, element)
        case ast.Tuple():
            hints = types.parts_of(hint) if isinstance(hint, RecordType) else []
            items = ordering.values(frame, node.items, hints)
            return Record(types.tuple_of([item.type for item in items], node.at), tuple(items))
        case ast.StructValue():
            return _struct(frame, node, hint)
    raise InputError("expected a value", node.at, "call a generic function like `f<3>(x)`")


def _array(frame: Frame, node: ast.Array, hint: Type | None) -> Operand:
    items = ordering.values(frame, node.items, [hint] * len(node.items))
    element = items[0].type if items else hint or INT
    for item, written in zip(items, node.items, strict=True):
        if (common := types.unify(element, item.type)) is None:
            raise mismatch(frame.emitter(written), element, item.type)
        element = common
    pairs = zip(items, node.items, strict=True)
    items = [coerce(frame.emitter(written), item, element) for item, written in pairs]
    return Record(types.array_of(element, len(items), node.at), tuple(items))


def _struct(frame: Frame, node: ast.StructValue, hint: Type | None) -> Operand:
    type = struct_type(frame, node, hint)
    wanted = {member.name: member.type for member in type.members}
    steps = [partial(frame.typed, field.content, wanted[field.name]) for field in node.fields]
    given = dict(
        zip((field.name for field in node.fields), ordering.in_order(frame, steps), strict=True)
    )
    return Record(type, tuple(given[name] for name in wanted))


def struct_type(frame: Frame, node: ast.StructValue, hint: Type | None) -> RecordType:
    meaning = names.find(frame, node.type)
    declared = meaning.node.at if isinstance(meaning, Definition) else None
    if isinstance(hint, RecordType) and hint.generics and hint.declared == declared:
        type: Type = hint
    else:
        type = resolve_type(frame, node.type)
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


def member(frame: Frame, node: ast.Member, record: Operand) -> Operand:
    known = [m.name for m in record.type.members] if isinstance(record.type, RecordType) else []
    if node.name not in known:
        otherwise = f"it has {', '.join(known)}" if known else "only structs and tuples have fields"
        hint = suggestion(node.name, known, habits.METHODS.get(node.name, otherwise))
        raise InputError(f"`{record.type}` has no field `{node.name}`", node.at, hint)
    return memory.members(frame.emit, record)[known.index(node.name)]
