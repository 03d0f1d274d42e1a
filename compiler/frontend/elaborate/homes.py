"""Finds the variables that can live in their function's result from the start."""

from collections import Counter
from collections.abc import Iterator

from maskc.compiler.frontend.draft import memory, types
from maskc.compiler.frontend.draft.operands import Ref
from maskc.compiler.frontend.draft.types import RecordType, ScalarType
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame


def of_body(body: ast.Block, result: Ref) -> Iterator[tuple[ast.Node, Ref]]:
    """The top-level variables that every `return` returns, each with its part of the result."""
    returned = [node.value for node in ast.descendants(body) if isinstance(node, ast.Return)]
    if body.tail and not isinstance(body.tail, ast.If):
        returned.append(body.tail)
    parts = [list(_named_parts(node, result)) if node else [] for node in returned]
    if not parts or any(other != parts[0] for other in parts):
        return
    uses = Counter(name for name, _ in parts[0])
    homes = {name: ref for name, ref in parts[0] if uses[name] == 1}
    patterns = [s.pattern for s in body.statements if isinstance(s, ast.Let)]
    declared = {n.text: n for p in patterns for n in ast.descendants(p) if isinstance(n, ast.Name)}
    yield from ((declared[name], ref) for name, ref in homes.items() if name in declared)


def _named_parts(node: ast.Node, ref: Ref) -> Iterator[tuple[str, Ref]]:
    if isinstance(node, ast.Name) and not isinstance(ref.type, ScalarType):
        yield node.text, ref
    elif isinstance(ref.type, RecordType):
        items = {}
        if isinstance(node, ast.Tuple):
            items = {str(i): item for i, item in enumerate(node.items)}
        elif isinstance(node, ast.StructValue):
            items = {field.name: field.content for field in node.fields}
        for member, field in zip(ref.type.members, memory.fields(ref), strict=True):
            if member.name in items:
                yield from _named_parts(items[member.name], field)


def of_pattern(frame: Frame, pattern: ast.Node) -> Ref | None:
    """The part of the function's result in which all that the pattern binds will live."""
    if not isinstance(pattern, ast.Tuple):
        return frame.homes.get(pattern)
    homes = [frame.homes[item] for item in pattern.items if item in frame.homes]
    return joined(homes, pattern) if homes and len(homes) == len(pattern.items) else None


def joined(refs: list[Ref], pattern: ast.Tuple) -> Ref:
    type = types.tuple_of([ref.type for ref in refs], pattern.at)
    return Ref(type, tuple(place for ref in refs for place in ref.places))
