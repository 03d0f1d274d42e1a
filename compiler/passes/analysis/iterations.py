"""Which elements each iteration of a straight-line loop touches."""

from collections import defaultdict
from itertools import combinations

from maskc.compiler.ir import affine, walk
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.affine import Affine
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.ops import EFFECTS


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
        self._forms: dict[ir.Value, Affine[ir.Value] | None] = {}

    def form(self, value: ir.Value | None) -> Affine[ir.Value] | None:
        """In the counter and in values that the loop does not change, or None."""
        if value is None or isinstance(value, ir.Const):
            return affine.constant(value.bits if value else 0)
        if value not in self._forms:
            s = self.definitions.get(value)
            form = affine.computed(s, self.form) if isinstance(s, ir.Compute) else None
            steady = not form and (s is None or not self._changes(s))
            self._forms[value] = Affine({value: 1}) if steady else form
        return self._forms[value]

    def step(self, place: ir.Place) -> int:
        """How far the place moves in each iteration; 0 also if that is not known."""
        form = self.form(place.index)
        return form.terms.get(self.loop.counter, 0) if form else 0

    def _varies(self, s: ir.Statement) -> bool:
        return any(
            value is self.loop.counter
            or (value in self.definitions and self._changes(self.definitions[value]))
            for value in walk.used(s)
        )

    def _changes(self, s: ir.Statement) -> bool:
        return not is_recomputed(s) or self._varies(s)

    def shared_buffers(self) -> set[ir.Buffer]:
        """Those through which one iteration may affect another. A loop splitter must keep the
        order of their accesses."""
        body, places = self.loop.body, defaultdict[ir.Buffer, list[ir.Place]](list)
        passed = set()
        for s in body:
            if isinstance(s, ir.Load | ir.Store):
                places[s.place.buffer].append(s.place)
            else:
                passed |= {buffer for buffer, _ in walk.accesses(s)}
        outer = walk.written(body) - {s.buffer for s in body if isinstance(s, ir.Declare)}
        return {b for b in outer if b in passed or not self._apart(places[b])}

    def _apart(self, places: list[ir.Place]) -> bool:
        """Whether no two iterations touch the same element."""
        form, step, trips = self.form(places[0].index), self.step(places[0]), self.loop.trips
        if not 0 < abs(step) < 1 << 24 or any(self.form(place.index) != form for place in places):
            return False
        gaps = {a.offset - b.offset for a, b in combinations(places, 2)} - {0}
        return all(gap % step or (trips is not None and abs(gap // step) >= trips) for gap in gaps)
