"""What is known about a value: some of its bits, and an interval."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Scalar, Word


class Facts(NamedTuple):
    """The value is congruent to some integer from `low` to `high`; `low` may be negative."""

    modulus: int
    maybe: int
    """The bits that may be set."""
    surely: int
    low: int
    high: int

    @property
    def constant(self) -> int | None:
        if self.low == self.high:
            return self.low % self.modulus
        return self.surely if self.maybe == self.surely else None

    @property
    def unsigned(self) -> tuple[int, int]:
        if self.low >= 0:
            return self.low, self.high
        return self.surely, min(self.maybe, self.modulus - 1)

    @property
    def largest(self) -> int:
        return self.unsigned[1]

    @property
    def signed(self) -> tuple[int, int]:
        half = self.modulus // 2
        if self.low >= half:
            return self.low - self.modulus, self.high - self.modulus
        if self.low >= -half and self.high < half:
            return self.low, self.high
        return -half, half - 1

    @property
    def nonnegative(self) -> bool:
        return self.largest < self.modulus // 2

    @property
    def signed_bits(self) -> int:
        """The narrowest two's-complement word that holds the value."""
        low, high = self.signed
        return 1 + max((~low if low < 0 else low).bit_length(), max(high, 0).bit_length())

    @property
    def nearest(self) -> tuple[int, int]:
        """The interval, moved as close to zero as it goes."""
        if self.low >= self.modulus // 2:
            return self.signed
        return self.low, self.high


@cache
def unknown(scalar: Scalar) -> Facts:
    return Facts(scalar.modulus, (1 << scalar.width) - 1, 0, 0, scalar.modulus - 1)


def exactly(scalar: Scalar, bits: int) -> Facts:
    return Facts(scalar.modulus, bits, bits, bits, bits)


def between(scalar: Scalar, low: int, high: int, maybe: int = -1, surely: int = 0) -> Facts:
    modulus = scalar.modulus
    maybe &= (1 << scalar.width) - 1
    surely &= maybe
    limit = min(maybe, modulus - 1)
    start = low % modulus
    low, high = start, start + high - low
    if high >= modulus:
        if high - low < limit - surely:
            return Facts(modulus, maybe, surely, low - modulus, high - modulus)
        low, high = 0, limit
    low, high = max(low, surely), min(high, limit)
    return Facts(modulus, maybe & ((1 << high.bit_length()) - 1), surely, min(low, high), high)


def with_bits(scalar: Scalar, maybe: int, surely: int) -> Facts:
    mask = scalar.modulus - 1
    return Facts(scalar.modulus, maybe & mask, surely & mask, surely & mask, maybe & mask)


def either(scalar: Scalar, a: Facts, b: Facts) -> Facts:
    (a_low, a_high), (b_low, b_high) = min(
        ((a.unsigned, b.unsigned), (a.signed, b.signed)),
        key=lambda pair: max(pair[0][1], pair[1][1]) - min(pair[0][0], pair[1][0]),
    )
    low, high = min(a_low, b_low), max(a_high, b_high)
    return between(scalar, low, high, a.maybe | b.maybe, a.surely & b.surely)


def both(scalar: Scalar, a: Facts, b: Facts) -> Facts:
    tighter = min(a, b, key=lambda facts: facts.high - facts.low)
    return between(scalar, tighter.low, tighter.high, a.maybe & b.maybe, a.surely | b.surely)


def infer(op: Op, scalar: Scalar, args: Sequence[Facts]) -> Facts:
    """What follows about the result from what is known about the operands."""
    if op is Op.SELECT:
        return either(scalar, args[1], args[2])
    if op in _SAME_VALUE:
        return args[0]
    if not isinstance(scalar, Word) or not args:
        return unknown(scalar)
    a, b = args[0], args[-1]
    if op is Op.XOR:
        ones = (a.surely & ~b.maybe) | (b.surely & ~a.maybe)
        return with_bits(scalar, (a.maybe | b.maybe) & ~(a.surely & b.surely), ones)
    if op is Op.AND:
        return between(scalar, 0, min(a.largest, b.largest), a.maybe & b.maybe, a.surely & b.surely)
    if op is Op.OR:
        return with_bits(scalar, a.maybe | b.maybe, a.surely | b.surely)
    if op is Op.NOT:
        return between(scalar, ~a.high, ~a.low, ~a.surely, ~a.maybe)
    if op in (Op.SHL, Op.SHR, Op.SAR, Op.ROTR):
        return _shifted(op, scalar, a, b)
    if op in (Op.EQ, Op.LTU, Op.LTS):
        return _compared(op, scalar, a, b)
    return _arithmetic(op, scalar, a, b)


