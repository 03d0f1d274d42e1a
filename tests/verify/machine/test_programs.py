"""The check passes what the compiler makes, and no mutant of it that is wrong or leaks."""

import random
import re
from types import SimpleNamespace

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError
from maskc.compiler.options import Leakage, Strategy
from maskc.verify.execution.emulated import EmulatedRunner
from maskc.verify.execution.runner import entries
from maskc.verify.machine.findings import Rule
from tests.support import machine_programs
from tests.support.commands import TAG, save
from tests.support.planting import QUARTER_ROUND, Code, m4
from tests.support.random_specs import random_spec

slow = pytest.mark.slow


def random_code(seeds, leakage, size=60):
    exports = [machine_programs.random_export(seed, size) for seed in seeds]
    return Code.of(ir.Program("test", 1, exports), m4(1, leakage))


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize(
    "spec", ["arx.ksa", pytest.param("falcon.fpr", marks=slow), pytest.param("kem.cbd", marks=slow)]
)
def test_shipped_specs(spec, order):
    assert Code.of_spec(spec, m4(order)).violations() == []


def test_a_long_chain_of_public_selections():
    assert Code.of_spec("falcon.fpr", m4(0)).violations() == []


@pytest.mark.parametrize("order", [1, pytest.param(2, marks=slow), pytest.param(3, marks=slow)])
def test_a_chacha_quarter_round(tmp_path, order):
    assert Code.of_spec(save(tmp_path / "q.mask", QUARTER_ROUND), m4(order)).violations() == []


@pytest.mark.parametrize(
    "options",
    [m4(0), m4(1, Leakage.VALUE), m4(2, Leakage.LATCH), m4(2, strategy=Strategy.SNI), m4(5)],
    ids=["unmasked", "value", "latch", "sni", "rolled"],
)
def test_a_reveal_under_each_option(tmp_path, options):
    assert Code.of_spec(save(tmp_path / "tag.mask", TAG), options).violations() == []


@slow
@pytest.mark.parametrize("seed", range(3))
def test_random_specs(tmp_path, seed):
    spec = save(
        tmp_path / "random.mask", random_spec(seed, exports=2, widths=(1, 5, 8, 16, 32, 40)).text
    )
    code = Code.of_spec(spec, m4(1 + seed % 3, list(Leakage)[(1 + seed) % 3]))
    assert code.violations() == []
    assert not code.assess(traces=300, instructions=20_000).leaky


@pytest.mark.parametrize("leakage", Leakage)
def test_random_machine_programs(leakage):
    first = 2 * list(Leakage).index(leakage)
    assert random_code(range(first, first + 2), leakage).violations() == []


@slow
def test_each_clear_that_is_removed_is_missed_or_was_not_needed():
    code = Code.of_spec("arx.ksa", m4(1))
    clears = [index for index, line in enumerate(code.lines) if line.clear]
    confirmed = 0
    for index in clears[:: len(clears) // 6]:
        mutant = code.spliced(index, index + 1, [])
        violations, leaks = mutant.violations(), mutant.assess().leaks
        assert {v.rule for v in violations} <= {Rule.TRANSITION, Rule.RESIDUE}
        assert all(v.site.index >= index and v.resource for v in violations)
        named = {(v.site.instruction.address, v.resource) for v in violations}
        inside = [leak for leak in leaks if leak.spot.place.startswith("f0.")]
        assert {(leak.spot.address, leak.resource) for leak in inside} <= named
        assert violations or not leaks
        confirmed += bool(violations)
    assert confirmed >= 5


def mutated(text, rng):
    """Another register, another constant, another condition, or no instruction at all."""
    fields = list(re.finditer(r"\br\d+\b|#\d+|(?<=^b)(eq|ne|lt|ge|lo|hs|le|gt)", text))
    if not fields or rng.random() < 0.15:
        return "nop"
    field = rng.choice(fields)
    if field[0][0] == "#":
        new = f"#{int(field[0][1:]) ^ 4}"
    else:
        new = (
            f"r{rng.randrange(12)}" if field[0][0] == "r" else rng.choice(["eq", "ne", "lt", "hs"])
        )
    return text[: field.start()] + new + text[field.end() :]


@slow
@pytest.mark.parametrize("seed", [3, 4, 5])
def test_a_mutant_that_passes_still_computes_what_the_ir_does(seed):
    code, rng, rejected = random_code([seed], Leakage.TRANSITION, 30), random.Random(seed), 0
    (export,) = code.program.exports
    for index in rng.sample(range(len(code.lines)), 12):
        mutant = code.spliced(index, index + 1, [mutated(code.lines[index].text, rng)])
        try:
            violations = mutant.violations()
        except InputError:  # It does not assemble.
            continue
        rejected += bool(violations)
        if not violations:
            symbols = {export.name: code.codemap.entries[export.name].symbol}
            runner = EmulatedRunner({"code.S": mutant.text}, entries(code.program, symbols), 2)
            stack = SimpleNamespace(stack={export.name: code.codemap.entries[export.name].stack})
            for _ in range(10):
                machine_programs.agrees(export, stack, runner, rng)
    assert rejected >= 5
