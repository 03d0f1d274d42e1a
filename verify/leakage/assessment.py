"""One test: runs the batches, pools their statistics and names what leaks."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from maskc.compiler.ir.resources import Resource
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.verify.executor import Executor
from maskc.verify.isa.decode import LONGEST_BLOCK, decode_block
from maskc.verify.leakage import statistics
from maskc.verify.leakage.batch import CALLER, Batch, Outcome, Plan, run_batch, stubs
from maskc.verify.leakage.memory import Memory
from maskc.verify.leakage.recorder import CHANNELS, Measurement, Model
from maskc.verify.leakage.statistics import Scores
from maskc.verify.leakage.subject import SourceMap, Subject

BATCH_TRACES = 2048
MOMENTS = ("mean", "variance")
_PAIRS_NAMED = 20


@dataclass(frozen=True, slots=True)
class Spot:
    """An instruction."""

    address: int
    text: str
    place: str
    at: Location

    def __str__(self) -> str:
        return f"`{self.text}` ({self.place})"


@dataclass(frozen=True, slots=True)
class Leak:
    """The strongest evidence against one resource at one instruction."""

    spot: Spot
    resource: Resource
    model: Model
    test: str
    t: float
    time: int
    """How many instructions ran before it."""
    partner: Spot | None = None
    """The other instruction of a pair."""


@dataclass(frozen=True)
class Assessment:
    plan: Plan
    traces: int
    instructions: int
    status: int | None
    """None if the traces were cut short."""
    threshold: float
    sites: NDArray[np.uint32]
    """As Measurement.sites."""
    scores: Scores
    """A row for each of MOMENTS."""
    pair_scores: Scores
    leaks: list[Leak]
    divergence: tuple[Spot, str] | None
    visited: frozenset[int]

    @property
    def leaky(self) -> bool:
        return bool(self.leaks or self.divergence)

    @property
    def peak(self) -> float:
        return float(max(abs(self.scores).max(initial=0), abs(self.pair_scores).max(initial=0)))


def batches(traces: int) -> tuple[int, int]:
    """How many, and their size. Each has as many fixed traces as random ones."""
    count = -(-traces // BATCH_TRACES)
    return count, 2 * -(-traces // (2 * count))


def assess(
    subject: Subject,
    source_map: SourceMap,
    plan: Plan,
    executor: Executor | None = None,
    collect: Callable[[int, Measurement], None] = lambda *_: None,
) -> Assessment:
    """`collect` sees each batch, with its number. The result does not depend on the executor."""
    count, size = batches(plan.traces)
    tasks = [Batch(subject, plan, number, size) for number in range(count)]
    executor = executor or Executor()
    with closing(executor.map(run_batch, tasks, "traces", bulky=True)) as outcomes:
        first = next(outcomes)
        evidence = _Evidence(subject, source_map, first)
        for number, outcome in enumerate(chain([first], outcomes)):
            evidence.add(outcome)
            collect(number, outcome.measurement)
            if outcome.path.divergence:
                break
        return evidence.assessment(plan)


class _Evidence:
    """The batches so far. The first one says what each sample is."""

    def __init__(self, subject: Subject, source_map: SourceMap, first: Outcome) -> None:
        self._code = Memory({**subject.sections, **stubs(subject.core)}.items())
        self._source_map, self._core = source_map, subject.core
        self._sites, self._paired = first.measurement.sites, first.measurement.paired
        self._singles, self._pairs = statistics.Pool(), statistics.Pool()
        self._traces, self._last = 0, first

    def add(self, outcome: Outcome) -> None:
        self._singles.add(outcome.measurement.scores)
        if outcome.measurement.paired == self._paired:
            self._pairs.add(outcome.measurement.pair_scores)
        self._traces += len(outcome.measurement.classes)
        self._last = outcome

    def assessment(self, plan: Plan) -> Assessment:
        scores, pairs, last = self._singles.scores, self._pairs.scores, self._last.path
        threshold = statistics.threshold(scores.size + pairs.size, self._traces)
        leaks = list(self._single_leaks(scores, threshold))
        return Assessment(
            plan=plan,
            traces=self._traces,
            instructions=last.instructions,
            status=last.status,
            threshold=threshold,
            sites=self._sites[: scores.shape[1]],
            scores=scores,
            pair_scores=pairs,
            leaks=leaks or list(self._pair_leaks(pairs, threshold)),
            divergence=last.divergence and (self._spot(last.divergence[0]), last.divergence[1]),
            visited=last.visited,
        )

    def _single_leaks(self, scores: Scores, threshold: float) -> Iterator[Leak]:
        strength = abs(scores).max(axis=0)
        strongest: dict[tuple[int, Resource], int] = {}
        for sample in np.flatnonzero(strength > threshold).tolist():
            _, address, channel = self._sites[sample].tolist()
            key = address, CHANNELS[channel][0]
            if strength[sample] > strength[strongest.setdefault(key, sample)]:
                strongest[key] = sample
        for sample in strongest.values():
            moment = int(abs(scores[:, sample]).argmax())
            yield self._leak(sample, MOMENTS[moment], scores[moment, sample])

    def _pair_leaks(self, scores: Scores, threshold: float) -> Iterator[Leak]:
        rows, columns = np.triu_indices(len(self._paired), 1)
        for pair in np.argsort(-abs(scores), kind="stable")[:_PAIRS_NAMED]:
            if abs(scores[pair]) > threshold:
                partner = self._spot(int(self._sites[self._paired[rows[pair]], 1]))
                leak = self._leak(self._paired[columns[pair]], "pair", scores[pair])
                yield replace(leak, partner=partner)

    def _leak(self, sample: int, test: str, t: float) -> Leak:
        time, address, channel = self._sites[sample].tolist()
        resource, model = CHANNELS[channel]
        return Leak(self._spot(address), resource, model, test, float(t), time)

    def _spot(self, address: int) -> Spot:
        text = decode_block(self._code.initial(address, LONGEST_BLOCK), address, self._core)[0].text
        stub = "the caller, after the return" if address >= CALLER else "fill"
        return Spot(address, text, *(self._source_map.place(address) or (stub, NOWHERE)))
