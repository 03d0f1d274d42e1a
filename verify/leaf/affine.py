"""Proofs about a few bits of a deep circuit, such as a two-share adder.

The shares of a masked circuit are affine in the randoms, with coefficients that depend on the
inputs. An XOR of such bits is uniform unless all its coefficients vanish, and the biases of all
XORs fix a joint distribution. Any other bit is replaced by the affine bits that it is made from.
"""

from collections.abc import Iterator

from maskc.compiler.ir.ops import Op
from maskc.verify.leaf.bdd import FALSE, TRUE, Diagrams
from maskc.verify.leaf.model import Model
from maskc.verify.leaf.rules import Goal
from maskc.verify.leaf.terms import Rows, Term

MAX_BITS = 8
_ONE = 0

Form = dict[int, int]
"""The coefficient of _ONE, of each random (its bit), and of each product of forms (negative)."""


class AffineBits:
    """For terms made of one-bit XORs and ANDs."""

    def __init__(self, model: Model, randoms: int) -> None:
        self._model, self._randoms = model, randoms
        self._diagrams = Diagrams(model.algebra.meter)
        self._forms: dict[Term, Form] = {}
        self._products: dict[frozenset[frozenset[tuple[int, int]]], int] = {}

    def spares(self, rows: Rows, goal: Goal) -> bool:
        """Whether `rows` are shown to depend only on variables that `goal` accepts."""
        if len(rows) > MAX_BITS:
            return False
        sums: list[Form] = [{}]
        for part in (part for row in rows for part in self._affine_parts(row)):
            if part not in sums:
                if len(sums) >> MAX_BITS:
                    return False
                sums += [self._added(each, part) for each in sums]
        needs = 0
        for form in sums:
            needs |= self._bias_support(form)
        return goal(needs)

    def is_zero(self, row: Term) -> bool:
        """Whether `row` is shown to be zero for all values of its variables."""
        return not self._form(row)

    def _bias_support(self, form: Form) -> int:
        diagrams = self._diagrams
        fixed = TRUE
        for coefficient in sorted(value for key, value in form.items() if key != _ONE):
            fixed = diagrams.both(fixed, diagrams.xor(coefficient, TRUE))
            if fixed == FALSE:
                break
        one = diagrams.both(fixed, form.get(_ONE, FALSE))
        return diagrams.support[fixed] | diagrams.support[one]

    def _affine_parts(self, term: Term) -> Iterator[Form]:
        form = self._form(term)
        products = {key for key in form if key < 0}
        if not products:
            yield form
            return
        parts = term.args
        if term.is_sum:
            parts = tuple(a for a in term.args if not products.isdisjoint(self._form(a)))
            parts += (self._model.algebra.xor(term, *parts),)
        for part in parts:
            yield from self._affine_parts(part)

    def _form(self, term: Term) -> Form:
        if term not in self._forms:
            self._forms[term] = self._computed(term)
        return self._forms[term]

    def _computed(self, term: Term) -> Form:
        if term.op is Op.AND:
            return self._multiplied(*map(self._form, term.args))
        if term.op is None and term.variables & self._randoms:
            return {term.variables: TRUE}
        if term.op is None and term.variables:
            position = self._model.position[term.variables]
            return {_ONE: self._diagrams.variable(term.variables, position)}
        assert term.op in (None, Op.XOR)
        form = {_ONE: TRUE} if term.offset else {}
        for arg in term.args:
            form = self._added(form, self._form(arg))
        return form

    def _added(self, left: Form, right: Form, factor: int = TRUE) -> Form:
        """left + factor * right"""
        self._model.algebra.meter.spend(1 + len(right))
        total = dict(left)
        for key, value in right.items():
            value = self._diagrams.xor(total.pop(key, FALSE), self._diagrams.both(value, factor))
            if value != FALSE:
                total[key] = value
        return total

    def _multiplied(self, left: Form, right: Form) -> Form:
        """(A + s)(B + t) = AB + t A + s (B + t), and AB is only given a name."""
        a, b = ({key: value for key, value in f.items() if key != _ONE} for f in (left, right))
        form: Form = {}
        if a and b:
            factors = frozenset(frozenset(f.items()) for f in (a, b))
            form = {self._products.setdefault(factors, -1 - len(self._products)): TRUE}
        form = self._added(form, a, right.get(_ONE, FALSE))
        return self._added(form, right, left.get(_ONE, FALSE))
