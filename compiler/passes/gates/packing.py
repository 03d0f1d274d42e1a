"""Lets narrow ANDs that do not depend on each other share one gate."""

from collections.abc import Iterable

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import effects
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Word, storage_bytes
from maskc.compiler.options import Options, Strategy
from maskc.compiler.passes.analysis import tuning
from maskc.compiler.passes.analysis.wires import is_product, masked_functions
from maskc.compiler.passes.rewriting.rewriter import Rewriter
from maskc.compiler.passes.rewriting.trim import trim

_GATE_BITS = 32


def pack_gates(program: ir.Program, options: Options) -> None:
    """Not for ISW gates: a packed operand depends on more sharings, and so needs more refreshes."""
    for function in masked_functions(program) if options.strategy is not Strategy.SNI else ():
        if sum(map(_is_narrow_gate, walk.statements(function.body))) > 1:
            _Packer(range(options.shares)).rewrite(function)
            trim(function, range(options.shares))


def _is_narrow_gate(s: ir.Statement) -> bool:
    gate = isinstance(s, ir.Compute) and s.op is Op.AND and is_product(s)
    return gate and walk.defined(s)[0].type.width < _GATE_BITS


class _Packer(Rewriter):
    def statements(self, block: Iterable[ir.Statement]) -> None:
        line = list(block)
        done: set[ir.Statement] = set()
        for position, s in enumerate(line):
            if s in done:
                continue
            if not (isinstance(s, ir.Compute) and _is_narrow_gate(s)):
                super().statements([s])
                continue
            ahead = [
                t
                for t in line[position + 1 : position + tuning.PACKING_LOOK_AHEAD]
                if t not in done
            ]
            gates, needed = _partners(s, ahead)
            super().statements(needed)
            self.out.at = s.at
            self._one_gate(gates)
            done.update(gates, needed)

    def _one_gate(self, gates: list[ir.Compute]) -> None:
        out = self.out
        word = Word(8 * storage_bytes(Word(sum(gate.result.type.width for gate in gates))))
        operands: list[ir.Value] = [ir.const(word, 0)] * 2
        starts = [0]
        for gate in gates:
            fields = (out.placed(self.value(arg), starts[-1], word.width) for arg in gate.args)
            operands = [out.binary(Op.XOR, *pair) for pair in zip(operands, fields, strict=True)]
            starts.append(starts[-1] + gate.result.type.width)
        product = out.op(Op.AND, word, *operands)
        for gate, start in zip(gates, starts, strict=False):
            self.values[gate.result] = out.bits(product, start, gate.result.type.width)


def _partners(first: ir.Compute, ahead: ir.Block) -> tuple[list[ir.Compute], ir.Block]:
    """The gates that can run now, and the share-wise statements that must come forward for them."""
    gates, room = [first], _GATE_BITS - first.result.type.width
    waiting, movable = {first.result}, []
    for s in ahead:
        ready = isinstance(s, ir.Compute) and not effects(s) and waiting.isdisjoint(s.args)
        if ready and not is_product(s):
            movable.append(s)
            continue
        waiting.update(walk.defined(s))
        if ready and isinstance(s, ir.Compute) and _is_narrow_gate(s):
            width = s.result.type.width
            if width <= room and s.result.shares == first.result.shares:
                gates.append(s)
                room -= width
    wanted, needed = {arg for gate in gates for arg in gate.args}, []
    for s in reversed(movable):
        if not wanted.isdisjoint(walk.defined(s)):
            needed.append(s)
            wanted.update(walk.used(s))
    return gates, needed[::-1]
