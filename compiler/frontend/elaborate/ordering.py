"""Evaluates operands from left to right."""

from collections.abc import Callable, Sequence
from functools import partial

from maskc.compiler.frontend.draft import stores
from maskc.compiler.frontend.draft.operands import Operand, buffers
from maskc.compiler.frontend.draft.types import Type
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk


def values(frame: Frame, nodes: Sequence[ast.Node], hints: Sequence[Type | None]) -> list[Operand]:
    padded = [*hints, *[None] * len(nodes)]
    return in_order(
        frame, [partial(frame.value, n, h) for n, h in zip(nodes, padded, strict=False)]
    )


def in_order(frame: Frame, steps: Sequence[Callable[[], Operand]]) -> list[Operand]:
    """Evaluates left to right: an array is copied if a later step changes it."""
    emit, operands, ends = frame.emit, [], []
    for step in steps:
        operands.append(step())
        ends.append(len(emit.block))
    changed: set[ir.Buffer] = set()
    stop = len(emit.block)
    for i in reversed(range(len(operands))):
        if buffers(operands[i]):
            changed |= walk.written(emit.block[ends[i] : stop])
            stop = ends[i]
            with emit.into([]) as copies:
                operands[i] = stores.snapshot(emit, operands[i], changed)
            emit.block[stop:stop] = copies
    return operands
