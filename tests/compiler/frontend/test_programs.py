"""Aggregates, control, functions and compile-time evaluation."""

import math

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.interpreter import Failure
from tests.support.language import loaded, run, statements

HELPERS = """
struct Pair<T> { low: T, high: [T; 2] }
type Quad = [u8; 4];
fn reversed<N>(a: [u8; N]) -> [u8; N] {
    var out = [0u8; N];
    for i in 0..N { out[i] = a[N - 1 - i]; }
    return out;
}
fn add_reversed(a: inout [u8], b: [u8]) { for i in 0..len(a) { a[i] += b[len(a) - 1 - i]; } }
fn bump(a: inout Quad) -> u8 { a[0] += 10; a[0] }
fn first(a: Quad, b: u8) -> u8 { a[0] + b }
fn swap(a: inout u8, b: inout u8) { (a, b) = (b, a); }
fn halves(a: Quad) -> ([u8; 2], [u8; 2]) { let low = reversed(a[0..2]); (low, reversed(a[2..4])) }
fn before_and_after(a: Quad) -> (Quad, u8) { var b = a; return (b, bump(b)); }
fn sum(a: [u8]) -> u8 {
    if len(a) == 1 { return a[0]; }
    return sum(a[..len(a) / 2]) + sum(a[len(a) / 2..]);
}
fn power(x: u8, n: int) -> u8 { if n == 0 { 1 } else { x * power(x, n - 1) } }
fn doubled(a: [u8]) -> [u8; len(a)] { var b = a; for i in 0..len(b) { b[i] *= 2; } b }
fn low_bits(x: u8, n: int) -> u8 { x[0..n] as u8 }
"""


@pytest.mark.parametrize("label", ["public", "secret"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a = reversed(a);", [4, 3, 2, 1]),
        ("a[1..4] = a[0..3];", [1, 1, 2, 3]),
        ("a[0..3] = a[1..4];", [2, 3, 4, 4]),
        ("a[one..one + 3] = a[0..3];", [1, 1, 2, 3]),
        ("a[0..4 - one] = a[one..4];", [2, 3, 4, 4]),
        ("var at = one; a[2 * at..2 * (at + 1)] = [9, 8];", [1, 2, 9, 8]),
        ("a[0..2 * one] = [7; 2];", [7, 7, 3, 4]),
        ("a = [a[3], a[0], a[1], a[2]];", [4, 1, 2, 3]),
        ("let old = a; a[0] = 9; a[1] = old[0];", [9, 1, 3, 4]),
        ("let old = a[0..2 * one]; let _ = bump(a); a[1] = old[0];", [11, 1, 3, 4]),
        ("var b = a; b[0] = 9; a[1] = a[0];", [1, 1, 3, 4]),
        ("add_reversed(a, a);", [5, 5, 5, 5]),
        ("add_reversed(a[0..2 * one], a[2 * one..4]);", [5, 5, 3, 4]),
        ("let x = first(a, bump(a)); a[3] = x;", [11, 2, 3, 12]),
        ("swap(a[0], a[one]);", [2, 1, 3, 4]),
        ("(a[0..2], a[2..4]) = (a[2..4], a[0..2]);", [3, 4, 1, 2]),
        ("var b = reversed(a); (a, b) = (b, a); a[0] = b[0];", [1, 3, 2, 1]),
        ("(a[2..4], a[0..2]) = halves(a);", [4, 3, 2, 1]),
        ("(a, _) = before_and_after(a);", [1, 2, 3, 4]),
        ("var m = [a, reversed(a)]; m = [m[1], m[0]]; a = m[one - 1];", [4, 3, 2, 1]),
        (
            "var p = [Pair<u8> { low: a[0], high: a[2..4] }; 3]; p[one].high[one] = 9;"
            "let q = p[one]; a = [q.low, q.high[0], q.high[1], p[2].high[1]];",
            [1, 3, 9, 4],
        ),
        ("a[0] = sum(a); a[1] = power(a[1], 5);", [10, 32, 3, 4]),
        ("a = doubled(a);", [2, 4, 6, 8]),
        ("for i in 0..4 { a[i] = low_bits(255, i + 1) ^ a[i][0..i + 1] as u8; }", [0, 1, 4, 11]),
        ("a[0] = (a == [1, 2, 3, 4]) as u8; a[1] = (a[0..one] != a[0..2]) as u8;", [1, 1, 3, 4]),
        ("var i = 0; while true { i += 1; if i == 2 { continue; } if i > 3 { break; } a[i] = 0; }",
         [1, 0, 3, 0]),
        ("unroll for i in 0..4 { if i == one { continue; } if i == 3 * one { break; } a[i] = 0; }",
         [0, 2, 0, 4]),
        ("unroll for i in 0..9 { if i == 1 { continue; } if i == 3 { break; } a[i] = 0; }",
         [0, 2, 0, 4]),
        ("for i in 0..4 { if i == 2 * one { return; } a[i] = 0; }", [0, 0, 3, 4]),
        ("if SHARES == 99 { a[7] = nonsense; } const T: Quad = reversed([5, 6, 7, 8]); a = T;",
         [8, 7, 6, 5]),
        ("let (secret, check, type) = (a[3], a[2], 0); a[type] = secret + check;", [7, 2, 3, 4]),
        ("for i in 0..4 { if i == 2 { break } a[i] = 0 } if one > 0 { return } a[3] = 0",
         [0, 0, 3, 4]),
        ("let pair = (a, { a[0] = 9; 1 }); if { pair.1 == one } { a[1] = pair.0[0] }",
         [9, 1, 3, 4]),
        ("a[0] = (one == 1 || { return; }) as u8 + 4; a[1] = (one == 1 && { return; }) as u8;",
         [5, 2, 3, 4]),
        ("let i = 1; if i<one + 1 && one>(0) { a[0] = 0; }", [0, 2, 3, 4]),
    ],
)  # fmt: skip
def test_values_behave_as_values(label, body, expected):
    spec = loaded(f"{HELPERS} export fn f(a: inout {label} Quad, one: public int) {{ {body} }}")
    assert run(spec, [1, 2, 3, 4], 1) == expected


