"""Random machine IR, run by the interpreter and as assembled code, and checked for leaks."""

import random

import pytest

from maskc.cli import api
from maskc.compiler.options import Leakage
from maskc.verify.machine import check as machine
from tests.support.commands import save
from tests.support.machine_programs import agrees, assemble, options, program_of, random_export
from tests.support.random_specs import random_spec


def check(seeds, leakage, size=60, target=api.Target.M4):
    exports = [random_export(seed, size, target.core) for seed in seeds]
    assembly, runner = assemble(exports, leakage, target=target)
    for export in exports:
        generator = random.Random(export.name)
        for _ in range(3):
            agrees(export, assembly, runner, generator)
    verdicts = machine.check(
        program_of(exports), assembly.codemap, options(leakage, target), runner.image
    )
    assert [violation.message for verdict in verdicts for violation in verdict.violations] == []


@pytest.mark.parametrize("leakage", Leakage)
def test_agrees_with_the_interpreter(leakage):
    first = 100 * list(Leakage).index(leakage)
    check(range(first, first + 12), leakage)


@pytest.mark.slow
@pytest.mark.parametrize("leakage", Leakage)
def test_agrees_on_many_more(leakage):
    first = 1000 * (1 + list(Leakage).index(leakage))
    check(range(first, first + 50), leakage)


@pytest.mark.parametrize(
    ("target", "leakage"),
    [
        pytest.param(target, leakage, marks=() if leakage is Leakage.PIPELINE else pytest.mark.slow)
        for target in (api.Target.M3, api.Target.M0, api.Target.RV32)
        for leakage in Leakage
    ],
)
def test_the_other_cores(target, leakage):
    first = 12 * list(Leakage).index(leakage)
    check(range(first, first + 8), leakage, target=target)


@pytest.mark.parametrize("seed", [3056, 5113], ids=["two equal results", "a chain of constants"])
def test_terms_that_are_hard_to_tell_apart(seed):
    check([seed], Leakage.LATCH)


@pytest.mark.slow
def test_a_latch_that_a_public_load_may_leave_alone(tmp_path):
    """The load's register held the other share, but is cleared before the load."""
    spec = save(tmp_path / "s.mask", random_spec(5128).text)
    assert not api.build(spec, api.Options(1, api.Target.M4, api.Strategy.PINI)).proof.failures
