"""Values as hash-consed expressions over shares and randoms, with sums in a normal form.

A set of variables is an integer with one bit for each. Two terms that differ may still be equal
as functions, so whatever is concluded from a term's shape must err on the side of dependence.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import gcd

from maskc.compiler.ir.ops import Op, evaluator
from maskc.compiler.ir.types import BIT, Scalar
from maskc.verify.leaf.meter import Meter

ON_ONE_BIT = {Op.ADD: Op.XOR, Op.SUB: Op.XOR, Op.MUL: Op.AND, Op.NEG: Op.COPY}
PRODUCT_OF = {Op.XOR: Op.AND, Op.ADD: Op.MUL}


class Term:
    """A variable or a constant (no `op`), a sum (XOR or ADD), or any other operation.

    A sum is `offset` plus multiples of its `args`, its atoms, none of which is a sum of its kind.
    """

    __slots__ = (
        "args", "coefficients", "id", "is_sum", "masks", "nested", "offset", "op", "top", "type",
        "variables",
    )  # fmt: skip

    def __init__(self, id: int, op: Op | None, type: Scalar, args: tuple[Term, ...] = ()) -> None:
        self.id, self.op, self.type, self.args = id, op, type, args
        self.is_sum = op is Op.XOR or op is Op.ADD
        self.coefficients: tuple[int, ...] = ()
        self.offset = 0
        self.variables = 0
        self.top = 0
        """The variables that are this term, or atoms of this sum."""
        self.nested = 0
        """The variables that occur anywhere deeper."""
        self.masks = 0
        """Variables in which this term is a bijection, whatever the others are."""

    def parts(self, ring: Op) -> tuple[dict[Term, int], int]:
        """The multiples and the offset that make this term as a sum of the given kind."""
        if self.op is ring:
            return dict(zip(self.args, self.coefficients, strict=True)), self.offset
        return ({self: 1}, 0) if self.variables else ({}, self.offset)


Rows = tuple[Term, ...]
"""Values that are observed together."""


def members(bits: int) -> Iterator[int]:
    """Each set bit, as a power of two."""
    while bits:
        lowest = bits & -bits
        yield lowest
        bits ^= lowest


def variables_of(rows: Iterable[Term]) -> int:
    variables = 0
    for row in rows:
        variables |= row.variables
    return variables


def subterms(rows: Iterable[Term]) -> list[Term]:
    """All the terms under `rows`, operands first."""
    seen = set(rows)
    pending = list(seen)
    while pending:
        for arg in pending.pop().args:
            if arg not in seen:
                seen.add(arg)
                pending.append(arg)
    return sorted(seen, key=age)


def age(term: Term) -> int:
    return term.id


def additive(scalar: Scalar) -> Op:
    return Op.XOR if scalar == BIT else Op.ADD


class Algebra:
    """Makes terms. Equal normal forms are one object."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.variable: dict[int, Term] = {}
        self._terms: dict[object, Term] = {}
        self._cancelled: dict[tuple[Term, Term, Term], Term] = {}
        self._substitutions: dict[tuple[tuple[Term, Term], ...], dict[Term, Term]] = {}

    def fresh(self, scalar: Scalar) -> Term:
        bit = 1 << len(self.variable)
        term = self.variable[bit] = self._terms[bit] = Term(len(self._terms), None, scalar)
        term.variables = term.top = term.masks = bit
        return term

    def constant(self, scalar: Scalar, number: int) -> Term:
        key = (scalar, number % scalar.modulus)
        if key not in self._terms:
            self._terms[key] = Term(len(self._terms), None, scalar)
            self._terms[key].offset = key[1]
        return self._terms[key]

    def sum(
        self, ring: Op, scalar: Scalar, multiples: Iterable[tuple[Term, int]], offset: int = 0
    ) -> Term:
        """The sum of multiples of any terms."""
        xor = ring is Op.XOR
        modulus = 2 if xor else scalar.modulus
        parts: dict[Term, int] = {}
        for term, factor in multiples:
            if term.op is ring:
                for atom, coefficient in zip(term.args, term.coefficients, strict=True):
                    parts[atom] = (parts.get(atom, 0) + coefficient * factor) % modulus
            elif term.variables:
                parts[term] = (parts.get(term, 0) + factor) % modulus
                continue
            offset = offset ^ term.offset * (factor & 1) if xor else offset + term.offset * factor
        self.meter.spend(5 + len(parts))
        atoms = tuple(sorted([atom for atom, factor in parts.items() if factor], key=age))
        if not atoms:
            return self.constant(scalar, offset)
        coefficients = tuple([parts[atom] for atom in atoms])
        offset = offset if xor else offset % modulus
        if coefficients == (1,) and not offset:
            return atoms[0]
        key = (xor, atoms, coefficients, offset)
        if (known := self._terms.get(key)) is not None:
            return known
        term = self._terms[key] = Term(len(self._terms), ring, scalar, atoms)
        top = nested = units = 0
        for atom, coefficient in zip(atoms, coefficients, strict=True):
            if atom.op is not None:
                nested |= atom.variables
            else:
                top |= atom.variables
                if xor or gcd(coefficient, modulus) == 1:
                    units |= atom.variables
        term.coefficients, term.offset = coefficients, offset
        term.variables, term.top, term.nested, term.masks = (
            top | nested,
            top,
            nested,
            units & ~nested,
        )
        return term

    def xor(self, *terms: Term) -> Term:
        return self.sum(Op.XOR, terms[0].type, [(term, 1) for term in terms])

    def apply(self, op: Op, scalar: Scalar, args: Sequence[Term]) -> Term:
        if not variables_of(args):
            function = evaluator(op, scalar, args[0].type, len(args))
            return self.constant(scalar, function(*(arg.offset for arg in args)))
        match ON_ONE_BIT.get(op, op) if scalar == BIT else op:
            case Op.COPY:
                return args[0]
            case Op.RESIZE | Op.EXTEND if args[0].type == scalar:
                return args[0]
            case Op.XOR:
                return self.xor(*args)
            case Op.NOT:
                return self.xor(args[0], self.constant(scalar, -1))
            case Op.AND:
                return self.product(Op.XOR, *args)
            case Op.OR:
                return self.xor(*args, self.product(Op.XOR, *args))
            case Op.ADD | Op.SUB:
                return self.sum(
                    Op.ADD, scalar, [(args[0], 1), (args[1], 1 if op is Op.ADD else -1)]
                )
            case Op.NEG:
                return self.sum(Op.ADD, scalar, [(args[0], -1)])
            case Op.MUL:
                return self.product(Op.ADD, *args)
            case Op.SELECT if not args[0].variables:
                return args[1] if args[0].offset else args[2]
        return self._operation(op, scalar, tuple(args))

    def product(self, ring: Op, left: Term, right: Term) -> Term:
        """Offsets and lone coefficients are multiplied out; sums are not."""
        scalar = left.type
        for a, b in ((left, right), (right, left)):
            parts, offset = a.parts(ring)
            if ring is Op.XOR and offset not in (0, scalar.modulus - 1):
                continue
            if not parts:
                return self.sum(ring, scalar, [(b, offset)])
            if a.op is ring and (offset or len(parts) == 1):
                rest, factor = (
                    (self.sum(ring, scalar, parts.items()), 1) if offset else parts.popitem()
                )
                return self.sum(ring, scalar, [(self.product(ring, rest, b), factor), (b, offset)])
        if left is right and ring is Op.XOR:
            return left
        return self._operation(PRODUCT_OF[ring], scalar, tuple(sorted((left, right), key=age)))

    def _operation(self, op: Op, scalar: Scalar, args: tuple[Term, ...]) -> Term:
        self.meter.spend(5)
        key = (op, scalar, args)
        if key not in self._terms:
            term = self._terms[key] = Term(len(self._terms), op, scalar, args)
            term.variables = term.nested = variables_of(args)
        return self._terms[key]

    def cancel(self, row: Term, pivot: Term, atom: Term) -> Term:
        """`row` less the multiple of `pivot` that removes `atom`, or `row` if there is none."""
        key = (row, pivot, atom)
        result = self._cancelled.get(key)
        if result is None:
            result = self._cancelled[key] = self._cancel(row, pivot, atom)
        return result

    def _cancel(self, row: Term, pivot: Term, atom: Term) -> Term:
        ring = ring_of(row if pivot is atom else pivot)
        factor, unit = _coefficient(row, ring, atom), _coefficient(pivot, ring, atom)
        modulus = 2 if ring is Op.XOR else row.type.modulus
        if not factor or gcd(unit, modulus) != 1:
            return row
        return self.sum(ring, row.type, [(row, 1), (pivot, -factor * pow(unit, -1, modulus))])

    def solve(self, total: Term, mask: Term) -> Term:
        """What to put for `mask` so that the sum `total` becomes `mask`."""
        ring = ring_of(total)
        inverse = pow(_coefficient(total, ring, mask), -1, total.type.modulus)
        return self.sum(ring, total.type, [(mask, 1 + inverse), (total, -inverse)])

    def substitute(self, rows: Iterable[Term], values: Mapping[Term, Term]) -> Rows:
        """Replaces variables, all at once."""
        key = tuple(values.items())
        done = self._substitutions.get(key)
        if done is None:
            done = self._substitutions[key] = dict(values)
        replaced = variables_of(values)
        return tuple([self._rebuilt(row, replaced, done) for row in rows])

    def _rebuilt(self, term: Term, replaced: int, done: dict[Term, Term]) -> Term:
        if not term.variables & replaced:
            return term
        if term not in done:
            done[term] = self.with_args(term, [self._rebuilt(a, replaced, done) for a in term.args])
        return done[term]

    def with_args(self, term: Term, args: Sequence[Term]) -> Term:
        if term.op is None or tuple(args) == term.args:
            return term
        if term.is_sum:
            multiples = zip(args, term.coefficients, strict=True)
            return self.sum(term.op, term.type, multiples, term.offset)
        return self.apply(term.op, term.type, args)


def ring_of(term: Term) -> Op:
    return Op.XOR if term.op is Op.XOR else additive(term.type)


def _coefficient(term: Term, ring: Op, atom: Term) -> int:
    if term.op is ring and atom in term.args:
        return term.coefficients[term.args.index(atom)]
    return int(term is atom)
