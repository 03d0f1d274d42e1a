"""Proves a miter by normal forms, at any width or modulus. A difference here shows nothing.

A value is a polynomial in one of two rings: words under XOR and AND, or integers modulo its type's
modulus. Whatever the ring cannot express is an atom, and equal expressions are the same atom.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import product
from typing import NamedTuple

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import BITWISE, Op, evaluator
from maskc.compiler.ir.types import BIT, Scalar
from maskc.verify.equivalence.miter import Miter

MAX_CASES = 256
"""Of the one-bit variables, which conversions select on."""

_Monomial = tuple[int, ...]
_ARITHMETIC = frozenset({Op.ADD, Op.SUB, Op.NEG, Op.MUL})


class _Polynomial(NamedTuple):
    """Coefficients are masks if it is `boolean`. A constant or a lone atom never is."""

    boolean: bool
    terms: frozenset[tuple[_Monomial, int]]


_Form = int | _Polynomial


class _TooLarge(Exception):
    pass


def proves(miter: Miter, budget: int) -> bool:
    bits = [value for value in miter.variables if value.type == BIT]
    ring = _Rings(budget)
    try:
        if ring.agree(miter, {}):
            return True
        cases = (dict(zip(bits, case, strict=True)) for case in product((0, 1), repeat=len(bits)))
        return 1 < 1 << len(bits) <= MAX_CASES and all(ring.agree(miter, case) for case in cases)
    except _TooLarge:
        return False


class _Rings:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._atoms: dict[Hashable, int] = {}

    def agree(self, miter: Miter, known: dict[ir.Value, int]) -> bool:
        forms: dict[ir.Value, _Form] = {v: known.get(v, self._atom(v)) for v in miter.variables}

        def form(value: ir.Value) -> _Form:
            return value.bits if isinstance(value, ir.Const) else forms[value]

        for s in miter.steps:
            forms[s.result] = self._apply(s, [form(arg) for arg in s.args])
        return all(form(a) == form(b) for a, b in miter.pairs)

    def _atom(self, key: Hashable) -> _Polynomial:
        return _Polynomial(False, frozenset({((self._number(key),), 1)}))

    def _number(self, key: Hashable) -> int:
        return self._atoms.setdefault(key, len(self._atoms))

    def _apply(self, s: ir.Compute, args: list[_Form]) -> _Form:
        op, scalar = s.op, s.result.type
        if all(isinstance(arg, int) for arg in args):
            return evaluator(op, scalar, s.args[0].type, len(args))(*args)
        if op is Op.COPY:
            return args[0]
        if op is Op.SELECT and isinstance(args[0], int):
            return args[1] if args[0] else args[2]
        if op not in BITWISE and op not in _ARITHMETIC:
            return self._atom((op, scalar, s.args[0].type, *args))
        boolean, ones = op in BITWISE, scalar.modulus - 1
        a, b = (self._terms(arg, boolean, ones) for arg in (args[0], args[-1]))
        match op:
            case Op.XOR | Op.ADD:
                terms = a + b
            case Op.NOT:
                terms = [*a, ((), ones)]
            case Op.SUB | Op.NEG:
                terms = (a if op is Op.SUB else []) + [(monomial, -c) for monomial, c in b]
            case _:
                self._spend(len(a) * len(b))
                terms = [_product(x, y, boolean) for x in a for y in b] + (a + b) * (op is Op.OR)
        self._spend(len(terms))
        return _collected(terms, boolean, scalar)

    def _terms(self, form: _Form, boolean: bool, ones: int) -> list[tuple[_Monomial, int]]:
        if isinstance(form, int):
            return [((), form)]
        if form.boolean == boolean:
            return list(form.terms)
        (monomial, coefficient), *others = form.terms
        lone = boolean and not others and len(monomial) == coefficient == 1
        return [(monomial if lone else (self._number((form, ones)),), ones if boolean else 1)]

    def _spend(self, terms: int) -> None:
        self._budget -= terms
        if self._budget < 0:
            raise _TooLarge


def _product(
    a: tuple[_Monomial, int], b: tuple[_Monomial, int], boolean: bool
) -> tuple[_Monomial, int]:
    atoms = a[0] + b[0]
    return tuple(sorted(set(atoms) if boolean else atoms)), a[1] & b[1] if boolean else a[1] * b[1]


def _collected(terms: Iterable[tuple[_Monomial, int]], boolean: bool, scalar: Scalar) -> _Form:
    sums: Counter[_Monomial] = Counter()
    modulus = scalar.modulus
    for monomial, c in terms:
        sums[monomial] = sums[monomial] ^ c if boolean else (sums[monomial] + c) % modulus
    sums = +sums
    if sums.keys() <= {()}:
        return sums[()]
    (monomial, coefficient), *others = sums.items()
    if boolean and not others and len(monomial) == 1 and coefficient == modulus - 1:
        return _Polynomial(False, frozenset({(monomial, 1)}))
    return _Polynomial(boolean, frozenset(sums.items()))
