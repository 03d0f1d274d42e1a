"""Each bit of a word as a sum over GF(2) of *atoms*, which are numbered bits of other words."""

from collections.abc import Sequence
from functools import reduce
from operator import xor

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import SHIFTS, Op, field_product
from maskc.compiler.passes.lookups.routines import Table
from maskc.compiler.passes.lookups.span import ones

Bit = frozenset[int]
Bits = list[Bit]

ONE_ATOM = -1
ZERO: Bit = frozenset()
ONE: Bit = frozenset({ONE_ATOM})


def constant(number: int, width: int) -> Bits:
    return [ONE if number >> j & 1 else ZERO for j in range(width)]


def number_of(bits: Bits) -> int | None:
    if all(bit <= ONE for bit in bits):
        return sum(1 << j for j, bit in enumerate(bits) if bit)
    return None


def linear(s: ir.Compute, args: Sequence[Bits]) -> Bits | None:
    """The result, if for these operands the operation is affine."""
    a, b, width = args[0], args[-1], s.result.type.width
    match s.op:
        case Op.XOR:
            return list(map(xor, a, b))
        case Op.NOT:
            return [bit ^ ONE for bit in a]
        case Op.COPY | Op.RESIZE | Op.EXTEND:
            return (a + [a[-1] if s.op is Op.EXTEND else ZERO] * width)[:width]
        case Op.AND if all(x <= ONE or y <= ONE for x, y in zip(a, b, strict=True)):
            return [y if x == ONE else x if y == ONE else ZERO for x, y in zip(a, b, strict=True)]
        case Op.OR if all(x <= ONE or y <= ONE for x, y in zip(a, b, strict=True)):
            return [ONE if ONE in pair else xor(*pair) for pair in zip(a, b, strict=True)]
        case Op.ADD:
            return _without_carries([a, b])
        case Op.NEG if not any(a[1:]):
            return [a[0]] * width
        case Op.MUL if (factor := number_of(b)) is not None:
            return _without_carries([[ZERO] * width, *(_moved(Op.SHL, a, j) for j in ones(factor))])
        case Op.SELECT if (change := number_of(list(map(xor, args[1], b)))) is not None:
            return [bit ^ a[0] if change >> j & 1 else bit for j, bit in enumerate(b)]
        case Op.EQ:
            differing = {x ^ y for x, y in zip(a, b, strict=True)} - {ZERO}
            return [differing.pop() ^ ONE] if len(differing) == 1 else None
        case Op.LTU if number_of(b) == 1 << len(b) - 1:
            return [a[-1] ^ ONE]
        case Op.LTU if number_of(a) == (1 << len(a) - 1) - 1:
            return [b[-1]]
        case Op.GFMUL | Op.LOOKUP:
            return _by_columns(s, args)
    amount = number_of(b) if s.op in SHIFTS else None
    return None if amount is None else _moved(s.op, a, amount)


def _moved(op: Op, x: Bits, by: int) -> Bits:
    width = len(x)
    if op in (Op.ROTL, Op.ROTR):
        by = (by if op is Op.ROTR else -by) % width
        return x[by:] + x[:by]
    filling = [x[-1] if op is Op.SAR else ZERO] * min(by, width)
    return (filling + x)[:width] if op is Op.SHL else x[by:] + filling


def _without_carries(terms: list[Bits]) -> Bits | None:
    columns = list(zip(*terms, strict=True))
    if any(sum(map(bool, column)) > 1 for column in columns):
        return None
    return [reduce(xor, column) for column in columns]


def _by_columns(s: ir.Compute, args: Sequence[Bits]) -> Bits | None:
    """An affine table, a product with a constant, or a square: each bit adds a constant."""
    x, offset = args[0], 0
    if s.op is Op.LOOKUP:
        table = Table.of(s, (1 << len(x)) - 1, 0)
        if not table.is_affine:
            return None
        offset = table.entries[0]
        columns = [table.entries[1 << j] ^ offset for j in range(len(x))]
    else:
        x, other = args[:2] if number_of(x) is None else args[1::-1]
        factor, polynomial = number_of(other), number_of(args[2]) or 0
        if factor is None and x != other:
            return None
        factors = [1 << j if factor is None else factor for j in range(len(x))]
        columns = [field_product(1 << j, c, polynomial) for j, c in enumerate(factors)]
    result = constant(offset, s.result.type.width)
    for bit, column in zip(x, columns, strict=True):
        for j in ones(column):
            result[j] ^= bit
    return result
