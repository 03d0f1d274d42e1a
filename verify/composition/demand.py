"""Demands: which shares of a wire the simulator needs, and how many those can be.

A demand is a collection of named sets of share indices. The size of each set is bounded by a sum
of budgets: the number of probes in some gadget, or on some output. All budgets together come to at
most the order, so a demand stays within the order unless it counts a budget twice.
"""

from dataclasses import dataclass
from typing import NamedTuple

from maskc.compiler.ir.source import Location

Note = tuple[Location, str]


class Rejection(Exception):
    """The rules give no proof. `notes` point at the demands that collide."""

    def __init__(self, message: str, at: Location, notes: tuple[Note, ...] = ()) -> None:
        super().__init__(message, at, notes)
        self.message, self.at, self.notes = message, at, notes


class Demand(NamedTuple):
    """Two bit sets. A set has one term for each budget in its bound, so a union is two ORs."""

    terms: int
    budgets: int

    def union(self, other: "Demand") -> "Demand":
        return Demand(self.terms | other.terms, self.budgets | other.budgets)

    @property
    def counts_twice(self) -> bool:
        return self.terms.bit_count() > self.budgets.bit_count()


NOTHING = Demand(0, 0)


@dataclass(frozen=True, slots=True)
class _NamedSet:
    first_term: int
    bound: int
    note: Note


class Ledger:
    """Makes budgets and named sets, and remembers where each came from."""

    def __init__(self) -> None:
        self._budgets: list[Note] = []
        self._sets: list[_NamedSet] = []
        self._terms = 0

    def budget(self, at: Location, probe: str) -> int:
        self._budgets.append((at, probe))
        return 1 << (len(self._budgets) - 1)

    def named(self, bound: int, at: Location, need: str) -> Demand:
        """A new set, no larger than the sum of the budgets in `bound`."""
        first, count = self._terms, bound.bit_count()
        self._sets.append(_NamedSet(first, bound, (at, need)))
        self._terms += count
        return Demand(((1 << count) - 1) << first, bound)

    def probes(self, at: Location, probe: str) -> Demand:
        """A new set with a new budget."""
        return self.named(self.budget(at, probe), at, f"{probe} needs a share")

    def collision(self, message: str, at: Location, *demands: Demand) -> Rejection:
        """Explains a budget that the sum of these demands counts twice."""
        sets = [named for demand in demands for named in self._members(demand)]
        counted = 0
        for position, second in enumerate(sets):
            if twice := counted & second.bound:
                budget = twice.bit_length() - 1
                first = next(named for named in sets[:position] if named.bound >> budget & 1)
                origin, probe = self._budgets[budget]
                notes = dict.fromkeys((first.note, second.note))
                if all(origin != place for place, _ in notes):
                    notes[origin, f"both answer {probe}"] = None
                return Rejection(message, at, tuple(notes))
            counted |= second.bound
        raise AssertionError("no budget is counted twice")

    def reached(self, message: str, at: Location, demand: Demand, budgets: int) -> Rejection:
        """Explains how one of `budgets` came to be in `demand`."""
        notes = (named.note for named in self._members(demand) if named.bound & budgets)
        return Rejection(message, at, (next(notes),))

    def _members(self, demand: Demand) -> list[_NamedSet]:
        return [named for named in self._sets if demand.terms >> named.first_term & 1]
