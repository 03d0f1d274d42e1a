"""Three ways to hold a value as terms: whole, as one lane of many alike, or bit by bit."""

from collections.abc import Sequence

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit
from maskc.compiler.ir.ops import BITWISE, SHIFTS, Op
from maskc.compiler.ir.types import BIT, INDEX, Kind, Residue, Scalar, Word
from maskc.verify.leaf.identities import simplified
from maskc.verify.leaf.terms import Algebra, Rows, Term

_LANEWISE = BITWISE | {Op.COPY, Op.RANDOM}
CARRYING = frozenset({Op.ADD, Op.SUB, Op.NEG})
_ON_BITS = _LANEWISE | CARRYING | {Op.RESIZE, Op.EXTEND, Op.SELECT}


class Words:
    """One term for each value."""

    def __init__(self, algebra: Algebra) -> None:
        self.algebra = algebra

    @staticmethod
    def suits(circuit: Circuit) -> bool:
        return True

    def fresh(self, scalar: Scalar) -> Rows:
        return (self.algebra.fresh(scalar),)

    def constant(self, scalar: Scalar, number: int) -> Rows:
        return (self.algebra.constant(scalar, number),)

    def apply(self, op: Op, scalar: Scalar, args: Sequence[Rows]) -> Rows:
        term = self.algebra.apply(op, scalar, [arg[0] for arg in args])
        return (simplified(self.algebra, term),)

    def bits(self, value: Rows) -> Rows:
        (term,) = value
        algebra, word = self.algebra, Word(term.type.width)
        if isinstance(term.type, Residue):
            term = algebra.apply(Op.LIFT, word, [term])
        amounts = (algebra.constant(INDEX, i) for i in range(1, word.width))
        shifted = [term, *(algebra.apply(Op.SHR, word, [term, amount]) for amount in amounts)]
        return tuple(algebra.apply(Op.RESIZE, BIT, [each]) for each in shifted)


class Lanes(Words):
    """One bit for each value. Exact where all bit positions do the same and never meet: they are
    independent, so words need a share exactly if one position does."""

    @staticmethod
    def suits(circuit: Circuit) -> bool:
        values = _values(circuit)
        return (
            all(s.op in _LANEWISE for s in circuit.body)
            and all(s.port.kind is not Kind.ARITH for s in circuit.inputs)
            and all(isinstance(v.type, Word) and v.type == values[0].type for v in values)
            and all(v.bits in (0, v.type.modulus - 1) for v in values if isinstance(v, ir.Const))
        )

    def fresh(self, scalar: Scalar) -> Rows:
        return super().fresh(BIT)

    def constant(self, scalar: Scalar, number: int) -> Rows:
        return super().constant(BIT, number)

    def apply(self, op: Op, scalar: Scalar, args: Sequence[Rows]) -> Rows:
        return super().apply(op, BIT, args)


class Bits(Words):
    """A term for each bit, lowest first."""

    @staticmethod
    def suits(circuit: Circuit) -> bool:
        return all(isinstance(v.type, Word) for v in _values(circuit)) and all(
            s.op in _ON_BITS or by_constant(s) for s in circuit.body
        )

    def fresh(self, scalar: Scalar) -> Rows:
        return tuple(self.algebra.fresh(BIT) for _ in range(scalar.width))

    def constant(self, scalar: Scalar, number: int) -> Rows:
        return tuple(self.algebra.constant(BIT, number >> i) for i in range(scalar.width))

    def bits(self, value: Rows) -> Rows:
        return value

    def apply(self, op: Op, scalar: Scalar, args: Sequence[Rows]) -> Rows:
        x, width, zeros = args[0], scalar.width, self.constant(scalar, 0)
        if op in SHIFTS:
            return _shifted(op, x, sum(bit.offset << i for i, bit in enumerate(args[1])), zeros)
        match op:
            case Op.RESIZE:
                return (x + zeros)[:width]
            case Op.EXTEND:
                return (x + x[-1:] * width)[:width]
            case Op.ADD:
                return self._added(x, args[1], 0)
            case Op.SUB:
                return self._added(x, self.apply(Op.NOT, scalar, args[1:]), 1)
            case Op.NEG:
                return self.apply(Op.SUB, scalar, [zeros, x])
            case Op.SELECT:
                return tuple(self._chosen(x[0], a, b) for a, b in zip(*args[1:], strict=True))
        return tuple(self.algebra.apply(op, BIT, bits) for bits in zip(*args, strict=True))

    def _chosen(self, condition: Term, one: Term, zero: Term) -> Term:
        algebra = self.algebra
        return algebra.xor(zero, algebra.product(Op.XOR, condition, algebra.xor(one, zero)))

    def _added(self, x: Rows, y: Rows, carry_in: int) -> Rows:
        total, carry = [], self.algebra.constant(BIT, carry_in)
        for a, b in zip(x, y, strict=True):
            total.append(self.algebra.xor(a, b, carry))
            carry = self._chosen(self.algebra.xor(a, b), carry, a)
        return tuple(total)


def by_constant(s: ir.Compute) -> bool:
    """Whether this is a shift or rotation by a constant."""
    return s.op in SHIFTS and isinstance(s.args[1], ir.Const)


def _shifted(op: Op, x: Rows, amount: int, zeros: Rows) -> Rows:
    width = len(x)
    if op in (Op.ROTL, Op.ROTR):
        right = (amount if op is Op.ROTR else -amount) % width
        return x[right:] + x[:right]
    amount = min(amount, width)
    if op is Op.SHL:
        return zeros[:amount] + x[: width - amount]
    return x[amount:] + (x[-1:] * amount if op is Op.SAR else zeros[:amount])


def _values(circuit: Circuit) -> list[ir.Value]:
    ports = [v for sharing in circuit.inputs + circuit.outputs for v in sharing.values]
    return ports + [v for s in circuit.body for v in (s.result, *s.args)]
