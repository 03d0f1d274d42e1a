"""Transposition between planes and rows, and the choice of each cell's lane.

With w planes, w a power of two, there are w *rows*. The cell of lane l lies in row l mod w, from
bit l - l mod w on. So a row is what a load of neighbouring cells gives, if the lanes suit it.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import reduce
from itertools import permutations
from operator import or_

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.passes.rewriting.emitter import Emitter, index
from maskc.compiler.passes.slices.sums import ALL

Layout = tuple[int, ...]
"""The lane of each cell."""

IN_ORDER: Layout = tuple(range(32))
_EXCHANGE = 4
"""Operations in the exchange of bits between two words."""


def row_count(planes: int) -> int:
    return 1 << (planes - 1).bit_length()


def to_planes(out: Emitter, rows: list[ir.Value], lanes: Collection[int]) -> list[ir.Value]:
    """The other lanes get whatever lies there, which saves most of the work if they are many."""
    words, (busy, idle) = list(rows), _steps(len(rows), lanes)
    _exchange(out, words, busy)
    for step in idle:
        for low in _lows(words, step):
            words[low + step] = out.shift(Op.SHR, words[low], step)
    return words


def to_rows(out: Emitter, planes: list[ir.Value], lanes: Collection[int]) -> list[ir.Value]:
    words = planes + [index(0)] * (row_count(len(planes)) - len(planes))
    busy, idle = _steps(len(words), lanes)
    for step in idle:
        for low in _lows(words, step):
            below, above = (out.binary(Op.AND, words[low + k], _mask(step)) for k in (0, step))
            words[low] = out.binary(Op.XOR, below, out.shift(Op.SHL, above, step))
    _exchange(out, words, busy)
    return words


def _steps(rows: int, lanes: Collection[int]) -> tuple[list[int], list[int]]:
    """The bits of a row's number that some lane has, and the others."""
    steps, used = [1 << k for k in range(rows.bit_length() - 1)], reduce(or_, lanes, 0)
    return [step for step in steps if step & used], [step for step in steps if not step & used]


def _lows(words: list[ir.Value], step: int) -> list[int]:
    return [low for low in range(len(words)) if not low & step]


def _mask(step: int) -> int:
    return ALL // ((1 << step) + 1)


def _exchange(out: Emitter, words: list[ir.Value], steps: list[int]) -> None:
    """Swaps each of these bits of a word's number with that bit of the position in the word."""
    for step in steps:
        for low in _lows(words, step):
            moved = out.binary(Op.XOR, words[low + step], out.shift(Op.SHR, words[low], step))
            differ = out.binary(Op.AND, moved, _mask(step))
            words[low] = out.binary(Op.XOR, words[low], out.shift(Op.SHL, differ, step))
            words[low + step] = out.binary(Op.XOR, words[low + step], differ)


class Traffic:
    """How bits move when each cell has the lane of its own number, and how often."""

    def __init__(self) -> None:
        self.weight = 1
        self._within: Counter[frozenset[tuple[int, int]]] = Counter()
        self._across: Counter[tuple[int, frozenset[tuple[object, int, int]]]] = Counter()

    def between_planes(self, moves: Iterable[tuple[int, int]]) -> None:
        """From one plane to another: the two cells of each bit."""
        self._within[frozenset(moves)] += self.weight

    def transposed(self, planes: int, moves: Iterable[tuple[object, int, int]]) -> None:
        """Between words and planes: the word, where in it the cell starts, and the cell."""
        self._across[row_count(planes), frozenset(moves)] += self.weight

    def best_layout(self) -> Layout:
        """Of those that permute the bits of a cell's number."""
        layouts = (
            tuple(sum((cell >> k & 1) << to for k, to in enumerate(order)) for cell in IN_ORDER)
            for order in permutations(range(5))
        )
        return min(layouts, key=self._cost)

    def _cost(self, lane: Layout) -> int:
        """Each distinct distance is a mask and an XOR."""
        cost = 0
        for moves, weight in self._within.items():
            cost += 2 * weight * len({(lane[a] - lane[b]) % 32 for a, b in moves})
        for (rows, bits), weight in self._across.items():
            terms = {(w, lane[c] % rows, (at - lane[c] // rows * rows) % 32) for w, at, c in bits}
            steps = len(_steps(rows, [lane[cell] for _, _, cell in bits])[0])
            cost += weight * (2 * len(terms) + _EXCHANGE * (steps << steps) // 2)
        return cost
