"""A leaky twin for each place of the pipeline model, which the check and the test both catch."""

import pytest

from maskc.cli import api
from maskc.compiler.backends.asm.select import memory
from maskc.compiler.ir.resources import TRANSITIONS, Resource
from maskc.compiler.options import Leakage
from maskc.verify.machine.findings import Rule
from tests.support.commands import save
from tests.support.planting import Code, doubling, m4

ALU, READ, WRITE = "orr r3, r0, r0", "ldr r3, [sp]", "str r0, [sp]"
TIDY = ["umull r4, r5, r0, r0", "cmp r0, #0", WRITE, "str r0, [sp, #4]", READ]
LOADS = ["sub sp, sp, #8", "ldr r1, [r0]", ALU, READ, "ldr r2, [r0, #4]", ALU, READ]
REST = ["lsl r1, r1, #1", ALU, "lsl r2, r2, #1", "str r2, [r0, #4]", ALU, WRITE, "str r1, [r0]"]
REST += [WRITE, "umull r1, r2, r0, r0", "add sp, sp, #8", "bx lr"]

# Share 0 is in r1 and share 1 in r2. The last instruction of each leaks, in that place alone.
FLAWS = [
    (Resource.REGISTER, ["mov r4, r1", ALU, "mov r4, r2"]),
    (Resource.MEMORY, ["str r1, [sp, #4]", ALU, WRITE, "str r2, [sp, #4]"]),
    (Resource.BUS, ["str r1, [sp, #4]", ALU, "ldr r4, [r0, #4]"]),
    (Resource.READ_BUS, ["ldr r4, [r0]", ALU, WRITE, "ldr r5, [r0, #4]"]),
    (Resource.WRITE_BUS, ["str r1, [sp, #4]", ALU, READ, "str r2, [sp]"]),
    (Resource.LATCH_A, ["eor r4, r1, r0", "mov r3, #0", "eor r5, r2, r0"]),
    (Resource.LATCH_B, ["eor r4, r0, r1", "mov r3, #0", "eor r5, r0, r2"]),
    (Resource.RESULT, ["eor r4, r1, r0", "eor r5, r0, r2"]),
    (Resource.FLAGS, ["cmp r1, #0", ALU, "cmp r2, #0"]),
]
DOUBTFUL = {
    "a move passes latch b": (Resource.LATCH_B, ["eor r4, r0, r1", "mov r3, #0", "mov r5, r2"]),
    "a store passes a latch": (Resource.LATCH_A, ["eor r4, r1, r0", "mov r3, #0", "str r2, [sp]"]),
    "a load's old target": (Resource.LATCH_B, ["mov r4, r1", ALU, "cmp r0, r2", "ldr r4, [sp]"]),
    "and none of them clears": (
        Resource.LATCH_A,
        ["eor r4, r1, r0", "mov r3, r0", WRITE, READ, "eor r5, r2, r0"],
    ),
}


def planted(texts, leakage=Leakage.PIPELINE):
    return doubling([*LOADS, *texts, *TIDY, *REST], leakage)


def test_the_code_without_a_flaw_passes_both():
    code = planted([])
    assert code.violations() == [] and not code.assess().leaky


def test_every_place_has_a_twin():
    assert (
        {resource for resource, _ in FLAWS} == set(TRANSITIONS[Leakage.PIPELINE]) == set(Resource)
    )


@pytest.mark.parametrize(("resource", "texts"), [*FLAWS, *DOUBTFUL.values()])
def test_one_share_after_the_other(resource, texts):
    code = planted(texts)
    (violation,) = code.violations()
    assert (violation.rule, violation.resource) == (Rule.TRANSITION, resource)
    assert violation.site.index == len(LOADS) + len(texts) - 1
    (leak,) = code.assess().leaks
    assert (leak.resource, leak.spot.address) == (resource, violation.site.instruction.address)


@pytest.mark.parametrize("texts", [texts for _, texts in FLAWS[3:]])
def test_the_transition_model_does_not_see_it(texts):
    assert planted(texts, Leakage.TRANSITION).violations() == []


def test_a_public_byte_moves_the_share_beside_it(tmp_path, monkeypatch):
    text = "export fn f(x: secret u8) -> secret [u8; 4] is ni { return [x, 0, x, 0]; }"
    spec, options = save(tmp_path / "f.mask", text), m4(1, Leakage.PIPELINE)
    assert api.build(spec, options).proof.status.passes
    assert not Code.of_spec(spec, options).assess().leaky
    monkeypatch.setattr(memory, "MIXED", 0)
    twin = Code.of_spec(spec, options)
    assert Resource.WRITE_BUS in {violation.resource for violation in twin.violations()}
    assert Resource.WRITE_BUS in {leak.resource for leak in twin.assess().leaks}
