"""Operations on numbers of several limbs, lowest first. Callers clear what lies above the width."""

from functools import reduce
from itertools import pairwise

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import INDEX
from maskc.compiler.passes.rewriting.algebra import constant
from maskc.compiler.passes.rewriting.emitter import Emitter, index

Limbs = list[ir.Value]

_MAX_CARRY_CHAIN = 4


def _zero(like: ir.Value) -> ir.Value:
    return ir.const(like.type, 0)


def add(out: Emitter, op: Op, a: Limbs, b: Limbs) -> Limbs:
    """ADD or SUB."""
    if len(a) == 1:
        return [out.binary(op, a[0], b[0])]
    if constant(b[0]) == 0 or (op is Op.ADD and constant(a[0]) == 0):
        return [out.binary(op, a[0], b[0]), *add(out, op, a[1:], b[1:])]
    if len(a) <= _MAX_CARRY_CHAIN:
        return list(out.several(Op.ADD_LIMBS if op is Op.ADD else Op.SUB_LIMBS, len(a), *a, *b))
    total: Limbs = []
    carry: ir.Value = ir.const(a[0].type, op is Op.SUB)
    for x, y in zip(a, b, strict=True):
        term = y if op is Op.ADD else out.unary(Op.NOT, y)
        low, carry = _multiply_add(out, x, ir.const(x.type, 1), term, carry)
        total.append(low)
    return total


def _multiply_add(out: Emitter, *args: ir.Value, low_only: bool = False) -> tuple[ir.Value, ...]:
    a, b, c, d = (out.facts(arg).largest for arg in args)
    if low_only or a * b + c + d < args[0].type.modulus:
        product = out.binary(Op.MUL, args[0], args[1])
        return out.binary(Op.ADD, out.binary(Op.ADD, product, args[2]), args[3]), _zero(product)
    if out.pinned and 1 in map(constant, args[:2]):
        # A product by one would put a bare operand, which has another label, where the sum goes.
        total = [out.binary(Op.MUL, args[0], args[1]), _zero(args[0])]
        for term in args[2:]:
            total = add(out, Op.ADD, total, [term, _zero(term)])
        return tuple(total)
    return out.several(Op.MULADD, 2, *args)


def multiply(out: Emitter, a: Limbs, b: Limbs) -> Limbs:
    total = [_zero(a[0])] * len(a)
    for i, x in enumerate(a):
        carry = _zero(x)
        for j, y in enumerate(b[: len(a) - i]):
            top = i + j == len(a) - 1
            total[i + j], carry = _multiply_add(out, x, y, total[i + j], carry, low_only=top)
    return total


def window(out: Emitter, limbs: Limbs, start: int, count: int, fill: ir.Value) -> Limbs:
    """`count` limbs from bit `start`, which may be negative. `fill` continues above the top."""
    size = fill.type.width
    first, shift = divmod(start, size)

    def limb(i: int) -> ir.Value:
        return _zero(fill) if i < 0 else limbs[i] if i < len(limbs) else fill

    def joined(i: int) -> ir.Value:
        if i == len(limbs) - 1 and constant(fill) != 0:
            return out.shift(Op.SAR, limb(i), shift)
        high = out.shift(Op.SHL, limb(i + 1), size - shift)
        return out.binary(Op.XOR, out.shift(Op.SHR, limb(i), shift), high)

    return [joined(i) if shift and i < len(limbs) else limb(i) for i in range(first, first + count)]


def sign_extended(out: Emitter, limbs: Limbs, width: int) -> tuple[Limbs, ir.Value]:
    """The limbs with the sign copied up to their end, and a limb of sign bits."""
    size = limbs[0].type.width
    spare = len(limbs) * size - width
    top = out.shift(Op.SAR, out.shift(Op.SHL, limbs[-1], spare), spare)
    return [*limbs[:-1], top], out.shift(Op.SAR, top, size - 1)


def select(out: Emitter, condition: ir.Value, a: Limbs, b: Limbs) -> Limbs:
    return [out.op(Op.SELECT, x.type, condition, x, y) for x, y in zip(a, b, strict=True)]


def equal(out: Emitter, a: Limbs, b: Limbs) -> ir.Value:
    if len(a) == 1:
        return out.op(Op.EQ, INDEX, a[0], b[0])
    differences = (out.binary(Op.XOR, x, y) for x, y in zip(a, b, strict=True))
    any_bit = reduce(lambda x, y: out.binary(Op.OR, x, y), differences)
    return out.op(Op.EQ, INDEX, any_bit, _zero(any_bit))


def less(out: Emitter, a: Limbs, b: Limbs) -> ir.Value:
    below = out.op(Op.LTU, INDEX, a[-1], b[-1])
    if len(a) == 1:
        return below
    tied = out.binary(Op.AND, equal(out, a[-1:], b[-1:]), less(out, a[:-1], b[:-1]))
    return out.binary(Op.XOR, below, tied)


def shift(out: Emitter, op: Op, limbs: Limbs, amount: Limbs) -> Limbs:
    """SHL or SHR by a run-time amount: within the limbs, then by whole limbs."""
    size, zero = limbs[0].type.width, _zero(limbs[0])
    low = out.resize(amount[0], 32)
    within = out.binary(Op.AND, low, size - 1)
    back = Op.SHR if op is Op.SHL else Op.SHL
    source = limbs if op is Op.SHL else limbs[::-1]
    moved = [out.op(op, zero.type, source[0], within)]
    for previous, limb in pairwise(source):
        rest = out.binary(Op.XOR, within, size - 1)
        spilled = out.op(back, zero.type, out.shift(back, previous, 1), rest)
        moved.append(out.binary(Op.XOR, out.op(op, zero.type, limb, within), spilled))
    stages = (len(limbs) - 1).bit_length()
    for stage in range(stages):
        taken = out.binary(Op.AND, out.shift(Op.SHR, low, size.bit_length() - 1 + stage), index(1))
        moved = select(out, taken, ([zero] * (1 << stage) + moved)[: len(moved)], moved)
    bound: Limbs = [ir.const(amount[0].type, size << stages), *map(_zero, amount[1:])]
    moved = select(out, less(out, amount, bound), moved, [zero] * len(moved))
    return moved if op is Op.SHL else moved[::-1]
