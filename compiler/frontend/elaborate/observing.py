"""`print`, and `assert` in a test. In a session without hooks they are checked and dropped."""

from collections.abc import Sequence

from maskc.compiler.frontend.draft import operators, types
from maskc.compiler.frontend.draft.coercion import coerce
from maskc.compiler.frontend.draft.operands import Operand
from maskc.compiler.frontend.elaborate import branches, mutations, ordering
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError

_SIDES = ("the left side", "the right side")
"""No variable can have these names."""


def show(frame: Frame, node: ast.Node, args: Sequence[ast.Node]) -> None:
    for arg in args:
        if ast.may_jump(arg) or any(mutations.changed(frame, arg)):
            hint = "generated code leaves a `print` out; compute this before it, with `let`"
            raise InputError("a `print` cannot change a variable or jump", arg.at, hint)
    hooks = frame.context.session.hooks
    with frame.emit.into([]) as block:
        items = [_text(arg) or frame.value(arg) for arg in args]
        if hooks:
            hooks.show(frame.emitter(node), items, None)
    frame.emit.block += block if hooks else []


def _text(node: ast.Node) -> str:
    text = node.data.decode(errors="replace") if isinstance(node, ast.Bytes) and node.text else ""
    return "".join(c if c.isprintable() else "?" for c in text)


def assertion(frame: Frame, node: ast.Assert) -> None:
    condition, sides = node.condition, list[Operand]()
    with frame.scoped():
        if isinstance(condition, ast.Binary) and condition.operator in operators.COMPARISONS:
            sides = ordering.values(frame, (condition.left, condition.right), ())
            frame.scope.update(zip(_SIDES, sides, strict=True))
            left, right = (ast.Name(condition.at, name) for name in _SIDES)
            condition = ast.Binary(condition.at, condition.operator, left, right)
        holds = branches.condition(frame, condition)
    emit = frame.emitter(condition)
    with emit.into([]) as otherwise:
        if sides and (type := types.unify(*(side.type for side in sides))):
            sides = [coerce(emit, side, types.without_length(type)) for side in sides]
        if hooks := frame.context.session.hooks:
            hooks.show(emit, sides, node.message)
    emit.add(ir.If(holds, [], otherwise))
