"""Numbers the bits of words and planes as atoms, and builds words and planes from their sums."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Word
from maskc.compiler.passes.rewriting.emitter import Emitter, index
from maskc.compiler.passes.slices import planes as transposition
from maskc.compiler.passes.slices.bits import ONE, ONE_ATOM, ZERO, Bit, Bits
from maskc.compiler.passes.slices.planes import Traffic, row_count
from maskc.compiler.passes.slices.sums import ALL, Sum, emit_sums

Cells = dict[int, Bits]
"""The bits of the cell in each lane."""

_DIRECT_TERMS = 2
"""A word that takes no more terms than this from planes is built with no transposition."""


@dataclass(eq=False)
class Sliced:
    """Some cells, held in planes."""

    planes: list[ir.Value]
    cells: Cells = field(default_factory=dict)


@dataclass(frozen=True)
class _Source:
    """32 atoms: limb `part` of a word, or plane `part`."""

    of: ir.Value | Sliced
    part: int


class Atoms:
    def __init__(self, out: Emitter, traffic: Traffic) -> None:
        self._out, self._traffic = out, traffic
        self._sources: list[_Source] = []
        self._words: dict[ir.Value, Bits] = {}
        self._planar: set[int] = set()

    def _first_atom(self, source: _Source) -> int:
        self._sources.append(source)
        return 32 * (len(self._sources) - 1)

    def of_word(self, word: ir.Value) -> Bits:
        if word not in self._words:
            known, width = self._out.facts(word), word.type.width
            limbs = [self._first_atom(_Source(word, limb)) for limb in range(-(-width // 32))]
            free = known.maybe & ~known.surely
            self._words[word] = [
                frozenset({limbs[0] + j})
                if free >> j & 1
                else ONE
                if known.surely >> j & 1
                else ZERO
                for j in range(width)
            ]
        return self._words[word]

    def of_planes(self, planes: list[ir.Value], lanes: Sequence[int]) -> Sliced:
        sliced = Sliced(planes)
        firsts = [self._first_atom(_Source(sliced, j)) for j in range(len(planes))]
        sliced.cells = {lane: [frozenset({first + lane}) for first in firsts] for lane in lanes}
        self._planar.update(first + lane for first in firsts for lane in lanes)
        return sliced

    def in_planes(self, bit: Bit) -> Bit:
        """Its atoms that lie in planes. Modulo 32, each is its lane."""
        return bit & self._planar

    def _value(self, atom: int) -> ir.Value:
        if atom == ONE_ATOM:
            return index(ALL)
        source = self._sources[atom // 32]
        if isinstance(source.of, Sliced):
            return source.of.planes[source.part]
        return self._out.bits(source.of, 32 * source.part, 32)

    def _sum(self, bits: dict[int, Bit]) -> Sum:
        total = Sum(sum(1 << position for position in bits))
        for position, bit in bits.items():
            for atom in sorted(bit):
                total.add(position, self._value(atom), atom % 32)
        return total

    def planes(self, cells: Cells) -> list[ir.Value]:
        """What comes from words is summed as rows, and then transposed."""
        out, count = self._out, len(next(iter(cells.values())))
        rows = row_count(count)
        from_words = {
            lane: [bit - self._planar - ONE for bit in cell] for lane, cell in cells.items()
        }
        self._note(cells, from_words)
        direct = [
            self._sum({lane: cell[j] for lane, cell in from_words.items()}) for j in range(count)
        ]
        by_row: list[dict[int, Bit]] = [{} for _ in range(rows)]
        for lane, cell in from_words.items():
            by_row[lane % rows] |= dict(enumerate(cell, lane - lane % rows))
        row_sums = [self._sum(bits) for bits in by_row]
        if _terms(direct) <= _terms(row_sums) + 2 * rows:
            sums = [
                self._sum({lane: cell[j] for lane, cell in cells.items()}) for j in range(count)
            ]
            return emit_sums(out, sums)
        sums = []
        transposed = transposition.to_planes(out, emit_sums(out, row_sums), cells)
        for j, plane in enumerate(transposed[:count]):
            sums.append(self._sum({n: cell[j] - from_words[n][j] for n, cell in cells.items()}))
            for lane in cells:
                sums[-1].add(lane, plane, lane)
        return emit_sums(out, sums)

    def _note(self, cells: Cells, from_words: Cells) -> None:
        moves: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for lane, cell in cells.items():
            for j, bit in enumerate(cell):
                for atom in self.in_planes(bit):
                    moves[j, atom // 32].append((lane, atom % 32))
        for pairs in moves.values():
            self._traffic.between_planes(pairs)
        gathered = [
            (atom // 32, atom % 32 - j, lane)
            for lane, cell in from_words.items()
            for j, bit in enumerate(cell)
            for atom in bit
        ]
        self._traffic.transposed(len(next(iter(cells.values()))), gathered)

    def word(self, bits: Bits) -> ir.Value:
        out, width = self._out, len(bits)
        word: ir.Value = ir.const(Word(width), 0)
        for start in range(0, width, 32):
            part = bits[start : start + 32]
            limb = out.resize(emit_sums(out, [self._limb(part)])[0], len(part))
            word = out.binary(Op.XOR, word, out.placed(limb, start, width))
        return word

    def _limb(self, bits: Bits) -> Sum:
        """What comes from planes is taken from their rows."""
        if len(self._sum(dict(enumerate(map(self.in_planes, bits)))).masks) <= _DIRECT_TERMS:
            return self._sum(dict(enumerate(bits)))
        total = self._sum({position: bit - self._planar for position, bit in enumerate(bits)})
        rows: dict[Sliced, list[ir.Value]] = {}
        moves: dict[Sliced, list[tuple[object, int, int]]] = defaultdict(list)
        for position, bit in enumerate(bits):
            for atom in sorted(self.in_planes(bit)):
                source, lane = self._sources[atom // 32], atom % 32
                sliced = source.of
                assert isinstance(sliced, Sliced)
                if sliced not in rows:
                    rows[sliced] = transposition.to_rows(self._out, sliced.planes, sliced.cells)
                row = lane % len(rows[sliced])
                total.add(position, rows[sliced][row], lane - row + source.part)
                moves[sliced].append((None, position - source.part, lane))
        for sliced, moved in moves.items():
            self._traffic.transposed(len(sliced.planes), moved)
        return total


def _terms(sums: list[Sum]) -> int:
    return sum(len(total.masks) for total in sums)
