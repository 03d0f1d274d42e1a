"""Flaws in the wrapper, the runtime, the machine IR, the hints and the use of the pool."""

from dataclasses import replace
from functools import cache

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.codemap import Point
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.resources import Resource
from maskc.compiler.ir.types import Kind, Private, Share, Word
from maskc.compiler.options import Leakage
from maskc.verify.machine.findings import Rule
from tests.support.machine_programs import U32, Text, export_of, number, value
from tests.support.planting import Code, doubling, m4


def code_of(name, params, text, pools=None):
    export = export_of(ir.Function(name, params, text.block), pools)
    return Code.of(ir.Program("test", 1, [export]), m4(1, Leakage.TRANSITION))


@cache
def refreshing():
    """Refreshes each of four words in a loop."""
    x, counter, body = ir.Buffer("x", U32, 8, Kind.SECRET), value(), Text()
    reserve, mask = ir.Reserve(0, 4), value(Private(0))
    body.block += [reserve, ir.Draw(mask, reserve, 0, 4)]
    for share in range(2):
        place, label = ir.Place(x, 4 * share, counter), Share(share)
        masked = body.compute(Op.XOR, body.load(place, label), mask, label=label)
        body.block[-1].pinned = True
        body.store(place, masked)
    text = Text()
    text.block.append(ir.For(counter, number(0), number(4), body.block))
    return code_of("refresh", [x], text, {0: 8})


def rules(code):
    return {violation.rule for violation in code.violations()}


def test_the_loop_passes_unchanged():
    assert refreshing().violations() == []


@pytest.mark.parametrize(
    ("old", "new", "rule", "symbol"),
    [
        ("\tstr r11, [sp, #4]\n\tstr r1,", "\tnop\n\tstr r1,", Rule.TRANSITION, "pool"),
        ("\tstr r11, [sp, #40]\n\tadd sp", "\tnop\n\tadd sp", Rule.RESIDUE, "pool"),
        ("\tldr r2, [sp, #8]\n", "\tldr r2, [sp, #12]\n", Rule.MISMATCH, "pool"),
        ("#2\n\tadds r2, r2, r3\n", "#3\n\tadds r2, r2, r3\n", Rule.MISMATCH, "refill"),
        ("\tmov sp, r0\n", "\tnop\n", Rule.MISMATCH, "fill"),
        ("\tldr r9, [r11, #20]\n", "\tnop\n", Rule.MISMATCH, "fill"),
        ("\tstr r3, [r4, #-64]\n", "\tnop\n", Rule.MISMATCH, "wipe"),
        ("\tldr r4, [r0, #88]\n", "\tldr r4, [r0, #84]\n", Rule.MISMATCH, "start"),
        ("\tbl f0.refresh\n", "\tnop\n", Rule.MISMATCH, "start"),
        ("\tmov r0, r4\n\tbl", "\tldr r0, [r4]\n\tbl", Rule.MISMATCH, "start"),
        ("\tmov r7, #0\n", "\tnop\n", Rule.RESIDUE, "fail"),
        ("\tpop {r4, r5,", "\tpop {r3, r5,", Rule.MISMATCH, "test_refresh"),
        ("\tbl maskc_finish_refresh\n", "\tnop\n", Rule.MISMATCH, "finish"),
    ],
    ids=[
        "saving passes a bus",
        "a saved share stays",
        "a register comes back wrong",
        "stale pool",
        "stack bound",
        "r9",
        "wipe",
        "argument",
        "no call",
        "the start loads a share",
        "a failure leaves a share",
        "saved register",
        "no wipe at the end",
    ],
)
def test_a_flaw_in_the_runtime_or_a_shim(old, new, rule, symbol):
    violations = refreshing().edited(old, new).violations()
    assert any(v.rule is rule and symbol in v.site.symbol for v in violations)


def test_random_bytes_that_stay_in_the_pool():
    code = refreshing()
    (store,) = code.find("str r12, [r11")
    (violation,) = code.spliced(store, store + 1, []).violations()
    assert "the context" in violation.detail


def test_a_refill_that_does_not_repeat_the_test():
    code = refreshing()
    (call,) = code.find("bl maskc_pool_0")
    assert rules(code.spliced(call + 1, call + 1, ["mov r0, #0"])) == {Rule.RANDOM}


