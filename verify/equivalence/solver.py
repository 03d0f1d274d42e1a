"""Decides a miter with z3's bit vectors. Its resource limit makes giving up deterministic."""

import operator
from collections.abc import Callable
from typing import Any

import z3

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import smt
from maskc.compiler.ir.ops import SHIFTS, Op
from maskc.compiler.ir.types import Residue, Scalar
from maskc.verify.equivalence.miter import Miter

Term = Any

_WORDS: dict[Op, Callable[..., Term]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.NEG: operator.neg,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.NOT: operator.invert,
    Op.DIVU: z3.UDiv,
    Op.REMU: z3.URem,
    Op.DIVS: operator.truediv,
    Op.REMS: z3.SRem,
}
_TESTS: dict[Op, Callable[..., Term]] = {Op.EQ: operator.eq, Op.LTU: z3.ULT, Op.LTS: operator.lt}


class Undecided(Exception):
    pass


@smt.deferred_interrupt()
def counterexample(miter: Miter, resources: int) -> dict[ir.Value, int] | None:
    """Values of the variables for which the ends differ, or None if there are none."""
    context = z3.Context()  # A shared one would let earlier questions steer this one.
    solver = smt.solver("QF_BV", resources, context)
    terms = {v: z3.BitVec(f"v{i}", v.type.width, context) for i, v in enumerate(miter.variables)}
    solver.add([z3.ULE(term, value.type.modulus - 1) for value, term in terms.items()])

    def term(value: ir.Value) -> Term:
        if isinstance(value, ir.Const):
            return z3.BitVecVal(value.bits, value.type.width, context)
        return terms[value]

    for s in miter.steps:
        terms[s.result] = meaning(s.op, s.result.type, [term(arg) for arg in s.args])
    solver.add(z3.Or([term(a) != term(b) for a, b in miter.pairs], context))
    answer = solver.check()
    if answer == z3.unknown:
        raise Undecided
    if answer == z3.unsat:
        return None
    model = solver.model()
    return {v: model.eval(terms[v], model_completion=True).as_long() for v in miter.variables}


def meaning(op: Op, scalar: Scalar, args: list[Term]) -> Term:
    a, width = args[0], scalar.width
    if op is Op.SELECT:
        return z3.If(a == 1, args[1], args[2])
    if op in _TESTS:
        return z3.If(_TESTS[op](*args), z3.BitVecVal(1, 1, a.ctx), 0)
    if op in (Op.COPY, Op.LIFT, Op.RESIZE, Op.REVEAL, Op.REFRESH, Op.CONVERT, Op.OPAQUE):
        return _resized(a, width)
    if isinstance(scalar, Residue):
        return _resized(_modular(op, args, scalar), width)
    if op in SHIFTS:
        return _shifted(op, a, args[1])
    if op in _WORDS:
        return _WORDS[op](*args)
    return _on_bits(op, a, width)


def _resized(a: Term, width: int) -> Term:
    return z3.Extract(width - 1, 0, a) if a.size() >= width else z3.ZeroExt(width - a.size(), a)


def _modular(op: Op, args: list[Term], scalar: Residue) -> Term:
    q, width = scalar.modulus, max(args[0].size(), scalar.width) + 2
    if op is Op.REDUCE_SIGNED:
        return z3.SignExt(width - args[0].size(), args[0]) % q
    a, b = (_resized(arg, width * (2 if op is Op.MUL else 1)) for arg in (args[0], args[-1]))
    if op in (Op.REDUCE, Op.MUL):
        return z3.URem(a * b if op is Op.MUL else a, q)
    total = {Op.ADD: a + b, Op.SUB: a + q - b, Op.NEG: q - a}[op]
    return z3.If(z3.ULT(total, q), total, total - q)


def _shifted(op: Op, a: Term, amount: Term) -> Term:
    width = a.size()
    wide = max(width, amount.size()) + 1
    amount = _resized(amount, wide)
    if op in (Op.ROTL, Op.ROTR):
        rotate = z3.RotateLeft if op is Op.ROTL else z3.RotateRight
        return rotate(a, _resized(z3.URem(amount, width), width))
    if op is Op.SAR:
        return _resized(z3.SignExt(wide - width, a) >> amount, width)
    a = _resized(a, wide)
    return _resized(a << amount if op is Op.SHL else z3.LShR(a, amount), width)


def _on_bits(op: Op, a: Term, width: int) -> Term:
    if op is Op.EXTEND:
        return z3.SignExt(width - a.size(), a)
    if op not in (Op.POPCOUNT, Op.CLZ):
        raise Undecided
    count = z3.BitVecVal(width if op is Op.CLZ else 0, width, a.ctx)
    for i in range(width):
        count = z3.If(z3.Extract(i, i, a) == 1, width - 1 - i if op is Op.CLZ else count + 1, count)
    return count
