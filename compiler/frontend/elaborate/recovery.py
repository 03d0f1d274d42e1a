"""Goes on after a statement with an error, without the errors that would only follow from it."""

from maskc.compiler.frontend.draft import types
from maskc.compiler.frontend.draft.inference import Widthless
from maskc.compiler.frontend.draft.operands import Exact, Operand, is_constant
from maskc.compiler.frontend.elaborate import mutations
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Diverged, Frame, Recovery


class Abandoned(Exception):
    """It is no longer known whether the rest of the body can be reached."""


class Poisoned(Exception):
    """The value of a block names a variable whose type is in doubt."""


FOLLOW_ON = (Poisoned, Widthless)
"""These may be due to another error, such as in the statement that gives a variable its width."""


def statement(frame: Frame, node: ast.Node, recovery: Recovery) -> None:
    if not is_poisoned(frame, node, recovery):
        with recovery.errors.catching():
            try:
                frame.statement(node)
            except FOLLOW_ON:
                pass
            else:
                return
    if isinstance(node, ast.Return):
        raise Diverged
    guards = isinstance(node, ast.Assert) and not frame.testing
    if guards or (isinstance(node, ast.If) and ast.may_jump(node) and not _varies(frame, node)):
        raise Abandoned
    changed = (frame.scope.get(name) for name in mutations.changed(frame, node))
    recovery.poisoned += [v for v in changed if isinstance(v, Operand) and types.is_untyped(v.type)]
    bound = ast.mentioned(node.pattern) if isinstance(node, ast.Let) else set()
    for name in bound | ({node.name} if isinstance(node, ast.Constant) else set()):
        frame.scope[name] = placeholder = Exact(0)
        recovery.poisoned.append(placeholder)


def is_poisoned(frame: Frame, node: ast.Node, recovery: Recovery) -> bool:
    """Whether it names such a variable, other than in its blocks, which are judged in turn."""
    if isinstance(node, ast.Name):
        return any(frame.scope.get(node.text) is variable for variable in recovery.poisoned)
    parts = (part for part in ast.children(node) if not isinstance(part, ast.Block))
    pattern = node.pattern if isinstance(node, ast.Let) else None
    if isinstance(node, ast.Block):
        return False
    return any(is_poisoned(frame, part, recovery) for part in parts if part is not pattern)


def _varies(frame: Frame, node: ast.If) -> bool:
    """Whether the condition names a run-time value, and so cannot make what follows dead."""
    named = (frame.scope.get(name) for name in ast.mentioned(node.condition))
    return any(isinstance(found, Operand) and not is_constant(found) for found in named)
