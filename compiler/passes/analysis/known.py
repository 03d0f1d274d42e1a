"""What is known about the values of a block, without rewriting it."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.passes.analysis import facts


class Known:
    def __init__(self, block: ir.Block) -> None:
        self._facts: dict[ir.Value, facts.Facts] = {}
        for s in walk.statements(block):
            if isinstance(s, ir.Compute):
                self._facts[s.result] = facts.infer(s.op, s.result.type, [*map(self, s.args)])

    def __call__(self, value: ir.Value) -> facts.Facts:
        if isinstance(value, ir.Const):
            return facts.exactly(value.type, value.bits)
        return self._facts.get(value) or facts.unknown(value.type)
