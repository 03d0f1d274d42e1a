"""What specs commonly write must come out right, and as cheap as its hand-tuned form."""

import random
from itertools import product

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from tests.support.builds import assert_agrees, built, gates, leaves, statements


@pytest.mark.parametrize(
    "value",
    [
        "((m as u32 * 3329 + 1) >> 1) as u16",
        "(if m { 700u16 } else { 9 }) / 7 + popcount(m as u16 + 6)",
        "(m as i16 - 1 < 0) as u16 * 5 - 2",
    ],
)
def test_a_function_of_one_bit_needs_no_gate(value, tmp_path):
    build = built(tmp_path, f"export fn f(m: secret u1) -> secret u16 is pini {{ {value} }}")
    assert not gates(build)
    assert_agrees(build, [[0], [1]])


@pytest.mark.parametrize(
    ("update", "tuned"),
    [
        ("if c { y += 77; }", "y += if c { 77 } else { 0 };"),
        ("if c { } else { y -= k; }", "y -= if c { 0 } else { k };"),
    ],
)
def test_a_conditional_sum_needs_no_selection(update, tuned, tmp_path):
    text = """export fn f(c: secret u1, x: secret u8, k: public u8) -> secret u8 is pini {{
        var y = x; {} return y;
    }}"""
    build = built(tmp_path, text.format(update))
    assert leaves(build) == leaves(built(tmp_path, text.format(tuned)))
    assert_agrees(build, product([0, 1], [0, 200, 255], [0, 201]))


@pytest.mark.parametrize("sides", ["{ 0 } else { x }", "{ 1 } else { x }", "{ x } else { 0 }"])
def test_a_conditional_flag(sides, tmp_path):
    text = f"export fn f(c: secret u1, x: secret u1) -> secret u1 {{ if c {sides} }}"
    assert_agrees(built(tmp_path, text), product([0, 1], repeat=2))


@pytest.mark.parametrize(
    ("numerator", "q", "bits", "divides"),
    [
        ("(x as u32 << 4) + 48", 97, 4, False),
        ("(x as u32 << 1) + 48", 97, 1, False),
        ("(x as u16 + 200) * 96", 97, 5, False),
        ("(x as u32 << 9) + 1000", 97, 9, False),
        ("(x as u32 << 4) + 48", 97, 5, True),  # One bit more than the factor covers.
        ("(x as u10 << 4) + 48", 97, 4, True),  # It wraps.
        ("(x as u32 << 4) + 48", 98, 4, True),
    ],
)
def test_rounding_a_residue(numerator, q, bits, divides, tmp_path):
    text = f"""export fn f(x: secret mod<{q}>) -> secret u{bits} {{
        return (({numerator}) / {q}) as u{bits};
    }}"""
    operations = {}

    def observe(name, program):
        operations[name] = {s.op for s in statements(program) if isinstance(s, ir.Compute)}

    assert_agrees(built(tmp_path, text, observe=observe), ([x] for x in range(q)))
    assert (Op.DIVU in operations["quotients"]) == divides


def gates_run(block):
    return sum(
        s.trips * gates_run(s.body) if isinstance(s, ir.For) else isinstance(s, ir.Apply)
        for s in block
    )


@pytest.mark.parametrize(
    ("word", "count", "start", "update"),
    [
        ("u8", 64, 0, "r |= a[i];"),
        ("u8", 67, 255, "r &= ~a[i];"),
        ("u16", 41, 0, "r |= a[i];"),
        ("u3", 50, 7, "r = ~a[i] & r;"),
        ("u1", 70, 1, "if a[i] { r = 0; }"),
        ("u32", 64, 0, "r |= a[i] & 0xff;"),
    ],
)
def test_a_running_or_takes_a_limb_in_each_gate(word, count, start, update, tmp_path):
    text = f"""export fn f(a: secret [{word}; {count}]) -> secret {word} is pini {{
        var r: {word} = {start};
        for i in 0..{count} {{ {update} }}
        return r;
    }}"""
    build, rng = built(tmp_path, text), random.Random(count)
    assert gates_run(build.graph.exports[0].function.body) < 0.6 * count
    top = min(int(word[1:]), 8)
    one_bit = [[(j == i) << rng.randrange(top) for j in range(count)] for i in range(count + 1)]
    assert_agrees(build, ([a] for a in one_bit))


def test_a_running_or_with_any_bounds(tmp_path):
    text = """export fn f(a: secret [u8], from: public i8, to: public i8) -> secret u8 {
        var r: u8 = 0;
        for i in from as int..to as int { r |= a[i]; }
        return r;
    }"""
    a = [1 << i % 8 for i in range(11)]
    assert_agrees(built(tmp_path, text), product([a], [-1, 0, 3, 9], [-5, 0, 4, 7, 8, 11, 12]))


@pytest.mark.parametrize(("bound", "checks"), [(16, 0), (17, 1), (15, 1)])
def test_a_branch_bounds_the_indices_inside_it(bound, checks, tmp_path):
    text = f"""export fn f(a: public [u8; 16], k: public u5) -> public u8 {{
        let i = k as int;
        return if i < {bound} {{ a[i] }} else {{ a[i - 16] }};
    }}"""
    build = built(tmp_path, text)
    assert sum(isinstance(s, ir.Check) for s in statements(build.graph)) == checks
    assert_agrees(build, product([list(range(16))], range(32)))
