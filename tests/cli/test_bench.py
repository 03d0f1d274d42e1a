import json

import pytest

from maskc.cli.main import main
from tests.support import vault


@pytest.fixture
def bench(tmp_path, capsys):
    def bench(*args, status=0):
        assert main(["bench", vault.write(tmp_path), *args]) == status
        return capsys.readouterr()

    return bench


def test_the_profile_accounts_for_every_cycle(bench):
    flags = ("--target", "m4", "--profile", "--format", "json", "--arg", "i=1")
    (row,) = json.loads(bench("apply", *flags).out)
    assert sum(line["cycles"] for line in row["lines"]) == row["cycles"]
    assert sum(row["gadgets"].values()) == row["cycles"]
    assert "for k in 0..40" in vault.SPEC.split("\n")[row["lines"][0]["line"] - 1]
    cycles = row["cycles_by_leakage"]
    assert row["hardening"]["pipeline"] == round(row["cycles"] / cycles["value"] - 1, 4)
    assert min(row["random_bytes"], row["stack"], row["code_size"]) > 0


@pytest.mark.slow
def test_every_model_is_priced(bench):
    text = bench("swap", "--target", "m4", "--hardening", "all", "--profile").out
    assert "transition over value  latch over value  pipeline over value" in text
    assert "return [x[1], x[0] & x[1]];" in text


def test_on_the_host_a_failing_call_has_no_time(bench):
    captured = bench("--format", "json", "--arg", "i=3", status=1)
    times = {row["function"]: row["nanoseconds"] for row in json.loads(captured.out)}
    assert times.pop("apply") is None
    assert min(times.values()) > 0
    assert "`apply` returned -2" in captured.err


def test_the_generator_the_clears_and_the_wait_of_an_interrupt(bench):
    flags = ("--target", "m4", "--hardening", "none", "--format", "json", "--arg", "i=1")
    (plain,), (masked,) = (
        json.loads(bench("apply", *flags, *more).out) for more in ((), ("--mask-interrupts",))
    )
    assert plain["cycles_with_generator"] > plain["cycles"] + 5 * plain["random_bytes"]
    assert 0 < plain["clears"] < 0.6 and plain["interrupts_off"] is None
    assert 0 < masked["interrupts_off"] < masked["cycles"]
