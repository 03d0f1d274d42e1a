"""What the code looks like: folded instructions, stepped pointers, and clears only at need."""

import random
from functools import partial, reduce
from itertools import groupby

import pytest

from maskc.compiler.backends.asm import harden
from maskc.compiler.backends.m4asm.thumb2 import addends, encodable, pieces
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.resources import Resource
from maskc.compiler.ir.types import Kind, Private, Share
from maskc.compiler.options import Leakage
from maskc.verify.machine import check as machine
from tests.support.machine_programs import (
    U32,
    Text,
    agrees,
    assemble,
    export_of,
    number,
    options,
    program_of,
    value,
)


def compiled(params, block, leakage=Leakage.TRANSITION):
    """The lines, which must compute what the IR does, and the checker's findings."""
    export = export_of(ir.Function("f", params, block))
    assembly, runner = assemble([export], leakage)
    agrees(export, assembly, runner, random.Random(0))
    (verdict,) = machine.check(
        program_of([export]), assembly.codemap, options(leakage), runner.image
    )
    return assembly.codemap.functions[export.function].lines, verdict.violations


def mnemonics(lines):
    return [line.text.split()[0] for line in lines]


def test_immediates_are_those_of_the_architecture():
    rotated = {
        (byte << 32 | byte) >> by & 0xFFFFFFFF for byte in range(128, 256) for by in range(8, 32)
    }
    repeated = {
        byte * pattern for byte in range(256) for pattern in (1, 0x10001, 0x1000100, 0x1010101)
    }
    generator = random.Random(0)
    near = {n ^ 1 << generator.randrange(32) for n in sorted(rotated | repeated)}
    for n in rotated | repeated | near:
        assert encodable(n) == (n in rotated or n in repeated), hex(n)
        assert sum(pieces(n)) == sum(addends(n)) == n
        assert all(map(encodable, pieces(n)))


def chi(text, a, b):
    return text.compute(Op.AND, text.compute(Op.NOT, a), text.compute(Op.ROTR, b, 7))


def field(text, a, b):
    return text.compute(Op.AND, text.compute(Op.SHR, a, 5), 0x7FF)


def remainder(text, a, b):
    return text.compute(Op.SUB, a, text.compute(Op.MUL, a, b))


def inner_product(text, a, b):
    text.compute(Op.MULADD, a, b, 0, 0, results=2)
    text.compute(Op.ADD_LIMBS, *text.values[-2:], a, b, results=2)
    return text.values[-1]


@pytest.mark.parametrize(
    ("make", "expected"),
    [(chi, ["ror", "bic"]), (field, ["ubfx"]), (remainder, ["mls"]), (inner_product, ["umlal"])],
)
def test_operations_fold_into_their_users(make, expected):
    out, a, b, text = ir.Buffer("out", U32, 1), value(), value(), Text()
    text.store(ir.Place(out), make(text, a, b))
    lines, violations = compiled([out, a, b], text.block, Leakage.VALUE)
    assert [name for name in mnemonics(lines) if name != "mov"] == [*expected, "str", "bx"]
    assert not violations


def test_a_loop_keeps_its_variable_in_a_register_and_steps_its_pointer():
    words, total = ir.Buffer("words", U32, 16), ir.Place(ir.Buffer("total", U32, 1))
    counter, body, after = value(), Text(), Text()
    word = body.load(ir.Place(words, 0, counter))
    body.store(total, body.compute(Op.ADD, body.load(total), word))
    after.store(ir.Place(words), after.load(total))
    loop = ir.For(counter, number(0), number(16), body.block)
    block = [ir.Declare(total.buffer), ir.Store(total, number(0)), loop, *after.block]
    lines, violations = compiled([words], block, Leakage.VALUE)
    assert mnemonics(lines)[-6:] == ["ldr", "adds", "subs", "bne", "str", "bx"]
    assert not violations


def mixing():
    """Runs out of registers, and goes from label to label everywhere."""
    state, text = ir.Buffer("state", U32, 40, Kind.SECRET), Text()
    shares = [text.load(ir.Place(state, i), Share(i // 20)) for i in range(40)]
    for i in range(20):
        private = text.compute(Op.ADD, shares[i], shares[39 - i], label=Private(i))
        for j in (i, 39 - i):
            shares[j] = text.compute(Op.XOR, private, shares[j ^ 1], label=Share(j // 20))
    for i, share in enumerate(shares):
        text.store(ir.Place(state, i), share)
    return [state], text.block


@pytest.mark.parametrize("leakage", Leakage)
def test_only_hardened_code_has_clears(leakage):
    lines, violations = compiled(*mixing(), leakage)
    assert any(line.clear for line in lines) == (leakage is not Leakage.VALUE)
    assert not violations


def test_without_the_clears_every_resource_leaks(monkeypatch):
    monkeypatch.setattr(harden, "insert_clears", lambda *_: None)
    _, violations = compiled(*mixing(), Leakage.PIPELINE)
    assert {violation.resource for violation in violations} >= set(Resource) - {Resource.MEMORY}


def test_one_label_needs_no_clear_before_the_end():
    state, text = ir.Buffer("state", U32, 8, Kind.SECRET), Text()
    words = [text.load(ir.Place(state, i), Share(0)) for i in range(4)]
    for i in range(4):
        text.store(ir.Place(state, i), text.compute(Op.ADD, words[i], words[i - 1], label=Share(0)))
    lines, violations = compiled([state], text.block)
    last_store = max(i for i, line in enumerate(lines) if line.label)
    assert not any(line.clear for line in lines[:last_store])
    assert not violations


def test_a_value_is_read_again_rather_than_spilled():
    """Even after the last load through its address."""
    words, out, text = ir.Buffer("words", U32, 30), ir.Buffer("out", U32, 31), Text()
    loaded = [text.load(ir.Place(words, i)) for i in range(30)]
    total = reduce(partial(text.compute, Op.XOR), loaded)
    for i, word in enumerate(loaded):
        text.store(ir.Place(out, i), text.compute(Op.ADD, word, total))
    lines, violations = compiled([words, out], text.block, Leakage.VALUE)
    assert not any("[sp" in line.text for line in lines)
    assert not violations


def test_loads_of_one_share_go_together():
    state, text = ir.Buffer("state", U32, 8, Kind.SECRET), Text()
    totals = [number(1), number(1)]
    for i in range(4):
        for share, total in enumerate(totals):
            word = text.load(ir.Place(state, 4 * share + i), Share(share))
            totals[share] = text.compute(Op.ADD, total, word, label=Share(share))
    for share, total in enumerate(totals):
        text.store(ir.Place(state, 4 * share), total)
    lines, violations = compiled([state], text.block)
    bus = [line.label for line in lines if line.text.startswith("ldr") and not line.clear]
    assert len(list(groupby(bus))) == 2
    assert not violations


def test_operands_are_exchanged_to_keep_each_label_in_its_latch():
    state, text = ir.Buffer("state", U32, 2, Kind.SECRET), Text()
    a, b = (text.load(ir.Place(state, i), Share(i)) for i in range(2))
    for i in range(6):
        a = text.compute(Op.XOR, *((a, b) if i % 2 else (b, a)), label=Share(0))
    text.store(ir.Place(state), a)
    lines, violations = compiled([state], text.block, Leakage.LATCH)
    sums = [i for i, name in enumerate(mnemonics(lines)) if name.startswith("eor")]
    assert sums == list(range(sums[0], sums[0] + 6))
    assert not violations
