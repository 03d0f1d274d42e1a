"""Welch's t of the mean and of the variance, over all traces, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scalib.config import Config
from scalib.metrics import Ttest
from tqdm import tqdm

from maskc.compiler.ir.source import InputError
from maskc.verify.leakage.statistics import Classes, Moments, Scores, threshold
from maskc.verify.measured.sources import Source

FEWEST = 50
"""The fewest traces in each class. With fewer, t is too far from normal for its threshold."""
_GROWTH = 1.2
"""The factor by which the number of traces grows, from one point of the history to the next."""
_SPAN = 1 << 12
"""The steps that the first batch's range gets, which leaves 16 times that for the others."""


@dataclass(frozen=True)
class Peak:
    moment: int
    sample: int
    t: float


@dataclass(frozen=True)
class Result:
    counts: tuple[int, int]
    scores: Scores
    history: list[tuple[int, float, float]]
    """After that many traces, the largest |t| of each moment."""
    flat: bool
    """No sample ever changes, as when the probe is not connected."""

    @property
    def threshold(self) -> float:
        return threshold(self.scores.size, 2 * min(self.counts))

    def peaks(self, apart: int) -> list[Peak]:
        """The highest first. One that is within `apart` samples of a higher one is left out."""
        heights, found = np.abs(self.scores).max(axis=0), []
        taken = np.zeros(len(heights), bool)
        for sample in map(int, np.argsort(-heights)[: (heights > self.threshold).sum()]):
            if not taken[sample]:
                taken[max(sample - apart, 0) : sample + apart + 1] = True
                moment = int(np.abs(self.scores[:, sample]).argmax())
                found.append(Peak(moment, sample, float(self.scores[moment, sample])))
        return found


def run(source: Source) -> Result:
    test, counts, flat = Ttest(d=2), np.zeros(2, np.int64), True
    history: list[tuple[int, float, float]] = []
    first, due = None, 4 * FEWEST
    bar = tqdm(total=source.traces, unit=" traces", disable=None, leave=False)
    with Config(show_progress=False).activate(), bar:
        for traces, classes in _checked(source):
            first = traces[0] if first is None else first
            flat = flat and bool((traces == first).all())
            while len(traces):
                now = min(due - int(counts.sum()), len(traces))
                test.fit_u(traces[:now], classes[:now])
                counts += np.bincount(classes[:now], minlength=2)
                traces, classes = traces[now:], classes[now:]
                bar.update(now)
                if counts.sum() == due:
                    history += [_point(due, test.get_ttest())] if counts.min() > 1 else []
                    due = int(due * _GROWTH)
        if counts.min() < FEWEST:
            raise InputError(
                f"there are {counts[0]:,} fixed traces and {counts[1]:,} random ones",
                hint=f"each class needs at least {FEWEST}",
            )
        scores = test.get_ttest()
    moments = Moments(np.flatnonzero(~np.isfinite(scores).all(axis=0)))
    if len(moments.columns):
        for traces, classes in _checked(source):
            moments.add(traces, classes)
        scores[:, moments.columns] = moments.scores
    history.append(_point(source.traces, scores))
    return Result((int(counts[0]), int(counts[1])), scores.astype(np.float32), history, flat)


def _point(traces: int, scores: NDArray[Any]) -> tuple[int, float, float]:
    mean, variance = np.abs(np.nan_to_num(scores, posinf=0, neginf=0)).max(axis=1)
    return traces, float(mean), float(variance)


def _checked(source: Source) -> Iterator[tuple[NDArray[np.int16], Classes]]:
    """scalib takes 16-bit samples. Scaling all others alike changes no t."""
    if not source.samples:
        raise InputError("the traces have no samples")
    scale = None
    for traces, classes in source.batches():
        if traces.shape != (len(classes), source.samples):
            raise InputError(
                f"a batch has the shape {traces.shape}, not {(len(classes), source.samples)}"
            )
        if (wrong := classes[(classes != 0) & (classes != 1)]).size:
            raise InputError(f"a class is {wrong[0]}", hint="0 is fixed, and 1 is random")
        if not np.can_cast(traces.dtype, np.int16):
            low, high = float(traces.min()), float(traces.max())
            if not np.isfinite([low, high]).all():
                raise InputError("a sample is infinite or not a number")
            middle, factor = scale = scale or ((low + high) / 2, _SPAN / (high - low or _SPAN))
            if max(high - middle, middle - low) * factor > np.iinfo(np.int16).max:
                raise InputError(
                    f"samples from {low} to {high} lie far outside those of the first traces",
                    hint="remove the outliers, or save the traces as 16-bit integers",
                )
            traces = np.rint((traces - middle) * factor)
        yield np.ascontiguousarray(traces, np.int16), classes.ravel().astype(np.uint16)
