"""Long functions and many shares cost in proportion."""

import random

import pytest

from maskc.cli import api, execution, measure
from maskc.compiler.ir import walk
from maskc.compiler.options import Options, Target
from maskc.compiler.passes.gates import parts
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.execution.plain import PlainRunner
from tests.compiler.passes.test_random_specs import assert_agree
from tests.support.commands import save
from tests.support.random_specs import random_spec


def long_line(gates):
    rng = random.Random(gates)
    lines = [f"var x{i} = s[{i}];" for i in range(8)]
    for i in range(gates):
        other, by = rng.randrange(8), rng.randrange(1, 32)
        lines.append(f"x{i % 8} ^= rotl(x{other}, {by}) {'|&'[i % 2]} x{(i + 1 + other % 7) % 8};")
    head = "export fn f(s: secret [u32; 8]) -> secret [u32; 8]"
    return "\n".join([head, "{", *lines, "return [x0, x1, x2, x3, x4, x5, x6, x7]; }"])


@pytest.mark.slow
def test_a_long_line_needs_little_stack(tmp_path):
    spec, state = save(tmp_path / "long.mask", long_line(400)), list(range(1, 9))
    build = api.build(spec, Options(4, Target.M4))
    assert not build.proof.failures and build.output.stack["f"] <= 8192
    wanted = execution.runner(spec).call("f", state).value
    assert execution.runner_of(build).call("f", state).value == wanted


def test_parts_compute_what_the_whole_does(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_LONGEST_LINE", {True: 4})
    monkeypatch.setattr(parts, "_PART", {True: 2})
    cut = 0
    for seed in range(6):
        spec = random_spec(seed, exports=1, widths=(3, 8, 32))
        build = api.build(save(tmp_path / "s.mask", spec.text), Options(1 + seed % 2, Target.M4))
        assert not build.proof.failures
        runners = PlainRunner(build.spec.program), MachineRunner(build.machine, seed)
        assert_agree(spec, random.Random(seed), *runners, calls=2)
        cut += any("_part" in function.name for function in walk.functions(build.graph))
    assert cut >= 2


def test_a_leaf_of_nine_shares_has_no_loop_unless_size_counts():
    def loops(goal):
        machine = api.build("arx.ksa", Options(8, Target.M4, optimise=goal)).machine
        (leaf,) = (f for f in walk.functions(machine) if f.name.startswith("pini_and"))
        return any(walk.children(s) for s in leaf.body)

    assert [loops(goal) for goal in api.Goal] == [False, True]


def test_dearer_randoms_are_drawn_less():
    def drawn(price):
        build = api.build("hash.keccak", Options(1, Target.M4, random_cost=price))
        return measure.measure(build, "permute").random_bytes

    assert drawn(None) <= 1000 < drawn(0)
