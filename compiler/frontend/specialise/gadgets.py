"""Gadgets: leaves, which index their shares, and share-wise ones, written for one share."""

from dataclasses import replace
from functools import cache, partial

from maskc.compiler.frontend.draft.types import (
    ArrayType,
    Member,
    RecordType,
    ScalarType,
    Type,
    is_unsized,
    parts_of,
)
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Mode, Session, Signature
from maskc.compiler.frontend.specialise import instances, labels, naming, parameters
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind


def leaf(session: Session, signature: Signature) -> ir.Gadget:
    if signature not in session.gadgets:
        node = signature.node
        assert node.claim is not None
        results, params = _kinds(signature)
        inputs = []
        for param, type, shared in zip(node.params, signature.params, params, strict=True):
            if param.inout:
                raise InputError("a leaf has no `inout` ports", param.at, "return the new value")
            inputs.append(_port(param.name, type, shared[0], param.type))
        types = _results(signature.result)
        names = ["result"] if len(types) == 1 else [f"result{i}" for i in range(len(types))]
        if not types or len(types) != len(results):
            raise _not_a_port(signature.result, node.result or node)
        outputs = map(partial(_port, node=node.result or node), names, types, results)
        body = cache(partial(_leaf_body, session, signature))
        session.gadgets[signature] = ir.Gadget(
            naming.title(signature),
            node.claim,
            tuple(inputs),
            tuple(outputs),
            _origin(session, signature),
            body,
            node.at,
        )
    return session.gadgets[signature]


def _results(type: Type) -> list[Type]:
    return parts_of(type) if isinstance(type, RecordType) and not type.name else [type]


def _port(name: str, type: Type, kind: Kind, node: ast.Node) -> ir.Port:
    if not isinstance(type, ScalarType):
        raise _not_a_port(type, node)
    return ir.Port(name, type.scalar, kind)


def _not_a_port(type: Type, node: ast.Node) -> InputError:
    hint = "its ports are words or residues; loop over arrays in a `fn`, or claim `is sharewise`"
    return InputError(f"`{type}` cannot be a port of a leaf gadget", node.at, hint)


def _kinds(signature: Signature) -> tuple[list[Kind], list[list[Kind]]]:
    """Those of the result's leaves, and of each parameter's."""
    node = signature.node
    params = [
        labels.kinds(type, param.type, f"the parameter `{param.name}`")
        for param, type in zip(node.params, signature.params, strict=True)
    ]
    return labels.kinds(signature.result, node.result or node, "the result"), params


def _leaf_body(session: Session, signature: Signature, shares: int) -> ir.Function:
    def shared(type: Type, kind: Kind) -> Type:
        return type if kind is Kind.PUBLIC else ArrayType(type, shares)

    results, params = _kinds(signature)
    outputs = list(map(shared, _results(signature.result), results))
    result = outputs[0]
    if isinstance(signature.result, RecordType):
        members = zip(signature.result.members, outputs, strict=True)
        result = RecordType(tuple(Member(member.name, type) for member, type in members))
    inputs = [kinds[0] for kinds in params]
    on_shares = replace(
        signature, params=tuple(map(shared, signature.params, inputs)), result=result
    )
    context = session.context(Mode.LEAF, shares)
    draft = ir.Function(naming.identifier(signature, f"on {shares}"), [], [], signature.node.at)
    with session.task():
        frame = parameters.open_frame(context, on_shares, draft)
        for param, kind in zip(draft.params, [*results, *inputs], strict=True):
            param.kind = Kind.PUBLIC if kind is Kind.PUBLIC else Kind.SECRET
        instances.standalone(frame, signature.node)
        return context.specialiser.entry(draft, {p.name: p.at for p in signature.node.params})


def sharewise(session: Session, signature: Signature) -> ir.Function:
    """A draft, whose parameters have their stated sharings."""
    context = session.context(Mode.SHAREWISE)
    if signature not in context.drafts:
        draft = ir.Function(naming.identifier(signature), [], [], signature.node.at)
        frame = parameters.open_frame(context, signature, draft)
        kinds, params = _kinds(signature)
        for node, type, shared in zip(signature.node.params, signature.params, params, strict=True):
            if node.inout and Kind.PUBLIC in shared:
                message = f"the public `{node.name}` would be updated once for each share"
                raise InputError(message, node.at, "return the new value instead")
            kinds += [
                k for kind in shared for k in ([kind, Kind.PUBLIC] if is_unsized(type) else [kind])
            ]
        for param, kind in zip(draft.params, kinds, strict=True):
            param.kind = kind
        instances.standalone(frame, signature.node)
        draft.sharewise, draft.origin = True, _origin(session, signature)
        context.drafts[signature] = draft
    return context.drafts[signature]


def _origin(session: Session, signature: Signature) -> ir.Origin:
    node, plain = signature.node, None
    assert isinstance(node, ast.Gadget)
    if node.computes is not None:
        context, body = session.context(), ast.Block(node.computes.at, (), node.computes)
        draft = ir.Function(naming.identifier(signature, "plain"), [], [], node.computes.at)
        instances.standalone(
            parameters.open_frame(context, signature, draft), replace(node, body=body)
        )
        plain = context.specialiser.function(draft, (False,) * len(draft.params))
    return ir.Origin(plain, node.cites, signature.module.is_shipped_text())
