"""The specs in examples/, and those beside the outside vectors, give the right answers."""

import random
import struct
from pathlib import Path

import pytest

from maskc.cli import api, execution
from maskc.compiler.options import Leakage, Options, Strategy, Target
from tests.specs.test_arx import BLOCK, KEY, NONCE, PAIRS

EXAMPLES = Path(__file__).parent.parent / "examples"


def word(number):
    return struct.unpack("<Q", struct.pack("<d", number))[0]


def ksa(runner):
    assert all(runner.call("add", x, y).value == (x + y) % 2**32 for x, y in PAIRS)


def fpr_mul(runner):
    rng = random.Random(1)
    numbers = [0.0, -0.0, 1.0, 1.5, 2 - 2**-52, *(rng.uniform(-1e9, 1e9) for _ in range(12))]
    for x, y in [*zip(numbers, numbers, strict=True), *(rng.sample(numbers, 2) for _ in range(30))]:
        assert runner.call("mul", word(x), word(y)).value == word(x * y)


def tag_check(runner):
    tag = [1, 2, 3, 2**31]
    assert runner.call("matches", tag, tag).value == 1
    assert runner.call("matches", tag, [1, 2, 3, 0]).value == 0


def chacha20(runner):
    assert runner.call("block", KEY, 1, NONCE).value == BLOCK


def cbd(runner):
    for name, eta, modulus in (("binary", 3, 2**15), ("prime", 2, 3329)):
        weights = [
            (c % 2**eta).bit_count() - (c // 2**eta % 2**eta).bit_count() for c in range(256)
        ]
        assert runner.call(name, list(range(256))).value == [w % modulus for w in weights]


def run(path, answers, options):
    build = api.build(path, options)
    assert not build.proof.failures
    answers(execution.runner_of(build))


@pytest.mark.parametrize("target", Target)
@pytest.mark.parametrize("answers", [ksa, fpr_mul, tag_check])
def test_our_examples(answers, target):
    run(EXAMPLES / f"{answers.__name__}.mask", answers, Options(1, target))


OUTSIDE = [ksa, fpr_mul, tag_check, chacha20, cbd]


@pytest.mark.slow
@pytest.mark.parametrize("order", range(5))
@pytest.mark.parametrize("assembly", [False, True])
@pytest.mark.parametrize("answers", OUTSIDE)
def test_outside_examples(answers, assembly, order, vectors):
    cores = [target for target in Target if target.core]
    target = cores[(order + OUTSIDE.index(answers)) % len(cores)] if assembly else Target.C
    leakage = Leakage.TRANSITION if assembly else Leakage.VALUE
    # Over the orders, each example meets each strategy and each target.
    strategy = list(Strategy)[(order + assembly) % len(Strategy)]
    path = vectors.parent / "examples" / f"{answers.__name__}.mask"
    run(path, answers, Options(order, target, strategy, leakage))
