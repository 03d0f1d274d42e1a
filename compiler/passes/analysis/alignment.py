"""Which places are known to start a word. A core may trap on any other access to a word."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import storage_bytes


class Alignment:
    """Of each number, and each buffer's address, it knows a divisor among 1, 2 and 4."""

    def __init__(self, program: ir.Program) -> None:
        self._divisors: dict[ir.Parameter, int] = {}
        for export in program.exports:
            self._enter(export, program.shares)
        for function in reversed(walk.functions(program)):
            for s in walk.statements(function.body):
                if isinstance(s, ir.Declare):
                    self._divisors[s.buffer] = 4
                elif isinstance(s, ir.Compute) and len(s.results) == 1:
                    self._divisors[s.result] = self._computed(s)
                elif isinstance(s, ir.Call):
                    for param, arg in zip(s.function.params, s.args, strict=True):
                        self._divisors[param] = min(self._divisors.get(param, 4), self.divisor(arg))

    def divisor(self, x: ir.Value | ir.Place) -> int:
        if isinstance(x, ir.Place):
            size = storage_bytes(x.buffer.type)
            start = 4 if x.buffer.table is not None else self._divisors[x.buffer]
            index = self.divisor(x.index) if x.index else 4
            return min(start, _divisor(size * x.offset), _divisor(size * index))
        return _divisor(x.bits) if isinstance(x, ir.Const) else self._divisors.get(x, 1)

    def _enter(self, export: ir.Export, shares: int) -> None:
        buffers = (param for param in export.function.params if isinstance(param, ir.Buffer))
        for argument in (a for a in export.arguments if not a.by_value):
            start = _divisor(max(field.alignment for field in argument.fields))
            for offset in argument.offsets(shares):
                self._divisors[next(buffers)] = min(start, _divisor(offset))
        strided = [argument.fields[0] for argument in export.strided().values()]
        for field, stride in zip(reversed(strided), reversed(export.function.params), strict=False):
            self._divisors[stride] = 4 // field.limb_bytes

    def _computed(self, s: ir.Compute) -> int:
        known = [self.divisor(arg) for arg in s.args]
        match s.op, s.args:
            case Op.ADD | Op.SUB | Op.OR | Op.XOR, _:
                return min(known)
            case Op.AND, _:
                return max(known)
            case Op.MUL, _:
                return _divisor(known[0] * known[1])
            case Op.SHL, (_, ir.Const() as amount):
                return _divisor(known[0] << min(amount.bits, 2))
        return 1


def _divisor(number: int) -> int:
    return (number | 4) & -(number | 4)
