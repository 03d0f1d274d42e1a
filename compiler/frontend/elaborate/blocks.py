"""Blocks, and the body of a function."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from maskc.compiler.frontend.diagnostics import Collector
from maskc.compiler.frontend.draft.emitter import Demand
from maskc.compiler.frontend.draft.inference import Widthless
from maskc.compiler.frontend.draft.operands import NOTHING, Operand, Ref
from maskc.compiler.frontend.draft.types import UNIT, Type
from maskc.compiler.frontend.elaborate import homes, recovery
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Diverged, Frame, Mode, Recovery, Rest
from maskc.compiler.frontend.specialise import instances
from maskc.compiler.ir.source import InputError


def block(
    frame: Frame, node: ast.Block, hint: Type | None = None, target: Ref | None = None
) -> Operand:
    """The block's value, or `target` with the value in it. What cannot be reached is dropped."""
    with frame.scoped(), running(frame, node):
        if node.tail is None:
            return NOTHING
        if frame.recovery and recovery.is_poisoned(frame, node.tail, frame.recovery):
            raise recovery.Poisoned
        if target is None:
            return frame.value(node.tail, hint)
        frame.into(node.tail, target)
        return target


@contextmanager
def running(frame: Frame, node: ast.Block, closed: bool = True) -> Iterator[None]:
    """Runs the statements; the caller then deals with the tail."""
    outer = frame.rest
    rest = Rest((*node.statements, node.tail) if node.tail else node.statements)
    frame.rest = rest if closed else None
    try:
        for position, inner in enumerate(node.statements):
            rest.position = position
            if frame.recovery:
                recovery.statement(frame, inner, frame.recovery)
                continue
            try:
                frame.statement(inner)
            except Widthless as error:
                frame.emit.inference.postpone(error)
        yield
    finally:
        frame.rest = outer


def body(frame: Frame, node: ast.Block) -> None:
    """A block that has no value."""
    if block(frame, node).type != UNIT:
        raise unused(node.tail or node)


def unused(node: ast.Node) -> InputError:
    hint = "assign or return it, or write `let _ = ...;` to drop it"
    return InputError("this value is not used", node.at, hint)


def function_body(frame: Frame, node: ast.Function) -> None:
    result = frame.result
    assert result is not None
    frame.homes = dict(homes.of_body(node.body, result))
    for param in node.params:
        if isinstance(bound := frame.scope.get(param.name), Operand):
            frame.note(param.at, bound)
    attempt = partial(_attempt, frame, node, result, len(frame.emit.block))
    try:
        frame.emit.inference.settle(attempt)
    except InputError as error:
        if frame.context.mode is Mode.EXACT:  # Most of those are folds that did not work out.
            raise
        frame.recovery = Recovery(errors := Collector())
        with errors.catching():
            raise error
        unfinished = (
            recovery.Abandoned,
            *recovery.FOLLOW_ON,
            Demand,
            instances.Endless,
            instances.Recursion,
        )
        with errors.catching(), suppress(*unfinished):
            attempt()
        errors.finish()


def _attempt(frame: Frame, node: ast.Function, result: Ref, start: int) -> None:
    frame.emit.drop_from(start)
    with suppress(Diverged):
        if result.type == UNIT:
            body(frame, node.body)
        elif block(frame, node.body, result.type, result) is not result:
            message = f"`{node.name}` can reach its end without returning `{result.type}`"
            raise InputError(message, node.at, "end it with `return ...;`")
