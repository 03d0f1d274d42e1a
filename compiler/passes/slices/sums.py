"""Writes sums of bits as XORs of rotated and masked words."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.passes.rewriting.emitter import Emitter, index

ALL = (1 << 32) - 1

_Term = tuple[int, int]
"""The number of a word, and how far it is rotated to the right."""


@dataclass
class Sum:
    """A 32-bit word, of which only the bits in `care` matter."""

    care: int
    masks: dict[tuple[ir.Value, int], int] = field(default_factory=dict)
    """The bits that are taken from each word, after each rotation to the right."""

    def add(self, position: int, word: ir.Value, source: int) -> None:
        """Adds bit `source` of the word to the bit at `position`."""
        term = word, 0 if isinstance(word, ir.Const) else (source - position) % 32
        self.masks[term] = self.masks.get(term, 0) ^ 1 << position


def rotated(mask: int, by: int) -> int:
    return (mask >> by % 32 | mask << -by % 32) & ALL


def emit_sums(out: Emitter, sums: list[Sum]) -> list[ir.Value]:
    keys = [(total.care, frozenset(total.masks.items())) for total in sums]
    distinct = dict(zip(keys, sums, strict=True))
    numbers: dict[ir.Value, int] = {}
    whole: list[set[_Term]] = []
    masked: list[dict[int, list[_Term]]] = []
    for total in distinct.values():
        whole.append(set())
        masked.append(defaultdict(list))
        for (word, by), mask in total.masks.items():
            term = numbers.setdefault(word, len(numbers)), by
            if rotated(out.facts(word).maybe, by) & total.care & ~mask:
                masked[-1][mask].append(term)
            else:
                whole[-1].add(term)
    words = _Words(out, list(numbers))
    words.share_pairs(whole)
    results = map(words.total, whole, masked, (total.care for total in distinct.values()))
    values = dict(zip(distinct, results, strict=True))
    return [values[key] for key in keys]


class _Words:
    """A word that several sums share is computed when the first one needs it."""

    def __init__(self, out: Emitter, words: list[ir.Value]) -> None:
        self._out = out
        self._words: list[ir.Value | tuple[int, int, int]] = [*words]

    def share_pairs(self, sums: list[set[_Term]]) -> None:
        """Paar's heuristic, where a pair also counts if both its words are rotated alike."""
        while True:
            pairs = Counter(
                (a, b, min((y - x) % 32, (x - y) % 32) if a == b else (y - x) % 32)
                for terms in sums
                for (a, x), (b, y) in combinations(sorted(terms), 2)
            )
            if max(pairs.values(), default=0) < 2:
                return
            # A word and its own rotation go first: other sums then find the pair ready.
            a, b, distance = pair = max(pairs, key=lambda p: (pairs[p], p[0] == p[1]))
            for terms in sums:
                for by in sorted(by for word, by in terms if word == a):
                    if (both := {(a, by), (b, (by + distance) % 32)}) <= terms:
                        terms ^= both | {(len(self._words), by)}
            self._words.append(pair)

    def total(self, whole: set[_Term], masked: dict[int, list[_Term]], care: int) -> ir.Value:
        out = self._out
        parts = [self._moved(self._word(word), by, care) for word, by in sorted(whole)]
        for mask, terms in masked.items():
            # Masking first leaves the rotation to the XOR, which has it for free.
            first = terms[0][1]
            wanted = rotated(mask, -first)
            aligned = [self._moved(self._word(word), by - first, wanted) for word, by in terms]
            parts.append(self._moved(out.binary(Op.AND, self._xor(aligned), wanted), first, mask))
        return self._xor(parts)

    def _xor(self, parts: list[ir.Value]) -> ir.Value:
        """Public parts go first, so that they are added to the shares only once."""
        total: ir.Value = index(0)
        for part in sorted(parts, key=lambda part: part.secret):
            total = self._out.binary(Op.XOR, total, part)
        return total

    def _word(self, number: int) -> ir.Value:
        word = self._words[number]
        if isinstance(word, tuple):
            a, b, distance = word
            word = self._out.binary(
                Op.XOR, self._word(a), self._moved(self._word(b), distance, ALL)
            )
            self._words[number] = word
        return word

    def _moved(self, word: ir.Value, by: int, care: int) -> ir.Value:
        """Rotated to the right, or shifted where no bit that matters goes round."""
        out, by = self._out, by % 32
        live = out.facts(word).maybe & rotated(care, -by)
        if not live % (1 << by):
            return out.shift(Op.SHR, word, by)
        return out.shift(Op.ROTR, word, by) if live >> by else out.shift(Op.SHL, word, 32 - by)
