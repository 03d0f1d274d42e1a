"""What a leakage test leaves on disk: a plot, and the traces."""

from __future__ import annotations

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from maskc.verify.leakage.assessment import MOMENTS, Assessment, batches
from maskc.verify.leakage.recorder import CHANNELS, Measurement
from maskc.verify.leakage.statistics import Scores
from maskc.verify.measured.test import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = 4000
"""A longer trace is drawn as the extremes of this many stretches."""


def plot(runs: Sequence[Assessment], title: str, image_format: str) -> bytes:
    """t against time, for the mean and for the variance. The runs follow one another."""
    figure = _figure(title, 5)
    panels, start = figure.subplots(2, sharex=True), 0
    total = sum(run.instructions for run in runs)
    for run in runs:
        times, stop = start + run.sites[:, 0].astype(np.int64), start + run.instructions
        for axes, moment, scores in zip(panels, MOMENTS, run.scores, strict=True):
            _draw(axes, moment, times, scores, run.threshold, range(start, stop), total)
            if start:
                axes.axvline(start, color="black", linewidth=1)
        start = stop
    panels[-1].set_xlabel("instructions executed, run after run (dashes: the threshold)")
    return _image(figure, image_format)


def plot_measured(result: Result, title: str, image_format: str) -> bytes:
    """t against time, and its highest value against the number of traces."""
    figure = _figure(title, 7)
    (*panels, growth), samples = figure.subplots(3), result.scores.shape[1]
    counts, *highest = zip(*result.history, strict=True)
    for axes, moment, scores, heights in zip(panels, MOMENTS, result.scores, highest, strict=True):
        _draw(axes, moment, np.arange(samples), scores, result.threshold, range(samples), samples)
        growth.plot(counts, heights, label=moment)
    panels[-1].set_xlabel("sample (dashes: the threshold)")
    growth.axhline(result.threshold, color="grey", linestyle="--", linewidth=1)
    growth.set(xlabel="traces", ylabel="highest |t|", xscale="log")
    growth.legend()
    return _image(figure, image_format)


def _figure(title: str, height: int) -> Figure:
    from matplotlib.figure import Figure  # Slow to import, and most runs draw nothing.

    figure = Figure(figsize=(10, height), layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure


def _draw(
    axes: Axes,
    moment: str,
    times: NDArray[np.int64],
    scores: Scores,
    limit: float,
    span: range,
    total: int,
) -> None:
    starts = np.unique(times * _COLUMNS // (total + 1), True)[1]
    low = np.minimum.reduceat(np.minimum(scores, 0), starts)
    high = np.maximum.reduceat(np.maximum(scores, 0), starts)
    colours = np.where(np.maximum(high, -low) > limit, "tab:red", "tab:blue")
    axes.vlines(times[starts], low, high, colors=colours.tolist(), linewidth=1)
    axes.hlines([limit, -limit], span.start, span.stop, "grey", "--", linewidth=1)
    axes.set_ylabel(f"t of the {moment}")


def _image(figure: Figure, image_format: str) -> bytes:
    from matplotlib import rc_context

    data = BytesIO()
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(image_format)
    with rc_context({"svg.hashsalt": "maskc"}):
        figure.savefig(data, format=image_format, metadata=undated)
    return data.getvalue()


class TraceFiles:
    """traces.npy has a row for each trace; classes.npy is 0 for a fixed one and 1 for a random
    one; samples.npy says what each column measures."""

    NAMES = ("traces.npy", "classes.npy", "samples.npy")

    def __init__(self, folder: Path, traces: int) -> None:
        self._folder = folder
        self._count, self._size = batches(traces)

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._scratch = TemporaryDirectory(dir=self._folder)
        self._paths = [Path(self._scratch.name, name) for name in self.NAMES]
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._scratch:
            for path in () if error else self._paths:
                path.replace(self._folder / path.name)

    def add(self, number: int, batch: Measurement) -> None:
        assert batch.samples is not None
        total, rows = (
            self._count * self._size,
            slice(number * self._size, (number + 1) * self._size),
        )
        if not number:
            self._traces = open_memmap(self._paths[0], "w+", np.uint8, (total, len(batch.samples)))
            self._classes = open_memmap(self._paths[1], "w+", np.uint8, (total,))
            layout = [("time", "u4"), ("address", "u4"), ("resource", "U12"), ("model", "U8")]
            sites = [(t, at, *(e.value for e in CHANNELS[c])) for t, at, c in batch.sites.tolist()]
            np.save(self._paths[2], np.array(sites, layout))
        self._traces[rows, : len(batch.samples)] = batch.samples.T
        self._classes[rows] = batch.classes
        self._traces.flush()
        self._classes.flush()
