"""Computes `const`s and assertions."""

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.diagnostics import noted
from maskc.compiler.frontend.draft import memory, stores, types
from maskc.compiler.frontend.draft.operands import Operand, Ref, Single, is_constant, known
from maskc.compiler.frontend.draft.types import TRUTH, Type
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Context, Frame, must_end
from maskc.compiler.frontend.resolve.modules import Definition
from maskc.compiler.frontend.resolve.type_syntax import resolve_type
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import AssertionFailed, InputError


def global_constant(context: Context, definition: Definition, use: ast.Node) -> Operand:
    session, node = context.session, definition.node
    assert isinstance(node, ast.Constant)
    if (definition, context.shares) not in session.constants:
        with session.defining(definition, use.at):
            frame = Frame(context.exact, definition.module, node.at)
            giver = Frame(context.exact, definition.giver, node.at) if definition.giver else frame
            type = resolve_type(frame, node.type) if node.type else None
            session.constants[definition, context.shares] = _evaluate(
                giver, node.value, type, node.name
            )
    return session.constants[definition, context.shares]


def local_constant(function: Frame, node: ast.Node, type: Type | None, name: str) -> Operand:
    frame = Frame(function.context.exact, function.module, node.at)
    frame.enclosing = function
    return _evaluate(frame, node, type, name)


def _evaluate(frame: Frame, node: ast.Node, type: Type | None, name: str) -> Operand:
    """Computes an expression now. `frame` is new, and exact."""
    with must_end(node):
        result = frame.typed(node, type) if type else frame.value(node)
    emit = frame.emitter(node)
    if is_constant(result) and not emit.block:
        return result if isinstance(result, Single) else stores.in_memory(emit, result, name)
    return run(frame, result, name, limits.STEPS)


def run(frame: Frame, result: Operand, name: str, steps: int) -> Operand:
    """Runs all that an exact frame has emitted, and gives the constant that `result` then is."""
    emit, type = frame.emit, types.sized(result.type, frame.emit.at)
    outputs = [ir.Buffer(name, emit.scalar(leaf.type), leaf.count) for leaf in type.leaves]
    stores.store(emit, Ref(type, tuple(map(ir.Place, outputs))), result)
    columns = [[0] * leaf.count for leaf in type.leaves]
    function = ir.Function(name, [*outputs], emit.block, emit.at)
    try:
        frame.context.session.evaluator.evaluate(function, columns, steps, emit.at)
    except InputError as error:
        if error.at == emit.at:
            raise
        raise noted(error, emit.at, f"while computing `{name}`") from None
    return memory.tabulate(emit.tables, type, columns, name)


def check_assertion(frame: Frame, node: ast.Assert) -> None:
    if not known(local_constant(frame, node.condition, TRUTH, "assert")):
        message = f"assertion failed: {node.message}" if node.message else "assertion failed"
        hint = "change the constants, generics or options that it tests"
        raise AssertionFailed(message, node.condition.at, hint)
