"""What the links say of sound builds."""

import pytest

from maskc.cli import api
from maskc.compiler.options import Options, Target
from maskc.compiler.passes.expand.sharewise import Linearity
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.proof.findings import Status, Topic
from tests.support.builds import built
from tests.support.commands import save
from tests.support.random_specs import random_spec


def statuses(folder, text, order=1, target=Target.M4):
    build = api.build(save(folder / "spec.mask", text), Options(order, target))
    return {finding.topic: finding.status for finding in build.proof.findings}


def test_a_circuit_is_proved_equal_to_its_spec(tmp_path):
    text = "export fn f(a: secret u32, b: secret u32) -> secret u32 { return a & ~b ^ a >> 3; }"
    found = statuses(tmp_path, text)
    assert {Topic.MASKING, Topic.RESULTS, Topic.LOWERING, Topic.MACHINE} <= set(found)
    assert set(found.values()) == {Status.CHECKED}


def test_a_length_that_is_not_fixed_is_only_tested(tmp_path):
    text = "export fn f(a: inout secret [u8]) { for i in 1..len(a) { a[i] &= a[i - 1]; } }"
    found = statuses(tmp_path, text)
    assert (found[Topic.RESULTS], found[Topic.LOWERING]) == (Status.TESTED, Status.CHECKED)


@pytest.mark.slow
@pytest.mark.parametrize("target", [Target.C, Target.M4])
def test_rolled_loops_on_32_shares(tmp_path, target):
    text = """export fn f(a: secret [mod<97>; 3], k: public mod<97>) -> public mod<97> {
        var sum: mod<97> = 0;
        for i in 0..3 { sum += k * a[i]; }
        return reveal(sum * a[0]);
    }"""
    assert statuses(tmp_path, text, 31, target)[Topic.LOWERING] is Status.CHECKED


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "order", "target"), [(218, 2, "c"), (36, 2, "c"), (16, 2, "m4")])
def test_values_that_hardly_vary_are_not_rejected(tmp_path, seed, order, target):
    text = random_spec(seed, exports=1, lengths=(None, None, 3, 9, 40)).text
    assert all(s.passes for s in statuses(tmp_path, text, order, Target(target)).values())


UPDATE = """
export fn f(x: inout secret [u32; 64], key: secret [u32; 64], at: public [u8; 64]) is pini {
    for i in 0..64 { x[i] ^= key[at[i]]; }
}"""


@pytest.mark.parametrize("order", [1, 4])
def test_a_stop_leaves_whole_sharings(tmp_path, order):
    build = built(tmp_path, UPDATE, order)
    outcome = MachineRunner(build.machine).call("f", [1] * 64, [2] * 64, [0] * 63 + [64])
    assert outcome.status and set(outcome["x"]) <= {1, 3} and not build.proof.failures


def test_a_loop_that_updates_one_share_before_a_stop_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(Linearity, "tears", lambda *_: False)
    (failure, *_) = sorted(built(tmp_path, UPDATE).proof.failures, key=lambda f: f.topic.value)
    assert failure.topic is Topic.LOWERING and "half updated" in failure.basis


@pytest.mark.parametrize(
    ("order", "head", "body"),
    [
        (
            1,
            "x: secret u2, c: public u1) -> secret u2",
            "var y = x; for i in 0..11 { y = if c { y } else { ~y }; } return y;",
        ),
        (3, "x: secret i2) -> secret i2", "return (x % (-2 as i2)) | -x;"),
        (5, "x: secret u2) -> secret mod<4294967291>", "return x as mod<4294967291>;"),
        (3, "x: secret u8) -> secret u1", "return 1;"),
        (3, "x: secret u8) -> secret u33", "return ~0;"),
    ],
    ids=[
        "a share read in a branch",
        "a mask that an AND needs not",
        "a residue's spare limb",
        "a refreshed true",
        "refreshed ones in two limbs",
    ],
)
def test_sound_code_that_is_hard_to_recognise(tmp_path, order, head, body):
    found = statuses(tmp_path, f"export fn f({head} is pini {{ {body} }}", order, Target.M4)
    assert all(status.passes for status in found.values())


def test_a_sum_with_a_zero_limb_keeps_its_labels_without_a_carry_flag(tmp_path):
    text = "export fn f(x: public u6) -> secret arith u53 is pini { x as u53 }"
    assert all(status.passes for status in statuses(tmp_path, text, 3, Target.RV32).values())


def test_a_result_that_nothing_reads_may_land_in_part_of_an_array(tmp_path):
    text = """
        fn g(a: u32, b: u32) -> [u32; 2] {
            var t = [a, b];
            for i in 0..40 { t[0] += t[1]; t[1] = rotl(t[1], 3) + t[0]; }
            return t;
        }
        export fn f(x: secret u32, y: secret u32) -> secret u32 is pini {
            let u = g(y, x);
            var w = [x, y, y];
            w[1..3] = g(u[0], y);
            let _ = refresh(w[0]);
            return u[1];
        }"""
    assert all(status.passes for status in statuses(tmp_path, text, 1, Target.M4).values())
