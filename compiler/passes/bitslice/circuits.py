"""Operations as gates, with as few ANDs as ripple circuits need.

A number is a list of planes, lowest bit first; plane j holds bit j of every lane.
"""

from functools import reduce

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import BITWISE, SHIFTS, Op
from maskc.compiler.ir.types import Kind, Word
from maskc.compiler.passes.analysis.demand import SUMS
from maskc.compiler.passes.lookups.routines import WIDEST
from maskc.compiler.passes.rewriting.emitter import Emitter, index

Planes = list[ir.Value]

_ALWAYS = BITWISE | SUMS | {Op.EQ, Op.LTU, Op.LTS, Op.SELECT, Op.POPCOUNT, Op.CLZ}
_ALWAYS |= {Op.RESIZE, Op.EXTEND, Op.SHARE, Op.DIVU, Op.REMU}


def has_circuit(s: ir.Statement) -> bool:
    if not isinstance(s, ir.Compute) or not isinstance(s.result.type, Word):
        return False
    if s.op is Op.CONVERT:
        return True
    if s.result.kind is not Kind.BOOLEAN:
        return False
    if s.op is Op.LOOKUP:
        return s.result.type.width <= WIDEST
    if s.op in SHIFTS and not isinstance(s.args[1], ir.Const):
        return s.args[1].secret and s.op in (Op.SHL, Op.SHR, Op.SAR)
    return s.op in _ALWAYS or s.op in SHIFTS


