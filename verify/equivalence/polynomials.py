"""Proves a miter by multiplying it out, at any width or modulus. A difference here shows nothing.

A value is a polynomial in one of two rings: words under XOR and AND, or integers modulo its type's
modulus. Whatever the ring cannot express is an atom. The terms are the leaf verifier's.
"""

import itertools

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, Scalar
from maskc.verify.equivalence.miter import Miter
from maskc.verify.leaf.meter import Exhausted, Meter
from maskc.verify.leaf.terms import PRODUCT_OF, Algebra, Term, age

MAX_CASES = 256
"""Of the one-bit variables, which conversions select on."""
_STEPS_A_MONOMIAL = 4


def proves(miter: Miter, monomials: int) -> bool:
    bits = [value for value in miter.variables if value.type == BIT]
    rings = _Rings(Meter(_STEPS_A_MONOMIAL * monomials))
    variables = {value: rings.fresh(value.type) for value in miter.variables}
    choices = [[(bit, rings.constant(BIT, n)) for n in (0, 1)] for bit in bits]
    try:
        if rings.agree(miter, dict(variables)):
            return True
        cases = (variables | dict(case) for case in itertools.product(*choices))
        return 1 < 1 << len(bits) <= MAX_CASES and all(rings.agree(miter, case) for case in cases)
    except (Exhausted, ZeroDivisionError):
        return False


class _Rings(Algebra):
    def fresh(self, scalar: Scalar) -> Term:
        """All variables share one bit: a gadget on arrays has too many for a bit each."""
        number = len(self._terms)
        term = self._terms[number] = Term(number, None, scalar)
        term.variables = 1
        return term

    def agree(self, miter: Miter, terms: dict[ir.Value, Term]) -> bool:
        def term(v: ir.Value) -> Term:
            return self.constant(v.type, v.bits) if isinstance(v, ir.Const) else terms[v]

        for s in miter.steps:
            terms[s.result] = self.apply(s.op, s.result.type, [term(arg) for arg in s.args])
        return all(term(a) is term(b) for a, b in miter.pairs)

    def product(self, ring: Op, left: Term, right: Term) -> Term:
        first, second = (self._summands(ring, term) for term in (left, right))
        self.meter.spend(len(first) * len(second))
        pairs = itertools.product(first, second)
        multiples = [(self._monomial(ring, x, y), a * b) for (x, a), (y, b) in pairs]
        return self.sum(ring, left.type, multiples)

    def _summands(self, ring: Op, term: Term) -> list[tuple[Term, int]]:
        parts, offset = term.parts(ring)
        return [*parts.items(), *[(self.constant(term.type, offset), 1)] * bool(offset)]

    def _monomial(self, ring: Op, x: Term, y: Term) -> Term:
        """One operation on all the factors, in order. Under AND, one of them may be a mask."""
        op, scalar = PRODUCT_OF[ring], x.type
        factors = [factor for t in (x, y) for factor in (t.args if t.op is op else (t,))]
        atoms = [factor for factor in factors if factor.variables]
        if ring is Op.ADD:
            if len(atoms) < len(factors):
                return super().product(ring, x, y)
        else:
            mask = scalar.modulus - 1
            for factor in factors:
                mask &= mask if factor.variables else factor.offset
            if not (mask and atoms):
                return self.constant(scalar, mask)
            atoms = [*{*atoms}, *[self.constant(scalar, mask)] * (mask != scalar.modulus - 1)]
        ordered = tuple(sorted(atoms, key=age))
        return self._operation(op, scalar, ordered) if len(ordered) > 1 else ordered[0]
