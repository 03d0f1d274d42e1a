"""Circuits of XORs and ANDs.

A way to compute a table need only name its ANDs, each by the truth tables of its two operands.
Linear algebra then finds each operand and each output as a sum of inputs and earlier ANDs.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from maskc.compiler.ir.ops import Op
from maskc.compiler.passes.lookups.span import Span, ones, truth_table

Product = tuple[int, int]

ZERO, ONE = -1, 0
"""Signals are numbered: these two constants, then the inputs, then the gates."""

_XORS_PER_AND = 5
"""What a masked AND costs: about 4 masked XORs on two shares, and 7 on three."""
_DENSE, _CHUNK = 400, 16
"""With more terms than this, common pairs are sought among that many signals at a time."""


@dataclass(frozen=True)
class Circuit:
    gates: tuple[tuple[Op, int, int], ...]
    outputs: tuple[int, ...]

    @property
    def ands(self) -> int:
        return sum(op is Op.AND for op, _, _ in self.gates)

    @property
    def xors(self) -> int:
        return len(self.gates) - self.ands

    @property
    def cost(self) -> int:
        return _XORS_PER_AND * self.ands + self.xors


def variables(inputs: int) -> list[int]:
    """The truth tables of the constant one and of each input."""
    points = range(1 << inputs)
    return [(1 << len(points)) - 1, *(truth_table(points, bit) for bit in range(inputs))]


class Sums:
    """Each output and each AND's operands as a set of *atoms*: one, the inputs and the ANDs."""

    def __init__(self, inputs: int, products: Sequence[Product], outputs: Sequence[int]) -> None:
        self._inputs, span = inputs, Span()
        for atom, variable in enumerate(variables(inputs)):
            span.add(variable, 1 << atom)

        def as_atoms(function: int) -> int:
            rest, atoms = span.reduce(function)
            assert not rest, "the products do not lead to this function"
            return atoms

        operands: dict[int, Product] = {}
        for a, b in products:
            atom, pair = len(span), (as_atoms(a), as_atoms(b))
            if span.add(a & b, 1 << atom):
                operands[atom] = pair
        self._outputs = [as_atoms(output) for output in outputs]
        needed = {atom for output in self._outputs for atom in ones(output)}
        for atom, (a, b) in reversed(operands.items()):
            needed.update(ones(a | b) if atom in needed else ())
        self._operands = {atom: pair for atom, pair in operands.items() if atom in needed}
        self._sums = {*self._outputs, *(x for pair in self._operands.values() for x in pair)} - {0}

    @property
    def estimate(self) -> int:
        """Of the circuit's cost. Common pairs save about half of the XORs."""
        xors = sum(atoms.bit_count() - 1 for atoms in self._sums)
        return _XORS_PER_AND * len(self._operands) + xors // 2

    def circuit(self) -> Circuit:
        recipes = self._recipes()
        _share_pairs(recipes)
        gates: list[tuple[Op, int, int]] = []
        signals = {0: ZERO} | {1 << atom: atom for atom in range(self._inputs + 1)}

        def gate(op: Op, a: int, b: int) -> int:
            gates.append((op, a, b))
            return self._inputs + len(gates)

        def signal(atoms: int) -> int:
            if atoms not in signals:
                first, *others = sorted(recipes[atoms], reverse=True)
                total = signal(first)
                for term in others:
                    total = gate(Op.XOR, total, signal(term))
                signals[atoms] = total
            return signals[atoms]

        for atom, (a, b) in self._operands.items():
            signals[1 << atom] = gate(Op.AND, signal(a), signal(b))
        outputs = tuple(signal(output) for output in self._outputs)
        return Circuit(tuple(gates), outputs)

    def _recipes(self) -> dict[int, set[int]]:
        """The terms of each sum: atoms, and earlier sums where they save some. Terms may cancel."""
        recipes: dict[int, set[int]] = {}
        known: dict[int, None] = {}
        waiting = set(self._sums)
        for newest in (self._inputs, *self._ends_of_layers()):
            known |= dict.fromkeys(1 << atom for atom in self._atoms() if atom <= newest)
            ready = {atoms for atoms in waiting if atoms >> newest + 1 == 0}
            waiting -= ready
            ready -= known.keys()
            while ready:
                short = (x for x in sorted(ready) if any(x ^ term in known for term in known))
                atoms = next(short, 0) or min(ready, key=lambda x: (x.bit_count(), x))
                recipes[atoms], known[atoms] = _terms(atoms, known), None
                ready.remove(atoms)
        return recipes

    def _atoms(self) -> list[int]:
        return [*range(self._inputs + 1), *self._operands]

    def _ends_of_layers(self) -> list[int]:
        """The last AND of each run of ANDs that do not depend on each other."""
        ends, start = [], self._inputs + 1
        for atom, (a, b) in self._operands.items():
            if (a | b) >> start:
                ends.append(atom - 1)
                start = atom
        return [*ends, max(self._atoms())]


def _terms(atoms: int, known: dict[int, None]) -> set[int]:
    terms: set[int] = set()
    while atoms:
        exact = (term for term in known if term == atoms or term ^ atoms in known)
        term = atoms if atoms in known else next(exact, 0)
        term = term or min(known, key=lambda term: (term ^ atoms).bit_count())
        terms, atoms = terms ^ {term}, atoms ^ term
    return terms


def _share_pairs(recipes: dict[int, set[int]]) -> None:
    """Paar's heuristic: the pair of terms that most sums have in common becomes a term."""
    rows = list(recipes.values())
    terms = sorted(set().union(*rows))
    size = _CHUNK if sum(map(len, rows)) > _DENSE else max(len(terms), 1)
    for start in range(0, len(terms), size):
        chunk = set(terms[start : start + size])
        while True:
            pairs = Counter(pair for row in rows for pair in combinations(sorted(row & chunk), 2))
            fresh = (
                (pair, count)
                for pair, count in pairs.most_common()
                if pair[0] ^ pair[1] not in recipes and (pair[0] ^ pair[1]).bit_count() > 1
            )
            (a, b), count = next(fresh, ((0, 0), 0))
            if count < 2:
                break
            for row in rows:
                if a in row and b in row:
                    row ^= {a, b, a ^ b}
            recipes[a ^ b] = {a, b}
            chunk.add(a ^ b)
