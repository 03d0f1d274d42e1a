"""The t-tests, against their definitions and against samples whose answer is known."""

import numpy as np
import pytest
from scalib.metrics import MTtest

from maskc.verify.leakage import statistics

TRACES = 2048


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def classes_of(rng):
    return rng.permutation(np.arange(TRACES, dtype=np.uint16) % 2)


def test_pairs_agree_with_scalib(rng):
    samples, classes = rng.integers(0, 33, (12, TRACES), np.uint8), classes_of(rng)
    samples[3] = np.where(classes, samples[3], samples[7])
    reference = MTtest(2, np.array(np.triu_indices(12, 1), np.uint32))
    reference.fit_u(np.ascontiguousarray(samples.T).astype(np.int16), classes)
    found = statistics.bivariate(samples, classes)
    assert found == pytest.approx(reference.get_ttest(), rel=1e-2, abs=1e-2)
    assert abs(found).max() > 15


def test_a_difference_in_variance_alone_shows_only_there(rng):
    classes = classes_of(rng)
    weights = np.where(classes, rng.binomial(32, 0.5, TRACES), 2 * rng.binomial(16, 0.5, TRACES))
    mean, variance = statistics.univariate(weights[None].astype(np.uint8), classes)[:, 0]
    assert abs(mean) < 3 and abs(variance) > 8


def test_a_constant_is_no_leak_unless_it_differs(rng):
    classes = classes_of(rng)
    same, different = statistics.univariate(np.array([[7] * TRACES, classes], np.uint8), classes).T
    assert not same.any() and abs(different[0]) >= 1000


def test_a_constant_against_a_fair_coin_of_the_same_mean_is_a_leak(rng):
    classes = classes_of(rng)
    coin = np.zeros(TRACES, np.uint8)
    coin[np.flatnonzero(classes)[::2]] = 2
    samples = np.array([np.where(classes, coin * k, k) + c for k in (1, 2, 5) for c in range(20)])
    means, variances = statistics.univariate(samples.astype(np.uint8), classes)
    assert abs(means).max() < 0.01 and abs(variances).min() > 100


def test_sums_of_powers_agree_with_scalib(rng):
    samples, classes = rng.integers(0, 33, (12, TRACES), np.uint8), classes_of(rng)
    moments = statistics.Moments(np.arange(12))
    for half in np.split(np.arange(TRACES), 2):
        moments.add(samples.T[half].astype(np.int16), classes[half])
    assert moments.scores == pytest.approx(statistics.univariate(samples, classes), abs=1e-3)


def test_pooled_batches_stay_under_the_threshold_and_gain_power(rng):
    pool, odds = statistics.Pool(), np.repeat([0.5, 0.25, 0.01, 0.0005], 250)[:, None]
    for _ in range(10):
        classes = classes_of(rng)
        bits = rng.random((1000, TRACES)) < odds
        bits[0] = rng.random(TRACES) < 0.5 + 0.06 * classes
        pool.add(statistics.univariate(bits.astype(np.uint8), classes))
    flagged = abs(pool.scores).max(axis=0) > statistics.threshold(2000, 10 * TRACES)
    assert np.flatnonzero(flagged).tolist() == [0]


def test_the_threshold_grows_with_the_tests_and_with_few_traces():
    assert statistics.threshold(1, 100_000) == 4.5
    assert statistics.threshold(10**6, 100_000) == pytest.approx(6.81, abs=0.01)
    assert statistics.threshold(10**6, 100) > 8
