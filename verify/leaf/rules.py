"""Symbolic proofs that observed values depend on few variables.

`randoms` are the variables that are uniform and that nothing else observes. A rule either keeps
what the rows' distribution depends on, or gives the adversary more.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import product
from math import gcd

from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Scalar
from maskc.verify.leaf.identities import simplified
from maskc.verify.leaf.terms import (
    Algebra,
    Rows,
    Term,
    age,
    members,
    ring_of,
    subterms,
    variables_of,
)

Goal = Callable[[int], bool]

MAX_SPLIT_BITS = 8


def distinct(rows: Iterable[Term]) -> Rows:
    """The same information, without constants, repeats, or invertible maps of one atom."""
    kept: dict[Term, None] = {}
    for row in rows:
        while row.is_sum and len(row.args) == 1 and gcd(row.coefficients[0], row.type.modulus) == 1:
            row = row.args[0]
        if row.variables:
            kept[row] = None
    return tuple(kept)


class Rules:
    def __init__(self, algebra: Algebra) -> None:
        self._algebra = algebra
        self._spend = algebra.meter.spend
        self._simple: dict[Term, Term] = {}
        self._tags: dict[tuple[int, Scalar], Term] = {}
        self._equations: dict[tuple[Term, Term], Term] = {}

    def reduced(self, rows: Rows, randoms: int) -> Rows:
        """Drops what is uniform and independent of the rest. Exact."""
        while True:
            rest = self._eliminated(rows, randoms)
            rows = distinct([self._simplified(r) if r.nested & randoms else r for r in rest])
            if not variables_of(rows) & randoms or rows == rest:
                return rows

    def _simplified(self, term: Term) -> Term:
        """Elimination and substitution bring together the atoms that Goubin's identity merges."""
        if not term.nested or term.type.modulus == 2:
            return term
        if term not in self._simple:
            rebuilt = self._algebra.with_args(term, [self._simplified(arg) for arg in term.args])
            self._simple[term] = simplified(self._algebra, rebuilt)
        return self._simple[term]

    def _eliminated(self, rows: Rows, randoms: int) -> Rows:
        """Gaussian elimination of the randoms that occur only in sums of one kind."""
        cancel, variable = self._algebra.cancel, self._algebra.variable
        while True:
            self._spend(2 + len(rows))
            once = twice = nested = in_xor = in_add = 0
            for row in rows:
                twice |= once & row.variables
                once |= row.variables
                nested |= row.nested
                if row.op is Op.XOR:
                    in_xor |= row.top
                elif row.is_sum:
                    in_add |= row.top
            lone = randoms & ~twice
            rest = [row for row in rows if not row.masks & lone]
            if len(rest) == len(rows):
                free, mixed = randoms & ~nested, in_xor & in_add
                for pivot in rows:
                    if masks := pivot.masks & (free & ~mixed if pivot.is_sum else free):
                        break
                else:
                    return rows
                bit = masks & -masks
                rest.remove(pivot)
                rest = [cancel(r, pivot, variable[bit]) if r.top & bit else r for r in rest]
            rows = tuple(rest)

    def by_opening(self, rows: Rows, randoms: int, goal: Goal) -> bool:
        """Shows the adversary the operands of one atom after another, the youngest first, to
        bring the randoms in them within reach of elimination."""
        while not goal(variables_of(rows)):
            atoms = [
                atom
                for row in rows
                if row.nested & randoms
                for atom in (row.args if row.is_sum else (row,))
                if atom.op is not None and atom.variables & randoms
            ]
            if not atoms:
                return False
            atom = max(atoms, key=age)
            shown = (atom,) if atom.is_sum else atom.args
            rest = [self._algebra.cancel(row, atom, atom) for row in rows if row is not atom]
            rows = self.reduced(distinct([*rest, *shown]), randoms)
        return True

    def resampled(self, rows: Rows, randoms: int, goal: Goal, youngest: bool) -> Rows:
        """Changes variables, so that one sum after another becomes a bare random. Exact."""
        spent = 0
        while not goal(variables_of(rows)):
            terms = subterms(rows)
            self._spend(3 * len(terms))
            uses = Counter([*rows, *(arg for term in terms for arg in term.args)])
            options = [
                (uses[mask], -total.id if youngest else total.id, -mask.id, total, mask)
                for total in terms
                if total.masks & randoms and len(total.args) > 1
                for mask in total.args
                if mask.op is None and mask.top & total.masks & randoms
                # A random with one use takes its sum's place, so this ends.
                if uses[mask] == 1 or not mask.top & spent
            ]
            if not options:
                break
            count, _, _, total, mask = min(options)
            spent |= mask.top if count > 1 else 0
            values = {mask: self._algebra.solve(total, mask)}
            rows = self.reduced(distinct(self._algebra.substitute(rows, values)), randoms)
        return rows

    def by_splitting(self, rows: Rows, randoms: int, goal: Goal) -> bool:
        """Tries every value of a few one-bit variables. Where the rest is then linear, the rows are
        uniform on the solutions of some equations, and need the bits that change those."""
        algebra, variables = self._algebra, variables_of(rows)
        bits = self._selectors(rows, randoms)
        linear = randoms & variables & ~variables_of(bits)
        if not linear or not 0 < len(bits) <= MAX_SPLIT_BITS:
            return False
        tags = [self._tag(i, row.type) for i, row in enumerate(rows)]
        cases, needs = [], 0
        for values in product(*([algebra.constant(bit.type, v) for v in (0, 1)] for bit in bits)):
            case = algebra.substitute(rows, dict(zip(bits, values, strict=True)))
            equations = tuple(self._equation(*pair) for pair in zip(case, tags, strict=True))
            cases.append(self._eliminated(equations, linear))
            needs |= variables_of(cases[-1]) & variables
            if needs & linear:
                return False
        for i, bit in enumerate(reversed(bits)):
            if any(case != cases[number ^ 1 << i] for number, case in enumerate(cases)):
                needs |= bit.variables
        return goal(needs)

    def _selectors(self, rows: Rows, randoms: int) -> list[Term]:
        """The bits among wider variables or, if all are bits, those that multiply randoms."""
        variables = [self._algebra.variable[v] for v in members(variables_of(rows))]
        bits = [variable for variable in variables if variable.type.modulus == 2]
        if len(bits) < len(variables):
            return bits
        products = (t for t in subterms(rows) if not t.is_sum and t.variables & randoms)
        factors = variables_of(a for t in products for a in t.args if not a.variables & randoms)
        return [bit for bit in bits if bit.variables & factors]

    def _tag(self, position: int, scalar: Scalar) -> Term:
        """A variable that stands for the value seen in one row."""
        if (position, scalar) not in self._tags:
            self._tags[position, scalar] = self._algebra.fresh(scalar)
        return self._tags[position, scalar]

    def _equation(self, row: Term, tag: Term) -> Term:
        if (row, tag) not in self._equations:
            self._equations[row, tag] = self._algebra.sum(
                ring_of(row), row.type, [(row, 1), (tag, -1)]
            )
        return self._equations[row, tag]
