"""`maskc leak`, as a user types it."""

import re

import numpy as np
import pytest

from tests.support.commands import PRODUCT, maskc, save

QUICK = ("--traces", 400, "--jobs", 1)


@pytest.fixture
def spec(tmp_path):
    return save(tmp_path / "product.mask", PRODUCT)


def test_clean_code_passes_and_leaves_a_plot_and_traces(spec, tmp_path):
    plot, folder = tmp_path / "t.svg", tmp_path / "traces"
    result = maskc("leak", spec, "product", *QUICK, "--plot", plot, "--export", folder)
    assert result.status == 0 and result.out.endswith("no leak found\n")
    assert "t of the variance" in plot.read_text()
    traces, classes, samples = (
        np.load(folder / f"{n}.npy") for n in ("traces", "classes", "samples")
    )
    assert traces.shape == (400, len(samples)) and 0 < traces.max() <= 32
    assert classes.sum() == 200 and 100 < (classes[1:] != classes[:-1]).sum() < 300
    assert set(samples["resource"]) == {"register", "memory", "bus"}
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize("target", ["m4", "c"])
def test_a_leak_names_its_instruction_resource_and_line(spec, target):
    result = maskc("leak", spec, "product", *QUICK, "--zero-randomness", "--target", target)
    assert result.status == 1
    assert re.search(r"product.mask:2:\d+: .*leak: register weight at `\w+", result.out)


def test_a_run_that_is_cut_short_says_so(spec):
    result = maskc("leak", spec, "product", *QUICK, "--instructions", 60)
    assert result.status == 0 and "in the part that ran" in result.out


def test_a_run_that_ends_before_the_first_secret_is_undecided(spec):
    result = maskc("leak", spec, "product", *QUICK, "--instructions", 3)
    assert result.status == 3 and "uses no secret yet" in result.out


def test_a_call_that_always_fails_is_undecided(tmp_path):
    text = "export fn f(x: secret u8, n: public u8) -> secret u8 { if n < 200 { fail; } return x; }"
    result = maskc("leak", save(tmp_path / "f.mask", text), "f", *QUICK)
    assert result.status == 3 and "FAIL" in result.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["produce"], "there is no export `produce`"),
        (["product", "--plot", "t.txt"], "name a .png"),
        (["product", "--plot", "missing/t.png"], "create the folder"),
        (["product", "--target", "c", "--cc", "no-such-cc"], "was not found"),
        (["product", "--target", "c", "--leakage", "transition"], "C cannot promise"),
    ],
)
def test_bad_usage(spec, arguments, message):
    result = maskc("leak", spec, *arguments)
    assert result.status == 2 and message in result.err
