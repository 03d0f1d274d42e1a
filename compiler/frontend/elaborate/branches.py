"""`if`, `&&` and `||`. Whether a condition is secret is settled later."""

from contextlib import suppress
from dataclasses import dataclass

from maskc.compiler.frontend.draft import conversions, memory, operators, stores, types
from maskc.compiler.frontend.draft.coercion import coerce, mismatch
from maskc.compiler.frontend.draft.conversions import value_of
from maskc.compiler.frontend.draft.operands import (
    NOTHING,
    Exact,
    Number,
    Operand,
    Ref,
    Single,
    constant,
)
from maskc.compiler.frontend.draft.types import TRUTH, UNIT, Type
from maskc.compiler.frontend.elaborate import blocks
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Diverged, Frame
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import EFFECTS

LOGICAL = ("&&", "||")


@dataclass
class _Arm:
    node: ast.Node
    block: ir.Block
    operand: Operand | None = None
    """None if control does not reach its end."""


def condition(frame: Frame, node: ast.Node) -> ir.Value:
    return truth(frame, frame.scalar(node, TRUTH))


def truth(frame: Frame, number: Single) -> ir.Value:
    if number.type != TRUTH and not (isinstance(number, Exact) and conversions.fits(number, TRUTH)):
        hint = "compare it, like `x != 0`, or take one bit, like `x[0]`"
        raise frame.emit.error(f"a condition is a `u1`, but this is `{number.type}`", hint)
    return value_of(frame.emit, conversions.cast(frame.emit, number, TRUTH))


def conditional(
    frame: Frame, node: ast.If, hint: Type | None, target: Ref | None = None
) -> Operand:
    """Gives `target` itself if it has left the value there."""
    test = condition(frame, node.condition)
    if isinstance(test, ir.Const):
        live = node.then if test.bits else node.otherwise
        operand = blocks.block(frame, live, hint, target) if live else NOTHING
        return operand if node.otherwise or target else _without_value(frame, node.then, operand)
    arms = []
    for side in (node.then, node.otherwise):
        arms.append(arm := _Arm((side.tail or side) if side else node, []))
        with frame.emit.into(arm.block), suppress(Diverged):
            arm.operand = blocks.block(frame, side, hint, target) if side else NOTHING
    if node.otherwise is None and arms[0].operand is not None:
        _without_value(frame, node.then, arms[0].operand)
    return _join(frame, node, test, arms, hint, target)


def _without_value(frame: Frame, block: ast.Block, operand: Operand) -> Operand:
    if operand.type != UNIT:
        hint = "add an `else`, or write `return` before the value"
        raise frame.emitter(block.tail or block).error("this `if` has a value but no `else`", hint)
    return operand


def _join(
    frame: Frame,
    node: ast.Node,
    test: ir.Value,
    arms: list[_Arm],
    hint: Type | None,
    target: Ref | None = None,
) -> Operand:
    reached = [(arm, arm.operand) for arm in arms if arm.operand is not None]
    type = target.type if target else _common_type(frame, reached, hint)
    emit = frame.emitter(node)
    singles = [operand for _, operand in reached if isinstance(operand, Single)]
    if len(singles) == 2 and not target and _selects(arms, singles):
        emit.block += arms[0].block + arms[1].block
        pairs = zip(arms, singles, strict=True)
        numbers = [coerce(frame.emitter(arm.node), n, type) for arm, n in pairs]
        return conversions.select(
            frame.emitter(node), test, *(memory.single(emit, n) for n in numbers)
        )
    result = target or memory.allocate(emit, types.sized(type, node.at), "chosen")
    for arm, operand in reached:
        with emit.into(arm.block):
            if operand is not result:
                stores.store(frame.emitter(arm.node), result, operand)
    frame.emitter(node.condition if isinstance(node, ast.If) else node)
    emit.add(ir.If(test, arms[0].block, arms[1].block))
    if not reached:
        raise Diverged
    return NOTHING if type == UNIT and not target else result


def _common_type(frame: Frame, reached: list[tuple[_Arm, Operand]], hint: Type | None) -> Type:
    type = reached[0][1].type if reached else UNIT
    for arm, operand in reached[1:]:
        if (common := types.unify(type, operand.type)) is None:
            raise mismatch(frame.emitter(arm.node), type, operand.type)
        type = common
    open = types.is_untyped(type) or types.is_unsized(type)
    return (hint and open and types.unify(type, hint)) or type


def _selects(arms: list[_Arm], numbers: list[Single]) -> bool:
    """Whether to evaluate both sides: they cost nothing, or are `int`s awaiting their type."""
    if all(number.type.untyped for number in numbers):
        return all(_is_harmless(arm.block) for arm in arms)
    return not any(arm.block for arm in arms)


def _is_harmless(block: ir.Block) -> bool:
    """Whether it may run when it need not. What can go wrong has a Check before it."""
    return all(
        isinstance(s, ir.Load) or (isinstance(s, ir.Compute) and s.op not in EFFECTS) for s in block
    )


def logical(
    frame: Frame, node: ast.Binary | ast.Assign, test: ir.Value, second: ast.Node
) -> Operand:
    """The right side runs only if it decides the result."""
    emit, deciding = frame.emit, node.operator == "||"
    if isinstance(test, ir.Const):
        return Number(TRUTH, test if test.bits == deciding else condition(frame, second))
    right = _Arm(second, [])
    with emit.into(right.block), suppress(Diverged):
        right.operand = Number(TRUTH, condition(frame, second))
    if isinstance(right.operand, Number) and _is_harmless(right.block):
        emit.block += right.block
        left = Number(TRUTH, test)
        return operators.binary(frame.emitter(node), node.operator[0], left, right.operand)
    arms = [right, _Arm(node, [], constant(TRUTH, deciding))]
    return _join(frame, node, test, arms[::-1] if deciding else arms, TRUTH)
