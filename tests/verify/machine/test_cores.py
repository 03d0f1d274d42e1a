"""A leaky twin for each rule that the Cortex-M3, the Cortex-M0+ and RV32 add."""

from dataclasses import replace

import pytest

from maskc.cli import api
from maskc.compiler.backends.asm.harden import clears
from maskc.compiler.backends.rvasm.text import RiscVListing
from maskc.compiler.ir.resources import Resource
from maskc.compiler.options import Leakage, Options, Target
from maskc.verify.machine.findings import Rule
from maskc.verify.proof.findings import Status
from tests.support.commands import save
from tests.support.planting import CLEAN, Code, doubling

IDLE, READ, WRITE = "or x0, x0, x0", "lw x0, 0(sp)", "sw sp, 0(sp)"
LOADS = ["addi sp, sp, -16", "lw x5, 0(x10)", IDLE, READ, "lw x6, 4(x10)", IDLE, READ]
REST = [IDLE, "or x7, x0, x0", "slli x5, x5, 1", IDLE, "slli x6, x6, 1", "sw x6, 4(x10)", IDLE]
REST += [WRITE, "sw x5, 0(x10)", WRITE, "or x5, x0, x0", "or x6, x0, x0", "addi sp, sp, 16", "ret"]


def on_rv32(*texts, leakage=Leakage.PIPELINE):
    """Share 0 is in x5 and share 1 in x6."""
    return doubling([*LOADS, *texts, *REST], leakage, Target.RV32)


@pytest.mark.parametrize(
    "texts", [[], ["addi x7, x0, 5", IDLE, "addi x7, x0, 6"], ["xori x7, x5, 5"]]
)
def test_immediates_that_select_one_share_at_a_time(texts):
    code = on_rv32(*texts)
    assert code.violations() == [] and not code.assess().leaky


@pytest.mark.parametrize(
    ("texts", "place"),
    [
        (["addi x7, x0, 5", "addi x7, x0, 6"], Resource.LATCH_B),
        (["lui x7, 0x28", "lui x7, 0x30"], Resource.LATCH_A),
        (["xori x7, x5, 6"], Resource.RESULT),
    ],
)
def test_an_immediate_that_selects_the_other_share(texts, place):
    code = on_rv32(*texts)
    assert place in {v.resource for v in code.violations()}
    assert place in {leak.resource for leak in code.assess().leaks}
    assert on_rv32(*texts, leakage=Leakage.LATCH).violations() == []


def test_the_instruction_after_a_branch(tmp_path, monkeypatch):
    """The branch is taken, and yet the recombination that it skips would reach the ALU."""
    text = "export fn f(x: secret u32, n: public u32) -> secret u32 is ni {\n"
    text += "    let y = ~x;\n    if n == 7 { return y ^ x << 1; }\n    return y;\n}"
    build = api.build(save(tmp_path / "s.mask", text), Options(1, Target.RV32))
    assert Code.of(build.machine, build.options).violations() == []
    monkeypatch.setattr(RiscVListing, "idle", lambda *_: None)
    monkeypatch.setattr(clears, "on_entry", without_jumps(clears.on_entry))
    details = [v.detail for v in Code.of(build.machine, build.options).violations()]
    assert any("after a branch" in detail for detail in details)


def without_jumps(on_entry):
    def entries(*args):
        return {
            block: [*tags[:33], *[0] * len(tags[33:])] for block, tags in on_entry(*args).items()
        }

    return entries


@pytest.mark.parametrize(("target", "rules"), [(Target.M4, set()), (Target.M3, {Rule.TIMING})])
def test_a_long_product_of_a_share(target, rules):
    product = ["umull r4, r5, r1, r0", "orr r4, r0, r0", "orr r5, r0, r0"]
    code = doubling([*CLEAN[:4], *product, *CLEAN[4:]], Leakage.TRANSITION, target)
    assert {v.rule for v in code.violations()} == rules
    assert bool(code.assess().divergence) == bool(rules)


def test_a_gadget_whose_operands_must_not_meet(tmp_path):
    """Goubin's conversion, as published: its last XOR overwrites one operand with the result."""
    text = """gadget goubin(x: secret u8) -> secret arith u8 is ni computes x {
        let s = random<u8>();
        let masked = x[0] ^ s;
        let gamma = random<u8>();
        let first = ((masked ^ gamma) - gamma) ^ masked;
        let mask = x[1] ^ s;
        let other = gamma ^ mask;
        return [first ^ ((masked ^ other) - other), mask];
    }
    export fn f(x: secret u8) -> secret arith u8 is ni { return goubin(x); }"""
    spec, options = save(tmp_path / "s.mask", text), Options(1, Target.M0)
    assert [f.status for f in api.build(spec, options).proof.failures] == [Status.REFUTED]
    assert not api.build(spec, replace(options, target=Target.M3)).proof.failures
    assert not api.build(spec, replace(options, leakage=Leakage.VALUE)).proof.failures


def test_no_paper_is_cited_for_a_core_that_computes_in_place():
    failures = api.build("arx.ksa", Options(6, Target.M0)).proof.failures
    assert {finding.status for finding in failures} == {Status.UNPROVEN}
