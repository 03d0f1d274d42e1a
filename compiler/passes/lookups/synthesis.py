"""The cheapest circuit that is found for a table. It depends on the table alone."""

from functools import cache

from maskc.compiler.passes.lookups.circuit import Circuit, Product, Sums, variables
from maskc.compiler.passes.lookups.inversion import towers
from maskc.compiler.passes.lookups.search import Search
from maskc.compiler.passes.lookups.span import Span, ones, truth_table

_SEARCHED_BITS = 5
"""On more input bits, the search does no better than the decomposition."""


@cache
def circuit_for(entries: tuple[int, ...], width: int) -> Circuit:
    """The number of entries must be a power of two."""
    bits = len(entries).bit_length() - 1
    outputs = [truth_table(entries, bit) for bit in range(width)]
    found = list(towers(entries))
    search = Search(variables(bits), outputs)
    if not found:
        searched = search.with_helpers() if bits <= _SEARCHED_BITS else search.direct()
        found = [] if searched is None else [searched]
    candidates = [Sums(bits, products, outputs) for products in found]
    if len(candidates) < 2:
        splits = (_decomposed(bits, low, outputs) for low in range(bits // 2, bits + 1))
        sums = (Sums(bits, products, outputs) for products in splits)
        candidates.append(min(sums, key=lambda candidate: candidate.estimate))
    return min((candidate.circuit() for candidate in candidates), key=lambda found: found.cost)


def is_affine(entries: tuple[int, ...]) -> bool:
    return all(
        entry == entries[x & -x] ^ entries[x & x - 1] ^ entries[0]
        for x, entry in enumerate(entries)
    )


def _decomposed(bits: int, low: int, outputs: list[int]) -> list[Product]:
    """Each output as the sum, over the monomials m of the high inputs, of m times a polynomial in
    the low ones. All outputs share the monomials of both halves."""
    one, *inputs = variables(bits)
    monomials, products = {0: one}, []
    for monomial in (*range(1, 1 << low), *range(1 << low, 1 << bits, 1 << low)):
        top = monomial.bit_length() - 1
        products.append((monomials[monomial ^ 1 << top], inputs[top]))
        monomials[monomial] = products[-1][0] & inputs[top]
    independent = Span([one, *inputs])
    for output in filter(independent.add, outputs):
        factors = dict.fromkeys(range(0, 1 << bits, 1 << low), 0)
        for monomial in ones(_normal_form(output, inputs)):
            factors[monomial >> low << low] ^= monomials[monomial % (1 << low)]
        products += [(monomials[high], factor) for high, factor in factors.items() if high]
    return products


def _normal_form(function: int, inputs: list[int]) -> int:
    """The Moebius transform: bit m says whether the monomial of the inputs in m is a term."""
    for bit, variable in enumerate(inputs):
        function ^= (function << (1 << bit)) & variable
    return function
