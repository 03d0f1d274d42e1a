"""How each part of a parameter or a result is shared."""

from maskc.compiler.frontend.draft.types import Leaf, Type
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind


def kinds(type: Type, node: ast.Node, what: str) -> list[Kind]:
    """How each leaf is shared, from the labels on the type and in it."""
    outer = node.kind if isinstance(node, ast.Labelled) else None
    return [_kind(leaf, outer, node, what) for leaf in type.leaves]


def _kind(leaf: Leaf, outer: Kind | None, node: ast.Node, what: str) -> Kind:
    kind = leaf.label or outer
    if leaf.path:
        noun = "part" if leaf.path[-1].isdigit() else "the field"
        what = f"{noun} `{'.'.join(leaf.path)}` of {what}"
    if kind is None:
        hint = "write `public`, `secret` or `secret arith` before its type; there is no default"
        raise InputError(f"{what} has no label", node.at, hint)
    if outer is not None and (outer is Kind.PUBLIC) != (kind is Kind.PUBLIC):
        hint = "remove the outer label; each field keeps its own"
        raise InputError(f"{what} is labelled both public and secret", node.at, hint)
    if leaf.type.untyped and kind is not Kind.PUBLIC:
        raise InputError("an `int` is always public", node.at, "use a word type, like `i32`")
    if leaf.type.polynomial and kind is Kind.ARITH:
        raise InputError("a binary field has Boolean shares", node.at, "remove `arith`")
    return Kind.ARITH if leaf.type.is_residue and kind is not Kind.PUBLIC else kind
