"""Pools, failures and wiping."""

import itertools
import random
import struct
from collections import Counter

import pytest
from unicorn import arm_const

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Residue, Share, Status, Word, random_bytes
from maskc.compiler.options import Leakage
from maskc.verify.execution.marshal import Raw
from maskc.verify.execution.runner import Fill
from tests.support.machine_programs import U32, Text, assemble, export_of, number, value

MODES = [Leakage.VALUE, Leakage.PIPELINE]


def sampler(pool, count, capacity, per_reserve=1):
    """Returns `count` elements of a pool as they are, in words if they need several."""
    size = random_bytes(Residue(pool)) if pool else 4
    part = min(size, 4)
    parts = size // part * per_reserve
    out = ir.Buffer("out", Word(8 * part), count * size // part, access=Access.OUT)
    counter, body, reserve = value(), Text(), ir.Reserve(pool, size * per_reserve)
    body.block.append(reserve)
    index = body.compute(Op.MUL, counter, parts)
    for position in range(parts):
        body.block.append(ir.Draw(value(), reserve, part * position, part))
        body.store(ir.Place(out, position, index), body.block[-1].result)
    loop = ir.For(counter, number(0), number(count // per_reserve), body.block)
    return export_of(ir.Function(f"pool{pool}", [out], [loop]), {pool: capacity})


def elements(outcome, size):
    data = outcome.raw["a0"].data
    return [int.from_bytes(data[i : i + size], "little") for i in range(0, len(data), size)]


def counting(code="I"):
    numbers, size = itertools.count(), struct.calcsize(code)
    return lambda n: b"".join(
        struct.pack(code, next(numbers) % 256**size) for _ in range(n // size)
    )


@pytest.mark.parametrize("leakage", MODES)
def test_no_word_is_used_twice_or_wasted(leakage):
    _, runner = assemble([sampler(0, 300, 40, per_reserve=3)], leakage)
    outcome = runner.call("pool0", fill=Fill(source=counting()))
    assert len(set(elements(outcome, 4))) == 300
    assert outcome.random_bytes <= 4 * 300 + 40


def test_exactly_the_capacity_takes_one_fill():
    export = sampler(0, 2000, 8000, per_reserve=1000)
    export.certain = export.pools
    _, runner = assemble([export])
    outcome = runner.call("pool0", fill=Fill(source=counting()))
    assert outcome.fills == 1
    assert sorted(elements(outcome, 4)) == list(range(2000))


@pytest.mark.parametrize("leakage", MODES)
def test_residues_are_in_range_and_spread(leakage):
    moduli = [3, 251, 3329, 40961, 65536, 8380417, 2**31 + 1, 2**32, 549824583172097, 2**61 + 1]
    sizes = {q: random_bytes(Residue(q)) for q in moduli}
    assembly, runner = assemble([sampler(q, 600, 37 * sizes[q], 2) for q in moduli], leakage)
    for q, size in sizes.items():
        outcome = runner.call(f"pool{q}")
        thirds = Counter(3 * residue // q for residue in elements(outcome, size))
        assert sorted(thirds) == [0, 1, 2]
        assert min(thirds.values()) > 150
        assert outcome.random_bytes < 2.3 * 640 * max(size, 2)
        assert outcome.stack <= assembly.stack[f"pool{q}"]


def test_all_candidates_give_each_residue_equally_often():
    """Those of residue r lie around r / q of the range, so a few windows show them all."""
    q = 8380417
    each, starts = 2**32 // q, [r * 2**32 // q - 8 for r in (1, 77777, q - 1)]
    words = itertools.chain(*(range(s, min(s + each + 17, 2**32)) for s in starts))
    # A rejection discards its batch of eight, so each candidate has one to itself.
    stream = itertools.chain(*((word, *[0] * 7) for word in words), itertools.repeat(0))
    export = sampler(q, 16000, 64000)
    export.certain = export.pools
    _, runner = assemble([export])

    def source(size):
        return b"".join(struct.pack("I", next(stream)) for _ in range(size // 4))

    counts = Counter(elements(runner.call(f"pool{q}", fill=Fill(source=source)), 4))
    assert [counts[r] for r in (1, 77777, q - 1)] == [each] * 3


@pytest.mark.parametrize("leakage", MODES)
def test_a_source_that_is_always_rejected_fails(leakage):
    _, runner = assemble([sampler(2**61 + 1, 4, 32)], leakage)
    outcome = runner.call(f"pool{2**61 + 1}", fill=Fill(source=lambda size: b"\xff" * size))
    assert outcome.status is Status.RNG
    assert not any(outcome.raw["a0"].data)


def holder():
    """Keeps 30 shares and random words live across refills, in a callee, and may then fail."""
    key, allowed = ir.Buffer("key", U32, 30, Kind.SECRET), value()
    local, text = ir.Buffer("local", U32, 200, Kind.SECRET), Text()
    text.block.append(ir.Declare(local))
    held = [text.load(ir.Place(key, i), Share(i // 15)) for i in range(30)]
    for i in range(4):
        text.block.append(reserve := ir.Reserve(0, 8))
        text.block.append(ir.Draw(drawn := value(Share(0)), reserve, 0, 4))
        text.store(ir.Place(local, 50 + i, allowed), drawn)
        text.store(ir.Place(local, 150 + i, allowed), held[20 + i])
    text.block.append(ir.Check(allowed, Status.FAIL))
    for i, share in enumerate(held):
        text.store(ir.Place(key, i), share)
    callee = ir.Function("inner", [key, allowed], text.block)
    params = [
        ir.Buffer("out", Word(8), 5, access=Access.OUT),
        ir.Buffer("key", U32, 30, Kind.SECRET),
        value(),
    ]
    body = [ir.Store(ir.Place(params[0], i), number(7)) for i in range(5)]
    body.append(ir.Call(callee, (ir.Place(params[1]), params[2])))
    return export_of(ir.Function("outer", params, body), {0: 8})


@pytest.mark.parametrize("leakage", Leakage)
def test_every_exit_leaves_nothing_behind(leakage):
    assembly, runner = assemble([holder()], leakage)
    generator, mark = random.Random(1), b"\x9d\x71\xe3"

    def marked(size):
        return b"".join(mark + generator.randbytes(1) for _ in range(size // 4))

    key = Raw(marked(120))
    cases = [(1, None, Status.OK), (0, None, Status.FAIL), *((1, n, Status.RNG) for n in range(4))]
    for allowed, fail_at, status in cases:
        outcome = runner.call("outer", key, allowed, fill=Fill(fail_at, marked))
        assert outcome.status is status
        assert outcome.raw["a0"].data == bytes([7 if status is Status.OK else 0] * 5)
        assert outcome.raw["a1"].data == key.data
        assert mark not in runner.residue
        assert outcome.stack <= assembly.stack["outer"] < outcome.stack + 8
        for name in (*(f"R{n}" for n in range(13)), "LR"):
            word = runner.cpu.reg_read(getattr(arm_const, f"UC_ARM_REG_{name}"))
            assert mark not in word.to_bytes(4, "little")
