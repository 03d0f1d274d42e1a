"""A search for few ANDs, in a fixed number of steps.

Let V be the span of the functions that are computed so far. An AND is *direct* if it is an output,
or a sum of outputs, up to V: no circuit does better than that. Given one operand, the other is the
solution of a linear system. Where no AND is direct, each of a list of *helpers* is tried instead.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, islice
from operator import xor

from maskc.compiler.passes.lookups.circuit import Product
from maskc.compiler.passes.lookups.span import Span

_OPERANDS = 256
"""How many sums are tried as the first operand of a direct AND, the shortest first."""
_HELPER_OPERANDS = 40
_STEPS = 10_000
"""Linear systems, after which the first helper is always taken. About a second."""


class Search:
    """`inputs` starts with the constant one."""

    def __init__(self, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self._inputs, self._outputs = list(inputs), list(outputs)
        self._steps = 0

    def direct(self) -> list[Product] | None:
        """A circuit with no helper, if one is found."""
        products = self._extended([])
        return None if self._missing(products) else products

    def with_helpers(self) -> list[Product]:
        products = self._extended([])
        while self._missing(products):
            attempts = []
            for helper in self._helpers(products):
                attempts.append(self._extended([*products, helper]))
                if not self._missing(attempts[-1]) or self._steps > _STEPS:
                    break
            products = min(attempts, key=self._missing)
        return products

    def _basis(self, products: list[Product]) -> list[int]:
        return self._inputs + [a & b for a, b in products]

    def _missing(self, products: list[Product]) -> int:
        basis = self._basis(products)
        return len(Span(basis + self._outputs)) - len(Span(basis))

    def _extended(self, products: list[Product]) -> list[Product]:
        while self._missing(products) and (product := self._direct(self._basis(products))):
            products = [*products, product]
        return products

    def _direct(self, basis: list[int]) -> Product | None:
        have, wanted = Span(basis), Span(basis + self._outputs)
        for first in islice(_sums(basis[1:]), _OPERANDS):
            self._steps += 1
            strays = Span()
            for function in basis:
                stray, second = strays.reduce(wanted.reduce(first & function)[0], function)
                if not strays.add(stray, second) and first & second not in have:
                    return first, second
        return None

    def _helpers(self, products: list[Product]) -> Iterator[Product]:
        basis = self._basis(products)
        have, seen = Span(basis), {0}
        for a, b in combinations(islice(_sums(basis[1:]), max(_HELPER_OPERANDS, len(basis))), 2):
            if (rest := have.reduce(a & b)[0]) not in seen:
                seen.add(rest)
                yield a, b


def _sums(functions: list[int]) -> Iterator[int]:
    for count in range(1, len(functions) + 1):
        for terms in combinations(functions, count):
            yield reduce(xor, terms)
