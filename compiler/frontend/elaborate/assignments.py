"""`=` and `op=`."""

from maskc.compiler.frontend.draft import memory, stores
from maskc.compiler.frontend.draft.operands import Operand, Ref, Single, buffers
from maskc.compiler.frontend.draft.types import INT, TRUTH
from maskc.compiler.frontend.elaborate import branches, expressions, homes, targets, variables
from maskc.compiler.frontend.elaborate.targets import target_of
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.ir import nodes as ir


def assign(frame: Frame, node: ast.Assign) -> None:
    if isinstance(node.target, ast.Tuple) and not node.operator:
        _assign_tuple(frame, node.target, node.value)
        return
    target = target_of(frame, node.target)
    if node.operator:
        old = memory.single(frame.emitter(node.target), targets.read(frame, target))
        targets.write(frame, target, _updated(frame, node, old))
    elif isinstance(target, Ref):
        frame.into(node.value, target)
    else:
        targets.write(frame, target, frame.typed(node.value, target.type))


def _updated(frame: Frame, node: ast.Assign, old: Single) -> Operand:
    if node.operator in branches.LOGICAL:
        return branches.logical(frame, node, branches.truth(frame, old), node.value)
    new = expressions.operate(frame, node, old, node.value, old.type)
    if old.type == INT and new.type == TRUTH and node.operator in ("+", "-"):
        hint = "widen it with `as`, like `x[i] as u32`, or write `^=` for the parity"
        raise frame.emit.error("a variable that counts in `u1` would wrap at 2", hint)
    return new


def _assign_tuple(frame: Frame, pattern: ast.Tuple, value: ast.Node) -> None:
    nodes = [node for node in _leaves(pattern) if not _is_wildcard(node)]
    named = {node: target_of(frame, node) for node in nodes}
    parts_given = (named.get(item) for item in pattern.items)
    refs = [ref for ref in parts_given if isinstance(ref, Ref) and ref.length is None]
    joined = homes.joined(refs, pattern) if len(refs) == len(pattern.items) else None
    if joined is not None and len(buffers(joined)) == len(joined.places):
        frame.into(value, joined)
        return
    operand = frame.value(value, joined.type if joined else None)
    emit, written = frame.emitter(pattern), set[ir.Buffer]()
    for target in named.values():
        written |= buffers(target if isinstance(target, Ref) else target.word)
    parts = _parts(frame, pattern, operand)
    safe = [(named[n], stores.snapshot(emit, x, written)) for n, x in parts if n in named]
    for target, part in safe:
        targets.write(frame, target, part)


def _leaves(pattern: ast.Node) -> list[ast.Node]:
    if isinstance(pattern, ast.Tuple):
        return [leaf for item in pattern.items for leaf in _leaves(item)]
    return [pattern]


def _parts(frame: Frame, pattern: ast.Node, operand: Operand) -> list[tuple[ast.Node, Operand]]:
    if not isinstance(pattern, ast.Tuple):
        return [(pattern, operand)]
    pairs = zip(pattern.items, variables.unpack(frame, pattern, operand), strict=True)
    return [pair for item, part in pairs for pair in _parts(frame, item, part)]


def _is_wildcard(node: ast.Node) -> bool:
    return isinstance(node, ast.Name) and node.text == "_"
