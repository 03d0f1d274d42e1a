import random

import pytest

from tests.support.kems import binomial, unpack
from tests.support.schemes import compiled, interpreted

EVERY_BYTE = bytes(range(256))


def check_byte_samplers(runner, binary_eta, prime_eta):
    assert runner.call("binary", EVERY_BYTE).value == [
        binomial(x, binary_eta) % 2**15 for x in EVERY_BYTE
    ]
    assert runner.call("prime", EVERY_BYTE).value == [
        binomial(x, prime_eta) % 3329 for x in EVERY_BYTE
    ]


def check_scabbard_samplers(runner):
    for name, eta, width in (("sampler_a", 1, 11), ("sampler_b", 1, 11), ("sampler_c", 3, 15)):
        coins = random.Random(name).randbytes(192 * eta)
        expected = [binomial(x, eta) % 2**width for x in unpack(coins, 2 * eta)]
        assert runner.call(name, coins).value == expected


@pytest.mark.parametrize("eta", [1, 2, 3, 4])
def test_every_coin_pattern_gives_its_difference_of_weights(eta):
    check_byte_samplers(interpreted("kem.cbd", BINARY_ETA=eta, PRIME_ETA=eta), eta, eta)


@pytest.mark.parametrize("target", ["c", "m4"])
@pytest.mark.parametrize(
    "order", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (0, 2, 3, 4))]
)
def test_masked_samplers(order, target):
    runner = compiled("kem.cbd", order, target)
    check_byte_samplers(runner, 3, 2)
    check_scabbard_samplers(runner)


@pytest.mark.slow
@pytest.mark.parametrize(("binary_eta", "prime_eta"), [(1, 4), (4, 1), (2, 3)])
def test_masked_samplers_for_the_other_widths(binary_eta, prime_eta):
    runner = compiled("kem.cbd", 2, "m4", BINARY_ETA=binary_eta, PRIME_ETA=prime_eta)
    check_byte_samplers(runner, binary_eta, prime_eta)
