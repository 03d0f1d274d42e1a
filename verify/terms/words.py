"""The operations of the IR on numbers of any width, as terms.

Bitwise operations and constant shifts work limb by limb, so a wide word and the machine words that
hold it are the same terms.
"""

from collections.abc import Sequence

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import DIVISIONS, SHIFTS, Op, evaluator
from maskc.compiler.ir.types import BIT, INDEX, Residue, Scalar, Word
from maskc.verify.terms.table import Table
from maskc.verify.terms.term import FULL, ON_LIMBS, Limbs, Signature, Term, count, largest_of

_SAME = {Op.COPY, Op.LIFT, Op.RESIZE, Op.REVEAL, Op.REFRESH, Op.CONVERT, Op.RELABEL, Op.OPAQUE}
_LIMBWISE = {Op.AND, Op.OR, Op.XOR}
_SELECT = Signature(INDEX, (BIT, INDEX, INDEX))


class Words(Table):
    def number(self, bits: int, limbs: int = 1) -> Limbs:
        return tuple(self.constant(bits >> 32 * i & FULL) for i in range(limbs))

    def literal(self, value: ir.Const) -> Limbs:
        return self.number(value.bits, count(value.type))

    def any(self, scalar: Scalar, public: bool = False) -> Limbs:
        return self.unknown(scalar.modulus - 1, None if public else frozenset(), count(scalar))

    def limb(self, op: Op, a: Term, b: Term | int) -> Term:
        """An operation on two limbs. A shift is by a constant below 32."""
        b = self.constant(b & FULL) if isinstance(b, int) else b
        if a.constant is not None and b.constant is not None:
            return self.constant(evaluator(op, INDEX, INDEX, 2)(a.constant, b.constant))
        if a.constant is not None and (op in _LIMBWISE or op in (Op.ADD, Op.MUL)):
            a, b = b, a
        match op, b.constant:
            case Op.AND | Op.MUL, 0:
                return b
            case (Op.MUL, 1) | (_, 0):
                return a
            case Op.AND, int(mask) if not a.ones & ~mask:
                return a
        return self.make(op, (a, b))

    def window(self, a: Limbs, start: int, width: int) -> Limbs:
        """`width` bits from bit `start`, which may be negative, with zeros around the number."""
        first, shift = divmod(start, 32)

        def part(i: int, keep: int) -> Term:
            low, high = (a[k] if 0 <= k < len(a) else self.zero for k in (i, i + 1))
            low = self.limb(Op.SHR, low, shift)
            if shift and keep > 32 - shift:
                low = self.limb(Op.XOR, low, self.limb(Op.SHL, high, 32 - shift))
            return self.limb(Op.AND, low, (1 << keep) - 1) if keep < 32 else low

        return tuple(part(first + bit // 32, width - bit) for bit in range(0, width, 32))

    def operation(self, s: ir.Compute, args: Sequence[Limbs]) -> list[Limbs]:
        """Each of its results."""
        scalar = s.result.type
        if len(s.results) == 1:
            return [self.apply(s.op, scalar, args, [arg.type for arg in s.args])]
        whole, half = Word(scalar.width * len(s.results)), len(args) // 2
        if s.op is Op.MULADD:
            a, b, *addends = (self.window(arg, 0, whole.width) for arg in args)
            total = self.apply(Op.MUL, whole, [a, b])
            for addend in addends:
                total = self.apply(Op.ADD, whole, [total, addend])
        else:
            op = {Op.ADD_LIMBS: Op.ADD, Op.SUB_LIMBS: Op.SUB}[s.op]
            total = self.apply(op, whole, [sum(args[:half], ()), sum(args[half:], ())])
        return [total[i : i + count(scalar)] for i in range(0, len(total), count(scalar))]

    def apply(
        self, op: Op, scalar: Scalar, args: Sequence[Limbs], types: Sequence[Scalar] = ()
    ) -> Limbs:
        """`types` are those of the operands, if they are not `scalar`."""
        a, b, width = args[0], args[-1], scalar.width
        if op in _LIMBWISE:
            return tuple(self.limb(op, x, y) for x, y in zip(a, b, strict=True))
        if op in _SAME:
            return self.window(a, 0, width)
        if op is Op.NOT:
            return self.apply(Op.XOR, scalar, [a, self.number(scalar.modulus - 1, len(a))])
        if op is Op.SELECT:
            return self._select(a[0], args[1], b)
        types = types or [scalar] * len(args)
        known = [value(arg) for arg in args]
        if None not in known and not (op in DIVISIONS and known[-1] == 0):
            return self.number(evaluator(op, scalar, types[0], len(args))(*known), count(scalar))
        if op is Op.EXTEND:
            return self._with_sign(a, types[0].width, 0, width)
        if op in SHIFTS and known[1] is not None:
            return self._shifted(op, a, known[1], width)
        if op in (Op.ADD, Op.SUB, Op.MUL):
            if known[0] is not None and op is not Op.SUB:
                a, b, known = b, a, known[::-1]
            if known[1] == 0 or (op, known[1]) == (Op.MUL, 1):
                return b if (op, known[1]) == (Op.MUL, 0) else a
            if isinstance(scalar, Word) and len(a) == 1:
                return self.window((self.limb(op, a[0], b[0]),), 0, width)
            args = [a, b]
        if op is Op.REDUCE and largest_of(a) < scalar.modulus:
            return self.window(a, 0, width)
        return self._general(op, scalar, args, types)

    def _general(
        self, op: Op, scalar: Scalar, args: Sequence[Limbs], types: Sequence[Scalar]
    ) -> Limbs:
        if op in (Op.EQ, Op.LTU):  # Their meaning does not depend on the width.
            types = [Word(32 * len(args[0]))] * 2
        scalar = BIT if op in (Op.EQ, Op.LTU, Op.LTS) else scalar
        signatures = [Signature(scalar, tuple(types), limb) for limb in range(count(scalar))]
        if op in DIVISIONS and signatures[0] == ON_LIMBS:
            signatures = [ON_LIMBS]
        limbs = tuple(self.make(op, sum(args, ()), signature) for signature in signatures)
        if isinstance(scalar, Residue) and len(limbs) > 1 and limbs[-1].constant is None:
            limbs[-1].whole = limbs, scalar.modulus - 1
        return limbs

    def _select(self, bit: Term, one: Limbs, zero: Limbs) -> Limbs:
        if bit.constant is not None:
            return one if bit.constant else zero
        pairs = zip(one, zero, strict=True)
        return tuple(x if x is y else self.make(Op.SELECT, (bit, x, y), _SELECT) for x, y in pairs)

    def _shifted(self, op: Op, a: Limbs, amount: int, width: int) -> Limbs:
        if op is Op.SAR:
            return self._with_sign(a, width, min(amount, width), width)
        if op in (Op.SHL, Op.SHR):
            return self.window(a, min(amount, width) * (1 if op is Op.SHR else -1), width)
        right = (amount if op is Op.ROTR else -amount) % width
        halves = [self.window(a, start, width) for start in (right, right - width)]
        return self.apply(Op.XOR, Word(width), halves)

    def _with_sign(self, a: Limbs, top: int, start: int, width: int) -> Limbs:
        """As `window`, with copies of the sign from bit `top` on."""
        (bit,) = self.window(a, top - 1, 1)
        signs = (self.limb(Op.SUB, self.zero, bit),) * count(Word(width))
        if start == top - 1:
            return self.window(signs, 0, width)
        parts = [self.window(a, start, width), self.window(signs, start - top, width)]
        return self.apply(Op.XOR, Word(width), parts)


def value(limbs: Limbs) -> int | None:
    """If it is a constant."""
    number = 0
    for limb in reversed(limbs):
        if limb.constant is None:
            return None
        number = number << 32 | limb.constant
    return number
