"""Welch's t between the fixed class and the random class."""

import os
from functools import cache
from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scalib.config import Config
from scalib.metrics import Ttest

Samples = NDArray[np.uint8]
"""A row for each sample and a column for each trace."""
Classes = NDArray[np.uint16]
"""For each trace, 0 if its secrets are the fixed ones and 1 if they are random."""
Scores = NDArray[np.float32]

FALSE_ALARM = 1e-5
"""The chance that a whole run flags code that does not leak."""
_CEILING = 1000.0
"""Stands for the infinite t of two classes that are constant and differ."""


@cache
def _one_thread(process: int) -> Config:
    """One for each process: a forked worker would wait for ever on its parent's thread."""
    return Config(show_progress=False, n_threads=1)


def threshold(tests: int, traces: int) -> float:
    """Bonferroni's correction, with the first Cornish-Fisher term for a t with few traces."""
    z = -NormalDist().inv_cdf(FALSE_ALARM / (2 * max(tests, 1)))
    return max(4.5, z + (z**3 + z) / (2 * traces))


def univariate(samples: Samples, classes: Classes) -> Scores:
    """Two rows: the t of each sample's mean, and of its variance.

    A sample shows one word, or one word replacing another, and never a sum over resources. One
    probe sees all of that, so in sound code its whole distribution is the same in both classes.
    """
    test, traces = Ttest(d=2), np.ascontiguousarray(samples.T).astype(np.int16)
    with _one_thread(os.getpid()).activate():
        test.fit_u(traces, classes)
        scores = test.get_ttest()
    undefined = np.flatnonzero(np.isnan(scores).any(axis=0))
    moments = Moments(undefined)
    moments.add(traces, classes)
    scores[:, undefined] = moments.scores
    return _finite(scores)


class Moments:
    """The same two tests on some columns, from sums of powers.

    scalib gives NaN where its estimate of the error is zero, or rounds to less. That is so for two
    equal constants, but also for a constant against a fair coin of the same mean, which is a leak.
    """

    def __init__(self, columns: NDArray[np.intp]) -> None:
        self.columns = columns
        self._origin: NDArray[np.float64] | None = None
        self._sums = np.zeros((5, 2, len(columns)))

    def add(self, traces: NDArray[np.int16], classes: Classes) -> None:
        values = traces[:, self.columns].astype(np.float64)
        if self._origin is None:
            self._origin = values[0].copy()
        values -= self._origin
        members, power = np.array([classes == 0, classes == 1], np.float64), np.ones_like(values)
        for sums in self._sums:
            sums += members @ power
            power *= values

    @property
    def scores(self) -> Scores:
        return from_sums(self._sums)


def from_sums(sums: NDArray[np.float64]) -> Scores:
    """By power from zero to four, class and sample."""
    count = sums[0]
    mean, second, third, fourth = sums[1:] / count
    variance = second - mean**2
    spread = fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4 - variance**2
    tests = ((mean, variance), (variance, spread))
    return np.array([_welch(m[0] - m[1], (v / count).sum(axis=0)) for m, v in tests])


def bivariate(samples: Samples, classes: Classes) -> Scores:
    """The t of the centred product of each pair, in the order of `numpy.triu_indices(n, 1)`.

    This is scalib's MTtest; all pairs at once are two matrix products, which is far quicker.
    """
    upper = np.triu_indices(len(samples), 1)
    means, errors = [], []
    for group in (0, 1):
        centred = samples[:, classes == group].astype(np.float64)
        centred -= centred.mean(axis=1, keepdims=True)
        squares, count = centred**2, centred.shape[1]
        means.append((centred @ centred.T)[upper] / count)
        errors.append(((squares @ squares.T)[upper] / count - means[-1] ** 2) / count)
    return _welch(means[0] - means[1], errors[0] + errors[1])


def _welch(difference: NDArray[np.float64], error: NDArray[np.float64]) -> Scores:
    return _finite(difference / np.sqrt(np.maximum(error, 1e-12)))


def _finite(scores: NDArray[np.float64]) -> Scores:
    return scores.clip(-_CEILING, _CEILING).astype(np.float32)


class Pool:
    """Joins the t of batches of one size by Stouffer's rule: their sum over the root of their
    number. Without a leak each is standard normal, and so is the result."""

    def __init__(self) -> None:
        self._sum: Scores = np.zeros(0, np.float32)
        self._batches = 0

    def add(self, scores: Scores) -> None:
        """Keeps the samples that all batches have; one that found a divergence ends early."""
        if self._batches:
            common = min(scores.shape[-1], self._sum.shape[-1])
            scores = scores[..., :common] + self._sum[..., :common]
        self._sum = scores
        self._batches += 1

    @property
    def scores(self) -> Scores:
        return self._sum / np.float32(sqrt(self._batches or 1))
