"""`[item for i in start..stop]`: a loop that stores each item in a new array, or in a given one."""

from dataclasses import replace

from maskc.compiler.frontend.draft import memory, stores, types
from maskc.compiler.frontend.draft.operands import Exact, Number, Operand, Ref
from maskc.compiler.frontend.draft.types import INT, ArrayType, Type
from maskc.compiler.frontend.elaborate import loops
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError

_ARRAY = "the array"
"""No variable can have this name."""


def array(
    frame: Frame, node: ast.Comprehension, hint: Type | None, target: Ref | None = None
) -> Operand:
    """Gives `target` itself if it has left the array there. The item must not read `target`."""
    if loops.may_skip(node.item):
        advice = "every element needs a value; write a loop over a `var` instead"
        raise InputError("this item may `break` or `continue`", node.item.at, advice)
    start = frame.integer(node.start, "the start of an array's range")
    length = max(frame.integer(node.stop, "the end of an array's range") - start, 0)
    element = hint.element if isinstance(hint, ArrayType) else None
    if element is None or (types.is_untyped(element) and length):
        element = _item_type(frame, node, start, length, None)
    elif types.is_unsized(element):  # A row of `flatten`.
        element = _item_type(frame, node, start, length, element)
    type = types.array_of(element, length, node.at)
    if target is None or target.type != type:
        target = memory.allocate(frame.emitter(node), type, "array")
    stores.overwrite(frame.emitter(node), target)
    index: ast.Node = ast.Name(node.at, node.counter)
    if start:
        index = ast.Binary(node.at, "-", index, ast.Literal(node.at, start, ""))
    store = ast.Assign(node.at, "", ast.Index(node.at, ast.Name(node.at, _ARRAY), index), node.item)
    low, high = (ast.Literal(node.at, bound, "") for bound in (start, start + length))
    body = ast.Block(node.at, (store,), None)
    loop = ast.For(node.at, node.unroll, node.counter, low, high, body)
    with frame.scoped():
        frame.scope[_ARRAY] = replace(target, mutable=True, fresh=False)
        loops.for_loop(frame, loop)
    return target


def _item_type(
    frame: Frame, node: ast.Comprehension, start: int, length: int, hint: Type | None
) -> Type:
    """The type of the first item. An empty range has none, so an unknown index is tried instead."""
    counter = ir.Value(frame.emit.integer)
    with frame.scoped():
        frame.scope[node.counter] = Exact(start) if length else Number(INT, counter)
        found = frame.trial(node.item, hint).type
    return (hint and types.unify(found, hint)) or found
