"""Which elements each iteration of a straight-line loop touches."""

from collections import Counter
from itertools import combinations

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.ops import EFFECTS, Op, signed

_Form = Counter[ir.Value]
"""A sum of multiples of the counter and of values that the loop does not change."""


def is_recomputed(s: ir.Statement) -> bool:
    """Public arithmetic, which each part of a split loop repeats for itself."""
    return isinstance(s, ir.Compute) and not s.result.secret and s.op not in EFFECTS


def has_reveals(program: ir.Program) -> bool:
    return any(effects(*export.function.body) & Effect.REVEALS for export in program.exports)


def may_restructure(loop: ir.For, reveals: bool) -> bool:
    """Whether other loops may take this one's place, in a program that `reveals` or does not.

    Their results are only tested. So no `reveal` may depend on a check in them, or on their bounds.
    """
    found = effects(loop)
    if found & Effect.FAILS or (found & Effect.CHECKS and reveals):
        return False
    return loop.trips is not None or not found & (Effect.REVEALS | Effect.REFRESHES)


class Iterations:
    def __init__(self, loop: ir.For) -> None:
        self.loop = loop
        self.definitions = {value: s for s in loop.body for value in walk.defined(s)}

    def form(self, value: ir.Value | None) -> _Form | None:
        """None if the value is not affine in the counter."""
        if value is None:
            return Counter()
        s = self.definitions.get(value)
        if s is None or (is_recomputed(s) and not self._varies(s)):
            return Counter({value: 1})
        if isinstance(s, ir.Compute) and s.op is Op.NEG and (a := self.form(s.args[0])):
            return Counter({term: -n for term, n in a.items()})
        if not isinstance(s, ir.Compute) or s.op not in (Op.ADD, Op.SUB, Op.MUL, Op.SHL):
            return None
        a, b = self.form(s.args[0]), s.args[1]
        if a is not None and s.op in (Op.MUL, Op.SHL) and isinstance(b, ir.Const):
            factor = signed(b.bits, b.type.width) if s.op is Op.MUL else 1 << min(b.bits, 32)
            return Counter({term: n * factor for term, n in a.items()})
        if a is not None and s.op in (Op.ADD, Op.SUB) and (other := self.form(b)) is not None:
            (a.update if s.op is Op.ADD else a.subtract)(other)
            return a
        return None

    def _varies(self, s: ir.Statement) -> bool:
        return any(
            value is self.loop.counter
            or (value in self.definitions and self._changes(self.definitions[value]))
            for value in walk.used(s)
        )

    def _changes(self, s: ir.Statement) -> bool:
        return not is_recomputed(s) or self._varies(s)

    def apart(self, places: list[ir.Place]) -> bool:
        """Whether no two iterations touch the same element."""
        form, trips = self.form(places[0].index), self.loop.trips
        step = form[self.loop.counter] if form else 0
        if not 0 < abs(step) < 1 << 24 or any(self.form(place.index) != form for place in places):
            return False
        gaps = {a.offset - b.offset for a, b in combinations(places, 2)} - {0}
        return all(gap % step or (trips is not None and abs(gap // step) >= trips) for gap in gaps)
