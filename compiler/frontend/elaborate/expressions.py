"""Elaborates an expression: names, literals, operators and `as` here, the rest by its own file."""

from maskc.compiler.frontend.draft import conversions, equality, memory, operators, stores, types
from maskc.compiler.frontend.draft.coercion import coerce, mismatch
from maskc.compiler.frontend.draft.operands import Exact, Number, Operand, Single, known
from maskc.compiler.frontend.draft.types import TRUTH, ScalarType, Type
from maskc.compiler.frontend.elaborate import (
    aggregates,
    blocks,
    branches,
    calls,
    comprehensions,
    indexing,
    ordering,
    redundancy,
)
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import constants, names
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.frontend.resolve.modules import Definition
from maskc.compiler.frontend.resolve.names import Meaning
from maskc.compiler.frontend.resolve.type_syntax import resolve_type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError


def reference(frame: Frame, node: ast.Node, hint: Type | None) -> Operand:
    frame.enter(node)
    if frame.apart and redundancy.is_input(frame, node):
        return redundancy.read_input(frame, node, hint)
    match node:
        case ast.Name() | ast.Member():
            frame.note(node.at, operand := _path(frame, node))
            return operand
        case ast.Literal():
            if not node.suffix:
                return Exact(node.number)
            type = resolve_type(frame, ast.Name(node.at, node.suffix))
            return coerce(frame.emit, Exact(node.number), type)
        case ast.Binary():
            return _binary(frame, node, hint)
        case ast.Index() | ast.Slice():
            return indexing.select(frame, node, frame.reference(node.base))
        case ast.Call():
            return calls.call(frame, node, hint)
        case ast.Cast():
            return _cast(frame, node)
        case ast.Unary():
            number = frame.scalar(node.operand, hint)
            return operators.unary(frame.emitter(node), node.operator, number)
        case ast.If():
            return branches.conditional(frame, node, hint)
        case ast.Comprehension():
            return comprehensions.array(frame, node, hint)
        case ast.Block():
            return blocks.block(frame, node, hint)
    return aggregates.literal(frame, node, hint)


def _path(frame: Frame, node: ast.Name | ast.Member) -> Operand:
    if (meaning := names.find(frame, node)) is not None:
        return _named(frame, node, meaning)
    if isinstance(node, ast.Name):
        raise names.unknown(frame, node, "variable or constant")
    return aggregates.member(frame, node, frame.reference(node.base))


def _named(frame: Frame, node: ast.Node, meaning: Meaning) -> Operand:
    if isinstance(meaning, Operand):
        return meaning
    if isinstance(meaning, Definition) and isinstance(meaning.node, ast.Constant):
        return constants.global_constant(frame.context, meaning, node)
    found = names.describe(meaning)
    hint = "call it with `(...)`" if found == "a function" else "write a value here"
    raise InputError(f"expected a value, found {found}", node.at, hint)


def _binary(frame: Frame, node: ast.Binary, hint: Type | None) -> Operand:
    symbol = node.operator
    if symbol in branches.LOGICAL:
        return branches.logical(frame, node, branches.condition(frame, node.left), node.right)
    if symbol in ("==", "!="):
        left, right = ordering.values(frame, (node.left, node.right), ())
        if not isinstance(left, Single):
            same = Number(TRUTH, _equal(frame, node, left, right))
            return same if symbol == "==" else operators.unary(frame.emit, "~", same)
        return operators.binary(frame.emitter(node), symbol, left, memory.single(frame.emit, right))
    first = frame.scalar(node.left, None if symbol in operators.COMPARISONS else hint)
    return operate(frame, node, first, node.right, hint)


def operate(
    frame: Frame, node: ast.Binary | ast.Assign, left: Single, right: ast.Node, hint: Type | None
) -> Single:
    if not left.type.untyped or node.operator in operators.COMPARISONS:
        hint = left.type
    second = frame.scalar(right, None if node.operator in conversions.SHIFTS else hint)
    emit = frame.emitter(node)
    if node.operator == ">>" and isinstance(left, Exact) and left.complement and left.number < 0:
        # As an `int`, `~0 >> n` keeps all of its ones, which is not what a mask wants.
        if isinstance(hint, ScalarType) and hint.is_word:
            left = conversions.adapt(emit, left, hint)
        elif known(second) is None:
            advice = "give it a type, like `~0u32 >> n`"
            raise emit.error("`>>` needs to know the width of this `~`", advice)
    return operators.binary(emit, node.operator, left, second)


def _equal(frame: Frame, node: ast.Node, left: Operand, right: Operand) -> ir.Value:
    emit = frame.emitter(node)
    type = types.unify(left.type, right.type)
    if type is None:
        raise mismatch(emit, left.type, right.type)
    sides = [coerce(emit, side, types.without_length(type)) for side in (left, right)]
    return equality.equal(emit, *(stores.in_memory(emit, side) for side in sides))


def _cast(frame: Frame, node: ast.Cast) -> Operand:
    type = resolve_type(frame, node.type)
    if not isinstance(type, ScalarType):
        raise InputError(f"`as` cannot make `{type}`", node.type.at, "convert each element")
    operand = frame.scalar(node.operand)
    return conversions.cast(frame.emitter(node), operand, type)