def test_overlap_of_inouts_is_checked_at_run_time():
    spec = loaded(
        f"{HELPERS} export fn f(a: inout secret Quad, i: public int) {{ swap(a[0], a[i]); }}"
    )
    with pytest.raises(Failure):
        run(spec, [1, 2, 3, 4], 0)


def test_results_are_built_in_place_and_slices_are_not_copied():
    spec = loaded(f"""{HELPERS}
        export fn f(a: secret [Quad; 3]) -> (secret [Quad; 3], secret Quad) {{
            var out: [Quad; 3] = [[0; 4]; 3];
            for i in 0..3 {{ let row = a[i]; out[i] = reversed(row); }}
            return (out, reversed(a[0]));
        }}""")
    assert statements(spec, ir.Declare) == []
    assert run(spec, list(range(12))) == ([3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8], [3, 2, 1, 0])


def test_one_function_serves_all_lengths():
    spec = loaded(f"""{HELPERS} export fn f(a: inout secret [u8; 9], b: secret [u8; 9]) {{
        add_reversed(a, b); add_reversed(a[0..2], b[0..2]); }}""")
    assert [f.name for f in walk.functions(spec.program)] == ["spec_add_reversed_masked", "spec_f"]


def test_generics_are_inferred_or_given():
    spec = loaded("""
        fn widen<N>(x: u<N>) -> i<N + 1> { x as i<N + 1> }
        fn scale<K, Q, N>(a: [mod<Q>; N]) -> mod<Q> { a[N - 1] * K + (Q - 1) }
        fn zero<T>() -> T { 0 }
        export fn f(x: secret u4, a: secret [mod<17>; 2]) -> (secret i5, secret mod<17>) {
            (-widen(x), scale<64 >> 4>(a) + zero<mod<17>>() + zero())
        }""")
    assert run(spec, 15, [0, 5]) == (-15 % 32, 19 % 17)


def test_constants_are_computed_with_exact_integers():
    spec = loaded("""
        fn root(n: int) -> int { var x = n; while x * x > n { x = (x + n / x) / 2; } x }
        fn factorial(n: int) -> int { if n == 0 { return 1; } n * factorial(n - 1) }
        fn roots<N>() -> [u128; N] {
            var table: [u128; N] = [0; N];
            for i in 1..N { table[i] = root(i << 240); }
            return table;
        }
        const ROOTS = roots<50>();
        export fn f(i: public int) -> (public u128, public u128) { (ROOTS[i], factorial(30)) }""")
    assert run(spec, 47) == (math.isqrt(47 << 240), math.factorial(30))
    assert statements(spec, ir.Call) == []


def test_a_call_on_constants_that_draws_randoms_is_left_for_run_time():
    spec = loaded("""fn draw(n: u32) -> u32 { random<u32>() + n }
        export fn f() -> secret u32 { draw(1) - draw(1) }""")
    assert len(statements(spec, ir.Call)) == 2 and run(spec) != 0


def test_the_signature_of_an_export():
    spec = loaded("""
        struct Key { s: secret arith [[i16; 2]; 3], t: secret mod<17>, seed: public u8 }
        export fn f(key: inout Key, m: public [u8], n: public u64) -> secret u1 is sni {
            key = refresh(key);
            0
        }""")
    (export,) = spec.program.exports
    _, key, message, n = export.arguments
    described = [(f.path, f.shape, f.kind.value, f.signed) for f in key.fields]
    assert described == [
        (("s",), (3, 2), "arith", True),
        (("t",), (), "arith", False),
        (("seed",), (), "public", False),
    ]
    assert (key.struct, message.unsized, n.by_value, export.claim.value) == (
        "Key",
        True,
        True,
        "sni",
    )
    assert run(spec, [1] * 6, 2, 3, [], 0) == (0, [1] * 6, 2, 3)
