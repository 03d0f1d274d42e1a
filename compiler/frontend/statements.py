"""Elaborates blocks and statements."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from maskc.compiler.frontend import branches, expressions, loops, memory, names, scalars, variables
from maskc.compiler.frontend import syntax as ast
from maskc.compiler.frontend.emitter import FALSE
from maskc.compiler.frontend.frames import Diverged, Frame, Mode, Rest
from maskc.compiler.frontend.operands import NOTHING, Operand, Ref, known
from maskc.compiler.frontend.types import INT, UNIT, Type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Status


def block(
    frame: Frame, node: ast.Block, hint: Type | None = None, target: Ref | None = None
) -> Operand:
    """The block's value, or `target` with the value in it. What cannot be reached is dropped."""
    with frame.scoped(), _statements(frame, node):
        if node.tail is None:
            return NOTHING
        if target is None:
            return expressions.value(frame, node.tail, hint)
        expressions.into(frame, node.tail, target)
        return target


@contextmanager
def _statements(frame: Frame, node: ast.Block, closed: bool = True) -> Iterator[None]:
    """Runs the statements; the caller then deals with the tail."""
    outer = frame.rest
    rest = Rest((*node.statements, node.tail) if node.tail else node.statements)
    frame.rest = rest if closed else None
    try:
        for position, inner in enumerate(node.statements):
            rest.position = position
            statement(frame, inner)
        yield
    finally:
        frame.rest = outer


def body(frame: Frame, node: ast.Block) -> None:
    """A block that has no value."""
    if block(frame, node).type != UNIT:
        _unused(node.tail or node)


def _unused(node: ast.Node) -> None:
    hint = "assign or return it, or write `let _ = ...;` to drop it"
    raise InputError("this value is not used", node.at, hint)


def statement(frame: Frame, node: ast.Node) -> None:
    frame.enter(node)
    match node:
        case ast.Let():
            variables.let(frame, node)
        case ast.Assign():
            variables.assign(frame, node)
        case ast.For():
            loops.for_loop(frame, node)
        case ast.While():
            loops.while_loop(frame, node)
        case ast.Return():
            _return(frame, node)
        case ast.Jump():
            _jump(frame, node)
        case ast.Constant():
            type = names.resolve_type(frame, node.type) if node.type else None
            frame.scope[node.name] = names.local_constant(frame, node.value, type, node.name)
        case ast.Assert():
            names.check_assertion(frame, node)
        case ast.Group():
            _group(frame, node)
        case ast.Block():
            body(frame, node)
        case ast.If():
            if branches.conditional(frame, node, None).type != UNIT:
                _unused(node)
        case _:
            expressions.reference(frame, node)
            if not isinstance(node, ast.Call):
                _unused(node)


def _return(frame: Frame, node: ast.Return) -> None:
    if frame.result is None:
        raise InputError("`return` is outside a function's body", node.at, "remove it")
    if node.value is not None:
        expressions.into(frame, node.value, frame.result)
    else:
        memory.store(frame.emit, frame.result, NOTHING)
    frame.emitter(node).add(ir.Jump(ir.Exit.RETURN))
    raise Diverged


def _jump(frame: Frame, node: ast.Jump) -> None:
    if node.keyword == "fail":
        frame.emit.check(FALSE, Status.FAIL)
    elif frame.loops:
        frame.emit.add(ir.Jump(ir.Exit(node.keyword)))
    else:
        raise InputError(f"`{node.keyword}` is outside a loop", node.at, "use `return`")
    raise Diverged


def _group(frame: Frame, node: ast.Group) -> None:
    if frame.context.mode is not Mode.LEAF:
        hint = "remove it; the compiler groups the operations of a `fn` by itself"
        raise InputError("`at` and `together` belong in a leaf gadget", node.at, hint)
    index = None
    if node.index is not None:
        number = scalars.cast(frame.emit, expressions.scalar(frame, node.index), INT)
        if known(number) not in (None, *range(frame.context.shares)):
            raise frame.emit.error("there is no such share", "shares count from 0 to SHARES - 1")
        index = scalars.value_of(frame.emit, number)
    group = ir.Group(index, [])
    frame.emitter(node).add(group)
    with frame.emit.into(group.body), _statements(frame, node.body, closed=False):
        if node.body.tail is not None:
            statement(frame, node.body.tail)
