"""Proves a miter by the leaf verifier's rules, where carries defeat polynomials and z3.

A difference here shows nothing.
"""

from maskc.compiler.ir.ops import Op
from maskc.verify.equivalence.miter import Miter
from maskc.verify.leaf.affine import AffineBits
from maskc.verify.leaf.encodings import Bits, Words
from maskc.verify.leaf.meter import Exhausted, Meter
from maskc.verify.leaf.model import Model
from maskc.verify.leaf.terms import Algebra

_GIVING_UP = (Exhausted, RecursionError, ZeroDivisionError)


def proves_on_words(miter: Miter, budget: int) -> bool:
    """Goubin's identity folds a conversion back into its input, at any width."""
    if not any(s.op is Op.XOR for s in miter.steps):
        return False
    try:
        model = Model(miter.circuit, Words(Algebra(Meter(budget))))
    except _GIVING_UP:
        return False
    return all(model.terms(a) == model.terms(b) for a, b in miter.pairs)


def proves_on_bits(miter: Miter, budget: int) -> bool:
    """The masks of an adder cancel in each bit, which leaves a decision diagram of the secrets."""
    if not Bits.suits(miter.circuit):
        return False
    try:
        model = Model(miter.circuit, Bits(Algebra(Meter(budget))))
        differences = tuple(
            model.algebra.xor(*bits)
            for a, b in miter.pairs
            for bits in zip(model.terms(a), model.terms(b), strict=True)
        )
        affine = AffineBits(model, model.randoms | model.shares)
        return all(map(affine.is_zero, model.over_secrets(differences, model.inputs)))
    except _GIVING_UP:
        return False
