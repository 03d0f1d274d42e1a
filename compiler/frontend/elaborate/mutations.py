"""Which variables a statement may read or change, judged from its syntax."""

from collections.abc import Iterator

from maskc.compiler.frontend.draft.operands import Operand, buffers
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.frontend.resolve.modules import function_named
from maskc.compiler.ir import nodes as ir


def may_change(frame: Frame, buffer: ir.Buffer) -> bool:
    """Whether the buffer might be written while a `let` made now can still be read."""
    rest, owner = frame.rest, frame.owners.get(buffer)
    if owner is None:
        return False
    if rest is None:
        return True
    if rest.last_change is None:
        statements = enumerate(rest.statements)
        rest.last_change = {name: i for i, s in statements for name in changed(frame, s)}
    return rest.last_change.get(owner, -1) > rest.position


def is_independent(frame: Frame, node: ast.Node, written: set[ir.Buffer]) -> bool:
    """Whether the expression surely runs to its end, and without looking at these buffers."""
    named = (frame.scope.get(name) for name in ast.mentioned(node))
    looks = any(isinstance(found, Operand) and buffers(found) & written for found in named)
    return not looks and not ast.may_jump(node)


def changed(frame: Frame, statement: ast.Node) -> Iterator[str]:
    """The variables that it may assign to."""
    for node in ast.descendants(statement):
        if isinstance(node, ast.Assign):
            yield from _roots(node.target)
        elif isinstance(node, ast.Call):
            path = node.callee.base if isinstance(node.callee, ast.Generic) else node.callee
            function = function_named(frame.module, path)
            for param, arg in zip(function.params if function else (), node.args, strict=False):
                yield from _roots(arg) if param.inout else ()


def _roots(target: ast.Node) -> Iterator[str]:
    while isinstance(target, ast.Index | ast.Slice | ast.Member):
        target = target.base
    if isinstance(target, ast.Name):
        yield target.text
    elif isinstance(target, ast.Tuple):
        for item in target.items:
            yield from _roots(item)
