"""Elaborates a statement."""

from maskc.compiler.frontend.draft import conversions, stores
from maskc.compiler.frontend.draft.conversions import value_of
from maskc.compiler.frontend.draft.emitter import FALSE
from maskc.compiler.frontend.draft.operands import NOTHING, known
from maskc.compiler.frontend.draft.types import INT, UNIT
from maskc.compiler.frontend.elaborate import (
    assignments,
    blocks,
    branches,
    loops,
    observing,
    variables,
)
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import constants
from maskc.compiler.frontend.resolve.frames import Diverged, Frame, Mode
from maskc.compiler.frontend.resolve.type_syntax import resolve_type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Status


def statement(frame: Frame, node: ast.Node) -> None:
    frame.enter(node)
    match node:
        case ast.Let():
            variables.let(frame, node)
        case ast.Assign():
            assignments.assign(frame, node)
        case ast.For():
            loops.for_loop(frame, node)
        case ast.While():
            loops.while_loop(frame, node)
        case ast.Return():
            _return(frame, node)
        case ast.Jump():
            _jump(frame, node)
        case ast.Constant():
            type = resolve_type(frame, node.type) if node.type else None
            frame.scope[node.name] = constants.local_constant(frame, node.value, type, node.name)
        case ast.Assert() if frame.testing:
            observing.assertion(frame, node)
        case ast.Assert():
            constants.check_assertion(frame, node)
        case ast.Group():
            _group(frame, node)
        case ast.Block():
            blocks.body(frame, node)
        case ast.If():
            if branches.conditional(frame, node, None).type != UNIT:
                raise blocks.unused(node)
        case _:
            frame.reference(node)
            if not isinstance(node, ast.Call):
                raise blocks.unused(node)


def _return(frame: Frame, node: ast.Return) -> None:
    if frame.result is None:
        raise InputError("`return` is outside a function's body", node.at, "remove it")
    if node.value is not None:
        frame.into(node.value, frame.result)
    else:
        stores.store(frame.emit, frame.result, NOTHING)
    frame.emitter(node).add(ir.Jump(ir.Exit.RETURN))
    raise Diverged


def _jump(frame: Frame, node: ast.Jump) -> None:
    if node.keyword == "fail":
        names = frame.context.session.failures
        named = node.status in names
        frame.emit.check(FALSE, Status.named(names.index(node.status)) if named else Status.FAIL)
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
        number = conversions.cast(frame.emit, frame.scalar(node.index), INT)
        if known(number) not in (None, *range(frame.context.shares)):
            raise frame.emit.error("there is no such share", "shares count from 0 to SHARES - 1")
        index = value_of(frame.emit, number)
    group = ir.Group(index, [])
    frame.emitter(node).add(group)
    with frame.emit.into(group.body), blocks.running(frame, node.body, closed=False):
        if node.body.tail is not None:
            statement(frame, node.body.tail)
