import json
import math
import random

import numpy as np
import pytest

from maskc.verify.proof.findings import Topic
from tests.support.falcon import (
    OPERATIONS,
    SIGMA_MAX,
    SIGMA_MIN,
    SIGN,
    Q,
    awkward_double,
    awkward_pairs,
    double,
    expected,
    word,
)
from tests.support.schemes import build, compiled, interpreted

slow = pytest.mark.slow
BUILDS = [
    None,
    (1, "m4"),
    pytest.param((0, "c"), marks=slow),
    pytest.param((1, "c"), marks=slow),
    pytest.param((2, "m4"), marks=slow),
    pytest.param((4, "c"), marks=slow),
]


def runner(spec, how, **defines):
    return interpreted(spec, **defines) if how is None else compiled(spec, *how, **defines)


@pytest.fixture(params=BUILDS, ids=str)
def how(request):
    return request.param


@pytest.fixture(params=[None, pytest.param((1, "c"), marks=slow)], ids=str)
def blocks(request):
    return runner("falcon.blocks", request.param, N=8)


def cases(how):
    return 40 if how and how[1] == "m4" else 1000


@pytest.mark.parametrize("name", OPERATIONS)
def test_arithmetic_matches_the_hardware(how, name):
    fpr = runner("falcon.fpr", how)
    for x, y in awkward_pairs(random.Random(1), cases(how)):
        if (z := expected(name, x, y)) is not None:
            assert fpr.call(name, x, y).value == z, f"{x:016x} {y:016x}"


def test_inverse_and_root_are_correctly_rounded(how):
    fpr = runner("falcon.fpr", how)
    for x, _ in awkward_pairs(random.Random(2), cases(how) // 2):
        assert fpr.call("sqrt", x & ~SIGN).value == word(math.sqrt(abs(double(x))))
        if double(x):
            assert fpr.call("inv", x).value == expected("div", word(1.0), x)


@pytest.mark.parametrize("name", ["add", "mul"])
def test_outside_vectors(vectors, how, name):
    fpr = runner("falcon.fpr", how)
    for case in json.loads((vectors / "falcon_fpr.json").read_text())[name][: cases(how)]:
        x, y, z = (int(text, 16) for text in case)
        assert fpr.call(name, x, y).value == z


@pytest.mark.parametrize("how", [None, pytest.param((1, "m4"), marks=slow)], ids=str)
@pytest.mark.parametrize("name", ["add", "mul"])
def test_batches(how, name):
    pairs = [p for p in awkward_pairs(random.Random(3), 200) if expected(name, *p) is not None][:64]
    result = runner("falcon.batch", how).call(name, *zip(*pairs, strict=True)).value
    assert result == [expected(name, *pair) for pair in pairs]


@pytest.mark.parametrize("how", [None, pytest.param((1, "c"), marks=slow)], ids=str)
def test_newton_is_within_two_ulp(how):
    newton, generator = runner("falcon.newton", how), random.Random(4)
    inside = (generator.uniform(SIGMA_MIN[9], SIGMA_MAX) for _ in range(200))
    for x in [*SIGMA_MIN.values(), SIGMA_MAX, double(0x3FF73807F5F08F7B), *inside]:
        assert abs(newton.call("invert", word(x)).value - word(1 / x)) <= 2


def test_newton_is_proved():
    proof = build("falcon.newton", 1).proof
    assert not proof.failures
    claims = [f.claim.split()[0] for f in proof.findings if f.topic is Topic.COMPOSITION]
    assert claims == ["SNI", "MIMO-SNI"]


def test_rounding_to_integers(blocks):
    generator = random.Random(5)
    exponents = [1, 900, *range(1015, 1086)] * 4
    halves = [word(k / 2) for k in range(-7, 8)]
    for x in [SIGN, *halves, *(awkward_double(generator, e) for e in exponents)]:
        for name, function in ("floor", math.floor), ("trunc", math.trunc), ("rint", round):
            assert blocks.call(name, x).value == function(double(x)), f"{name} {x:016x}"


def test_integers_to_doubles(blocks):
    generator = random.Random(6)
    numbers = [generator.getrandbits(width) for width in range(64)]
    ties = [(1 << 53) + 1, (1 << 53) + 3, (1 << 63) - 1]
    for x in [-1 << 63, *numbers, *ties, *(-x for x in numbers + ties)]:
        assert blocks.call("of", x).value == word(float(x))


def test_negation_halving_and_comparison(blocks):
    for x, y in [(0, SIGN), (SIGN, 0), *awkward_pairs(random.Random(7), 300)]:
        assert blocks.call("neg", x).value == word(-double(x))
        assert blocks.call("half", x).value == expected("mul", x, word(0.5))
        assert blocks.call("less", x, y).value == (double(x) < double(y))


def test_the_papers_gadgets(blocks):
    generator = random.Random(8)
    for amount in range(64):
        x = 1 << generator.randrange(64) | 1 << generator.randrange(64)
        assert blocks.call("nonzero", 1 << amount).value == 1
        sticky = x % (1 << amount) != 0
        assert blocks.call("sticky_shift", x, amount).value == x >> amount | sticky
        zeros = 64 - x.bit_length()
        assert blocks.call("normalise", x, 3).value == (x << zeros, 3 - zeros)
        mantissa = 1 << 54 | generator.getrandbits(54)
        exact = math.ldexp(mantissa, -amount)
        assert blocks.call("pack", 1, -amount, mantissa).value == word(-exact)
    assert blocks.call("nonzero", 0).value == 0
    assert blocks.call("pack", 0, 5, 0).value == 0
    assert blocks.call("pack", 1, -1077, 1 << 54).value == SIGN


def test_preimage(blocks):
    c, f, big_f = np.random.default_rng(9).normal(size=(3, 8))
    words = blocks.call("preimage", *([word(x) for x in v] for v in (c, f, big_f))).value
    c, f, big_f = (v.view(complex) for v in (c, f, big_f))
    result = np.array([double(x) for x in words]).view(complex)
    np.testing.assert_allclose(result, [*(-c * big_f / Q), *(c * f / Q)], rtol=1e-14)
