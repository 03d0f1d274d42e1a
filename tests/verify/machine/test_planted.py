"""One flaw at a time. Where it leaks, both tools must name the same instruction."""

import pytest

from maskc.compiler.ir import resources
from maskc.compiler.ir.resources import Resource
from maskc.compiler.options import Leakage
from maskc.verify.leakage.recorder import Model
from maskc.verify.machine.findings import Rule
from tests.support.planting import CLEAN, PLANTED, doubling, planted

PUBLIC_LATCHES, PUBLIC_BUS = "orr r3, r0, r0", "ldr r3, [sp]"

# The resource, the code put in after both shares are loaded, and which instruction of it leaks.
TRANSITIONS = [
    (Resource.REGISTER, ["mov r4, r1", PUBLIC_LATCHES, "mov r4, r2", "orr r4, r0, r0"], 2),
    (Resource.MEMORY, ["str r2, [sp, #4]", PUBLIC_BUS, "str r1, [sp, #4]", "str r0, [sp, #4]"], 2),
    (Resource.BUS, ["ldr r4, [r0]", "ldr r4, [sp]"], 0),
    (Resource.LATCH_A, ["lsr r4, r1, #1", "lsr r5, r2, #1", "umull r4, r5, r0, r0"], 1),
    (Resource.LATCH_B, ["eor r4, r0, r1", "eor r5, r0, r2", "umull r4, r5, r0, r0"], 1),
]


def test_the_code_without_a_flaw_passes_both():
    code = doubling()
    assert code.violations() == []
    result = code.assess()
    assert not result.leaky and result.status == 0 and result.scores.size > 20


def test_every_modelled_resource_has_a_planted_leak():
    assert [resource for resource, _, _ in TRANSITIONS] == list(
        resources.TRANSITIONS[Leakage.LATCH]
    )


@pytest.mark.parametrize(("resource", "texts", "culprit"), TRANSITIONS)
def test_one_share_replacing_the_other(resource, texts, culprit):
    code = planted(4, *texts)
    (violation,) = code.violations()
    assert (violation.rule, violation.resource) == (Rule.TRANSITION, resource)
    assert (violation.site.index, violation.site.at) == (4 + culprit, PLANTED)
    (leak,) = code.assess().leaks
    assert (leak.resource, leak.model, leak.spot.at) == (resource, Model.DISTANCE, PLANTED)
    assert leak.spot.address == violation.site.instruction.address


@pytest.mark.parametrize(("resource", "texts", "culprit"), TRANSITIONS[2:4])
def test_a_weaker_model_does_not_see_it(resource, texts, culprit):
    weaker = Leakage.VALUE if resource is Resource.BUS else Leakage.TRANSITION
    code = planted(4, *texts, leakage=weaker)
    assert code.violations() == []
    assert not code.assess().leaky


def test_a_value_that_joins_the_shares():
    code = planted(4, "eor r4, r1, r2", "mov r4, #0", leakage=Leakage.VALUE)
    (violation,) = code.violations()
    assert (violation.rule, violation.site.index) == (Rule.VALUE, 4)
    (leak,) = code.assess().leaks
    assert (leak.spot.address, leak.model) == (violation.site.instruction.address, Model.WEIGHT)


@pytest.mark.parametrize(
    ("texts", "what"),
    [
        (["tst r1, #1", ".inst.n 0xd0ff @ beq to the next instruction"], "branch"),
        (["and r4, r1, #4", "ldr r4, [sp, r4]"], "address"),
        (["mov r4, #3", "udiv r4, r1, r4"], "time"),
    ],
)
def test_timing_that_depends_on_one_share(texts, what):
    code = planted(4, *texts, leakage=Leakage.VALUE)
    violation = code.violations()[0]
    assert (violation.rule, violation.site.index) == (Rule.TIMING, 5)
    spot, differs = code.assess().divergence
    assert (spot.address, differs) == (violation.site.instruction.address, what)


def test_shares_left_for_the_caller():
    code = doubling([*CLEAN[:10], PUBLIC_BUS, PUBLIC_LATCHES, *CLEAN[12:]])
    found = [(v.rule, v.detail) for v in code.violations()]
    assert found == [(Rule.RESIDUE, f"on return, r{i + 1} holds share{i}") for i in range(2)]


@pytest.mark.parametrize(
    ("index", "texts", "replacing", "rule", "named"),
    [
        (4, ["uadd8 r4, r0, r0"], 0, Rule.UNKNOWN, 4),
        (4, ["cmp r1, r2"], 0, Rule.VALUE, 4),
        (4, ["str r2, [sp, #8]"], 0, Rule.MISMATCH, 4),
        (4, ["str r2, [sp, #-4]"], 0, Rule.MISMATCH, 4),
        (4, ["ldr r4, [r0, #8]"], 0, Rule.MISMATCH, 4),
        (4, ["str r0, [r0]", "ldr r1, [r0]"], 0, Rule.MISMATCH, 15),
        (4, ["lsl r1, r1, #2"], 1, Rule.MISMATCH, 9),
        (4, ["it eq", "moveq r4, r1"], 0, Rule.MISMATCH, 5),
        (4, [".inst.w 0xee001a10 @ vmov s0, r1"], 0, Rule.MISMATCH, 4),
        (4, ["b ."], 0, Rule.MISMATCH, 4),
        (9, [], 1, Rule.MISMATCH, 12),
        (12, [], 1, Rule.MISMATCH, 12),
        (13, ["bx r0"], 1, Rule.MISMATCH, 13),
        (13, ["nop"], 1, Rule.MISMATCH, 14),
    ],
)
def test_code_that_is_not_the_irs(index, texts, replacing, rule, named):
    violation = planted(
        index, *texts, replacing=replacing, leakage=Leakage.TRANSITION
    ).violations()[-1]
    assert (violation.rule, violation.site.index) == (rule, named)
