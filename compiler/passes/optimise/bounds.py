"""Checks an index that grows with a loop's counter once, before the loop, at both of its ends."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.affine import Affine
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.exits import jumps
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, INDEX, Status
from maskc.compiler.passes.analysis.iterations import Iterations
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def hoist_checks(program: ir.Program) -> None:
    for function in walk.functions(program):
        if any(isinstance(s, ir.Check) for s in walk.statements(function.body)):
            _Hoister().rewrite(function)
            remove_dead_code(function)


class _Bound(NamedTuple):
    """The check that `position` is below `length`."""

    check: ir.Check
    position: Affine[ir.Value]
    length: Affine[ir.Value]


def _bounds(loop: ir.For) -> Iterator[_Bound]:
    """Those whose index stays the same or rises by one: it cannot wrap around unnoticed."""
    iterations = Iterations(loop)
    for check in (s for s in loop.body if isinstance(s, ir.Check)):
        test = iterations.definitions.get(check.condition)
        if isinstance(test, ir.Compute) and test.op is Op.LTU and test.args[0].type == INDEX:
            index, length = map(iterations.form, test.args)
            if index is None or length is None or loop.counter in length.terms:
                continue
            known_before = iterations.definitions.keys().isdisjoint([*index.terms, *length.terms])
            if known_before and index.terms.get(loop.counter, 1) == 1:
                yield _Bound(check, index, length)


class _Hoister(Rewriter):
    def count(self, s: ir.For) -> None:
        # After a `fail` in an early iteration, the status must not be that of a later index.
        bounds = [] if jumps(s.body) or effects(s) & Effect.FAILS else list(_bounds(s))
        for bound in bounds:
            self._check_ends(s, bound)
        self.out.at, hoisted = s.at, {bound.check for bound in bounds}
        super().count(replace(s, body=[t for t in s.body if t not in hoisted]))

    def _check_ends(self, s: ir.For, bound: _Bound) -> None:
        out, start, stop = self.out, self.value(s.start), self.value(s.stop)
        out.at = bound.check.at
        first, last = (
            self._at(bound.position, s.counter, end) for end in (start, out.binary(Op.SUB, stop, 1))
        )
        skipped = out.unary(Op.NOT, out.op(Op.LTS, BIT, start, stop))
        unwrapped = out.unary(Op.NOT, out.op(Op.LTU, BIT, last, first))
        below = out.op(Op.LTU, BIT, last, self._at(bound.length, s.counter, start))
        fits = out.binary(Op.AND, unwrapped, below)
        self.check(ir.Check(out.binary(Op.OR, skipped, fits), Status.INDEX))

    def _at(self, form: Affine[ir.Value], counter: ir.Value, step: ir.Value) -> ir.Value:
        """The value of `form` in one iteration."""
        out = self.out
        total: ir.Value = ir.const(INDEX, 0)
        for term, multiple in form.terms.items():
            value = step if term is counter else self.value(term)
            op = Op.ADD if multiple > 0 else Op.SUB
            total = out.binary(op, total, out.binary(Op.MUL, value, abs(multiple)))
        return out.binary(Op.ADD, total, form.constant)