def test_code_that_never_refills():
    code = refreshing()
    (call,) = code.find("bl maskc_pool_0")
    assert rules(code.spliced(call, call + 1, ["nop"])) == {Rule.MISMATCH}


def test_a_loop_that_steps_wrongly():
    code = refreshing()
    (branch,) = code.find("bne")
    (join,) = (
        j
        for (_, point), j in code.codemap.functions[code.function].joins.items()
        if point is Point.HEAD
    )
    for home, _ in join.steps:
        assert Rule.MISMATCH in rules(code.spliced(branch, branch, [f"add {home}, {home}, #4"]))


def test_a_transition_across_the_back_edge():
    code = refreshing()
    (start,) = code.find("add lr, r12, r11")
    # Each iteration leaves its mask in a register that the next one loads its own mask into.
    load = next(line.text for line in code.lines if "[lr," in line.text)
    mutant = code.spliced(
        start + 1, start + 1, ["ldr r10, " + load.split(", ", 1)[1], "str sp, [sp]"]
    )
    end = mutant.find("bne")[0] + 1
    found = mutant.spliced(end, end, ["mov r10, #0"]).violations()
    assert [(v.rule, v.resource, v.site.index) for v in found] == [
        (Rule.TRANSITION, Resource.REGISTER, start + 1)
    ]


@pytest.mark.parametrize("lie", ["kept", "steps", "line"])
def test_false_hints_prove_nothing(lie):
    code = refreshing()
    hints = code.codemap.functions[code.function]
    ((point, join),) = (item for item in hints.joins.items() if item[0][1] is Point.HEAD)
    changed = {
        "kept": replace(join, kept=(*join.kept, *(f"r{n}" for n in range(12))), steps=()),
        "steps": replace(join, steps=tuple((home, 2 * step) for home, step in join.steps)),
        "line": replace(join, index=join.index + 1),
    }[lie]
    functions = code.codemap.functions | {
        code.function: replace(hints, joins=hints.joins | {point: changed})
    }
    assert replace(code, codemap=replace(code.codemap, functions=functions)).violations()


def through_the_stack():
    """Copies both shares of a byte through the frame."""
    x, local = (ir.Buffer(name, Word(8), 8, Kind.SECRET) for name in ("x", "local"))
    callee, inner = ir.Buffer("y", Word(8), 2, Kind.SECRET), Text()
    inner.store(ir.Place(callee), inner.load(ir.Place(callee), Share(0)))
    text = Text()
    text.block.append(ir.Declare(local))
    for share in range(2):
        text.store(ir.Place(local, 4 * share), text.load(ir.Place(x, 4 * share), Share(share)))
    text.block.append(ir.Call(ir.Function("touch", [callee], inner.block), (ir.Place(local),)))
    # An export's own frame is wiped with the whole stack, so this is a callee.
    inner, outer, given = ir.Function("copy", [x], text.block), Text(), replace(x)
    outer.block.append(ir.Call(inner, (ir.Place(given),)))
    return replace(code_of("outer", [given], outer), inner=inner)


def test_a_callee_must_wipe_its_shares():
    code = through_the_stack()
    assert code.violations() == [] and not code.assess().leaky
    (call,) = code.find("bl")
    wipes = [index for index in code.find("str") if index > call]
    assert Rule.RESIDUE in rules(code.spliced(wipes[0], wipes[-1] + 1, []))


def test_a_share_that_is_left_for_a_callee():
    code = through_the_stack()
    (call,) = code.find("bl")
    last = max(index for index in code.find("strb") if index < call)
    share = code.lines[last].text.split()[1].rstrip(",")
    (violation,) = code.spliced(last, last, [f"mov r10, {share}"]).violations()
    assert (violation.rule, violation.site.index) == (Rule.RESIDUE, call + 1)


def test_an_operation_without_a_meaning_is_not_taken_for_a_copy():
    code = doubling()
    shift = next(s for s in code.function.body if isinstance(s, ir.Compute))
    shift.op, shift.args = Op.POPCOUNT, shift.args[:1]
    (violation,) = code.violations()
    assert violation.rule is Rule.LABEL and "`popcount` does not belong" in violation.message
