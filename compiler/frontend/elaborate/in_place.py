"""Builds a value where it is going to be stored."""

from maskc.compiler.frontend.draft import memory, stores
from maskc.compiler.frontend.draft.operands import Ref, buffers
from maskc.compiler.frontend.draft.types import RecordType, ScalarType
from maskc.compiler.frontend.elaborate import (
    aggregates,
    blocks,
    branches,
    calls,
    comprehensions,
    mutations,
)
from maskc.compiler.frontend.elaborate.mutations import is_independent
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame


def into(frame: Frame, node: ast.Node, target: Ref) -> None:
    if isinstance(node, ast.Call):
        frame.enter(node)
        operand = calls.call(frame, node, target.type, target)
    elif isinstance(node, ast.If) and _may_branch_into(frame, node, target):
        stores.overwrite(frame.emit, target)
        operand = branches.conditional(frame, node, target.type, target)
    elif isinstance(node, ast.Comprehension) and _may_build_into(frame, node, target):
        frame.enter(node)
        operand = comprehensions.array(frame, node, target.type, target)
    elif isinstance(node, ast.Block) and _may_build_into(frame, node, target):
        frame.enter(node)
        operand = blocks.block(frame, node, target.type, target)
    elif (parts := _missing_parts(frame, node, target)) is not None:
        for part, place in parts:
            into(frame, part, place)
        return
    else:
        operand = frame.value(node, target.type)
    if operand is not target:
        stores.store(frame.emitter(node), target, operand)


def _may_build_into(frame: Frame, node: ast.Node, target: Ref) -> bool:
    return not isinstance(target.type, ScalarType) and is_independent(frame, node, buffers(target))


def _may_branch_into(frame: Frame, node: ast.If, target: Ref) -> bool:
    return memory.is_whole(target) and _may_build_into(frame, node, target)


def _missing_parts(frame: Frame, node: ast.Node, target: Ref) -> list[tuple[ast.Node, Ref]] | None:
    """The parts that are not in their places yet, if each can be built there in turn."""
    parts, missing, present = _parts(frame, node, target), [], set()
    for part, place in parts:
        found = frame.scope.get(part.text) if isinstance(part, ast.Name) else None
        if isinstance(found, Ref) and (found.type, found.places) == (place.type, place.places):
            present |= {frame.owners.get(buffer) for buffer in buffers(found)}
        else:
            missing.append((part, place))
    written = {buffer for _, place in missing for buffer in buffers(place)}
    if not parts or (present and not present.isdisjoint(mutations.changed(frame, node))):
        return None
    return missing if all(is_independent(frame, part, written) for part, _ in missing) else None


def _parts(frame: Frame, node: ast.Node, target: Ref) -> list[tuple[ast.Node, Ref]]:
    """Where each part of a tuple's or a struct's value goes."""
    if not isinstance(target.type, RecordType):
        return []
    fields = memory.fields(target)
    if isinstance(node, ast.Tuple) and not target.type.name and len(node.items) == len(fields):
        return list(zip(node.items, fields, strict=True))
    if (
        isinstance(node, ast.StructValue)
        and aggregates.struct_type(frame, node, target.type) == target.type
    ):
        places = dict(zip((member.name for member in target.type.members), fields, strict=True))
        return [(field.content, places[field.name]) for field in node.fields]
    return []
