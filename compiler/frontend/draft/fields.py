"""Binary fields: the type `gf<P>`, its product and its inverse."""

from functools import cache

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.draft.emitter import Emitter
from maskc.compiler.frontend.draft.types import ScalarType, shown
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op, field_product
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import INDEX, Word


def field(polynomial: int, at: Location) -> ScalarType:
    degree = polynomial.bit_length() - 1
    if polynomial < 0 or not 2 <= degree <= limits.FIELD_DEGREE:
        hint = f"give one of degree 2 to {limits.FIELD_DEGREE} with its top bit, like `gf<0x11b>`"
        raise InputError(f"{shown(polynomial)} is not the polynomial of a field", at, hint)
    if not _is_irreducible(polynomial):
        hint = "bit i is the coefficient of x^i, the top one included: x^4 + x + 1 is 0x13"
        raise InputError(f"the polynomial {polynomial:#x} is not irreducible", at, hint)
    return ScalarType(Word(degree), polynomial=polynomial)


@cache
def _is_irreducible(polynomial: int) -> bool:
    """Ben-Or's test: a factor of degree d would also divide x^(2^d) - x."""
    power = 0b10
    for _ in range((polynomial.bit_length() - 1) // 2):
        power = field_product(power, power, polynomial)
        if _common_factor(polynomial, power ^ 0b10) != 1:
            return False
    return True


def _common_factor(a: int, b: int) -> int:
    while b:
        while a.bit_length() >= b.bit_length():
            a ^= b << a.bit_length() - b.bit_length()
        a, b = b, a
    return a


def product(emit: Emitter, type: ScalarType, a: ir.Value, b: ir.Value) -> ir.Value:
    word, polynomial = type.scalar, type.polynomial
    if not emit.in_gadget:
        return emit.compute(Op.GFMUL, word, a, b, ir.const(Word(word.width + 1), polynomial))

    # A gadget is emitted as it is verified, so it gets the machine's own operations.
    def if_bit(x: ir.Value, position: int, term: ir.Value) -> ir.Value:
        top = emit.compute(Op.SHL, word, x, ir.const(INDEX, word.width - 1 - position))
        mask = emit.compute(Op.SAR, word, top, ir.const(INDEX, word.width - 1))
        return emit.compute(Op.AND, word, mask, term)

    total = if_bit(b, 0, a)
    for position in range(1, word.width):
        overflow = if_bit(a, word.width - 1, ir.const(word, polynomial))
        a = emit.compute(Op.XOR, word, emit.compute(Op.SHL, word, a, ir.const(INDEX, 1)), overflow)
        total = emit.compute(Op.XOR, word, total, if_bit(b, position, a))
    return total


def inverse(emit: Emitter, type: ScalarType, x: ir.Value) -> ir.Value:
    """In a small field it is a lookup. Else it is x^(2^n - 2), by Itoh and Tsujii's chain."""
    if type.scalar.modulus <= limits.TABLE_ENTRIES and not emit.in_gadget:
        table = emit.tables.get("inverse", type.scalar, _inverses(type.polynomial))
        return emit.load(emit.advanced(ir.Place(table), emit.compute(Op.RESIZE, emit.integer, x)))

    def squared(y: ir.Value, times: int) -> ir.Value:
        for _ in range(times):
            y = product(emit, type, y, y)
        return y

    power, ones = x, 1  # power is x^(2^ones - 1).
    for digit in f"{type.width - 1:b}"[1:]:
        power, ones = product(emit, type, squared(power, ones), power), 2 * ones
        if digit == "1":
            power, ones = product(emit, type, squared(power, 1), x), ones + 1
    return squared(power, 1)


@cache
def _inverses(polynomial: int) -> list[int]:
    """From the powers of a generator: the inverse of g^i is g^-i."""
    size, generator = 1 << polynomial.bit_length() - 1, 1
    powers = [1]
    while len(powers) < size - 1:
        generator, powers = generator + 1, [1]
        while (power := field_product(powers[-1], generator, polynomial)) != 1:
            powers.append(power)
    inverses = {power: powers[-i] for i, power in enumerate(powers)}
    return [inverses.get(x, 0) for x in range(size)]
