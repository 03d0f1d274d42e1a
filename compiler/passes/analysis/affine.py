"""Indices as sums of multiples, for whatever asks where a loop reads and writes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.types import INDEX

Term = TypeVar("Term")
_LINEAR = frozenset({Op.COPY, Op.ADD, Op.SUB, Op.NEG, Op.MUL, Op.SHL})


def _wrapped(number: int) -> int:
    return signed(number % INDEX.modulus, INDEX.width)


@dataclass(frozen=True)
class Affine(Generic[Term]):
    """A constant plus multiples of terms, modulo 2^32. No multiple is zero."""

    terms: dict[Term, int] = field(default_factory=dict)
    constant: int = 0

    def plus(self, other: Affine[Term], factor: int = 1) -> Affine[Term]:
        terms = dict(self.terms)
        for term, multiple in other.terms.items():
            terms[term] = _wrapped(terms.get(term, 0) + factor * multiple)
            if not terms[term]:
                del terms[term]
        return Affine(terms, _wrapped(self.constant + factor * other.constant))

    def times(self, factor: int) -> Affine[Term]:
        return Affine[Term]().plus(self, factor)


def constant(number: int) -> Affine[Term]:
    return Affine({}, _wrapped(number))


def computed(s: ir.Compute, form: Callable[[ir.Value], Affine[Term] | None]) -> Affine[Term] | None:
    """The result, given the form of each operand. None if it is no affine index."""
    if s.op not in _LINEAR or s.result.type != INDEX or any(v.secret for v in (s.result, *s.args)):
        return None
    a, b = form(s.args[0]), form(s.args[-1])
    if a is None or b is None:
        return None
    match s.op:
        case Op.COPY | Op.NEG:
            return a.times(1 if s.op is Op.COPY else -1)
        case Op.ADD | Op.SUB:
            return a.plus(b, 1 if s.op is Op.ADD else -1)
        case Op.MUL if not b.terms:
            return a.times(b.constant)
        case Op.MUL if not a.terms:
            return b.times(a.constant)
        case Op.SHL if not b.terms and 0 <= b.constant < INDEX.width:
            return a.times(1 << b.constant)
    return None
