"""The C backend on machine IR that no pass made."""

import random
from collections import Counter

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Residue, Status, Word, random_bytes
from maskc.verify.execution import marshal
from maskc.verify.execution.plain import PlainRunner
from maskc.verify.execution.runner import Fill
from tests.support.c_programs import U32, U64, compiled, compilers, export_of, random_program


@compilers(
    (None, False),
    ("gcc -O2", False),
    ("arm-none-eabi-gcc -Os", True),
    slow=[
        (None, True),
        ("gcc -O0", False),
        ("gcc -O3 -mno-avx", False),
        ("clang -O3", False),
        ("clang -O2 -mno-avx", False),
        ("clang -Os", True),
        ("arm-none-eabi-gcc -O3 -flto", True),
        ("arm-none-eabi-gcc -O0", True),
    ],
)
def test_random_programs_agree_with_the_interpreter(cc, arm):
    program = random_program(f"{cc}{arm}")
    (runner, output), reference = compiled(program, cc, arm), PlainRunner(program)
    generator = random.Random(1)
    for name, entry in runner.entries.items():
        for _ in range(12):
            values = [marshal.sample(p, generator) for p in entry.parameters]
            got, expected = runner.call(name, *values), reference.call(name, *values)
            assert (got.status, got.raw) == (expected.status, expected.raw)
            assert "-O0" in (cc or "") or got.stack <= output.stack[name]


def drawing(pool, sizes, capacity, repeats=1):
    """Copies out what it draws, through a callee."""
    scalar = Word(8 * random_bytes(Residue(pool))) if pool else U32
    step, total = scalar.width // 8, sum(sizes) * 8 // scalar.width
    inner, body, position = ir.Buffer("r", scalar, total, Kind.SECRET, Access.OUT), [], 0
    for size in sizes:
        body.append(reserve := ir.Reserve(pool, size))
        for offset in range(0, size, step):
            value = ir.Value(U64 if step == 8 else U32, Kind.SECRET)
            body += [
                ir.Draw(value, reserve, offset, step),
                ir.Store(ir.Place(inner, position), value),
            ]
            position += 1
    callee = ir.Function("draw", [inner], body)
    out = ir.Buffer("result", scalar, total * repeats, Kind.SECRET, Access.OUT)
    i, start = ir.Value(U32), ir.Value(U32)
    loop = [
        ir.Compute(Op.MUL, (start,), (i, ir.const(U32, total))),
        ir.Call(callee, (ir.Place(out, 0, start),)),
    ]
    body = [ir.For(i, ir.const(U32, 0), ir.const(U32, repeats), loop)]
    return export_of(f"pool{pool}_{capacity}", [out], body, {pool: capacity})


MODULI = (2, 5, 256, 3329, 8380417, 549824583172097, (1 << 62) - 57)


@pytest.fixture(scope="module", params=[False, True], ids=["host", "arm"])
def pools(request):
    exports = [drawing(0, [12, 20, 4], 36), drawing(0, [12, 20, 4], 28, 5)]
    exports[0].certain = exports[0].pools
    exports += [drawing(q, [24, 40], 400, 100) for q in MODULI]
    return compiled(ir.Program("pools", 1, exports), arm=request.param)[0]


def test_exact_capacity_takes_one_fill(pools):
    outcome = pools.call("pool0_36")
    assert (outcome.fills, outcome.random_bytes) == (1, 36)


def test_no_word_is_reused_and_none_is_wasted(pools):
    outcome = pools.call("pool0_28")
    assert len(set(outcome.value)) == 45
    assert outcome.random_bytes < 4 * 45 + 28


@pytest.mark.parametrize("name", ["pool0_28", "pool3329_400"])
def test_fill_may_fail_at_any_call(pools, name):
    for k in range(min(12, pools.call(name).fills)):
        outcome = pools.call(name, fill=Fill(fail_at=k))
        assert (outcome.status, outcome.fills) == (Status.RNG, k + 1)
        assert not any(outcome["result"])


@pytest.mark.parametrize("modulus", MODULI)
def test_residues_are_uniform(pools, modulus):
    outcome = pools.call(f"pool{modulus}_400")
    residues, bins = outcome.value, min(modulus, 8)
    assert max(residues) < modulus
    counts, expected = Counter(r * bins // modulus for r in residues), len(residues) / bins
    assert sum((counts[b] - expected) ** 2 / expected for b in range(bins)) < 30


@pytest.mark.parametrize("modulus", MODULI)
def test_a_word_gives_one_residue_at_most(pools, modulus):
    def residues(changed):
        generator, position = random.Random(modulus), iter(range(1 << 20))

        def source(size):
            words = (generator.getrandbits(32) for _ in range(size // 4))
            flipped = (w ^ 0x9E37_79B9 * (next(position) == changed) for w in words)
            return b"".join(word.to_bytes(4, "little") for word in flipped)

        return pools.call(f"pool{modulus}_400", fill=Fill(source=source)).value[:4]

    first = residues(None)
    moved = [sum(a != b for a, b in zip(first, residues(k), strict=True)) for k in range(4)]
    assert max(moved) == 1


@pytest.mark.parametrize(("modulus", "bits"), [(3329, 32), (549824583172097, 64)])
def test_rejection_is_exact_and_bounded(pools, modulus, bits):
    """A candidate passes just if its product's low half is below the last multiple of q."""
    limit = (1 << bits) // modulus * modulus

    def constant(low):
        candidate = low * pow(modulus, -1, 1 << bits) % (1 << bits)
        data = candidate.to_bytes(bits // 8, "little")
        fill = Fill(source=lambda size: data * (size // len(data)))
        return candidate, pools.call(f"pool{modulus}_400", fill=fill)

    assert constant(limit)[1].status is Status.RNG
    candidate, outcome = constant(limit - 1)
    assert set(outcome.value) == {candidate * modulus >> bits}
