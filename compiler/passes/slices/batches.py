"""Brings independent lookups in one table next to each other.

Only operations without effects, and accesses to memory, move up. None passes a check, a call or a
control statement that it may depend on.
"""

from collections import deque
from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import DIVISIONS, EFFECTS, Op
from maskc.compiler.passes.analysis.costs import Costs
from maskc.compiler.passes.analysis.known import Known
from maskc.compiler.passes.lookups.routines import WIDEST, Table
from maskc.compiler.passes.slices.rounds import LANES


@dataclass(eq=False)
class Batch:
    table: Table
    lookups: list[ir.Compute]


def gather(function: ir.Function, prices: Costs) -> list[Batch]:
    """Reorders the function, and gives the batches that are cheaper than their single lookups."""
    known, batches = Known(function.body), []
    tables = {
        s: table
        for s in walk.statements(function.body)
        if isinstance(s, ir.Compute)
        and s.op is Op.LOOKUP
        and (s.result.secret or prices.shares == 1)
        for table in [Table.of(s, known(s.args[0]).maybe, known(s.args[0]).surely)]
        if table.width <= WIDEST and not table.is_affine
    }
    for block in walk.blocks(function.body):
        waiting = deque(block)
        block.clear()
        while waiting:
            s = waiting.popleft()
            if not isinstance(s, ir.Compute) or s not in tables:
                block.append(s)
                continue
            table = tables.pop(s)
            partners, earlier = _partners(s, waiting, {t for t in tables if tables[t] is table})
            single = table.cost_of_one(prices)
            if not partners or (1 + len(partners)) * single < table.cost_of_planes(prices):
                block.append(s)
                continue
            batches.append(Batch(table, [s, *partners]))
            moved = {*partners, *earlier}
            waiting = deque([*earlier, s, *partners, *(t for t in waiting if t not in moved)])
            for partner in partners:
                del tables[partner]
    return batches


def _partners(
    first: ir.Compute, ahead: deque[ir.Statement], alike: set[ir.Compute]
) -> tuple[list[ir.Compute], ir.Block]:
    """The lookups that can run with the first, and the statements that must then run before it."""
    partners: list[ir.Compute] = []
    movable: ir.Block = []
    passed, needed = _Passed(first), 0
    for s in ahead:
        if (
            walk.children(s)
            or isinstance(s, ir.Jump)
            or len(partners) == min(LANES - 1, len(alike))
        ):
            break
        if not passed.allows(s):
            passed.add(s)
        elif isinstance(s, ir.Compute) and s in alike:
            partners.append(s)
            passed.add(s)
            needed = len(movable)
        else:
            movable.append(s)
    return partners, movable[:needed]


class _Passed:
    """The statements that stay behind."""

    def __init__(self, first: ir.Compute) -> None:
        self._values = {first.result}
        self._accesses: dict[ir.Buffer, list[ir.Load | ir.Store]] = {}
        self._checked = self._called = False

    def add(self, s: ir.Statement) -> None:
        self._values.update(walk.defined(s))
        self._checked |= isinstance(s, ir.Check)
        self._called |= isinstance(s, ir.Call)
        if isinstance(s, ir.Load | ir.Store):
            self._accesses.setdefault(s.place.buffer, []).append(s)

    def allows(self, s: ir.Statement) -> bool:
        if not self._values.isdisjoint(walk.used(s)):
            return False
        if isinstance(s, ir.Compute):
            return s.op not in EFFECTS | DIVISIONS
        if not isinstance(s, ir.Load | ir.Store):
            return isinstance(s, ir.Declare)
        place, stores = s.place, isinstance(s, ir.Store)
        in_range = place.index is None and place.buffer.length is not None
        if self._called or (self._checked and (stores or not in_range)):
            return False
        return all(
            other.place.index is place.index and other.place.offset != place.offset
            for other in self._accesses.get(place.buffer, ())
            if stores or isinstance(other, ir.Store)
        )
