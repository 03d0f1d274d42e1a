"""`[item for i in a..b]` and `hex"..."`, against Python's own."""

import pytest

from maskc.compiler.ir import nodes as ir
from tests.support.language import loaded, refused, run, statements

A = [3, 1, 4, 1, 5, 9]
ITEMS = """
const SQUARES = [i * i for i in 0..6];
fn pair(x: u8) -> [u8; 2] { [x, x + 1] }
fn low<W>(x: u8) -> u8 { x[0..W] as u8 }
fn total(a: [u8]) -> u8 { var sum: u8 = 0; for i in 0..len(a) { sum += a[i]; } sum }
fn take(n: inout u8) -> u8 { n += 1; n }
"""


def spec(body, label="secret"):
    return f"{ITEMS} export fn f(a: {label} [u8; 6]) -> {label} [u8; 6] {{ {body} }}"


@pytest.mark.parametrize("label", ["public", "secret"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("[a[5 - i] for i in 0..6]", A[::-1]),
        ("[a[i + 2] + i for i in -2..4]", [(A[i + 2] + i) % 256 for i in range(-2, 4)]),
        ("var b = a; b = [b[(i + 5) % 6] for i in 0..6]; b", A[-1:] + A[:-1]),
        ("var b = [a[i] for i in 0..6]; b[0] = 0; b", [0, *A[1:]]),
        ("var b = a; b[1..3] = [7 unroll for i in 0..2]; b", [3, 7, 7, 1, 5, 9]),
        ("[low<i>(a[5]) for i in 1..7]", [9 % 2**i for i in range(1, 7)]),
        ("[SQUARES[i] for i in 0..6]", [i * i for i in range(6)]),
        ("[if a[i] > 3 { a[i] } else { 0 } for i in 0..6]", [x * (x > 3) for x in A]),
        ("if a[0] == 3 { [a[i] + 1 for i in 0..6] } else { a }", [x + 1 for x in A]),
        ("var b = a; if a[0] == 2 { b = [0 for i in 0..6]; } b", A),
        ("let p = [pair(a[i]) for i in 0..3]; [p[i / 2][i % 2] for i in 0..6]", [3, 4, 1, 2, 4, 5]),
        (
            "let m = [[a[i] * a[j] for j in 0..6] for i in 0..6]; [total(m[i]) for i in 0..6]",
            [x * sum(A) for x in A],
        ),
        ("let none = [a[i + 9] for i in 3..1]; [total(none); 6]", [0] * 6),
        ("var n = a[0]; [take(n) for i in 0..6]", [4, 5, 6, 7, 8, 9]),
        ('hex"00ff 10\n  aB cd EF"', [0, 255, 16, 0xAB, 0xCD, 0xEF]),
    ],
)
def test_values(body, expected, label):
    assert run(loaded(spec(body, label)), A) == expected


def test_each_element_is_stored_once_where_it_will_stay():
    for body in ("[a[i] + 1 for i in 0..6]", "let b = [a[i] + 1 for i in 0..6]; b"):
        assert len(statements(loaded(spec(body)), ir.Store)) == 1


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[a[i] for i in 0..5]", "expected `[u8; 6]`, found `[u8; 5]`"),
        ("[a[i + 1] for i in 0..6]", "this index goes out of range"),
        ("[a[i] as u16 for i in 0..6]", "expected `u8`, found `u16`"),
        ("[0 for i in 0..a[0]]", "must be known at compile time"),
        ("[{ if i == 2 { continue; } 1 } for i in 0..6]", "may `break` or `continue`"),
        ('hex"0"', "not hexadecimal bytes"),
        ('hex"0g"', "not hexadecimal bytes"),
    ],
)
def test_refusals(body, message):
    assert message in refused(spec(body))


def test_the_new_words_are_still_names():
    body = "var (test, hex, assert) = (a, a[0], a); assert[0] = hex; test[1] = assert[0]; test"
    assert run(loaded(spec(body)), A) == [3, 3, *A[2:]]
