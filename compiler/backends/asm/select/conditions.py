"""Sets the flags for a branch straight from the comparison behind its condition."""

from maskc.compiler.backends.asm.code import OPPOSITE, Virtual
from maskc.compiler.backends.asm.select.builder import Builder
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op

_CODES = {Op.EQ: ("eq", "eq"), Op.LTU: ("lo", "hi"), Op.LTS: ("lt", "gt")}
"""For the operands in order, and exchanged."""


class Conditions:
    def __init__(self, builder: Builder) -> None:
        self._b = builder
        self._makers: dict[ir.Value, ir.Compute] = {}

    def note(self, s: ir.Compute) -> None:
        """A statement on public values."""
        self._makers[s.result] = s

    def test(self, bit: ir.Value) -> str:
        """Returns the condition code under which the bit is one."""
        if opposite := self._opposite(bit):
            return OPPOSITE[self.test(opposite)]
        b, s = self._b, self._makers.get(bit)
        if s and s.op in _CODES:
            return self.compare(s.op, b.use(s.args[0]), b.use(s.args[1]))
        return OPPOSITE[self.compare(Op.EQ, b.use(bit), b.constant(0))]

    def compare(self, op: Op, x: Virtual, y: Virtual) -> str:
        exchanged = x.constant is not None
        self._b.emit("fence", (), ())
        self._b.compare(y if exchanged else x, x if exchanged else y, len(self._b.loops))
        return _CODES[op][exchanged]

    def _opposite(self, bit: ir.Value) -> ir.Value | None:
        """The comparison that the bit negates, if it does."""
        match self._makers.get(bit):
            case ir.Compute(op=Op.XOR, args=(inner, ir.Const(bits=1))):
                return inner
            case ir.Compute(op=Op.AND, args=(inner, ir.Const(bits=1))):
                s = self._makers.get(inner)
                if s and s.op is Op.NOT and self._compares(s.args[0]):
                    return s.args[0]
        return None

    def _compares(self, value: ir.Value) -> bool:
        return value in self._makers and self._makers[value].op in _CODES
