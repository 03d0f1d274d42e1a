"""Keeps apart the arguments that a call may change."""

from itertools import combinations

from maskc.compiler.frontend.draft import memory, stores
from maskc.compiler.frontend.draft.emitter import FALSE, Emitter
from maskc.compiler.frontend.draft.operands import Ref, buffers
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT


def _apart(emit: Emitter, first: Ref, second: Ref) -> list[ir.Value]:
    """The conditions under which two references do not overlap; none if they never do."""
    if not buffers(first) & buffers(second):
        return []
    others = {place.buffer: (place, count) for place, count in memory.extents(emit, second)}
    # All leaves of an array have the same index, so one that they share decides.
    one = next(extent for extent in memory.extents(emit, first) if extent[0].buffer in others)
    starts, ends = [], []
    for place, count in (one, others[one[0].buffer]):
        starts.append(emit.position(place))
        ends.append(emit.plus(starts[-1], count))
    gaps = [emit.difference(starts[1], ends[0]), emit.difference(starts[0], ends[1])]
    if any(gap is not None and gap >= 0 for gap in gaps):
        return []
    if None not in gaps:
        return [FALSE]
    orders = emit.at_most(ends[0], starts[1]), emit.at_most(ends[1], starts[0])
    return [emit.compute(Op.OR, BIT, *orders)]


def may_overlap(emit: Emitter, first: Ref, second: Ref) -> bool:
    with emit.into([]):
        return bool(_apart(emit, first, second))


def separate(emit: Emitter, changed: list[Ref]) -> None:
    for first, second in combinations(changed, 2):
        for condition in _apart(emit, first, second):
            if condition is FALSE:
                hint = "pass parts that lie apart, or copy one into a `var` first"
                raise emit.error("two `inout` arguments overlap", hint)
            emit.check(condition)


def unchanged(emit: Emitter, ref: Ref, changed: list[Ref]) -> Ref:
    """An argument is a value: the callee must not see it change."""
    overlapping = [other for other in changed if may_overlap(emit, ref, other)]
    if overlapping and ref.length and any(place.buffer.length is None for place in ref.places):
        separate(emit, [ref, *overlapping])  # There is no room for a copy of any length.
    elif overlapping:
        held = stores.snapshot(emit, ref, buffers(ref))
        assert isinstance(held, Ref)
        return held
    return ref
