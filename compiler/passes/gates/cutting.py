"""Cuts each AND of two wires into limbs, and keeps only the limbs that need a gate."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Word, storage_bytes
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis.demand import pieces
from maskc.compiler.passes.analysis.wires import is_local, masked_functions
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.trim import Trimmer


def cut_gates(program: ir.Program, options: Options) -> None:
    for function in masked_functions(program):
        _Cutter(function, options).rewrite(function)
        remove_dead_code(function)


class _Cutter(Trimmer):
    def __init__(self, function: ir.Function, options: Options) -> None:
        super().__init__(function, range(options.shares))
        self._limb = options.target.limb

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        word = s.result.type
        gate = s.op is Op.AND and all(arg.secret for arg in args) and not is_local(args)
        if not gate or not isinstance(word, Word) or word.vector:
            return super().operation(s, args)
        out, (a, b) = self.out, args
        of_a, of_b = out.facts(a), out.facts(b)
        live = self.demand.get(s.result, 0) & of_a.maybe & of_b.maybe
        unknown = live & ~of_a.surely & ~of_b.surely
        cuts = min(
            (list(pieces(unknown, self._limb, aligned)) for aligned in (True, False)), key=len
        )
        result: ir.Value = ir.const(word, 0)
        for start, width in cuts:
            # A gate has the width of its randoms, which come in whole C integers.
            drawn = 8 * storage_bytes(Word(width))
            covered = min(drawn, self._limb, word.width - start)
            x, y = (out.resize(out.bits(arg, start, covered), drawn) for arg in args)
            piece = out.resize(out.op(Op.AND, Word(drawn), x, y, name=s.result.name), covered)
            result = out.binary(Op.XOR, result, out.placed(piece, start, word.width))
            live &= ~(((1 << covered) - 1) << start)
        result = out.binary(Op.XOR, result, out.binary(Op.AND, a, live & of_b.surely))
        return out.binary(Op.XOR, result, out.binary(Op.AND, b, live & ~of_b.surely))
