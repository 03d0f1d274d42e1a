"""Checks the items that nothing names, as far as that can be done with no user."""

from contextlib import suppress

from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import constants
from maskc.compiler.frontend.resolve.frames import Context, Frame
from maskc.compiler.frontend.resolve.modules import Module
from maskc.compiler.frontend.resolve.type_syntax import resolve_type
from maskc.compiler.frontend.specialise import instances, signatures
from maskc.compiler.ir.source import InputError


def check(context: Context, module: Module) -> None:
    """An item that is named may be named only on the dead side of an `if`, and is left alone."""
    named = {name for item in module.syntax.items for name in ast.mentioned(item)}
    for name, definition in module.members.items():
        match None if name in named else definition.node:
            case ast.Constant() as node:
                constants.global_constant(context, definition, node)
            case ast.Struct(generics=()) | ast.Alias(generics=()) as node:
                resolve_type(Frame(context, module, node.at), ast.Name(node.at, name))
            case ast.Function(generics=(), exported=False) as node if _stands_alone(node):
                error = _error(context, module, node)
                if error and _error(context.exact, module, node):  # Nor fit for a `const`.
                    raise error


def _stands_alone(node: ast.Function) -> bool:
    """Whether it is a `fn` none of whose types depends on an argument."""
    types = [*(param.type for param in node.params), *filter(None, [node.result])]
    params = {param.name for param in node.params}
    return not isinstance(node, ast.Gadget) and not any(ast.mentioned(t) & params for t in types)


def _error(context: Context, module: Module, node: ast.Function) -> InputError | None:
    try:
        with suppress(instances.Respecialise, instances.Endless):  # It needs a caller's constants.
            instances.draft(context, signatures.given(context, module, node, (), node.at), node.at)
    except InputError as error:
        return error
    return None
