"""Random machine IR, run by the interpreter and as assembled code."""

import random

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.interpreter import Failure, Interpreter
from maskc.compiler.ir.types import Status
from maskc.compiler.options import Leakage
from maskc.verify.execution.marshal import Raw
from maskc.verify.execution.runner import Fill
from tests.support.machine_programs import EDGES, assemble, random_export

PATTERN = b"\x5b"
"""Every random byte, so that the order in which they are used does not matter."""


def raw(buffer, elements):
    return Raw(b"".join(e.to_bytes(buffer.type.width // 8, "little") for e in elements))


def agrees(export, assembly, runner, generator):
    params = export.function.params
    args = [
        [generator.getrandbits(p.type.width) for _ in range(p.length)]
        if isinstance(p, ir.Buffer)
        else generator.choice([*EDGES, generator.getrandbits(32)])
        for p in params
    ]

    def memory():
        return [raw(p, a) if isinstance(a, list) else a for p, a in zip(params, args, strict=True)]

    outcome = runner.call(export.name, *memory(), fill=Fill(source=lambda size: PATTERN * size))
    status = Status.OK
    try:
        interpreter = Interpreter(lambda n: int.from_bytes(PATTERN * (n.bit_length() // 8)))
        interpreter.run(export.function, args)
    except Failure as failure:
        status = failure.status
    assert outcome.status is status, export.name
    assert outcome.stack <= assembly.stack[export.name], export.name
    for got, expected in zip(outcome.raw.values(), memory(), strict=True):
        assert isinstance(expected, int) or got.data == expected.data, export.name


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
