"""Drops the operations that change no bit that is used."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.passes.analysis.demand import demanded_bits
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def trim(function: ir.Function, shares: range = range(0), overwritten_stores: bool = True) -> None:
    Trimmer(function, shares).rewrite(function)
    remove_dead_code(function, overwritten_stores)


class Trimmer(Rewriter):
    def __init__(self, function: ir.Function, shares: range = range(0)) -> None:
        super().__init__(shares)
        self.demand = demanded_bits(function.body)

    def compute(self, s: ir.Compute) -> None:
        if not self.kept(s, [self.value(arg) for arg in s.args]):
            super().compute(s)

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.op in (Op.AND, Op.OR, Op.XOR) and not s.pinned:
            used = self.demand.get(s.result, 0)
            for kept, other in (args, args[::-1]):
                known = self.out.facts(other)
                clear = ~self.out.facts(kept).maybe
                idle = known.surely | clear if s.op is Op.AND else ~known.maybe
                if not used & ~idle:
                    return kept
        return super().operation(s, args)
