"""Local identities. Each rule returns an equal value, or None to leave the operation alone.

On additive shares only the rules of a ring apply: the others would ask for a conversion.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import DIVISIONS, Op
from maskc.compiler.ir.types import BIT, INDEX, Kind, Residue, Scalar, Word
from maskc.compiler.passes.analysis.facts import Facts


class Emitter(Protocol):
    """What these rules ask of the emitter, which in turn applies them."""

    def facts(self, value: ir.Value) -> Facts: ...
    def definition(self, value: ir.Value) -> ir.Compute | None: ...
    def op(self, op: Op, scalar: Scalar, *args: ir.Value, kind: Kind = ...) -> ir.Value: ...
    def unary(self, op: Op, a: ir.Value) -> ir.Value: ...
    def binary(self, op: Op, a: ir.Value, b: ir.Value | int) -> ir.Value: ...
    def shift(self, op: Op, a: ir.Value, amount: int) -> ir.Value: ...
    def bits(self, a: ir.Value, start: int, width: int) -> ir.Value: ...


Result = ir.Value | None


def simplify(
    out: Emitter, op: Op, scalar: Scalar, args: tuple[ir.Value, ...], kind: Kind
) -> Result:
    if op in (Op.CONVERT, Op.RELABEL) and args[0].type == scalar:
        return args[0] if args[0].kind is kind else None
    if op is Op.RELABEL and not args[0].secret:
        return out.op(Op.REDUCE if isinstance(scalar, Residue) else Op.LIFT, scalar, args[0])
    if op in _CASTS:
        return _CASTS[op](out, scalar, args[0])
    if op in (Op.EQ, Op.LTU, Op.LTS):
        return _comparison(out, op, scalar, *args)
    if op is Op.SHARE and not args[0].secret:
        return args[0] if constant(args[1]) == 0 else ir.const(scalar, 0)
    rule = _RULES.get(op)
    return rule(out, op, *args) if rule else None


def constant(value: ir.Value) -> int | None:
    return value.bits if isinstance(value, ir.Const) else None


def operands(out: Emitter, value: ir.Value, op: Op) -> tuple[ir.Value, ...] | None:
    made = out.definition(value)
    return made.args if made is not None and made.op is op else None


def _with_constant(out: Emitter, value: ir.Value, op: Op) -> tuple[ir.Value, int] | None:
    args = operands(out, value, op)
    return (args[0], args[1].bits) if args and isinstance(args[1], ir.Const) else None


def split_constant(out: Emitter, value: ir.Value, depth: int = 6) -> tuple[ir.Value, int]:
    """An index as a variable part plus a constant, so that neighbours share the variable part."""
    if isinstance(value, ir.Const):
        return ir.const(value.type, 0), value.bits
    made = out.definition(value)
    if made is None or depth == 0 or made.op not in (Op.ADD, Op.SUB, Op.MUL, Op.SHL):
        return value, 0
    (a, offset), b = split_constant(out, made.args[0], depth - 1), made.args[1]
    if made.op in (Op.ADD, Op.SUB):
        b, other = split_constant(out, b, depth - 1)
        offset += other if made.op is Op.ADD else -other
    elif isinstance(b, ir.Const):
        offset *= b.bits if made.op is Op.MUL else 1 << b.bits
    else:
        return value, 0
    return out.op(made.op, value.type, a, b), offset


def _has_bits(*values: ir.Value) -> bool:
    return isinstance(values[0].type, Word) and all(v.kind is not Kind.ARITH for v in values)


def _is_index(*values: ir.Value) -> bool:
    return values[0].type == INDEX and not any(value.secret for value in values)


def _add(out: Emitter, op: Op, a: ir.Value, b: ir.Value) -> Result:
    if constant(b) == 0:
        return a
    if _has_bits(a, b) and a.type == BIT:
        return out.binary(Op.XOR, a, b)
    if isinstance(b, ir.Const) and (inner := _with_constant(out, a, Op.ADD)):
        return out.binary(Op.ADD, inner[0], inner[1] + b.bits)
    return None


def _subtract(out: Emitter, op: Op, a: ir.Value, b: ir.Value) -> Result:
    if a is b:
        return ir.const(a.type, 0)
    if isinstance(b, ir.Const) and (b.bits == 0 or _is_index(a) or a.kind is Kind.BOOLEAN):
        return out.binary(Op.ADD, a, -b.bits)
    if constant(a) == 0:
        return out.unary(Op.NEG, b)
    if _has_bits(a, b) and a.type == BIT:
        return out.binary(Op.XOR, a, b)
    if (terms := operands(out, a, Op.ADD)) and b in terms:
        return terms[1 - terms.index(b)]
    if _is_index(a, b):
        (x, above), (y, below) = split_constant(out, a), split_constant(out, b)
        return ir.const(a.type, above - below) if x is y else None
    return None


def _negate(out: Emitter, op: Op, a: ir.Value) -> Result:
    if op is Op.NEG and a.type == BIT:
        return a
    inner = operands(out, a, op)
    return inner[0] if inner else None


def _multiply(out: Emitter, op: Op, a: ir.Value, b: ir.Value) -> Result:
    if constant(b) in (0, 1):
        return a if constant(b) else b
    if isinstance(a.type, Word) and isinstance(b, ir.Const) and b.bits.bit_count() == 1:
        return out.shift(Op.SHL, a, b.bits.bit_length() - 1)
    return None


def _xor(out: Emitter, op: Op, a: ir.Value, b: ir.Value) -> Result:
    if a is b:
        return ir.const(a.type, 0)
    if isinstance(b, ir.Const):
        if b.bits in (0, a.type.modulus - 1):
            return out.unary(Op.NOT, a) if b.bits else a
        if inner := _with_constant(out, a, Op.XOR):
            return out.binary(Op.XOR, inner[0], inner[1] ^ b.bits)
    for x, y in ((a, b), (b, a)):
        if (terms := operands(out, x, Op.XOR)) and y in terms:
            return terms[1 - terms.index(y)]
    return None


def _and(out: Emitter, op: Op, a: ir.Value, b: ir.Value) -> Result:
    for x, y in ((a, b), (b, a)):
        if x is y or not out.facts(x).maybe & ~out.facts(y).surely:
            return x
    if isinstance(b, ir.Const) and (inner := _with_constant(out, a, Op.AND)):
        return out.binary(Op.AND, inner[0], inner[1] & b.bits)
    if isinstance(b, ir.Const) and (terms := operands(out, a, Op.XOR)):
        for kept, dropped in (terms, terms[::-1]):
            if not out.facts(dropped).maybe & b.bits:
                return out.binary(Op.AND, kept, b)
    return None


def _or(out: Emitter, op: Op, a: ir.Value, b: ir.Value) -> Result:
    if a is b:
        return a
    return None if out.facts(a).maybe & out.facts(b).maybe else out.binary(Op.XOR, a, b)


def _shift(out: Emitter, op: Op, a: ir.Value, amount: ir.Value) -> Result:
    width = a.type.width
    if op is Op.SAR and out.facts(a).nonnegative:
        return out.op(Op.SHR, a.type, a, amount)
    if not isinstance(amount, ir.Const):
        return None
    by = min(amount.bits, width - 1 if op is Op.SAR else width)
    if by in (0, width):
        return ir.const(a.type, 0) if by else a
    if by != amount.bits or amount.type != INDEX:
        return out.shift(op, a, by)
    if inner := _with_constant(out, a, op):
        return out.shift(op, inner[0], inner[1] + by)
    inner = _with_constant(out, a, Op.SHL) if op is Op.SHR else None
    if inner and out.facts(inner[0]).maybe << inner[1] < a.type.modulus:
        return out.shift(Op.SHL if inner[1] > by else Op.SHR, inner[0], abs(inner[1] - by))
    return None


def _rotate(out: Emitter, op: Op, a: ir.Value, amount: ir.Value) -> Result:
    if not isinstance(amount, ir.Const):
        return a if a.type == BIT else None
    by = (amount.bits if op is Op.ROTR else -amount.bits) % a.type.width
    if by == 0:
        return a
    if inner := _with_constant(out, a, Op.ROTR):
        return out.shift(Op.ROTR, inner[0], inner[1] + by)
    if op is Op.ROTR and by == amount.bits and amount.type == INDEX:
        return None
    return out.shift(Op.ROTR, a, by)


def _divide(out: Emitter, op: Op, a: ir.Value, b: ir.Value) -> Result:
    if op in (Op.DIVS, Op.REMS):
        if out.facts(a).nonnegative and out.facts(b).nonnegative:
            return out.binary(Op.DIVU if op is Op.DIVS else Op.REMU, a, b)
        return None
    if op is Op.REMU and out.facts(a).largest < out.facts(b).unsigned[0]:
        return a
    if isinstance(b, ir.Const) and b.bits.bit_count() == 1:
        if op is Op.REMU:
            return out.binary(Op.AND, a, b.bits - 1)
        return out.shift(Op.SHR, a, b.bits.bit_length() - 1)
    return None


def _select(out: Emitter, op: Op, condition: ir.Value, a: ir.Value, b: ir.Value) -> Result:
    if a is b or isinstance(condition, ir.Const):
        return b if constant(condition) == 0 else a
    if inverse := operands(out, condition, Op.NOT):
        return out.op(op, a.type, inverse[0], b, a)
    if (constant(a), constant(b)) == (1, 0) and a.type == condition.type:
        return condition
    return None


def _comparison(out: Emitter, op: Op, scalar: Scalar, a: ir.Value, b: ir.Value) -> Result:
    if a is b:
        return ir.const(scalar, op is Op.EQ)
    if op is Op.EQ and a.type == BIT:
        return out.unary(Op.NOT, out.binary(Op.XOR, a, b))
    if op is Op.LTS and out.facts(a).nonnegative and out.facts(b).nonnegative:
        return out.op(Op.LTU, scalar, a, b)
    if op is Op.LTS and constant(b) == 0 and a.secret:
        return out.bits(a, out.facts(a).signed_bits - 1, 1) if scalar == BIT else None
    return None


def _resize(out: Emitter, scalar: Scalar, a: ir.Value) -> Result:
    if a.type == scalar:
        return a
    made = out.definition(a)
    if made is None or made.op not in (Op.RESIZE, Op.EXTEND):
        return None
    (source,) = made.args
    if scalar.width <= a.type.width:
        op = made.op if scalar.width > source.type.width else Op.RESIZE
        return out.op(op, scalar, source)
    lossless = out.facts(source).largest < a.type.modulus
    if made.op is Op.RESIZE and lossless and not source.secret | a.secret:
        return out.op(Op.RESIZE, scalar, source)
    if made.op is Op.RESIZE and source.type.width <= a.type.width:
        return out.op(Op.RESIZE, scalar, source)
    return None


def _extend(out: Emitter, scalar: Scalar, a: ir.Value) -> Result:
    if out.facts(a).nonnegative or a.type == scalar:
        return out.op(Op.RESIZE, scalar, a)
    inner = operands(out, a, Op.EXTEND)
    return out.op(Op.EXTEND, scalar, inner[0]) if inner else None


def _reduce(out: Emitter, scalar: Scalar, a: ir.Value) -> Result:
    wider = operands(out, a, Op.RESIZE)
    if wider and wider[0].type.width < a.type.width:
        return out.op(Op.REDUCE, scalar, wider[0])
    inner = operands(out, a, Op.LIFT)
    return inner[0] if inner and inner[0].type == scalar else None


def _reduce_signed(out: Emitter, scalar: Scalar, a: ir.Value) -> Result:
    return out.op(Op.REDUCE, scalar, a) if out.facts(a).nonnegative else None


_CASTS: dict[Op, Callable[[Emitter, Scalar, ir.Value], Result]] = {
    Op.COPY: lambda out, scalar, a: a,
    Op.RESIZE: _resize,
    Op.EXTEND: _extend,
    Op.REDUCE: _reduce,
    Op.REDUCE_SIGNED: _reduce_signed,
}

_RULES: dict[Op, Callable[..., Result]] = {
    Op.ADD: _add,
    Op.SUB: _subtract,
    Op.NEG: _negate,
    Op.NOT: _negate,
    Op.MUL: _multiply,
    Op.XOR: _xor,
    Op.AND: _and,
    Op.OR: _or,
    Op.SELECT: _select,
    **dict.fromkeys((Op.SHL, Op.SHR, Op.SAR), _shift),
    **dict.fromkeys((Op.ROTL, Op.ROTR), _rotate),
    **dict.fromkeys(DIVISIONS, _divide),
}
