"""`apart(e)`: computes `e` from copies of its inputs, so that it merges with nothing outside."""

from maskc.compiler.frontend.draft import barriers
from maskc.compiler.frontend.draft.operands import Operand
from maskc.compiler.frontend.draft.types import Type
from maskc.compiler.frontend.elaborate import mutations
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Apart, Frame
from maskc.compiler.ir.source import InputError


def apart(frame: Frame, node: ast.Node, hint: Type | None) -> Operand:
    lets = (inner for inner in ast.descendants(node) if isinstance(inner, ast.Let))
    own = {name for let in lets for name in ast.mentioned(let.pattern)}
    if changed := sorted(set(mutations.changed(frame, node)) - own):
        advice = f"work on a copy: `apart({{ var {changed[0]} = {changed[0]}; ... }})`"
        raise InputError(f"`apart` cannot change `{changed[0]}`", node.at, advice)
    outer, frame.apart = frame.apart, Apart(frame.scope, barriers.opaque_zero(frame.emit))
    try:
        return frame.value(node, hint)
    finally:
        frame.apart = outer


def is_input(frame: Frame, node: ast.Node) -> bool:
    """Whether this is a variable from outside the current `apart`, or a part of one."""
    while isinstance(node, ast.Index | ast.Slice | ast.Member):
        node = node.base
    if frame.apart is None or not isinstance(node, ast.Name):
        return False
    outside = frame.apart.outside.get(node.text)
    return isinstance(outside, Operand) and frame.scope[node.text] is outside


def read_input(frame: Frame, node: ast.Node, hint: Type | None) -> Operand:
    """Only the part that is named is copied."""
    current, frame.apart = frame.apart, None
    assert current is not None
    try:
        operand = frame.reference(node, hint)
    finally:
        frame.apart = current
    masked = frame.context.shares > 1 and frame.context.session.hooks is None
    return barriers.copy(frame.emitter(node), operand, current.zero, masked)
