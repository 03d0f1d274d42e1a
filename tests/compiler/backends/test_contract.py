"""What the header promises, on both targets, from a spec."""

import pytest

from maskc.cli import api, execution
from maskc.compiler.ir.types import Status
from maskc.compiler.options import Leakage, Options, Target
from maskc.verify.execution.emulated import EmulatedRunner
from maskc.verify.execution.runner import Fill, entries
from tests.support import vault

SEED, X = [7, 8, 0xFFFF_FFFF], list(range(100, 140))
KEY = {"mask": SEED, "scale": 7, "id": 1}
ANSWER = ([x + 8 for x in reversed(X)], pow(7, 41, 3329))


@pytest.fixture(
    scope="module",
    params=[
        Options(),
        Options(target=Target.M4, leakage=Leakage.TRANSITION),
        pytest.param(Options(order=8), marks=pytest.mark.slow),
        pytest.param(Options(order=2, target=Target.M4), marks=pytest.mark.slow),
    ],
    ids=lambda options: f"{options.target.value}-{options.order}",
)
def build(request, tmp_path_factory):
    return api.build(vault.write(tmp_path_factory.mktemp("vault")), request.param)


@pytest.fixture(scope="module")
def runner(build):
    return execution.runner_of(build)


def test_a_key_lives_in_shares_between_calls(runner):
    (key,) = runner.call("keygen", SEED, 1).raw_results
    outcome = runner.call("apply", key, X, 1)
    assert (outcome.value, outcome["key"]) == (ANSWER, KEY)
    assert outcome.raw["key"] != key


def test_fill_may_fail_at_any_call(runner):
    calls = runner.call("apply", KEY, X, 1).fills
    assert calls > 1
    for k in range(calls + 1):
        outcome = runner.call("apply", KEY, X, 1, fill=Fill(fail_at=k))
        if outcome.fills <= k:  # Rejection sampling makes the count vary.
            assert outcome.value == ANSWER
            continue
        assert (outcome.status, outcome.fills, outcome["key"]) == (Status.RNG, k + 1, KEY)
        assert not any(b"".join(raw.data for raw in outcome.raw_results))


def test_other_failures_zero_the_results(runner):
    for outcome, status in (
        (runner.call("keygen", SEED, 255), Status.FAIL),
        (runner.call("apply", KEY, X, 3), Status.INDEX),
    ):
        assert outcome.status is status
        assert not any(b"".join(raw.data for raw in outcome.raw_results))


def test_a_result_may_be_a_parameter(runner):
    first = runner.entry("apply").arguments[0].name
    assert runner.call("apply", KEY, X, 1, alias={first: "x"}).value == ANSWER
    result = runner.entry("swap").arguments[0].name
    assert runner.call("swap", [6, 3], alias={result: "x"}).value == [3, 2]


def test_the_stack_is_wiped_and_within_its_bound(build):
    exports = entries(build.machine, build.output.symbols)
    runner = EmulatedRunner(build.output.files, exports, build.options.shares)
    for index, fail_at in ((1, None), (3, None), (1, 1), (1, 2)):
        residues = set()
        for _ in range(2):
            outcome = runner.call("apply", KEY, X, index, fill=Fill(fail_at))
            assert 0 < outcome.stack <= build.output.stack["apply"]
            # Stack addresses may differ: they show how many candidate residues were rejected.
            words = memoryview(runner.residue).cast("I")
            residues.add(tuple(word for word in words if word >> 16 != 0x20FF))
        assert len(residues) == 1
