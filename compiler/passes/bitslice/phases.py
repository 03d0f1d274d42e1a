"""Splits a loop's body into phases: even ones run on words, one iteration at a time, and odd ones
on planes. Stores, and whatever depends on an earlier iteration, wait for the last phase."""

from collections import defaultdict
from collections.abc import Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.ops import SHIFTS, Op
from maskc.compiler.passes.analysis.demand import demanded_bits
from maskc.compiler.passes.analysis.iterations import Iterations, is_recomputed
from maskc.compiler.passes.analysis.known import Known
from maskc.compiler.passes.analysis.wires import is_sharewise
from maskc.compiler.passes.bitslice.circuits import has_circuit

_LAST = 1 << 20


class Phases(Iterations):
    def __init__(self, loop: ir.For) -> None:
        super().__init__(loop)
        self.demand = demanded_bits(loop.body)
        self.facts = Known(loop.body)
        self.phase: dict[ir.Statement, int] = {}
        carried = self._carried()
        self._schedule(self._sliced(carried), carried)
        self.last = max((p + 1 for p in self.phase.values() if p % 2), default=0)
        self.phase = {s: min(phase, self.last) for s, phase in self.phase.items()}

    def statements(self, phase: int) -> ir.Block:
        return [s for s in self.loop.body if self.phase.get(s) == phase]

    def is_sliced(self, value: ir.Value) -> bool:
        return value in self.definitions and self.phase.get(self.definitions[value], 0) % 2 == 1

    def is_relabelled(self, value: ir.Value) -> bool:
        """Whether these are bits of additive shares: then each share counts, not just their XOR."""
        s = self.definitions.get(value)
        if not isinstance(s, ir.Compute) or s.op not in (Op.RELABEL, Op.RESIZE, *SHIFTS):
            return False
        return s.op is Op.RELABEL or self.is_relabelled(s.args[0])

    def producers(self, s: ir.Statement) -> Iterator[ir.Statement]:
        """The statements whose results it reads, looking through public arithmetic."""
        seen: set[ir.Statement] = set()
        waiting = [s]
        while waiting:
            for value in walk.used(waiting.pop()):
                producer = self.definitions.get(value)
                if producer is not None and producer not in seen:
                    seen.add(producer)
                    if is_recomputed(producer):
                        waiting.append(producer)
                    else:
                        yield producer

    def _carried(self) -> set[ir.Statement]:
        changing = self.shared_buffers()
        carried: set[ir.Statement] = set()
        for s in self.loop.body:
            if isinstance(s, ir.Store):
                changing.add(s.place.buffer)
            touches = isinstance(s, ir.Load | ir.Store) and s.place.buffer in changing
            if touches or not carried.isdisjoint(self.producers(s)):
                carried.add(s)
        return carried

    def _sliced(self, carried: set[ir.Statement]) -> set[ir.Statement]:
        """The gates, and the rewiring that leads to them or away from them."""
        able = [s for s in self.loop.body if has_circuit(s) and s not in carried]
        sliced: set[ir.Statement] = {
            s for s in able if isinstance(s, ir.Compute) and _needs_gates(s)
        }
        downstream = set(sliced)
        feeds: set[ir.Statement] = set()
        for s in reversed(able):
            if s in sliced or s in feeds:
                sliced.add(s)
                feeds.update(self.producers(s))
        for s in able:
            if not downstream.isdisjoint(self.producers(s)):
                downstream.add(s)
        return sliced | downstream

    def _schedule(self, sliced: set[ir.Statement], carried: set[ir.Statement]) -> None:
        """Gates and checks run as early as they can, the other word statements as late."""
        body = [s for s in self.loop.body if not is_recomputed(s)]
        for s in body:
            ready = max((self.phase[producer] for producer in self.producers(s)), default=0)
            self.phase[s] = _LAST if s in carried else ready + (ready % 2 != (s in sliced))
        needed_by: dict[ir.Statement, int] = defaultdict(lambda: _LAST)
        for s in reversed(body):
            if s not in sliced and not effects(s) & Effect.STOPS:
                self.phase[s] = needed_by[s]
            for producer in self.producers(s):
                needed_by[producer] = min(needed_by[producer], self.phase[s] - (s in sliced))


def _needs_gates(s: ir.Compute) -> bool:
    return s.op is Op.SHARE or not is_sharewise(s)
