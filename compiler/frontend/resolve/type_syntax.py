"""The types and generics that the syntax stands for."""

from maskc.compiler.frontend.diagnostics import counted
from maskc.compiler.frontend.draft import fields, types
from maskc.compiler.frontend.draft.operands import Operand
from maskc.compiler.frontend.draft.types import GenericValue, Member, RecordType, Type
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import names
from maskc.compiler.frontend.resolve.frames import Context, Frame
from maskc.compiler.frontend.resolve.modules import Definition
from maskc.compiler.ir.source import InputError

_FAMILIES = ("u", "i", "mod")


def resolve_type(frame: Frame, node: ast.Node) -> Type:
    """Labels are passed over; a struct and a tuple keep those of their members."""
    match node:
        case ast.Labelled():
            return resolve_type(frame, node.type)
        case ast.Fill():
            length = frame.integer(node.length, "the length of an array")
            return types.array_of(resolve_type(frame, node.item), length, node.at)
        case ast.Array(items=(element,)):
            return types.array_of(resolve_type(frame, element), None, node.at)
        case ast.Tuple():
            members = [_member(frame, str(i), item) for i, item in enumerate(node.items)]
            return types.record_of(RecordType(tuple(members)), node.at)
        case ast.Generic(base=ast.Name(text=family), args=(size,)) if family in _FAMILIES:
            if family == "mod":
                return types.residue(frame.integer(size, "a modulus"), node.at)
            return types.word(frame.integer(size, "the width of a word"), node.at, family == "i")
        case ast.Generic(base=ast.Name(text="gf"), args=(p,)) if "gf" not in frame.module.members:
            return fields.field(frame.integer(p, "the polynomial of a field"), node.at)
        case ast.Generic():
            return _named_type(frame, node.base, [generic_value(frame, a) for a in node.args])
    return _named_type(frame, node, [])


def _member(frame: Frame, name: str, node: ast.Node) -> Member:
    label = node.kind if isinstance(node, ast.Labelled) else None
    return Member(name, resolve_type(frame, node), label)


def _named_type(frame: Frame, node: ast.Node, generics: list[GenericValue]) -> Type:
    meaning = names.find(frame, node)
    if isinstance(meaning, Operand) and isinstance(node, ast.Name):
        meaning = names.word_named(node) or meaning  # A variable may be called `u1`.
    if isinstance(meaning, Type) and not generics:
        return meaning
    if isinstance(meaning, Definition) and isinstance(meaning.node, ast.Struct | ast.Alias):
        return _instantiate(frame.context, meaning, tuple(generics), node)
    if meaning is None and isinstance(node, ast.Name):
        raise names.unknown(frame, node, "type", ("u8", "u16", "u32", "u64", "mod<Q>"))
    hint = "a type looks like `u32`, `mod<3329>`, `[u8; 32]` or `Key`"
    raise InputError("expected a type", node.at, hint)


def _instantiate(
    context: Context, definition: Definition, generics: tuple[GenericValue, ...], use: ast.Node
) -> Type:
    session, node, key = context.session, definition.node, (definition, generics, context.shares)
    assert isinstance(node, ast.Struct | ast.Alias)
    if len(generics) != len(node.generics):
        message = f"`{node.name}` takes {counted(len(node.generics), 'generic')}"
        raise InputError(message, use.at, f"write `{names.written(node)}`")
    if key not in session.types:
        with session.defining(definition, use.at):
            frame = Frame(context.exact, definition.module, node.at, names.bindings(node, generics))
            if isinstance(node, ast.Alias):
                session.types[key] = resolve_type(frame, node.type)
            else:
                members = tuple([_member(frame, f.name, f.content) for f in node.fields])
                record = RecordType(members, node.name, generics, node.at)
                session.types[key] = types.record_of(record, node.at)
    return session.types[key]


def generic_value(frame: Frame, node: ast.Node) -> GenericValue:
    if _is_type(frame, node):
        return resolve_type(frame, node)
    return frame.integer(node, "a generic")


def _is_type(frame: Frame, node: ast.Node) -> bool:
    if isinstance(node, ast.Fill | ast.Array | ast.Tuple | ast.Generic):
        return True
    meaning = names.find(frame, node)
    return meaning is not None and names.describe(meaning) == "a type"