class Circuits:
    def __init__(self, out: Emitter, plane: Word) -> None:
        self._out = out
        self.zero: ir.Value = ir.const(plane, 0)
        self.one: ir.Value = ir.const(plane, -1)

    def constant(self, number: int, width: int) -> Planes:
        return [self.one if number >> j & 1 else self.zero for j in range(width)]

    def fitted(self, x: Planes, width: int, signed: bool = False) -> Planes:
        return x[:width] + [x[-1] if signed else self.zero] * (width - len(x))

    def operation(self, s: ir.Compute, args: list[Planes], width: int, largest: int) -> Planes:
        """The low `width` bits of the result. `largest` bounds the first operand."""
        a, b = args[0], args[-1]
        amount = s.args[-1].bits if isinstance(s.args[-1], ir.Const) else None
        match s.op:
            case Op.AND | Op.XOR | Op.NOT:
                columns = zip(*(x[:width] for x in args), strict=True)
                return [self._out.op(s.op, self.zero.type, *bits) for bits in columns]
            case Op.OR:
                return list(map(self._or, a[:width], b))
            case Op.ADD:
                return self._add(a[:width], b[:width], self.zero)
            case Op.SUB | Op.NEG:
                minuend = a[:width] if s.op is Op.SUB else [self.zero] * width
                return self._add(minuend, [self._not(x) for x in b[:width]], self.one)
            case Op.EQ:
                same = (self._not(self._xor(x, y)) for x, y in zip(a, b, strict=True))
                return [reduce(self._and, dict.fromkeys(same))]
            case Op.LTU | Op.LTS:
                return [self._less(a, b, signed=s.op is Op.LTS)]
            case Op.SELECT:
                return self._select(a[0], args[1][:width], b[:width])
            case Op.RESIZE | Op.EXTEND:
                return self.fitted(a, width, signed=s.op is Op.EXTEND)
            case Op.SHARE:
                return [self._out.op(Op.SHARE, x.type, x, s.args[1]) for x in a[:width]]
            case Op.POPCOUNT:
                return self.fitted(self._count(a), width)
            case Op.CLZ:
                return self._leading_zeros(a, width)
            case Op.DIVU | Op.REMU if amount:
                quotient, remainder = self._divide(a, amount, largest)
                return self.fitted(quotient if s.op is Op.DIVU else remainder, width)
            case Op.CONVERT:
                return self._to_additive(a[:width])
        if amount is not None:
            return self._moved(s.op, a, amount)[:width]
        return self._barrel(s.op, a, b)[:width]

    def _xor(self, *planes: ir.Value) -> ir.Value:
        return reduce(lambda a, b: self._out.binary(Op.XOR, a, b), planes)

    def _and(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self._out.binary(Op.AND, a, b)

    def _not(self, a: ir.Value) -> ir.Value:
        return self._out.unary(Op.NOT, a)

    def _or(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self._not(self._and(self._not(a), self._not(b)))

    def _full_adder(self, *bits: ir.Value) -> tuple[ir.Value, ir.Value]:
        """The sum and the carry, with one AND."""
        a, b, c = sorted(bits, key=lambda bit: isinstance(bit, ir.Const))
        if isinstance(c, ir.Const):
            return self._xor(a, b, c), self._or(a, b) if c.bits else self._and(a, b)
        differ = self._xor(a, c)
        return self._xor(differ, b), self._xor(self._and(differ, self._xor(b, c)), c)

    def _add(self, a: Planes, b: Planes, carry: ir.Value) -> Planes:
        total = []
        for x, y in zip(a, b, strict=True):
            bit, carry = self._full_adder(x, y, carry)
            total.append(bit)
        return total

    def _less(self, a: Planes, b: Planes, signed: bool) -> ir.Value:
        pairs = list(zip(a, b, strict=True))
        while len(pairs) > 1 and pairs[-1] == pairs[-2] and signed:
            pairs.pop()
        if signed:
            pairs[-1] = pairs[-1][::-1]
        borrow = self.zero
        for x, y in pairs:
            borrow = self._full_adder(self._not(x), y, borrow)[1]
        return borrow

    def _select(self, condition: ir.Value, a: Planes, b: Planes) -> Planes:
        return [
            self._xor(y, self._and(condition, self._xor(x, y))) for x, y in zip(a, b, strict=True)
        ]

    def _moved(self, op: Op, x: Planes, by: int) -> Planes:
        width = len(x)
        if op is Op.SHL:
            return ([self.zero] * min(by, width) + x)[:width]
        if op in (Op.SHR, Op.SAR):
            return (x[by:] + [x[-1] if op is Op.SAR else self.zero] * width)[:width]
        by = (by if op is Op.ROTR else -by) % width
        return x[by:] + x[:by]

    def _barrel(self, op: Op, x: Planes, amount: Planes) -> Planes:
        stages = (len(x) - 1).bit_length()
        beyond = reduce(self._or, amount[stages:], self.zero)
        for stage, bit in enumerate([*amount[:stages], beyond]):
            x = self._select(bit, self._moved(op, x, len(x) if bit is beyond else 1 << stage), x)
        return x

    def _count(self, x: Planes) -> Planes:
        column, total = [bit for bit in x if bit is not self.zero], []
        while column:
            carries = []
            while len(column) > 1:
                bit, carry = self._full_adder(*self.fitted(column, 3))
                column = [*column[3:], bit]
                carries.append(carry)
            total.append(column[0])
            column = carries
        return total

    def _leading_zeros(self, x: Planes, width: int) -> Planes:
        """Each further leading zero flips the bits in which two neighbouring counts differ."""
        count, empty = self.constant(0, width), self.one
        for zeros, bit in enumerate(reversed(x)):
            empty = self._and(empty, self._not(bit))
            flips = zeros ^ (zeros + 1)
            count = [self._xor(c, empty) if flips >> j & 1 else c for j, c in enumerate(count)]
        return count

    def _divide(self, x: Planes, divisor: int, largest: int) -> tuple[Planes, Planes]:
        """Non-restoring: the remainder is in [-divisor, divisor); its sign picks the addend."""
        steps, width = (largest // divisor).bit_length(), divisor.bit_length() + 1
        plus, minus = self.constant(divisor, width), self.constant(-divisor, width)
        remainder, negative = self.fitted(x[steps:], width), self.zero
        quotient: Planes = []
        for bit in reversed(x[:steps]):
            addend = self._select(negative, plus, minus)
            remainder = self._add([bit, *remainder[:-1]], addend, self.zero)
            negative = remainder[-1]
            quotient.insert(0, self._not(negative))
        restored = self._add(remainder, [self._and(negative, bit) for bit in plus], self.zero)
        return quotient, restored[:-1]

    def _to_additive(self, x: Planes) -> Planes:
        """B2A. Bit j of the additive shares is a Boolean sharing of x's bit j XOR the carries that
        their sum brings to that position; so the result is built from the bottom up."""
        carries: dict[range, ir.Value] = {}

        def add_shares(bit: ir.Value, indices: range) -> ir.Value:
            if len(indices) == 1:
                return self._out.op(Op.SHARE, bit.type, bit, index(indices.start))
            middle = len(indices) // 2
            halves = add_shares(bit, indices[:middle]), add_shares(bit, indices[middle:])
            total, carries[indices] = self._full_adder(*halves, carries.get(indices, self.zero))
            return total

        shares = []
        for bit in x:
            shares.append(self._xor(bit, *carries.values()))
            add_shares(shares[-1], self._out.shares)
        return shares
