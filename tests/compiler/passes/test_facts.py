"""What is inferred about a result must hold for every operand that the facts allow."""

import random
from itertools import product

import pytest

from maskc.compiler.ir.ops import SHIFTS, Op, evaluator, signed
from maskc.compiler.ir.types import BIT, Word
from maskc.compiler.passes.analysis import facts
from maskc.compiler.passes.rewriting.division import reciprocal

WORD = Word(5)
UNARY = [Op.NEG, Op.NOT, Op.POPCOUNT, Op.CLZ, Op.RESIZE, Op.EXTEND]
BINARY = [Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.EQ, Op.LTU, Op.LTS, Op.DIVU, Op.REMU]


def allows(known, bits):
    inside = (bits - known.low) % known.modulus <= known.high - known.low
    return inside and not bits & ~known.maybe and not known.surely & ~bits


def some_values(rng):
    """A few values, and the facts that their intervals and bits join to."""
    centre = rng.choice([0, 0, 16, rng.randrange(32)])
    values = {
        (centre + rng.randint(-4, 4) * rng.choice([1, 1, 4])) % 32 for _ in range(rng.randint(1, 3))
    }
    known = facts.exactly(WORD, min(values))
    for value in sorted(values):
        known = facts.either(WORD, known, facts.exactly(WORD, value))
    assert all(allows(known, value) for value in values)
    return known, [value for value in range(32) if allows(known, value)]


@pytest.mark.parametrize("op", [*UNARY, *BINARY, *sorted(SHIFTS, key=str)], ids=str)
def test_inference_is_sound(op):
    rng = random.Random(op.value)
    for _ in range(150):
        width = {Op.RESIZE: rng.choice([3, 8]), Op.EXTEND: 8}.get(op, 5)
        result = BIT if op in (Op.EQ, Op.LTU, Op.LTS) else Word(width)
        (a, a_values), (b, b_values) = some_values(rng), some_values(rng)
        arity = 1 if op in UNARY else 2
        known = facts.infer(op, result, [a, b][:arity])
        compute = evaluator(op, result, WORD, arity)
        for x in a_values:
            for y in (y for y in b_values if y or op not in (Op.DIVU, Op.REMU)):
                bits = compute(*(x, y)[:arity])
                assert allows(known, bits)
                assert known.unsigned[0] <= bits <= known.unsigned[1]
                assert known.signed[0] <= signed(bits, result.width) <= known.signed[1]


@pytest.mark.parametrize("divisor", [3, 7, 10, 62, 3329])
def test_a_reciprocal_divides_exactly(divisor):
    largest = 20_000
    factor, shift = reciprocal(divisor, largest)
    assert all(x * factor >> shift == x // divisor for x in range(largest + 1))


@pytest.mark.parametrize("op", [Op.LTU, Op.LTS], ids=str)
def test_the_outcome_of_a_comparison_leaves_every_possible_pair(op):
    rng, less = random.Random(op.value), evaluator(op, BIT, WORD, 2)
    for _ in range(300):
        (a, a_values), (b, b_values) = some_values(rng), some_values(rng)
        for x, y in product(a_values, b_values):
            left, right = facts.ordered(op, WORD, bool(less(x, y)), a, b)
            assert allows(left, x) and allows(right, y)
