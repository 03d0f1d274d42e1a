"""Reduced ordered binary decision diagrams. A function is the number of its root."""

from maskc.verify.leaf.meter import Meter

FALSE, TRUE = 0, 1

Level = tuple[int, int]
"""A rank, and the variable as a one-bit set. Lower levels are nearer to the root."""


class Diagrams:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._nodes: list[tuple[Level, int, int]] = [((1, 0), leaf, leaf) for leaf in (FALSE, TRUE)]
        self._numbers: dict[tuple[Level, int, int], int] = {}
        self._results: dict[tuple[bool, int, int], int] = {}
        self.support = [0, 0]
        """The variables that each function depends on."""

    def variable(self, variable: int, position: int) -> int:
        """High bits go near the root, so that the carries of an adder share their nodes."""
        return self._node((-position, variable), FALSE, TRUE)

    def both(self, f: int, g: int) -> int:
        if f > g:
            f, g = g, f
        if f == FALSE:
            return FALSE
        return g if f in (TRUE, g) else self._split(True, f, g)

    def xor(self, f: int, g: int) -> int:
        if f > g:
            f, g = g, f
        if f == g:
            return FALSE
        return g if f == FALSE else self._split(False, f, g)

    def _split(self, conjunction: bool, f: int, g: int) -> int:
        key = (conjunction, f, g)
        if key not in self._results:
            self._meter.spend(4)
            (f_level, f0, f1), (g_level, g0, g1) = self._nodes[f], self._nodes[g]
            if f_level < g_level:
                g0 = g1 = g
            elif g_level < f_level:
                f0 = f1 = f
            combine = self.both if conjunction else self.xor
            self._results[key] = self._node(min(f_level, g_level), combine(f0, g0), combine(f1, g1))
        return self._results[key]

    def _node(self, level: Level, low: int, high: int) -> int:
        if low == high:
            return low
        key = (level, low, high)
        if key not in self._numbers:
            self._numbers[key] = len(self._nodes)
            self._nodes.append(key)
            self.support.append(level[1] | self.support[low] | self.support[high])
        return self._numbers[key]
