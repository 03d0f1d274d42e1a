"""Turns one batch's changes into samples, and those into t values, a window at a time."""

from array import array
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from maskc.compiler.ir.resources import TRANSITIONS, Resource
from maskc.compiler.ir.source import InputError
from maskc.compiler.options import Leakage
from maskc.verify.isa.arithmetic import Lanes, Words
from maskc.verify.leakage import statistics
from maskc.verify.leakage.simulator import Simulator
from maskc.verify.leakage.statistics import Classes, Samples, Scores

MAX_PAIRED = 2048
"""A function with more distinct samples than this is too long for a test of every pair."""
MAX_KEPT = 100_000
_WINDOW = 512
_LOOKBACK = 256
"""Samples are taken this late, so that a reveal can still pin the values that led to it."""
_REVEAL_DEPTH = 8
_UNMASKED = 6.0


class Model(Enum):
    WEIGHT = "weight"
    DISTANCE = "distance"


CHANNELS = tuple((resource, model) for resource in Resource for model in Model)


@dataclass(frozen=True, slots=True)
class Measurement:
    """What one batch saw. A value that no share or random reaches gives no sample."""

    sites: NDArray[np.uint32]
    """For each sample: the instructions before it, its address, and its index in CHANNELS."""
    scores: Scores
    paired: list[int]
    """The samples whose pairs were tested; empty if there were too many."""
    pair_scores: Scores
    classes: Classes
    samples: Samples | None


class Recorder:
    """Lane 0 is the pilot, which is the same in every batch and is not part of the statistics."""

    def __init__(
        self, simulator: Simulator, classes: Classes, leakage: Leakage, pairs: bool, keep: bool
    ) -> None:
        self._simulator, self._classes = simulator, classes
        self.witnesses = np.arange(len(classes)), classes
        """The traces, with their classes, that show whether a value is unmasked."""
        self._distances = TRANSITIONS[leakage]
        self._weights = TRANSITIONS[leakage] or TRANSITIONS[Leakage.TRANSITION]
        simulator.follow(self._weights)
        self._channels = {r: CHANNELS.index((r, Model.WEIGHT)) for r in Resource}
        self._sites = array("I")
        self._waiting: list[tuple[Lanes, Lanes]] = []
        self._history: deque[tuple[Words, list[Lanes]]] = deque(maxlen=_LOOKBACK)
        self._scores: list[Scores] = [np.zeros((2, 0), np.float32)]
        self._kept = [self._measure([])] if keep else None
        self._distinct: dict[frozenset[int], tuple[int, Lanes, Lanes]] | None = (
            {} if pairs else None
        )

    def changed(self, resource: Resource, old: Lanes, new: Lanes) -> None:
        if resource in self._weights and not isinstance(new, int):
            self._sample(self._channels[resource], 0, new)
        if resource in self._distances and old is not new:
            self._sample(self._channels[resource] + 1, old, new)

    def computed(self, result: Words, operands: list[Lanes]) -> None:
        self._history.append((result, operands))

    def reveal(self, number: int) -> Callable[[], None]:
        """Gives every trace the pilot's value of a register, as if all had revealed the same.

        Masking protects the shares whatever the public values are, so the rest of the trace is
        still a fair test, and all lanes stay on one path.
        """

        def pin() -> None:
            value = self._simulator.registers[number]
            if not isinstance(value, int):
                self._pin(value)
                self._simulator.registers[number] = int(value[0])

        return pin

    def finish(self) -> Measurement:
        self._flush(len(self._waiting))
        distinct = list((self._distinct or {}).values())
        rows = self._measure([(old, new) for _, old, new in distinct])
        return Measurement(
            np.frombuffer(self._sites, np.uint32).reshape(-1, 3),
            np.concatenate(self._scores, axis=1),
            [index for index, _, _ in distinct],
            statistics.bivariate(rows, self._classes),
            self._classes,
            None if self._kept is None else np.concatenate(self._kept),
        )

    def _pin(self, revealed: Words) -> None:
        """Also pins the steps of the recombination, such as a sum before its reduction: the
        unmasked values that led to this one, and whatever was computed from those alone."""
        pinned = {id(value): value for value in self._unmasked(revealed, _REVEAL_DEPTH)}
        for result, operands in self._history:
            if all(isinstance(o, int) or id(o) in pinned for o in operands):
                pinned[id(result)] = result
        for value in pinned.values():
            value[:] = value[0]

    def _unmasked(self, value: Words, depth: int) -> Iterator[Words]:
        yield value
        used = {id(o): o for result, operands in self._history if result is value for o in operands}
        for operand in used.values() if depth else ():
            if not isinstance(operand, int) and operand is not value and self._shows(operand):
                yield from self._unmasked(operand, depth - 1)

    def _shows(self, value: Words) -> bool:
        """Whether it tells the classes apart. Its weight may not, if it has a few values in one
        class and many in the other, as a sum of shares has before its reduction."""
        traces, classes = self.witnesses
        few, many = sorted(len(np.unique(value[1:][traces][classes == c])) for c in (0, 1))
        scores = statistics.univariate(self._measure([(0, value)])[:, traces], classes)
        return many > _UNMASKED * few or bool(abs(scores).max() > _UNMASKED)

    def _sample(self, channel: int, old: Lanes, new: Lanes) -> None:
        if self._distinct is not None:
            key = frozenset(id(value) for value in (old, new) if not isinstance(value, int))
            self._distinct.setdefault(key, (len(self._sites) // 3, old, new))
            if len(self._distinct) > MAX_PAIRED:
                self._distinct = None
        self._sites.extend((self._simulator.traced, self._simulator.pc, channel))
        self._waiting.append((old, new))
        if len(self._waiting) == _WINDOW + _LOOKBACK:
            self._flush(_WINDOW)

    def _flush(self, count: int) -> None:
        """A value often shows alike on the bus, in a register and in memory. It is tested once."""
        unique: dict[frozenset[int], tuple[int, tuple[Lanes, Lanes]]] = {}
        rows = []
        for change in self._waiting[:count]:
            key = frozenset(~value if isinstance(value, int) else id(value) for value in change)
            rows.append(unique.setdefault(key, (len(unique), change))[0])
        samples = self._measure([change for _, change in unique.values()])
        del self._waiting[:count]
        if count:
            self._scores.append(statistics.univariate(samples, self._classes)[:, rows])
        if self._kept is not None:
            self._kept.append(samples[rows])
            if len(self._sites) // 3 > MAX_KEPT:
                raise InputError(
                    f"traces of more than {MAX_KEPT:,} samples are too long to export",
                    hint=f"end them earlier, with --instructions {self._sites[3 * MAX_KEPT]}",
                )

    def _measure(self, changes: list[tuple[Lanes, Lanes]]) -> Samples:
        flipped = np.empty((len(changes), len(self._classes) + 1), np.uint32)
        for row, (old, new) in zip(flipped, changes, strict=True):
            np.bitwise_xor(old, new, out=row)
        return np.bitwise_count(flipped)[:, 1:]
