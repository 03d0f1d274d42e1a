"""Random machine IR, run by the interpreter and as assembled code."""

import random

import pytest

from maskc.compiler.options import Leakage
from tests.support.machine_programs import agrees, assemble, random_export


def check(seeds, leakage, size=60):
    exports = [random_export(seed, size) for seed in seeds]
    assembly, runner = assemble(exports, leakage)
    for export in exports:
        generator = random.Random(export.name)
        for _ in range(3):
            agrees(export, assembly, runner, generator)


@pytest.mark.parametrize("leakage", Leakage)
def test_agrees_with_the_interpreter(leakage):
    first = 100 * list(Leakage).index(leakage)
    check(range(first, first + 20), leakage)


@pytest.mark.slow
@pytest.mark.parametrize("leakage", Leakage)
def test_agrees_on_many_more(leakage):
    first = 1000 * (1 + list(Leakage).index(leakage))
    check(range(first, first + 150), leakage)
