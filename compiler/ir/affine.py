"""Indices as sums of multiples, for whatever asks where an access or a loop reads and writes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.types import INDEX, Scalar

Term = TypeVar("Term")
_LINEAR = frozenset({Op.COPY, Op.ADD, Op.SUB, Op.NEG, Op.MUL, Op.SHL})


def _wrapped(number: int, width: int) -> int:
    return signed(number % (1 << width), width) if width else number


@dataclass(frozen=True)
class Affine(Generic[Term]):
    """A constant plus multiples of terms. No multiple is zero."""

    terms: dict[Term, int] = field(default_factory=dict)
    constant: int = 0
    width: int = INDEX.width
    """Its numbers are signed and wrap at this many bits. With 0 they are exact."""

    def plus(self, other: Affine[Term], factor: int = 1) -> Affine[Term]:
        terms, width = dict(self.terms), self.width
        for term, multiple in other.terms.items():
            terms[term] = _wrapped(terms.get(term, 0) + factor * multiple, width)
            if not terms[term]:
                del terms[term]
        return Affine(terms, _wrapped(self.constant + factor * other.constant, width), width)

    def times(self, factor: int) -> Affine[Term]:
        return Affine[Term](width=self.width).plus(self, factor)


def constant(number: int, width: int = INDEX.width) -> Affine[Term]:
    return Affine({}, _wrapped(number, width), width)


def computed(
    s: ir.Compute, form: Callable[[ir.Value], Affine[Term] | None], word: Scalar = INDEX
) -> Affine[Term] | None:
    """The result, given the form of each operand. None if it is no affine public `word`."""
    if s.op not in _LINEAR or s.result.type != word or any(v.secret for v in (s.result, *s.args)):
        return None
    a, last = form(s.args[0]), s.args[-1]
    if a and s.op is Op.SHL and isinstance(last, ir.Const) and 0 <= last.bits < INDEX.width:
        return a.times(1 << last.bits)
    if a is None or s.op is Op.SHL or (b := form(last)) is None:
        return None
    match s.op:
        case Op.COPY | Op.NEG:
            return a.times(1 if s.op is Op.COPY else -1)
        case Op.ADD | Op.SUB:
            return a.plus(b, 1 if s.op is Op.ADD else -1)
    if a.terms and b.terms:
        return None
    return b.times(a.constant) if b.terms else a.times(b.constant)
