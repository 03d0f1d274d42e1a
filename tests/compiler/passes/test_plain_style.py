"""A spec that reads like its standard costs no more than one that is tuned by hand."""

import pytest

from maskc.cli import api, measure
from maskc.compiler.ir import walk
from tests.support.builds import assert_agrees, built, gates
from tests.support.commands import save

STEPS = """
fn turn(a: [u32; 20]) -> [u32; 20] {
    return [rotl(a[i], i) ^ a[(i + 1) % 20] unroll for i in 0..20];
}
fn move(a: [u32; 20]) -> [u32; 20] { return [a[i * 3 % 20] ^ a[i] >> 1 unroll for i in 0..20]; }
export fn f(a: secret [u32; 20]) -> secret [u32; 20] { BODY }
"""


@pytest.mark.parametrize(
    ("body", "fused"),
    [
        ("return move(turn(a));", True),
        ("let t = turn(a); var m = move(t); m[0] ^= t[0]; return m;", False),
        ("return move(move(turn(a)));", False),
    ],
)
def test_steps_are_joined_if_nothing_else_needs_them(body, fused, tmp_path):
    build = built(tmp_path, STEPS.replace("BODY", body))
    names = [function.name for function in walk.functions(build.graph)]
    assert any("turn" in name and "move" in name for name in names) == fused
    assert_agrees(build, [[[n * 0x9E3779B9 % 2**32 for n in range(20)]]])


@pytest.mark.parametrize(
    ("body", "products"),
    [
        ("return if c { (y, x) } else { (x, y) };", 1),
        ("return (if c { ~x } else { x }, if c { y } else { ~y });", 0),
        (
            "var a = x; for i in 0..n { a ^= if c { y } else { x }; }"
            " return (a, if c { x } else { y });",
            2,
        ),
    ],
)
def test_a_swap_takes_one_product_and_a_complement_none(body, products, tmp_path):
    head = "export fn f(c: secret u1, x: secret u32, y: secret u32, n: public u8)"
    build = built(tmp_path, f"{head} -> (secret u32, secret u32) {{ {body} }}")
    assert len(gates(build)) == products
    assert_agrees(build, [(c, 5, 9, n) for c in (0, 1) for n in (0, 1)])


def test_size_changes_no_prototype_and_no_result(tmp_path):
    text = """export fn f(a: secret [u32; 600], b: secret [u32; 600]) -> secret [u32; 600] {
        return [a[i] & b[i] for i in 0..600];
    }"""
    spec = save(tmp_path / "s.mask", text)
    fast, small = (
        api.build(spec, api.Options(1, api.Target.M4, optimise=goal)) for goal in api.Goal
    )
    assert_agrees(small, [(list(range(600)), [0x155] * 600)])
    headers = [
        [x for x in b.output.files["s.h"].split("\n") if "Stack" not in x] for b in (fast, small)
    ]
    assert headers[0] == headers[1] and "--optimise size" in small.files()["s.h"]
    large, little = (measure.measure(build, "f") for build in (fast, small))
    assert little.code_size < large.code_size and little.stack < large.stack


def _shifts(width, amount):
    return f"x: secret u{width}, n: secret u{amount}) -> (secret u{width}, secret u1)"


@pytest.mark.parametrize(
    ("signature", "pair", "alone"),
    [
        (
            "x: secret u32) -> (secret u32, secret u32)",
            "(clz(x), x << clz(x))",
            "(clz(x), x)",
        ),
        (_shifts(32, 5), "(x >> n, x != x >> n << n)", "(x >> n, x != 0)"),
        (
            "c: secret u1, a: secret u32, b: secret u32) -> secret u32",
            "if c { b + a } else { a - b }",
            "a + b + c as u32",
        ),
        ("c: secret u1, a: secret u32) -> secret u32", "if c { -a } else { a }", "a + c as u32"),
        (
            "c: secret u1, a: public u32, b: public u32) -> secret u32",
            "if c { a - b } else { a + b }",
            "if c { a } else { b }",
        ),
    ],
)
def test_the_second_operator_of_an_idiom_takes_no_gate(signature, pair, alone, tmp_path):
    both, one = (built(tmp_path, f"export fn f({signature} {{ {x} }}") for x in (pair, alone))
    assert len(gates(both)) <= len(gates(one))


@pytest.mark.parametrize(("width", "amount"), [(1, 1), (2, 3), (5, 2), (5, 3), (8, 4), (40, 6)])
def test_idioms_are_right_for_every_amount(width, amount, tmp_path):
    text = f"""export fn f({_shifts(width, amount)[:-1]}, secret [u{width}; 5]) {{
        let (kept, zeros, c) = (x >> n, clz(x), n[0]);
        let signed = [if c {{ x - kept }} else {{ x + kept }}, if c {{ x }} else {{ -x }}];
        (kept, kept << n == x, concat([zeros, x << zeros, kept << zeros], signed))
    }}"""
    numbers = {0, 1, 2, 12, 20, 0x9E3779B900, 1 << width - 1, -1}
    cases = [(x % 2**width, n) for x in numbers for n in range(2**amount)]
    assert_agrees(built(tmp_path, text), cases)
