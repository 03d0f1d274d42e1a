"""Exports, and their signatures in C."""

from collections.abc import Callable
from dataclasses import replace

from maskc.compiler.frontend.draft import memory, types
from maskc.compiler.frontend.draft.operands import Ref
from maskc.compiler.frontend.draft.types import ArrayType, RecordType, Type
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import names
from maskc.compiler.frontend.resolve.frames import Frame, Session, Signature
from maskc.compiler.frontend.resolve.modules import Module
from maskc.compiler.frontend.specialise import instances, labels, naming, parameters, signatures
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Claim, Kind

_Kinds = Callable[[Type, ast.Node, str], list[Kind]]
_Rule = Callable[[Type, RecordType, ast.Node], None]
"""Refuses a struct or a tuple that cannot be passed."""


def export(session: Session, module: Module, node: ast.Function) -> ir.Export:
    found = drafted(session, module, node)
    origins = {param.name: param.at for param in node.params}
    return replace(found, function=session.context().specialiser.entry(found.function, origins))


def drafted(session: Session, module: Module, node: ast.Function) -> ir.Export:
    """The export, with a draft for its function."""
    if node.generics:
        hint = f"export a function that calls it, like `{node.name}<...>(...)`"
        raise InputError("an export cannot have generics", node.at, hint)
    signature = signatures.given(session.context(), module, node, (), node.at)
    return _entry(session, signature, labels.kinds, _require_c_struct)


def unlabelled(session: Session, signature: Signature) -> ir.Export:
    """Any function, for the interpreter: a draft that passes public arguments on to it."""
    node, at = signature.node, signature.node.at
    callee = ast.Generic(at, ast.Name(at, node.name), tuple(ast.Name(at, g) for g in node.generics))
    call = ast.Call(at, callee, tuple(ast.Name(param.at, param.name) for param in node.params))
    caller = replace(signature, node=replace(node, body=ast.Block(at, (), call)))
    return _entry(session, caller, lambda type, *_: [Kind.PUBLIC] * len(type.leaves), _require_size)


def _entry(session: Session, signature: Signature, kinds: _Kinds, require: _Rule) -> ir.Export:
    node = signature.node
    generics = names.bindings(node, signature.generics)
    frame = Frame(session.context(), signature.module, node.at, generics)
    claim = node.claim or Claim.MIMO_SNI
    draft = ir.Function(naming.identifier(signature), [], frame.emit.block, node.at, claim)
    draft.cites = signature.module.citation(node)
    shared = kinds(signature.result, node.result or node, "the result")
    arguments = _results(frame, node, signature.result, shared, draft.params, require)
    for param, type in zip(node.params, signature.params, strict=True):
        access = Access.INOUT if param.inout else Access.IN
        shared = kinds(type, param.type, f"the parameter `{param.name}`")
        arguments.append(argument := _argument(param.name, access, type, shared, param, require))
        if argument.by_value:
            frame.scope[param.name] = parameters.parameter(frame, param, type, draft.params)
            continue
        ref = _labelled(
            parameters.buffer_parameter(frame, param.name, type, access, draft.params), shared
        )
        frame.scope[param.name] = ref if param.inout else memory.read(frame.emitter(param), ref)
    instances.standalone(frame, node)
    return ir.Export(node.name, draft, tuple(arguments), claim)


def _labelled(ref: Ref, shared: list[Kind]) -> Ref:
    for place, kind in zip(ref.places, shared, strict=True):
        place.buffer.kind = kind
    return ref


def _results(
    frame: Frame,
    node: ast.Function,
    type: Type,
    shared: list[Kind],
    params: parameters.Parameters,
    require: _Rule,
) -> list[Argument]:
    taken = {param.name for param in node.params}
    name = "result"
    while any(other.startswith(name) for other in taken):
        name = f"the_{name}"
    frame.result = _labelled(
        parameters.buffer_parameter(frame, name, type, Access.OUT, params), shared
    )
    parts = {name: frame.result}
    if isinstance(type, RecordType) and not type.name:
        parts = {f"{name}{i}": part for i, part in enumerate(memory.fields(frame.result))}
    return [
        _argument(
            name,
            Access.OUT,
            part.type,
            [p.buffer.kind for p in part.places],
            node.result or node,
            require,
        )
        for name, part in parts.items()
    ]


def _argument(
    name: str, access: Access, type: Type, shared: list[Kind], node: ast.Node, require: _Rule
) -> Argument:
    unsized, element = types.is_unsized(type), type
    while isinstance(element, ArrayType):
        element = element.element
    struct = None
    if isinstance(element, RecordType):
        require(type, element, node)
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
    _require_size(type, element, node)


def _require_size(type: Type, element: RecordType, node: ast.Node) -> None:
    if types.is_unsized(type):
        hint = f"write `[{element}; N]`, or pass each field as a `[T]` parameter of its own"
        raise InputError("an exported array of structs needs a fixed length", node.at, hint)