_SAME_VALUE = frozenset({Op.COPY, Op.CONVERT, Op.REVEAL})


def _low_zeros(facts: Facts) -> int:
    return (facts.maybe & -facts.maybe or facts.modulus).bit_length() - 1


def _arithmetic(op: Op, word: Word, a: Facts, b: Facts) -> Facts:
    match op:
        case Op.ADD:
            aligned = -1 << min(_low_zeros(a), _low_zeros(b))
            return between(word, a.low + b.low, a.high + b.high, aligned)
        case Op.SUB:
            return between(word, a.low - b.high, a.high - b.low)
        case Op.NEG:
            return between(word, -a.high, -a.low)
        case Op.MUL:
            corners = [x * y for x in a.nearest for y in b.nearest]
            return between(word, min(corners), max(corners), -1 << _low_zeros(a) + _low_zeros(b))
        case Op.RESIZE | Op.LIFT:
            low, high = a.unsigned if word.modulus >= a.modulus else (a.low, a.high)
            return between(word, low, high, a.maybe, a.surely)
        case Op.EXTEND:
            return between(word, *a.signed, a.maybe | -a.modulus, a.surely)
        case Op.DIVU:
            (low, high), (smallest, largest) = a.unsigned, b.unsigned
            return between(word, low // max(largest, 1), high // max(smallest, 1))
        case Op.REMU:
            return between(word, 0, min(a.largest, max(b.largest - 1, 0)))
        case Op.POPCOUNT:
            return between(word, a.surely.bit_count(), a.maybe.bit_count())
        case Op.CLZ:
            return between(word, 0, word.width)
    return unknown(word)


def _shifted(op: Op, word: Word, a: Facts, amount: Facts) -> Facts:
    least, most = (min(bound, word.width) for bound in amount.unsigned)
    if op is Op.ROTR:
        if least != most or most == word.width:
            return unknown(word)
        maybe, surely = (x >> most | x << (word.width - most) for x in (a.maybe, a.surely))
        return with_bits(word, maybe, surely)
    if op is Op.SAR:
        corners = [bound >> by for bound in a.signed for by in (least, most)]
        return between(word, min(corners), max(corners))
    if op is Op.SHR:
        low, high = a.unsigned
        known = (a.maybe >> most, a.surely >> most) if least == most else (-1, 0)
        return between(word, low >> most, high >> least, *known)
    corners = [bound << by for bound in a.nearest for by in (least, most)]
    known = (a.maybe << most, a.surely << most) if least == most else (-1 << least, 0)
    return between(word, min(corners), max(corners), *known)


def _compared(op: Op, word: Word, a: Facts, b: Facts) -> Facts:
    if op is Op.EQ:
        (a_low, a_high), (b_low, b_high) = a.unsigned, b.unsigned
        differ = a_high < b_low or b_high < a_low or a.surely & ~b.maybe or b.surely & ~a.maybe
        return between(word, 0, 0 if differ else 1)
    (a_low, a_high), (b_low, b_high) = (
        (a.signed, b.signed) if op is Op.LTS else (a.unsigned, b.unsigned)
    )
    return between(word, int(a_high < b_low), int(a_low < b_high))


def ordered(op: Op, scalar: Scalar, holds: bool, a: Facts, b: Facts) -> tuple[Facts, ...]:
    """What is left for both operands if `a < b` holds, or fails; nothing if that cannot be."""
    ranges = [known.signed if op is Op.LTS else known.unsigned for known in (a, b)]
    (least, below), (above, most) = ranges if holds else ranges[::-1]
    lower, upper = (least, min(below, most - holds)), (max(above, least + holds), most)
    if lower[0] > lower[1]:
        return ()
    sides = between(scalar, *lower), between(scalar, *upper)
    return sides if holds else sides[::-1]


def narrowest(known: Facts, used: int) -> tuple[int, bool]:
    """The fewest low bits that give all the `used` ones, and whether to extend their sign."""
    unsigned = max(min(known.largest.bit_length(), used.bit_length()), 1)
    return (known.signed_bits, True) if known.signed_bits < unsigned else (unsigned, False)
