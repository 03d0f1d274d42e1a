"""Exports, and their signatures in C."""

from maskc.compiler.frontend.draft import memory, types
from maskc.compiler.frontend.draft.operands import Ref
from maskc.compiler.frontend.draft.types import ArrayType, RecordType, Type
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame, Session
from maskc.compiler.frontend.resolve.modules import Module
from maskc.compiler.frontend.specialise import instances, labels, naming, parameters, signatures
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Claim, Kind


def export(session: Session, module: Module, node: ast.Function) -> ir.Export:
    if node.generics:
        hint = f"export a function that calls it, like `{node.name}<...>(...)`"
        raise InputError("an export cannot have generics", node.at, hint)
    context = session.context()
    signature = signatures.given(context, module, node, (), node.at)
    frame = Frame(context, module, node.at)
    claim = node.claim or Claim.MIMO_SNI
    draft = ir.Function(naming.identifier(signature), [], frame.emit.block, node.at, claim)
    arguments = _results(frame, node, signature.result, draft.params)
    for param, type in zip(node.params, signature.params, strict=True):
        access = Access.INOUT if param.inout else Access.IN
        shared = labels.kinds(type, param.type, f"the parameter `{param.name}`")
        arguments.append(argument := _argument(param.name, access, type, shared, param))
        if argument.by_value:
            frame.scope[param.name] = parameters.parameter(frame, param, type, draft.params)
            continue
        ref = _labelled(
            parameters.buffer_parameter(frame, param.name, type, access, draft.params), shared
        )
        frame.scope[param.name] = ref if param.inout else memory.read(frame.emitter(param), ref)
    instances.standalone(frame, node)
    origins = {param.name: param.at for param in node.params}
    return ir.Export(node.name, context.specialiser.entry(draft, origins), tuple(arguments), claim)


def _labelled(ref: Ref, shared: list[Kind]) -> Ref:
    for place, kind in zip(ref.places, shared, strict=True):
        place.buffer.kind = kind
    return ref


def _results(
    frame: Frame, node: ast.Function, type: Type, params: parameters.Parameters
) -> list[Argument]:
    taken = {param.name for param in node.params}
    name = "result"
    while any(other.startswith(name) for other in taken):
        name = f"the_{name}"
    shared = labels.kinds(type, node.result or node, "the result")
    frame.result = _labelled(
        parameters.buffer_parameter(frame, name, type, Access.OUT, params), shared
    )
    parts = {name: frame.result}
    if isinstance(type, RecordType) and not type.name:
        parts = {f"{name}{i}": part for i, part in enumerate(memory.fields(frame.result))}
    return [
        _argument(
            name, Access.OUT, part.type, [p.buffer.kind for p in part.places], node.result or node
        )
        for name, part in parts.items()
    ]


def _argument(
    name: str, access: Access, type: Type, shared: list[Kind], node: ast.Node
) -> Argument:
    unsized, element = types.is_unsized(type), type
    while isinstance(element, ArrayType):
        element = element.element
    struct = None
    if isinstance(element, RecordType):
        _require_c_struct(type, element, node)
        struct = naming.as_identifier(str(type).replace(";", " x"))
    fields = tuple(
        Field(leaf.path, leaf.type.scalar, leaf.type.signed, leaf.shape, kind, unsized)
        for leaf, kind in zip(type.leaves, shared, strict=True)
    )
    return Argument(name, access, fields, struct)


def _require_c_struct(type: Type, element: RecordType, node: ast.Node) -> None:
    """An array of structs is one C struct, with an array for each field."""
    if not element.leaves or any(name.isdigit() for leaf in element.leaves for name in leaf.path):
        hint = "a tuple can only be the whole result: use a struct, or separate parameters"
        raise InputError(f"`{type}` cannot cross an export", node.at, hint)
    if types.is_unsized(type):
        hint = f"write `[{element}; N]`, or pass each field as a `[T]` parameter of its own"
        raise InputError("an exported array of structs needs a fixed length", node.at, hint)
