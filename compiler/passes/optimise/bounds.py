"""Checks an index that grows with a loop's counter once, before the loop, at both of its ends."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.exits import jumps
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, INDEX, Status
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def hoist_checks(program: ir.Program) -> None:
    for function in walk.functions(program):
        if any(isinstance(s, ir.Check) for s in walk.statements(function.body)):
            _Hoister().rewrite(function)
            remove_dead_code(function)


def _rising(loop: ir.For) -> tuple[list[ir.Compute], dict[ir.Value, ir.Compute]]:
    """The sums that stay the same or rise with the counter, and their comparisons with a bound."""
    changing = {value for s in walk.statements([loop]) for value in walk.defined(s)}
    rising = {loop.counter}
    steps, bounds = [], {}
    for s in loop.body:
        if not isinstance(s, ir.Compute) or s.op not in (Op.ADD, Op.SUB, Op.LTU):
            continue
        varying = [arg for arg in s.args if arg in changing]
        falls = s.op is not Op.ADD and s.args[1] in changing
        if s.result.secret or s.args[0].type != INDEX or falls:
            continue
        if len(varying) > 1 or not rising.issuperset(varying):
            continue
        if s.op is Op.LTU:
            bounds[s.result] = s
            continue
        steps.append(s)
        if varying:
            rising.add(s.result)
        else:
            changing.remove(s.result)
    return steps, bounds


class _Hoister(Rewriter):
    def count(self, s: ir.For) -> None:
        # After a `fail` in an early iteration, the status must not be that of a later index.
        if jumps(s.body) or effects(s) & Effect.FAILS:
            super().count(s)
            return
        steps, bounds = _rising(s)
        checks = [t for t in s.body if isinstance(t, ir.Check) and t.condition in bounds]
        self._check_ends(s, steps, [bounds[check.condition] for check in checks])
        super().count(ir.For(s.counter, s.start, s.stop, [t for t in s.body if t not in checks]))

    def _check_ends(self, s: ir.For, steps: list[ir.Compute], tests: list[ir.Compute]) -> None:
        out, start, stop = self.out, self.value(s.start), self.value(s.stop)
        ends = []
        for counter in (start, out.binary(Op.SUB, stop, 1)):
            self.values[s.counter] = counter
            self.statements(steps)
            ends.append([self.value(test.args[0]) for test in tests])
        skipped = out.unary(Op.NOT, out.op(Op.LTS, BIT, start, stop))
        for test, first, last in zip(tests, *ends, strict=True):
            out.at = test.at
            unwrapped = out.unary(Op.NOT, out.op(Op.LTU, BIT, last, first))
            fits = out.binary(
                Op.AND, unwrapped, out.op(Op.LTU, BIT, last, self.value(test.args[1]))
            )
            self.check(ir.Check(out.binary(Op.OR, skipped, fits), Status.INDEX))
        out.at = s.at
