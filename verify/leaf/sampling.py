"""Refutes one set of probes at the real width, by telling two inputs apart. It proves nothing.

One half of the samples chooses an event and the other half measures it. By Hoeffding's inequality,
equal distributions differ by the threshold with probability below 2^-64.
"""

import random
from collections.abc import Iterator
from itertools import combinations
from math import log, sqrt

import numpy as np

from maskc.compiler.ir.ops import evaluator
from maskc.verify.leaf.exact import Question
from maskc.verify.leaf.model import Input, Model, Unknown
from maskc.verify.leaf.numeric import Array, evaluate, joined
from maskc.verify.leaf.terms import Rows, Term, members, variables_of

_HALF = 1 << 13
_THRESHOLD = sqrt(64 * log(2) / _HALF)
_WINDOWS = (1, 2, 4, 8)
_FACTORS = (3, 5, 7, 11, 13)
_TRIALS = 4

Point = dict[Term, int]


class Sampler:
    def __init__(self, model: Model) -> None:
        self._model, self._algebra = model, model.algebra
        self._random = random.Random(0)
        self._draws: dict[Term, Array] = {}

    def varies(self, row: Term, variables: int) -> bool:
        """Whether `row` was seen to change with `variables`."""
        for _ in range(_TRIALS * 4):
            point = self._point(row.variables & ~variables, 1)
            (seen,) = self._observed((row,), point)
            if (seen != seen[0]).any():
                return True
        return False

    def needs(self, question: Question) -> int:
        """Variables of unknowns that the simulator cannot do without; it may need more."""
        present = [u for u in question.unknowns if u.variables & question.variables]
        changes = [
            change
            for change, pairs in self._experiments(question, present)
            if any(self._told_apart(question, *pair) for pair in pairs)
        ]
        if not question.given:
            return sum(changes)
        return question.cheapest(
            lambda choice: all(choice & change for change in changes), self._algebra.meter
        )

    def _experiments(
        self, question: Question, present: list[Unknown]
    ) -> Iterator[tuple[int, Iterator[tuple[Point, Point]]]]:
        inputs = question.variables & ~question.randoms
        for unknown in present:
            yield unknown.variables, self._changed(inputs, unknown)
        # A public output usually fixes a secret, whose shares can then only move in pairs.
        for each in self._model.inputs if question.given else ():
            for first, second in combinations([u for u in each.shares if u in present], 2):
                yield (
                    first.variables | second.variables,
                    self._reshared(inputs, each, first, second),
                )

    def _changed(self, inputs: int, unknown: Unknown) -> Iterator[tuple[Point, Point]]:
        for trial in range(_TRIALS):
            point = self._point(inputs | unknown.variables, trial)
            other = self._point(unknown.variables, 1)
            if trial < 2:
                other = {term: ~point[term] % term.type.modulus for term in unknown.terms}
            yield point, point | other

    def _reshared(
        self, inputs: int, each: Input, first: Unknown, second: Unknown
    ) -> Iterator[tuple[Point, Point]]:
        for point, other in self._changed(inputs | second.variables, first):
            for a, b in zip(first.terms, second.terms, strict=True):
                total = evaluator(each.add, a.type, a.type, 2)(point[a], point[b])
                other[b] = evaluator(each.subtract, a.type, a.type, 2)(total, other[a])
            yield point, other

    def _point(self, variables: int, trial: int) -> Point:
        """All zeros at first, which is where biases tend to be largest."""
        terms = (self._algebra.variable[v] for v in members(variables))
        return {term: self._random.randrange(term.type.modulus) if trial else 0 for term in terms}

    def _told_apart(self, question: Question, first: Point, second: Point) -> bool:
        if self._differ(question.given, first, second):
            return False
        fixed = tuple(row for row in question.rows if not row.variables & question.randoms)
        if self._differ(fixed, first, second):
            return True
        rows = tuple(row for row in question.rows if row not in fixed)
        pairs = zip(self._observed(rows, first), self._observed(rows, second, 1), strict=True)
        seen = [np.stack(pair) for pair in pairs]
        return any(_separates(view) for view in self._views(rows, seen))

    def _differ(self, rows: Rows, first: Point, second: Point) -> bool:
        pairs = zip(self._observed(rows, first), self._observed(rows, second), strict=True)
        return any(a[0] != b[0] for a, b in pairs)

    def _views(self, rows: Rows, seen: list[Array]) -> Iterator[Array]:
        """A few bits of every row, from either end, or its remainder by a factor of its modulus."""
        for prime in _FACTORS:
            if any(row.type.modulus % prime == 0 for row in rows):
                yield joined([array % array.dtype.type(prime) for array in seen], seen[0].shape)
        for bits in _WINDOWS if rows else ():
            self._algebra.meter.spend(_HALF // 2)
            shape, number = seen[0].shape, seen[0].dtype.type
            spare = [max(row.type.width - bits, 0) for row in rows]
            yield joined([array & number((1 << bits) - 1) for array in seen], shape)
            if not any(spare):
                return
            yield joined([a >> number(n) for a, n in zip(seen, spare, strict=True)], shape)

    def _observed(self, rows: Rows, point: Point, stream: int = 0) -> list[Array]:
        values = {term: np.array([number], object) for term, number in point.items()}
        for v in members(variables_of(rows) & ~variables_of(point)):
            term = self._algebra.variable[v]
            values[term] = self._drawn(term)[stream]
        return evaluate(rows, values, self._algebra.meter)

    def _drawn(self, term: Term) -> Array:
        """Two independent streams of uniform values."""
        if term not in self._draws:
            modulus, shape = term.type.modulus, (2, 2 * _HALF)
            self._algebra.meter.spend(_HALF // 8)
            if term.type.width <= 64:
                generator = np.random.default_rng(self._random.getrandbits(64))
                self._draws[term] = generator.integers(modulus, size=shape, dtype=np.uint64)
            else:
                numbers = [self._random.randrange(modulus) for _ in range(4 * _HALF)]
                self._draws[term] = np.array(numbers, object).reshape(shape)
        return self._draws[term]


def _separates(view: Array) -> bool:
    kinds, ranks = np.unique(view, return_inverse=True)
    first, second = ranks.reshape(view.shape)
    counts = [np.bincount(side[:_HALF], minlength=len(kinds)) for side in (first, second)]
    event = counts[0] > counts[1]
    return bool(event[first[_HALF:]].mean() - event[second[_HALF:]].mean() > _THRESHOLD)
