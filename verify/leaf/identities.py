"""Cancellations that gadgets rely on and that the normal form of sums does not see."""

from itertools import combinations

from maskc.compiler.ir.ops import Op
from maskc.verify.leaf.terms import PRODUCT_OF, Algebra, Term, ring_of


def simplified(algebra: Algebra, term: Term) -> Term:
    """An equal term, in which no two atoms merge."""
    while term.is_sum:
        ring = ring_of(term)
        parts, offset = term.parts(ring)
        compound = [(atom, factor) for atom, factor in parts.items() if len(atom.args) == 2]
        algebra.meter.spend(len(compound) ** 2)
        for first, second in combinations(compound, 2):
            merged = _factored(algebra, ring, first, second)
            if merged is None and ring is Op.XOR:
                merged = _goubin(algebra, first[0], second[0])
            if merged is not None:
                del parts[first[0]], parts[second[0]]
                term = algebra.sum(ring, term.type, [*parts.items(), (merged, 1)], offset)
                break
        else:
            break
    return term


def expanded(algebra: Algebra, term: Term) -> Term:
    """An equal term, with the products of sums at its top multiplied out once."""
    ring = Op.XOR if term.op is Op.AND else ring_of(term)
    parts, offset = term.parts(ring)
    multiples = []
    for atom, factor in parts.items():
        if atom.op is not PRODUCT_OF[ring]:
            multiples.append((atom, factor))
            continue
        left, right = (_summands(algebra, ring, arg) for arg in atom.args)
        multiples += [
            (algebra.product(ring, a, b), factor * m * n) for a, m in left for b, n in right
        ]
    return algebra.sum(ring, term.type, multiples, offset)


def _summands(algebra: Algebra, ring: Op, term: Term) -> list[tuple[Term, int]]:
    parts, offset = term.parts(ring)
    return [*parts.items(), (algebra.constant(term.type, offset), 1)]


def _factored(
    algebra: Algebra, ring: Op, first: tuple[Term, int], second: tuple[Term, int]
) -> Term | None:
    """a x + a y = a (x + y), where one of x and y cancels within the other.

    Factoring more than that would hide equal atoms from elimination.
    """
    (left, m), (right, n) = first, second
    if not left.op is right.op is PRODUCT_OF[ring]:
        return None
    for a, x in (left.args, left.args[::-1]):
        for b, y in (right.args, right.args[::-1]):
            if a is b and x.variables | y.variables in (x.variables, y.variables):
                total = algebra.sum(ring, a.type, [(x, m), (y, n)])
                if total.variables != x.variables | y.variables:
                    return algebra.product(ring, a, total)
    return None


def _goubin(algebra: Algebra, left: Term, right: Term) -> Term | None:
    """With F(a, r) = (a ^ r) - r, F(a, r) ^ F(a, s) = F(a, r ^ s) ^ a at every width.

    From "A Sound Method for Switching between Boolean and Arithmetic Masking".
    """
    first, second = _difference(left), _difference(right)
    if first is None or second is None:
        return None

    def xor(*terms: Term) -> Term:
        return simplified(algebra, algebra.xor(*terms))

    a = xor(*first)
    if a is not xor(*second):
        return None
    mask = xor(first[1], second[1])
    return algebra.xor(a, algebra.apply(Op.SUB, a.type, [xor(a, mask), mask]))


def _difference(term: Term) -> tuple[Term, Term] | None:
    if term.op is not Op.ADD or term.offset:
        return None
    if term.coefficients == (1, term.type.modulus - 1):
        return term.args[0], term.args[1]
    if term.coefficients == (term.type.modulus - 1, 1):
        return term.args[1], term.args[0]
    return None
