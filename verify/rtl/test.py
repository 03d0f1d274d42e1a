"""Gives Ibex the inputs of the simulated test, and judges the flips of its signals."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import jinja2
import numpy as np

from maskc.verify.execution.image import Image
from maskc.verify.executor import Executor
from maskc.verify.isa.model import NUMBERS
from maskc.verify.leakage import statistics
from maskc.verify.leakage.batch import ARGUMENTS, STACK, Plan, prepare
from maskc.verify.leakage.inputs import Randomness
from maskc.verify.leakage.statistics import Scores
from maskc.verify.leakage.subject import Subject
from maskc.verify.rtl import bench

BOOT = "bench_boot"
MOST_CYCLES = 200_000
"""The longest trace, in cycles."""
_BATCH = 250
"""The traces in a batch: few enough that a sum of fourth powers fits in a word."""


@dataclass(frozen=True)
class Result:
    path: bench.Words
    cycles: int
    """Without those of the caller and of `fill`."""
    status: int | None
    """None if the traces were cut short."""
    traces: int
    dropped: int
    """How many traces were left out, since they took another path than the first."""
    threshold: float
    scores: Scores
    """For the mean and for the variance: a row for each cycle, and a column for each signal."""


def caller(symbol: str) -> Mapping[str, str]:
    """The source to link that export with, by its own symbol."""
    template = jinja2.Template(bench.TEMPLATES.joinpath("boot.S.j2").read_text(), trim_blocks=True)
    return {BOOT: template.render(stack=STACK, symbol=symbol) + "\n"}


def run(
    subject: Subject, image: Image, plan: Plan, executor: Executor, stops: Collection[int]
) -> Result:
    """Nothing is judged from the first of `stops` on: the classes differ in what is revealed."""
    sizes = [min(_BATCH, plan.traces - done) for done in range(0, plan.traces, _BATCH)]
    jobs = [_job(subject, image, plan, number, size) for number, size in enumerate(sizes)]
    batches = executor.map(bench.run, jobs, "batches", bulky=True)
    first = next(batches)
    counts, powers = first.counts.astype(np.float64), first.powers.astype(np.float64)
    for batch in batches:
        if np.array_equal(batch.path, first.path):
            counts += batch.counts
            powers += batch.powers
    sums = np.moveaxis(powers, -1, 0).reshape(4, 2, -1)
    traces, members = (
        int(counts.sum()),
        np.broadcast_to(np.maximum(counts, 1)[:, None], sums.shape[1:]),
    )
    scores = statistics.from_sums(np.array([members, *sums])).reshape(2, len(first.path), -1)
    outside = (first.path >= image.symbols[BOOT]) & (first.path < image.symbols["bench_end"])
    cycles = int((~outside & (first.path > 0)).sum())
    stop = next(iter(np.flatnonzero(np.isin(first.path, list(stops)))), None)
    scores = scores[:, :stop]
    threshold = statistics.threshold(scores.size, max(traces, 1))
    return Result(first.path, cycles, first.status, traces, plan.traces - traces, threshold, scores)


def _job(subject: Subject, image: Image, plan: Plan, number: int, traces: int) -> bench.Job:
    randomness = Randomness(plan.seed, number, traces, plan.scenario.draw)
    start = prepare(subject, plan, randomness)
    start.memory.write(ARGUMENTS, image.symbols["bench_fill"])
    for position, name in enumerate(subject.core.arguments, -len(subject.core.arguments)):
        start.memory.write(STACK + 4 * position, start.registers[NUMBERS[name]])
    size = len(start.memory.initial(ARGUMENTS, 1 << 28))
    places = sorted({*start.memory.written, *range(ARGUMENTS, ARGUMENTS + size, 4)})
    columns = [np.broadcast_to(start.memory.read(place), traces + 1) for place in places]
    rows = np.array([[0, *randomness.classes], *columns], np.uint32).T
    seed = int(randomness.others.integers(1 << 32))
    cycles = min(plan.instructions, MOST_CYCLES)
    return bench.Job(
        bench.simulator(),
        image.sections,
        image.symbols[BOOT],
        places,
        rows,
        cycles,
        plan.masked,
        seed,
    )
