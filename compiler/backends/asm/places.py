"""What each instruction does to the places that leak, by the table in ir/resources.py.

Scheduling, allocation and hardening all ask here, so a model is priced as it is enforced.
"""

from collections.abc import Iterable, Sequence
from functools import cache

from maskc.compiler.backends.asm.code import (
    ACCESSES,
    LOADS,
    MIXED,
    PUBLIC,
    SETS_FLAGS,
    SHIFTS,
    SP,
    TIED,
    Placed,
    Virtual,
    clash,
)
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.ir.resources import PASSING, Model, Resource, Route, reached

_NUMBERS: dict[Resource, int] = {place: number for number, place in enumerate(PASSING, SP + 1)}
BUS, READ_BUS, WRITE_BUS = (
    _NUMBERS[place] for place in (Resource.BUS, Resource.READ_BUS, Resource.WRITE_BUS)
)
LATCHES = tuple(_NUMBERS[p] for p in (Resource.LATCH_A, Resource.LATCH_B, Resource.RESULT))
FLAGS = _NUMBERS[Resource.FLAGS]
PASSED = tuple(_NUMBERS.values())
ALL_PLACES = range(PASSED[-1] + 1)
Tags = list[int]
"""For each register, sp, and each place that values pass."""
Passage = tuple[int, int, bool]
"""A place, the tag that enters it, and whether it surely does or only may."""

_UNARY = SHIFTS | {"mov", "mvn", "ubfx", "sbfx", "clz"}
_UNSEEN = frozenset({"call", "reserve", "check", "fence", "address", "table", "test"})
"""Pseudo-instructions. Each becomes several instructions, or none, on public values alone."""
_JOINED = -1


class Places:
    def __init__(self, model: Model, isa: Isa) -> None:
        self.isa, self._reached = isa, reached(model)
        self.hardened = bool(model)
        self.latches = Resource.LATCH_A in model
        self.doubtful = bool(self._reached[Route.REPLACED])
        """Whether loads, stores and accumulators may reach the latches."""
        self.flags = Resource.FLAGS in model
        self.strays = bool(self._reached[Route.STRAY_SECOND]) and not isa.core.thumb
        self._shape = cache(self._make_shape)

    def passages(self, placed: Placed, tags: Sequence[int] | dict[int, int]) -> list[Passage]:
        """What the instruction sends to each place. `tags` has the tags of its registers before it
        runs."""
        shape = self._shape(placed.op, len(placed.ins), len(placed.outs))
        if not shape:
            return []
        if placed.op in ACCESSES:
            values = [placed.tag, tags[placed.outs[0]] if placed.outs else PUBLIC, placed.word]
        else:
            values = [tags[register] for register in placed.ins]
            values += [tags[register] for register in placed.outs] if placed.op in TIED else ()
            values += [virtual.tag for virtual in placed.data] or [PUBLIC] * len(placed.outs)
            if placed.op in SETS_FLAGS:
                values.append((self.isa.core.in_place and placed.tag) or joined(values))
        found = [(place, values[slot], sure) for place, slot, sure in shape]
        if self.flags and (route := self.isa.flags(placed)):
            found += self._along(route, placed.tag or joined(values))
        for route, register in self.isa.strays(placed) if self.strays else ():
            found += self._along(route, tags[register])
        return found

    def _along(self, route: Route, tag: int) -> list[Passage]:
        return [(_NUMBERS[place], tag, sure) for place, sure in self._reached[route]]

    def fuses(self, factors: Iterable[Virtual], addends: Sequence[Virtual]) -> bool:
        """Whether one instruction may multiply and accumulate these: no clear can come between
        its operands. A private tag may yet change, so it equals no other."""
        tags = [virtual.tag for virtual in (*factors, *addends) if virtual.tag]
        alike = len(tags) < 2 or min(tags) == max(tags) > 0
        return alike or not self.doubtful or not any(addend.tag for addend in addends)

    def _make_shape(self, op: str, ins: int, outs: int) -> list[tuple[int, int, bool]]:
        """As `passages`, with a position among the instruction's values for each tag."""
        routes: list[tuple[Route, int]] = []
        if op in LOADS:
            routes = [(Route.REPLACED, 1), (Route.LOADED, 0), (Route.WORD_READ, 2)]
        elif op in ACCESSES:
            routes = [(Route.STORED, 0), (Route.WORD_WRITTEN, 2)]
        elif op not in _UNSEEN:
            sources = ins + outs * (op in TIED)
            sole = op in _UNARY and ins == 1 and self.isa.core.thumb
            ports = [Route.SOLE] if sole else [Route.FIRST, Route.SECOND]
            routes = [(route, n) for n, route in enumerate([*ports, *[Route.ADDEND] * 2][:sources])]
            routes += [(Route.RESULT, sources) if outs else (Route.BY_PRODUCT, _JOINED)]
            routes += [(Route.BY_PRODUCT, sources + 1)] * (outs == 2)
            routes += [(Route.ALL_FLAGS, _JOINED)] * (op in SETS_FLAGS)
        return [
            (_NUMBERS[place], slot, sure)
            for route, slot in routes
            for place, sure in self._reached[route]
        ]


def joined(tags: Iterable[int]) -> int:
    """The tag of a value that depends on all of these."""
    found = PUBLIC
    for tag in tags:
        found = MIXED if clash(found, tag) else found or tag
    return found


def clashing(passages: list[Passage], tags: Tags) -> set[int]:
    """The places that must be cleared first."""
    return {
        place
        for place, new, _ in passages
        if new and (old := tags[place]) and (old != new or old == MIXED)
    }


def send(passages: list[Passage], tags: Tags) -> None:
    for place, new, sure in passages:
        if sure or new:
            tags[place] = new
