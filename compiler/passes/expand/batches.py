"""Splits a loop over leaves into stages, each of which runs on a batch of its iterations.

With many shares, the time goes into the loops inside leaves. Run on a whole batch, each of their
steps is a loop across elements, which a C compiler vectorises. The values stay the same: only the
order of independent iterations changes.
"""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import groupby

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import may_interleave
from maskc.compiler.ir.exits import is_straight
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import INDEX, Kind
from maskc.compiler.passes.analysis import tuning
from maskc.compiler.passes.analysis.iterations import Iterations, is_recomputed
from maskc.compiler.passes.expand.sharewise import Linearity, touches_shares
from maskc.compiler.passes.rewriting.emitter import index

_LANES = range(64, 7, -1)


class _Role(Enum):
    LEAF = auto()
    LINEAR = auto()
    PUBLIC = auto()


def _role(s: ir.Statement) -> _Role:
    if isinstance(s, ir.Apply):
        return _Role.LEAF
    return _Role.LINEAR if touches_shares(s) else _Role.PUBLIC


class Batches:
    """A value that passes from one stage to another is kept in a *row*, one lane an iteration."""

    def __init__(self, loop: ir.For, steps: range, lanes: int) -> None:
        self.loop, self.lanes, self.count = loop, lanes, len(steps) // lanes
        self.batch = ir.Value(INDEX, name="batch")
        self._first = steps.start
        self._declared = {s.buffer: s for s in loop.body if isinstance(s, ir.Declare)}
        self._indexing: ir.Block = []
        staged: ir.Block = []
        varying: set[ir.Value] = set()
        for s in loop.body:
            if is_recomputed(s) and varying.isdisjoint(walk.used(s)):
                self._indexing.append(s)
            elif not isinstance(s, ir.Declare):
                staged.append(s)
                varying.update(walk.defined(s))
        self.stages = [
            stage
            for role, run in groupby(staged, _role)
            for stage in ([[s] for s in run] if role is _Role.LEAF else [list(run)])
        ]
        self.rows = {
            value: ir.Buffer(value.name, value.type, lanes, value.kind)
            for stage in self.stages
            for value in (*walk.free(stage), *_leaf_results(stage))
            if isinstance(value, ir.Value) and value in varying
        }

    @staticmethod
    def of(loop: ir.For, shares: range, linearity: Linearity) -> "Batches | None":
        """None unless the loop can be split, and gains by it."""
        steps = loop.steps or range(0)
        lanes = next((n for n in _LANES if len(steps) % n == 0), 0)
        leaves = [s for s in loop.body if isinstance(s, ir.Apply)]
        if not (steps and lanes and 0 < len(leaves) <= tuning.BATCHED_LEAVES):
            return None
        plain = all(_is_plain(s, shares, linearity) for s in loop.body)
        if not (plain and may_interleave(loop.body)):
            return None
        batches = Batches(loop, steps, lanes)
        fed = all(arg.secret and arg in batches.rows for s in leaves for arg in s.args)
        return batches if fed and batches._locals_stay() and batches._independent() else None

    def _locals_stay(self) -> bool:
        """Whether each of the body's own buffers lives within one stage."""
        used = [b for stage in self.stages for b in walk.free(stage) if b in self._declared]
        return len(used) == len(set(used))

    def _independent(self) -> bool:
        stored: set[ir.Buffer] = set()
        for s in self.loop.body:
            # A result may be the very buffer of a parameter, which must be read first.
            if any(a is not b and a.type == b.type for a in walk.read([s]) for b in stored):
                return False
            stored |= walk.written([s]) - self._declared.keys()
        return not Iterations(self.loop).shared_buffers()

    def over_lanes(self, stage: ir.Block) -> ir.For:
        """The stage as a loop, from rows to rows."""
        lane, start, first = (ir.Value(INDEX, name=name) for name in ("lane", "start", "first"))
        body: ir.Block = [
            ir.Compute(Op.MUL, (start,), (self.batch, index(self.lanes))),
            ir.Compute(Op.ADD, (first,), (start, index(self._first))),
            ir.Compute(Op.ADD, (self.loop.counter,), (first, lane)),
            *self._indexing,
        ]
        for item in walk.free(stage):
            if isinstance(item, ir.Buffer) and item in self._declared:
                body.append(self._declared[item])
            elif isinstance(item, ir.Value) and item in self.rows:
                body.append(ir.Load(item, ir.Place(self.rows[item], 0, lane), at=stage[0].at))
        body += stage
        for s in stage:
            kept = (value for value in walk.defined(s) if value in self.rows)
            body += [ir.Store(ir.Place(self.rows[v], 0, lane), v, at=s.at) for v in kept]
        return ir.For(lane, index(0), index(self.lanes), body, at=stage[0].at)


def _leaf_results(stage: ir.Block) -> Iterator[ir.Value]:
    return (result for s in stage if isinstance(s, ir.Apply) for result in s.results)


def _is_plain(s: ir.Statement, shares: range, linearity: Linearity) -> bool:
    """Straight-line code on whole sharings of machine words."""
    for value in (*walk.defined(s), *walk.used(s)):
        if value.type.width > 64 or (value.secret and value.shares != shares):
            return False
    match s:
        case ir.Apply():
            return all(port.kind is not Kind.PUBLIC for port in s.gadget.inputs)
        case ir.Call():
            return linearity.function(s.function) and is_straight(s.function)
        case ir.Load() | ir.Store():
            return s.span == 1
    return isinstance(s, ir.Compute | ir.Declare)
