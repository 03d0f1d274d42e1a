"""Each operation of the machine IR, as terms."""

from collections.abc import Sequence

from maskc.compiler.ir.ops import Op
from maskc.verify.isa.model import WORD, Primitive
from maskc.verify.machine.terms import Term, Terms

P = Primitive
_DIRECT = {
    Op.ADD: P.ADD, Op.SUB: P.SUB, Op.MUL: P.MUL, Op.AND: P.AND, Op.OR: P.OR, Op.XOR: P.XOR,
    Op.EQ: P.EQ, Op.LTU: P.LTU, Op.LTS: P.LTS, Op.SELECT: P.SELECT, Op.CLZ: P.CLZ,
    Op.DIVU: P.DIVU, Op.DIVS: P.DIVS,
}  # fmt: skip
_SHIFTS = {Op.SHL: P.SHL, Op.SHR: P.SHR, Op.SAR: P.SAR, Op.ROTR: P.ROR}
_REMAINDERS = {Op.REMU: P.DIVU, Op.REMS: P.DIVS}
_OTHERS = (Op.COPY, Op.OPAQUE, Op.NEG, Op.NOT, Op.MULADD, Op.ADD_LIMBS, Op.SUB_LIMBS)

OPERATIONS = frozenset({*_DIRECT, *_SHIFTS, *_REMAINDERS, *_OTHERS})


def results(terms: Terms, op: Op, args: Sequence[Term]) -> list[Term]:
    apply, a, b = terms.apply, args[0], args[-1]
    if op in _DIRECT:
        return [apply(_DIRECT[op], *args)]
    if op in _SHIFTS:
        # The amount is below 32, so this is the same as the processor's.
        return [apply(_SHIFTS[op], a, apply(P.AND, b, 0xFF if terms.core.thumb else 31))]
    if op in _REMAINDERS:
        return [apply(P.SUB, a, apply(P.MUL, apply(_REMAINDERS[op], a, b), b))]
    if op is Op.MULADD:
        product = apply(P.MUL, a, args[1])
        return [apply(P.ADD, apply(P.ADD, product, args[2]), b), apply(P.HIGH, *args)]
    if op in (Op.ADD_LIMBS, Op.SUB_LIMBS):
        return (_limbs if terms.core.carries else _compared_limbs)(terms, op is Op.SUB_LIMBS, args)
    return [apply(P.SUB, 0, a) if op is Op.NEG else apply(P.XOR, a, WORD) if op is Op.NOT else a]


def _limbs(terms: Terms, subtract: bool, args: Sequence[Term]) -> list[Term]:
    half, apply = len(args) // 2, terms.apply
    limbs: list[Term] = []
    carry = terms.constant(0)
    for a, b in zip(args[:half], args[half:], strict=True):
        if subtract and not limbs:
            limb, carry = apply(P.SUB, a, b), terms.opposite(apply(P.LTU, a, b))
        else:
            b = apply(P.XOR, b, WORD) if subtract else b
            limb, carry = apply(P.ADD, apply(P.ADD, a, b), carry), apply(P.CARRY, a, b, carry)
        limbs.append(limb)
    return limbs


def _compared_limbs(terms: Terms, subtract: bool, args: Sequence[Term]) -> list[Term]:
    """The same, in the steps that code takes on a core whose carries do not last."""
    half, apply = len(args) // 2, terms.apply
    limbs: list[Term] = []
    carry = terms.constant(0)
    for limb, other in zip(args[:half], args[half:], strict=True):
        addends, carry = (other, carry), terms.constant(0)
        for addend in (term for term in addends if term.constant != 0):
            total = apply(P.SUB if subtract else P.ADD, limb, addend)
            carry = apply(P.OR, carry, apply(P.LTU, limb if subtract else total, addend))
            limb = total
        limbs.append(limb)
    return limbs
