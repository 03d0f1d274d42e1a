"""When to trade size for speed: which calls to inline, and which loops to unroll."""

from collections import Counter
from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.exits import jumps, returns_early
from maskc.compiler.ir.ops import DIVISIONS, SHIFTS
from maskc.compiler.ir.types import storage_bytes
from maskc.compiler.passes.analysis import costs, tuning


@dataclass
class Policy:
    calls: Counter[ir.Function] = field(default_factory=Counter)
    """How often each function is called."""
    small: bool = False
    """Under `--optimise size`, a loop is unrolled only if its counter folds."""

    def inlines(self, callee: ir.Function) -> bool:
        if callee.claim or callee.origin or returns_early(callee):
            return False
        body = list(walk.statements(callee.body))
        if sum(_bytes(s.buffer) for s in body if isinstance(s, ir.Declare)) > tuning.INLINED_LOCALS:
            return False
        if costs.weight(callee.body, callee.sharewise) <= tuning.INLINED_WEIGHT:
            return not any(isinstance(s, ir.For | ir.Loop) for s in body)
        arrays = any(isinstance(p, ir.Buffer) and p.length != 1 for p in callee.params)
        return self.calls[callee] == 1 and not arrays

    def unrolls(self, loop: ir.For, trips: int, one_share: bool) -> bool:
        if jumps(loop.body):
            return trips == 0
        if trips <= 1:
            return True
        if trips > tuning.UNROLLED_TRIPS or any(
            isinstance(s, ir.For | ir.Loop | ir.Call) for s in walk.statements(loop.body)
        ):
            return False
        limit = (
            tuning.UNROLLED_WEIGHT_OF_FEW_TRIPS
            if trips <= tuning.FEW_TRIPS
            else tuning.UNROLLED_WEIGHT
        )
        limit = 0 if self.small else limit
        weight = trips * costs.weight(loop.body, one_share)
        return weight <= (tuning.UNROLLED_WEIGHT_IF_FOLDING if _counter_folds(loop) else limit)


class Everything(Policy):
    """For code that has to become one straight line."""

    def inlines(self, callee: ir.Function) -> bool:
        return not (callee.claim or callee.origin or returns_early(callee))

    def unrolls(self, loop: ir.For, trips: int, one_share: bool) -> bool:
        return not jumps(loop.body)


def _bytes(buffer: ir.Buffer) -> int:
    return (buffer.length or 0) * storage_bytes(buffer.type)


def _counter_folds(loop: ir.For) -> bool:
    """Whether a shift amount or a remainder depends on nothing but the counter."""
    derived = {loop.counter}
    for s in walk.statements(loop.body):
        if isinstance(s, ir.Load) and s.place.buffer.table and s.place.index in derived:
            derived.add(s.result)
        elif isinstance(s, ir.Compute) and not derived.isdisjoint(s.args):
            if s.op in SHIFTS and s.args[1] in derived and s.args[0] not in derived:
                if not isinstance(s.args[0], ir.Const):
                    return True
            elif s.op in DIVISIONS and s.args[0] in derived:
                return True
            if all(arg in derived or isinstance(arg, ir.Const) for arg in s.args):
                derived.add(s.result)
    return False
