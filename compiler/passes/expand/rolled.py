"""A function whose loops over shares stay loops, so its size does not depend on the order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind
from maskc.compiler.passes.analysis.demand import last_uses
from maskc.compiler.passes.analysis.wires import hull
from maskc.compiler.passes.expand.expansion import Expansion
from maskc.compiler.passes.expand.masked import Masked
from maskc.compiler.passes.expand.sharewise import touches_shares
from maskc.compiler.passes.rewriting.emitter import index


class Rolled(Masked):
    """A wire is a cell, with zeros outside its indices. Only callees ever touch a share."""

    def __init__(self, expansion: Expansion, function: ir.Function) -> None:
        super().__init__(expansion, function)
        self._cells: dict[ir.Value, ir.Place] = {}

    def each_share(self) -> Iterator[ir.Value]:
        with self.out.counting(index(0), index(len(self.shares)), name="share") as share:
            yield share

    def cell(self, value: ir.Value, first: int = 0) -> ir.Place:
        if value.secret:
            return self._cells[value]
        self.zero(cell := self.new_cell(value))
        self.out.store(self.share_of(cell, self.step(value), index(first)), self.value(value))
        return cell

    def receive(self, wire: ir.Value, cell: ir.Place) -> None:
        self._cells[wire] = cell

    def statements(self, block: Iterable[ir.Statement]) -> None:
        """Share-wise statements gather into a run. Public ones do not need it, and go first."""
        block = list(block)
        last_use = last_uses(block)
        run: ir.Block = []
        for position, s in enumerate([*block, None]):
            simple = isinstance(s, ir.Compute | ir.Load | ir.Store | ir.Declare | ir.Check)
            if run and (s is None or not simple or self.to_clear(s) or self._may_tear(run, s)):
                wires = (wire for t in run for wire in walk.defined(t))
                self.out.at = run[0].at
                self.run_per_share(run, [w for w in wires if last_use.get(w, 0) >= position])
                run = []
            if s is not None and simple and touches_shares(s):
                self.clear_results(s)
                run.append(s)
            elif s is not None:
                super().statements([s])

    def _may_tear(self, run: ir.Block, s: ir.Statement) -> bool:
        """Whether a draw might fail between the updates of two shares, were `s` in the run."""
        draws = isinstance(s, ir.Compute) and s.op is Op.RANDOM
        return (draws or isinstance(s, ir.Store)) and self.expansion.linearity.tears([*run, s])

    def apply(self, s: ir.Apply) -> None:
        out, span = self.out, hull((*s.args, *s.results)) or self.shares
        first = index(span.start)
        args: list[ir.Value | ir.Place] = []
        for result in s.results:
            if not result.secret:
                args.append(ir.Place(out.declare(ir.Buffer(result.name, result.type, 1))))
                continue
            self._cells[result] = cell = self.new_cell(result)
            if span != self.shares:
                self.zero(cell)
            args.append(self.share_of(cell, self.step(result), first))
        for arg, port in zip(s.args, s.gadget.inputs, strict=True):
            if port.kind is Kind.PUBLIC:
                args.append(self.value(arg))
            else:
                args.append(self.share_of(self.cell(arg, span.start), self.step(arg), first))
        leaf = self.expansion.leaf(s.gadget, len(span), self.source.sealed)
        self.call_leaf(s, leaf, tuple(args))
        for result, place in zip(s.results, args, strict=False):
            if not result.secret and isinstance(place, ir.Place):
                self.values[result] = out.load(place, result.type)
