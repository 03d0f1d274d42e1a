"""Recognises a table B(1 / A(x)), for affine A and B, and inverts in a tower of fields.

Over a subfield K of half the degree, y has two coordinates h and l. Its norm N lies in K, and is
h l up to linear terms; and 1 / y is linear in h / N and l / N. That makes three products in K and
one inversion there: 3 * 9 + 5 = 32 ANDs for a byte, as in "A Very Compact S-box for AES".
"""

import random
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import xor

from maskc.compiler.passes.lookups.circuit import Product
from maskc.compiler.passes.lookups.search import Search
from maskc.compiler.passes.lookups.span import Span, truth_table

_TOWERS = 24
"""All need the same ANDs. Of this many, the best has about a tenth fewer XORs than the mean."""


class _Field:
    """GF(2^degree). `powers` are those of a generator."""

    def __init__(self, degree: int) -> None:
        self.degree, self.size = degree, 1 << degree
        polynomial, self.powers = self.size - 1, [1]
        while len(self.powers) < self.size - 1:
            polynomial, self.powers = polynomial + 2, [1]
            while (power := min(self.powers[-1] << 1, self.powers[-1] << 1 ^ polynomial)) != 1:
                self.powers.append(power)
        self._logs = {power: log for log, power in enumerate(self.powers)}

    def times(self, a: int, b: int) -> int:
        return a and b and self.powers[(self._logs[a] + self._logs[b]) % (self.size - 1)]

    def power(self, a: int, exponent: int) -> int:
        return a and self.powers[self._logs[a] * exponent % (self.size - 1)]

    def subfield(self, degree: int) -> list[int]:
        """Without its zero."""
        return self.powers[:: (self.size - 1) // ((1 << degree) - 1)]

    def traces(self, degree: int) -> dict[int, int]:
        """Of each element of that subfield."""
        elements = [0, *self.subfield(degree)]
        return {a: reduce(xor, (self.power(a, 1 << i) for i in range(degree))) for a in elements}


def towers(entries: Sequence[int]) -> Iterator[list[Product]]:
    """The ANDs of several circuits for the table, or none if it is no inversion."""
    degree = len(entries).bit_length() - 1
    if degree % 2 or degree < 6 or len(set(entries)) < len(entries):
        return
    field = _Field(degree)
    if (elements := _inverted_elements(field, entries)) is not None:
        generator = random.Random(0)
        for _ in range(_TOWERS if degree <= 8 else 1):
            yield _tower(field, elements, generator)


def _inverted_elements(field: _Field, entries: Sequence[int]) -> list[int] | None:
    """A(x) for each x. Any multiple of A will do, so one point goes to 1 and another is guessed."""
    origin = _origin(entries)
    if origin is None:
        return None
    centred = [entries[x ^ origin] ^ entries[origin] for x in range(field.size)]
    for second in range(1, field.degree):
        for guess in range(2, field.size):
            if linear := _completed(field, centred, {1: 1, 1 << second: guess}):
                return [linear[x ^ origin] for x in range(field.size)]
    return None


def _origin(entries: Sequence[int]) -> int | None:
    """Where A is zero. Inverses sum to zero on just those planes that are multiples of GF(4)."""
    points = range(len(entries))
    common = set(points)
    for step in (1, 2, 4):
        slopes = [entries[x] ^ entries[x ^ step] for x in points]
        common &= {x for x in points if slopes.count(slopes[x]) > 2}
    return common.pop() if len(common) == 1 else None


def _completed(field: _Field, table: list[int], guesses: dict[int, int]) -> dict[int, int] | None:
    """The linear A that makes 1 / A(x) linear in table[x], if the guessed values force one."""
    index = {entry: x for x, entry in enumerate(table)}
    before, after = {0: 0}, {0: 0}  # A, and the inverse of B, as far as they are known.
    waiting = list(guesses.items())

    def learn(known: dict[int, int], point: int, value: int) -> dict[int, int]:
        new = {} if point in known else {p ^ point: v ^ value for p, v in known.items()}
        known.update(new)
        return new

    while waiting:
        x, y = waiting.pop()
        waiting += learn(before, x, y).items()
        for entry, inverse in learn(after, table[x], field.power(y, -1)).items():
            if entry not in index:
                return None
            waiting.append((index[entry], field.power(inverse, -1)))
        if before[x] != y or after[table[x]] != field.power(y, -1):
            return None
    return before if len(set(before.values())) == field.size else None


def _tower(field: _Field, elements: list[int], generator: random.Random) -> list[Product]:
    half = field.degree // 2
    factors = _karatsuba(field, half, generator)
    whole, sub = field.traces(field.degree), field.traces(half)

    def forms(values: list[int], scale: int, trace: dict[int, int]) -> list[int]:
        scaled = (field.times(factor, scale) for factor in factors)
        return [truth_table(trace[field.times(c, value)] for value in values) for c in scaled]

    high, low = (forms(elements, c, whole) for c in _basis_over(field, field.degree, generator))
    norms = [field.power(y, (1 << half) + 1) for y in elements]
    scales = generator.choices(field.subfield(half), k=2)
    inverse = forms([field.power(norm, -1) for norm in norms], scales[0], sub)
    span = Span()
    norm = [form for form in forms(norms, scales[1], sub) if span.add(form)]
    return [
        *zip(high, low, strict=True),
        *Search([(1 << field.size) - 1, *norm], inverse).with_helpers(),
        *(pair for e, a, b in zip(inverse, high, low, strict=True) for pair in ((e, a), (e, b))),
    ]


def _basis_over(field: _Field, degree: int, generator: random.Random) -> tuple[int, int]:
    """Of the subfield of this degree, over that of half the degree."""
    elements, below = field.subfield(degree), set(field.subfield(degree // 2))
    first, ratio = generator.choice(elements), generator.choice(sorted(set(elements) - below))
    return first, field.times(first, ratio)


def _karatsuba(field: _Field, degree: int, generator: random.Random) -> list[int]:
    """Factors c such that, in this subfield, a b is linear in the bits Tr(c a) Tr(c b)."""
    if degree % 2:
        basis = field.subfield(degree)[:degree]
        return basis + [a ^ b for i, a in enumerate(basis) for b in basis[:i]]
    u, v = _basis_over(field, degree, generator)
    inner = _karatsuba(field, degree // 2, generator)
    return [field.times(outer, c) for outer in (u, v, u ^ v) for c in inner]
