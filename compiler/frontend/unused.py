"""Checks the items that nothing names, as far as that can be done with no user."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeGuard

import networkx as nx

from maskc.compiler.frontend.diagnostics import Collector
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import constants
from maskc.compiler.frontend.resolve.frames import Context, Frame
from maskc.compiler.frontend.resolve.modules import Definition, Module
from maskc.compiler.frontend.resolve.type_syntax import resolve_type
from maskc.compiler.frontend.specialise import instances, signatures
from maskc.compiler.ir.source import InputError

_MADE_OF_TYPES = (ast.Struct, ast.Alias, ast.Field, ast.Labelled, ast.Array, ast.Tuple, ast.Generic)


def check(context: Context, module: Module, errors: Collector) -> None:
    """After an error, also those that the broken code would surely have reached."""
    for definition in _roots(module, only_branches=bool(errors.errors)):
        with errors.catching():
            _check(context, module, definition)


def _check(context: Context, module: Module, definition: Definition) -> None:
    match definition.node:
        case ast.Constant() as node:
            constants.global_constant(context, definition, node)
        case ast.Struct(generics=()) | ast.Alias(generics=()) as node:
            resolve_type(Frame(context, module, node.at), ast.Name(node.at, node.name))
        case ast.Function(generics=(), exported=False) as node if _stands_alone(node):
            error = _error(context, module, node)
            if error and _error(context.exact, module, node):  # Nor fit for a `const`.
                raise error


def _roots(module: Module, only_branches: bool) -> list[Definition]:
    """The items that nothing names, and those that only a cycle of such items does.

    Any other may be named only on the dead side of an `if`, and is left alone. With
    `only_branches`, just those are left alone that an `if` stands in the way of.
    """
    items = module.syntax.items
    declared = {item.name: item for item in items if _is_member(item)}

    def uses(names: Callable[[ast.Node], Iterable[str]]) -> "nx.DiGraph[ast.Node]":
        graph: nx.DiGraph[ast.Node] = nx.DiGraph()
        graph.add_nodes_from(items)
        graph.add_edges_from((i, declared[n]) for i in items for n in names(i) if n in declared)
        return graph

    cycles = nx.condensation(uses(ast.mentioned))
    roots = {item for item in items if not cycles.in_degree(cycles.graph["mapping"][item])}
    if only_branches:
        sure = uses(_outside_branches)
        roots = roots.union(*(nx.descendants(sure, root) for root in roots))
    return [module.members[name] for name, item in declared.items() if item in roots]


def _outside_branches(node: ast.Node) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.text
    for child in [node.condition] if isinstance(node, ast.If) else ast.children(node):
        yield from _outside_branches(child)


def _is_member(item: ast.Node) -> TypeGuard[ast.Declaration]:
    return isinstance(item, ast.Declaration) and not isinstance(item, ast.Use)


def refuse_endless_types(module: Module) -> None:
    """A type that contains itself is wrong for any generics, whether it is used or not."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    for item in module.syntax.items:
        if isinstance(item, ast.Struct | ast.Alias):
            for part in _type_names(item):
                if part.text not in item.generics:
                    graph.add_edge(item.name, part.text, at=part.at)
    with suppress(nx.NetworkXNoCycle):
        edges = nx.find_cycle(graph)
        names = [edges[0][0], *(edge[1] for edge in edges)]
        message = f"`{names[0]}` depends on itself: {' -> '.join(names)}"
        hint = "a value cannot contain itself; use an array of a fixed length"
        raise InputError(message, graph.edges[names[-2], names[-1]]["at"], hint)


def _type_names(node: ast.Node) -> Iterator[ast.Name]:
    """The names in a type, but for those in lengths and from other modules."""
    if isinstance(node, ast.Name):
        yield node
    elif isinstance(node, ast.Fill):
        yield from _type_names(node.item)
    elif isinstance(node, _MADE_OF_TYPES):
        for child in ast.children(node):
            yield from _type_names(child)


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
