"""Makes the draft of one instance of a function."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from maskc.compiler.frontend import limits, memory, names, signatures, statements, types
from maskc.compiler.frontend import syntax as ast
from maskc.compiler.frontend.emitter import Demand
from maskc.compiler.frontend.frames import Context, Diverged, Frame, Mode, Signature
from maskc.compiler.frontend.operands import Number, Operand, Ref, buffers
from maskc.compiler.frontend.types import UNIT, RecordType, ScalarType, Type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.source import InputError, Location

Parameters = list[ir.Value | ir.Buffer]


class Respecialise(Exception):
    """The body wants more of its parameters fixed. The caller should ask again."""


class _Recursion(Exception):
    """Unwinds to the instance that calls itself, which then wants all that is constant."""

    def __init__(self, signature: Signature) -> None:
        super().__init__()
        self.signature = signature


class Endless(Exception):
    """An instance calls itself although all that is constant has been fixed."""

    def __init__(self, signature: Signature, error: InputError) -> None:
        super().__init__(error)
        self.signature, self.error = signature, error


def title(signature: Signature) -> str:
    generics = [types.shown(g) if isinstance(g, int) else str(g) for g in signature.generics]
    return signature.node.name + (f"<{', '.join(generics)}>" if generics else "")


def identifier(signature: Signature, suffix: str = "") -> str:
    return as_identifier(f"{signature.module.name} {title(signature)[:48]} {suffix}")


def as_identifier(text: str) -> str:
    name = "_".join(re.findall(r"[A-Za-z0-9]+", text))
    return name if name[:1].isalpha() else f"m_{name}"


def draft(context: Context, signature: Signature, at: Location) -> ir.Function:
    """The function as it is called from `at`."""
    if signature in context.active and context.mode is not Mode.EXACT:
        if len(signatures.needs_of(context, signature).wished) < len(signature.params):
            raise _Recursion(signature)
        hint = "make it depend on a generic or a constant that shrinks, or write a loop"
        message = f"the recursion of `{signature.node.name}` does not end at compile time"
        raise Endless(signature, InputError(message, at, hint))
    if signature not in context.drafts:
        _limit(context, signature, at)
        _elaborate(context, signature)
    return context.drafts[signature]


def _limit(context: Context, signature: Signature, at: Location) -> None:
    hint = "a recursion must end at compile time: check its base case, or write a loop"
    if len(context.active) >= limits.CALL_DEPTH:
        raise InputError(f"calls nest more than {limits.CALL_DEPTH} deep", at, hint)
    if len(context.drafts) >= limits.INSTANCES:
        message = f"this makes more than {limits.INSTANCES:,} instances of functions"
        raise InputError(message, at, f"give `{signature.node.name}` a parameter, not a generic")


def _elaborate(context: Context, signature: Signature) -> None:
    node, unfinished = signature.node, context.session.evaluator.unfinished
    function = ir.Function(identifier(signature, context.mode.value), [], [], node.at)
    function.claim = None if node.exported or context.mode is not Mode.RUN else node.claim
    earlier = len(context.drafts)
    context.drafts[signature] = function  # At compile time it may call itself.
    context.active.append(signature)
    unfinished.add(function)
    try:
        _elaborate_or_respecialise(context, signature, function)
    except Exception:
        later = list(context.drafts)[earlier:] if context.mode is Mode.EXACT else [signature]
        for abandoned in later:
            del context.drafts[abandoned]
        raise
    finally:
        context.active.pop()
        unfinished.remove(function)


def _elaborate_or_respecialise(
    context: Context, signature: Signature, function: ir.Function
) -> None:
    needs = signatures.needs_of(context, signature)
    frame = open_frame(context, signature, function)
    bound = [frame.scope[param.name] for param in signature.node.params]
    varying = [set(signatures.variable_part(b)) if isinstance(b, Operand) else set() for b in bound]
    frame.emit.fixable.update(*varying)
    try:
        fill(frame, signature.node)
    except Demand as demand:
        wanted = [i for i, values in enumerate(varying) if values & demand.sources]
        if not wanted:
            raise demand.error from None
        needs.required |= dict.fromkeys(wanted, demand.error)
        raise Respecialise from None
    except _Recursion as recursion:
        if recursion.signature != signature:
            raise
        needs.wished = set(range(len(signature.params)))
        raise Respecialise from None
    wished = {i for i, values in enumerate(varying) if values & frame.emit.wished}
    if not wished <= needs.wished:
        needs.wished |= wished
        raise Respecialise


def open_frame(context: Context, signature: Signature, function: ir.Function) -> Frame:
    """Gives the function its parameters, and a frame in which to write its body."""
    node = signature.node
    frame = Frame(context, signature.module, node.at, names.bindings(node, signature.generics))
    function.body = frame.emit.block
    frame.result = buffer_parameter(frame, "result", signature.result, Access.OUT, function.params)
    for param, type, fixed in zip(node.params, signature.params, signature.fixed, strict=True):
        frame.scope[param.name] = fixed or parameter(frame, param, type, function.params)
    return frame


def parameter(frame: Frame, node: ast.Parameter, type: Type, params: Parameters) -> Operand:
    if isinstance(type, ScalarType) and not node.inout:
        params.append(value := ir.Value(frame.emit.scalar(type), name=node.name))
        return Number(type, value)
    return buffer_parameter(
        frame, node.name, type, Access.INOUT if node.inout else Access.IN, params
    )


def buffer_parameter(
    frame: Frame, name: str, type: Type, access: Access, params: Parameters
) -> Ref:
    places, lengths, unsized = [], [], types.is_unsized(type)
    for leaf in type.leaves:
        scalar, length = frame.emit.scalar(leaf.type), None if unsized else leaf.count
        buffer = ir.Buffer("_".join((name, *leaf.path)), scalar, length, access=access)
        places.append(ir.Place(buffer))
        params.append(buffer)
        if unsized:
            lengths.append(ir.Value(frame.emit.integer, name=f"{buffer.name}_length"))
            params.append(lengths[-1])
    rows = memory.rows(frame.emit, type, lengths) if unsized else None
    ref = Ref(type, tuple(places), rows, access is Access.INOUT)
    if ref.mutable:
        frame.owners |= dict.fromkeys(buffers(ref), name)
    return ref


def fill(frame: Frame, node: ast.Function) -> None:
    """Elaborates the body."""
    result = frame.result
    assert result is not None
    frame.homes = dict(_homes(node.body, result))
    with suppress(Diverged):
        if result.type == UNIT:
            statements.body(frame, node.body)
        elif statements.block(frame, node.body, result.type, result) is not result:
            message = f"`{node.name}` can reach its end without returning `{result.type}`"
            raise InputError(message, node.at, "end it with `return ...;`")


def _homes(body: ast.Block, result: Ref) -> Iterator[tuple[ast.Node, Ref]]:
    """The top-level variables that every `return` returns, each with its part of the result."""
    returned = [node.value for node in ast.descendants(body) if isinstance(node, ast.Return)]
    if body.tail and not isinstance(body.tail, ast.If):
        returned.append(body.tail)
    parts = [list(_named_parts(node, result)) if node else [] for node in returned]
    if not parts or any(other != parts[0] for other in parts):
        return
    uses = Counter(name for name, _ in parts[0])
    homes = {name: ref for name, ref in parts[0] if uses[name] == 1}
    patterns = [s.pattern for s in body.statements if isinstance(s, ast.Let)]
    declared = {n.text: n for p in patterns for n in ast.descendants(p) if isinstance(n, ast.Name)}
    yield from ((declared[name], ref) for name, ref in homes.items() if name in declared)


def _named_parts(node: ast.Node, ref: Ref) -> Iterator[tuple[str, Ref]]:
    if isinstance(node, ast.Name) and not isinstance(ref.type, ScalarType):
        yield node.text, ref
    elif isinstance(ref.type, RecordType):
        items = {}
        if isinstance(node, ast.Tuple):
            items = {str(i): item for i, item in enumerate(node.items)}
        elif isinstance(node, ast.StructValue):
            items = {field.name: field.content for field in node.fields}
        for member, field in zip(ref.type.members, memory.fields(ref), strict=True):
            if member.name in items:
                yield from _named_parts(items[member.name], field)


def standalone(frame: Frame, node: ast.Function) -> None:
    """Elaborates a body that has no caller to fix its parameters."""
    try:
        fill(frame, node)
    except Demand as demand:
        raise demand.error from None
