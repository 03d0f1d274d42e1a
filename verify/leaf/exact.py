"""Decides one set of probes by computing its whole distribution, for every input."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb, prod

import numpy as np

from maskc.verify.leaf.meter import Meter
from maskc.verify.leaf.model import Unknown
from maskc.verify.leaf.numeric import Array, evaluate, joined
from maskc.verify.leaf.rules import Goal
from maskc.verify.leaf.terms import Algebra, Rows, Term, members, variables_of

MAX_CASES = 1 << 22


@dataclass(frozen=True, slots=True)
class Question:
    """Do `rows`, over uniform `randoms`, follow from `given` and unknowns that `goal` accepts?

    Any other variable is public.
    """

    rows: Rows
    given: Rows
    randoms: int
    unknowns: tuple[Unknown, ...]
    goal: Goal

    @property
    def variables(self) -> int:
        return variables_of(self.rows + self.given)

    def cheapest(self, suffices: Callable[[int], bool], meter: Meter) -> int:
        """Unknowns that suffice: a set that the goal accepts if any does, or else a smallest."""
        present = [u.variables for u in self.unknowns if u.variables & self.variables]
        enough = (choice for choice in _unions(present, meter) if suffices(choice))
        smallest = next(enough)
        if self.goal(smallest):
            return smallest
        return next((choice for choice in enough if self.goal(choice)), smallest)


def _unions(sets: Sequence[int], meter: Meter) -> Iterator[int]:
    for size in range(len(sets) + 1):
        meter.spend(comb(len(sets), size))
        yield from map(sum, combinations(sets, size))


def enumerated_needs(algebra: Algebra, question: Question) -> int | None:
    """The variables that the simulator needs, or None if there are too many cases."""
    variables = question.variables
    randoms = [algebra.variable[v] for v in members(variables & question.randoms)]
    inputs = [algebra.variable[v] for v in members(variables & ~question.randoms)]
    shape = (_cases(inputs), _cases(randoms))
    if prod(shape) > MAX_CASES:
        return None
    algebra.meter.spend(100 + prod(shape) // 20)
    values = {term: digits[:, None] for term, digits in _counted(inputs)}
    values |= {term: digits[None, :] for term, digits in _counted(randoms)}
    table = np.sort(joined(evaluate(question.rows, values, algebra.meter), shape), axis=1)
    if question.given:
        return _needs_given(algebra, question, table, {term: values[term] for term in inputs})
    needs, stride = 0, shape[1]
    for term in inputs:
        slices = table.reshape(-1, term.type.modulus, stride)
        needs |= term.variables if (slices != slices[:, :1]).any() else 0
        stride *= term.type.modulus
    return needs


def _needs_given(
    algebra: Algebra, question: Question, table: Array, inputs: dict[Term, Array]
) -> int:
    shape = (len(table), 1)
    distribution = np.unique(table, axis=0, return_inverse=True)[1].reshape(shape)
    given = evaluate(question.given, inputs, algebra.meter)
    hidden = sum(unknown.variables for unknown in question.unknowns)

    def suffices(choice: int) -> bool:
        algebra.meter.spend(100 + len(table) // 4)
        known = [array for term, array in inputs.items() if not term.variables & hidden & ~choice]
        view = joined(given + known, shape)
        return len(np.unique(view)) == len(np.unique(joined([view, distribution], shape)))

    return question.cheapest(suffices, algebra.meter)


def _cases(variables: Sequence[Term]) -> int:
    return prod(term.type.modulus for term in variables)


def _counted(variables: Sequence[Term]) -> Iterator[tuple[Term, Array]]:
    """Every assignment, with the first variable changing fastest."""
    numbers = np.arange(_cases(variables), dtype=np.uint32)
    for term in variables:
        numbers, digits = np.divmod(numbers, term.type.modulus)
        yield term, digits
