"""Symbolic words, shared by both sides of the comparison so that equal terms are one object."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import count

from maskc.compiler.ir.targets import Core
from maskc.verify.isa.arithmetic import FUNCTIONS
from maskc.verify.isa.model import WORD, Apply, Literal, Operand, Primitive, Register

P = Primitive
_COMMUTATIVE = frozenset({P.ADD, P.MUL, P.AND, P.OR, P.XOR, P.EQ, P.CARRY, P.HIGH})
_BITS = frozenset({P.EQ, P.LTU, P.LTS, P.CARRY})
_NEUTRAL = {P.ADD: 0, P.SUB: 0, P.MUL: 1, P.AND: WORD, P.OR: 0, P.XOR: 0} | dict.fromkeys(
    (P.SHL, P.SHR, P.SAR, P.ROR), 0
)
_LONGEST_SUM = 12
"""Addresses are short sums. The bound keeps long public computations linear in time."""


@dataclass(eq=False, slots=True)
class Term:
    """A primitive on `operands`; or, without a primitive, `offset` plus the sum of `operands`
    times `weights`; or, without those either, an atom: a value about which nothing is known."""

    number: int
    """Greater than the numbers of its operands."""
    secret: bool
    """False only if it is surely public."""
    segment: int
    """The segment in which it was made. A *segment* is a basic block, cut again at each call,
    Reserve and Check."""
    ones: int = WORD
    """The bits that may be set."""
    primitive: Primitive | None = None
    operands: tuple[Term, ...] = ()
    weights: tuple[int, ...] | None = None
    offset: int = 0

    @property
    def constant(self) -> int | None:
        return self.offset if self.weights == () else None


Base = tuple[tuple[Term, int], ...]


def split(term: Term) -> tuple[Base, int]:
    """A public term as a weighted sum and a constant."""
    if term.weights is None or term.secret:
        return ((term, 1),), 0
    return tuple(zip(term.operands, term.weights, strict=True)), term.offset


class Terms:
    """Makes terms. Public sums are put in a normal form; secrets keep the shape that they have."""

    def __init__(self, core: Core) -> None:
        self.segment, self.core = 0, core
        self._numbers = count()
        self._made: dict[object, Term] = {}

    def atom(self, secret: bool, ones: int = WORD) -> Term:
        return Term(next(self._numbers), secret, self.segment, ones)

    def alias(self, term: Term, secret: bool) -> Term:
        """Another name for the same value, which may then carry other labels."""
        return Term(
            next(self._numbers), secret, self.segment, term.ones, P.OR, (term, self.constant(0))
        )

    def constant(self, bits: int) -> Term:
        return self._made.get(bits) or self._sum({}, bits)

    def evaluate(self, operand: Operand, read: Callable[[int], Term]) -> Term:
        if isinstance(operand, Register):
            return read(operand.number)
        if isinstance(operand, Apply):
            return self.apply(
                operand.primitive, *[self.evaluate(o, read) for o in operand.operands]
            )
        return self.constant(operand.bits if isinstance(operand, Literal) else operand)  # type: ignore[arg-type]

    def apply(self, primitive: Primitive, *given: Term | int) -> Term:
        operands = [self.constant(o) if isinstance(o, int) else o for o in given]
        if all(o.weights == () for o in operands):
            return self.constant(FUNCTIONS[primitive](*(o.offset for o in operands)))
        if primitive in _COMMUTATIVE and (primitive is not P.HIGH or self.core.long_products):
            operands[:2] = sorted(operands[:2], key=_order)
        if primitive is P.HIGH and any(addend.ones for addend in operands[2:]):
            return self._high(*operands)
        if primitive is P.HIGH and not self.core.long_products:
            return self._by_halves(*operands[:2])
        if len(operands) == 2 and (simple := self._simplified(primitive, *operands)):
            return simple
        return self._node(primitive, tuple(operands))

    def opposite(self, bit: Term) -> Term:
        return self.apply(P.XOR, bit, 1)

    def truth(self, value: Term) -> Term:
        return self.opposite(self.apply(P.EQ, value, 0))

    def field(self, word: Term, start: int, size: int) -> Term:
        """`size` bytes from byte `start`."""
        return self.apply(P.AND, self.apply(P.SHR, word, 8 * start), (1 << 8 * size) - 1)

    def _high(self, a: Term, b: Term, *addends: Term) -> Term:
        """Adds to the bare product, so that no proof has to look inside a multiplication."""
        low, high = self.apply(P.MUL, a, b), self.apply(P.HIGH, a, b, 0, 0)
        for addend in addends:
            if addend.ones:
                carry, low = self.apply(P.CARRY, low, addend, 0), self.apply(P.ADD, low, addend)
                carry = carry if self.core.carries else self.apply(P.LTU, low, addend)
                high = self.apply(P.ADD, high, carry)
        return high

    def _by_halves(self, a: Term, b: Term) -> Term:
        """The upper word of a product, in the steps that code takes: z3 cannot find this out."""
        apply = self.apply
        (a0, a1), (b0, b1) = ((apply(P.AND, x, 0xFFFF), apply(P.SHR, x, 16)) for x in (a, b))
        middle = apply(P.ADD, apply(P.MUL, a1, b0), apply(P.SHR, apply(P.MUL, a0, b0), 16))
        if b1.constant == 0:
            return apply(P.SHR, middle, 16)
        other = apply(P.ADD, apply(P.MUL, a0, b1), apply(P.AND, middle, 0xFFFF))
        high = apply(P.ADD, apply(P.MUL, a1, b1), apply(P.SHR, middle, 16))
        return apply(P.ADD, high, apply(P.SHR, other, 16))

    def _simplified(self, primitive: Primitive, a: Term, b: Term) -> Term | None:
        bits = b.constant
        if bits is not None:
            if bits == _NEUTRAL.get(primitive) or (primitive is P.AND and not a.ones & ~bits):
                return a
            if primitive in (P.AND, P.MUL) and not bits:
                return b
            if primitive is P.EQ and a.ones == 1 and bits <= 1:
                return a if bits else self.opposite(a)
            if primitive is a.primitive is P.XOR and a.operands[1].weights == ():
                inner, rest = a.operands[0], a.operands[1].offset ^ bits
                # A secret's labels come from its operand, so only a flag's two negations cancel.
                keeps = a.secret and (rest or bits != 1)
                return None if keeps else self.apply(P.XOR, inner, rest)
        elif a is b and primitive in (P.AND, P.OR):
            return a
        elif primitive is b.primitive is P.SUB and a.constant == 0 and b.operands[0] is a:
            return None if self.core.carries else b.operands[1]
        if a.secret or b.secret:
            return None
        if primitive in (P.ADD, P.SUB):
            return self._combined([(a, 1), (b, 1 if primitive is P.ADD else -1)])
        if primitive in (P.MUL, P.SHL) and bits is not None:
            return self._combined([(a, bits if primitive is P.MUL else 1 << min(bits, 32))])
        if primitive is P.XOR and bits == WORD:
            return self._combined([(a, -1), (b, 1)])
        return None

    def _combined(self, parts: Iterable[tuple[Term, int]]) -> Term | None:
        weights: dict[Term, int] = {}
        total = 0
        for term, factor in parts:
            base, offset = split(term)
            total += factor * offset
            for inner, weight in base:
                weights[inner] = weights.get(inner, 0) + factor * weight & WORD
        weights = {term: weight for term, weight in weights.items() if weight}
        return self._sum(weights, total & WORD) if len(weights) <= _LONGEST_SUM else None

    def _sum(self, parts: dict[Term, int], offset: int) -> Term:
        operands = tuple(sorted(parts, key=_order))
        weights = tuple(parts[operand] for operand in operands)
        if weights == (1,) and not offset:
            return operands[0]
        key = (operands, weights, offset) if parts else offset
        if key not in self._made:
            ones = offset
            for operand, weight in parts.items():
                ones = _ones(P.ADD, ones, _ones(P.MUL, operand.ones, weight))
            number = next(self._numbers)
            self._made[key] = Term(
                number, False, self.segment, ones, None, operands, weights, offset
            )
        return self._made[key]

    def _node(self, primitive: Primitive, operands: tuple[Term, ...]) -> Term:
        # A label that the IR gives a secret holds only where that statement has run. So each
        # segment gets its own term, and no other path inherits the label.
        secret = any(operand.secret for operand in operands)
        key = primitive, operands, secret and self.segment
        if key not in self._made:
            ones = _possible_ones(primitive, operands)
            self._made[key] = Term(
                next(self._numbers), secret, self.segment, ones, primitive, operands
            )
        return self._made[key]


def _order(term: Term) -> tuple[bool, int]:
    return term.weights == (), term.number


def _possible_ones(primitive: Primitive, operands: tuple[Term, ...]) -> int:
    a, b = operands[0], operands[-1]
    if primitive in _BITS:
        return 1
    if primitive is P.CLZ:
        return 63
    if primitive is P.SELECT:
        return operands[1].ones | b.ones
    if primitive in (P.SHL, P.SHR, P.SAR, P.ROR):
        return WORD if b.constant is None else int(FUNCTIONS[primitive](a.ones, b.constant))
    return _ones(primitive, a.ones, b.ones)


def _ones(primitive: Primitive, a: int, b: int) -> int:
    if primitive is P.AND:
        return a & b
    if primitive in (P.OR, P.XOR) or (primitive is P.ADD and not a & b):
        return a | b
    if primitive is P.MUL and b.bit_count() <= 1:
        return a * b & WORD
    if primitive in (P.ADD, P.MUL):
        return min((1 << (a + b if primitive is P.ADD else a * b).bit_length()) - 1, WORD)
    return WORD
