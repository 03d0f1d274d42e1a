"""Unrolls loops that are too short to pay for their counting. C compilers do so themselves."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Private
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis import tuning
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.emitter import index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

_FACTORS = (8, 4, 2)


def unroll_short_loops(program: ir.Program, options: Options) -> None:
    for function in walk.functions(program) if options.target.core and not options.small else ():
        if any(_factor(s) > 1 for s in walk.statements(function.body)):
            _Unroller().rewrite(function)
            remove_dead_code(function, overwritten_stores=False)


def _factor(s: ir.Statement) -> int:
    """How often to unroll. A loop with a leaf is left alone: each copy would need labels of its
    own."""
    trips = s.trips if isinstance(s, ir.For) else None
    if not isinstance(s, ir.For) or trips is None or trips < tuning.MACHINE_FEWEST_TRIPS:
        return 1
    simple = all(isinstance(t, ir.Compute | ir.Load | ir.Store) for t in s.body)
    simple &= not any(isinstance(v.label, Private) for t in s.body for v in walk.defined(t))
    return next(
        (n for n in _FACTORS if simple and n * len(s.body) <= tuning.MACHINE_LOOP_STATEMENTS), 1
    )


class _Unroller(Rewriter):
    def count(self, s: ir.For) -> None:
        out, factor, trips = self.out, _factor(s), s.trips or 0
        if factor == 1:
            super().count(s)
            return

        hint = s.stands_for and replace(s.stands_for, copies=s.stands_for.copies * factor)
        rounds, writes = index(trips // factor), self.writes(s.body)
        with out.counting(index(0), rounds, writes, stands_for=hint) as counter:
            first = out.binary(Op.ADD, out.binary(Op.MUL, counter, factor), s.start)
            self.unroll(s, first, factor)
        self.unroll(s, out.binary(Op.ADD, s.start, trips - trips % factor), trips % factor)
