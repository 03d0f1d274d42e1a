import json
import math
import random
from collections import Counter

import pytest

from maskc.compiler.ir.types import Status
from tests.support.falcon import SIGMA_MAX, SIGMA_MIN, word
from tests.support.schemes import compiled, interpreted

slow = pytest.mark.slow
SPEC = "falcon.sampler"
REJECTED = bytes([0xFF] * 18)


@pytest.fixture(params=[None, (1, "c"), pytest.param((1, "m4"), marks=slow)], ids=str)
def sampler(request):
    return compiled(SPEC, *request.param) if request.param else interpreted(SPEC)


def test_outside_vectors(vectors, sampler):
    for case in json.loads((vectors / "falcon_sampler.json").read_text())["cases"]:
        target = [int(case[name], 16) for name in ("mu", "inv_sigma", "sigma_min")]
        padded = pad(target, bytes.fromhex(case["bytes"]))
        assert sampler.call("sample_from", *target, padded).value == case["z"]
        assert sampler.call("sample_from", *target, padded[:-18]).status is Status.FAIL


def pad(target, data):
    """The reference stops reading BerExp's bytes at the first that decides. That is the first
    after which zeros and ones give the same verdict."""

    def verdict(trial):
        return interpreted(SPEC).call("sample_from", *target, trial).status

    padded = b""
    while data:
        for taken in range(11, 19):
            low, high = (data[:taken].ljust(18, fill) for fill in (b"\0", b"\xff"))
            if verdict(low) is verdict(high):
                break
        padded, data = padded + low, data[taken:]
    return padded


def test_known_candidates(sampler):
    target = word(-2.75), word(1 / 1.5), word(SIGMA_MIN[9])
    for u, z0 in ((1 << 72) - 1, 0), (0xA3F7F42ED3AC391802, 0), (0xA3F7F42ED3AC391801, 1), (0, 18):
        for b in 0, 1:
            trial = u.to_bytes(9, "little") + bytes([b]) + bytes(8)
            z = sampler.call("sample_from", *target, REJECTED + trial).value
            assert z == -3 + b + (2 * b - 1) * z0


@pytest.mark.parametrize("sigma", [SIGMA_MIN[9], 1.5, SIGMA_MAX])
def test_acceptance_threshold_is_the_exponential(sigma):
    generator = random.Random(1)
    for _ in range(20):
        mu, b = generator.uniform(-50, 50), generator.getrandbits(1)
        chance = SIGMA_MIN[9] / sigma * math.exp(-((b - mu % 1) ** 2) / (2 * sigma**2))
        for factor, status in (1 - 1e-12, Status.OK), (1 + 1e-12, Status.FAIL):
            uniform = int(chance * factor * 2**64).to_bytes(8, "big")
            target = word(mu), word(1 / sigma), word(SIGMA_MIN[9])
            trial = bytes([0xFF] * 9 + [b]) + uniform
            assert interpreted(SPEC).call("sample_from", *target, trial).status is status


def chi_squared_excess(samples, mu, sigma):
    """In standard deviations, by the Wilson-Hilferty approximation. The tails are pooled."""
    low, high = round(mu - 2.5 * sigma), round(mu + 2.5 * sigma)
    weights = Counter()
    for z in range(low - 20, high + 20):
        weights[min(max(z, low), high)] += math.exp(-((z - mu) ** 2) / (2 * sigma**2))
    seen = Counter(min(max(z, low), high) for z in samples)
    scale, freedom = len(samples) / weights.total(), high - low
    statistic = sum((seen[z] - w * scale) ** 2 / (w * scale) for z, w in weights.items())
    variance = 2 / (9 * freedom)
    return ((statistic / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance)


@pytest.mark.parametrize(
    ("mu", "sigma"), [(0.0, SIGMA_MIN[9]), (0.3, 1.5), (-1234.5, SIGMA_MAX), (-0.01, 1.7)]
)
def test_distribution(mu, sigma):
    sampler, target = compiled(SPEC, 1, "c"), (word(mu), word(1 / sigma), word(SIGMA_MIN[9]))
    samples = [sampler.call("sample", *target).value for _ in range(3000)]
    assert chi_squared_excess(samples, mu, sigma) < 4.5
    assert chi_squared_excess(samples, mu + 0.3, sigma) > 4.5
    assert chi_squared_excess(samples, mu, sigma * 1.15) > 4.5
