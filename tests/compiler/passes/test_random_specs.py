"""Random well-typed specs must mean the same at every stage, and pass the composition check."""

import random

import pytest

from maskc.cli import api, execution
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.options import Leakage, Options, Strategy, Target
from maskc.verify.composition.checker import Checker
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.execution.plain import PlainRunner
from tests.support.random_specs import NARROW_WIDTHS, random_spec


def random_options(rng, orders, target=None):
    target = target or rng.choice([Target.C, Target.M4])
    leakage = rng.choice([Leakage.VALUE, Leakage.TRANSITION]) if target.core else Leakage.VALUE
    return Options(rng.choice(orders), target, rng.choice(list(Strategy)), leakage)


def saved(spec, folder):
    path = folder / "random.mask"
    path.write_text(spec.text)
    return str(path)


def assert_agree(spec, rng, reference, *runners, calls=4):
    for name in spec.signatures:
        for _ in range(calls):
            arguments = spec.arguments(name, rng)
            expected = reference.call(name, *arguments).value
            for runner in runners:
                assert runner.call(name, *arguments).value == expected


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, slow))]


@pytest.mark.parametrize("seed", seeds(40, 200))
def test_the_gadget_graph_and_the_machine_ir_agree_with_the_plain_ir(seed, tmp_path):
    rng, spec = random.Random(seed), random_spec(seed, exports=1, lengths=(None, None, 3, 18))
    options = random_options(rng, [0, 1, 1, 1, 2, 4, 8])
    build = api.build(saved(spec, tmp_path), options)
    for export in build.graph.exports if options.order else ():
        Checker(options.shares, options.hardened).export(export, export.claim)
    plain = PlainRunner(build.spec.program)
    assert_agree(spec, rng, plain, PlainRunner(build.graph), MachineRunner(build.machine, seed))


@pytest.mark.parametrize("seed", seeds(4, 24))
def test_the_interpreter_c_and_assembly_agree(seed, tmp_path):
    rng, spec = random.Random(seed), random_spec(1000 + seed, exports=2)
    path = saved(spec, tmp_path)
    targets = Target.C, list(Target)[1 + seed % 4]
    compiled = [execution.runner(path, random_options(rng, [0, 1, 1, 2, 3], t)) for t in targets]
    assert_agree(spec, rng, execution.runner(path), *compiled)


def is_sliced(build):
    computes = (s for f in walk.functions(build.graph) for s in walk.statements(f.body))
    return any(isinstance(s, ir.Apply) and s.at.gadget.startswith("bitsliced") for s in computes)


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (12, 24, 36))]
)
def test_bitsliced_and_unsliced_code_agree(first, tmp_path):
    sliced = 0
    for seed in range(first, first + 12):
        rng = random.Random(seed)
        spec = random_spec(seed, exports=1, lengths=(32, 45, 64, 130), widths=NARROW_WIDTHS)
        order, target = rng.choice([1, 1, 2]), rng.choice([Target.C, Target.M4])
        builds = [
            api.build(saved(spec, tmp_path), Options(order, target, bitslice=on))
            for on in (True, False)
        ]
        assert not is_sliced(builds[1])
        sliced += is_sliced(builds[0])
        runners = (MachineRunner(build.machine, seed) for build in builds)
        assert_agree(spec, rng, PlainRunner(builds[0].spec.program), *runners, calls=1)
    assert sliced >= 3
