"""`concat` and `flatten` on arrays, against Python's lists."""

import random

import pytest

from maskc.compiler.ir import nodes as ir
from tests.support.language import loaded, refused, run, statements

A = [3, 1, 4, 1, 5, 9]
ITEMS = """
const TABLE = concat([1, 2], flatten([[i, -i] for i in 3..5]));
struct Point { x: u8, y: u8 }
fn pair(x: u8) -> [u8; 2] { [x, x + 1] }
fn same(a: [u8; 6]) -> [u8; 6] { a }
fn take(a: inout [u8; 6]) -> [u8; 2] { a[0] += 1; a[0..2] }
fn twice(a: [u8]) -> u8 { let both = concat(a, a); both[len(a)] + len(both) }
"""


def spec(body, label="secret"):
    return f"{ITEMS} export fn f(a: {label} [u8; 6]) -> {label} [u8; 6] {{ {body} }}"


@pytest.mark.parametrize("label", ["public", "secret"])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("concat(a)", A),
        ("concat(a[4..], a[..4])", A[4:] + A[:4]),
        ('concat([200], "ab", pair(a[5]), [], [0; 1])', [200, 97, 98, 9, 10, 0]),
        ("let b = concat([7; 2], a[0..4]); b", [7, 7, *A[:4]]),
        ("let b = concat([7; 2], flatten([[1, 2]; 2])); same(b)", [7, 7, 1, 2, 1, 2]),
        ("var b = [1 << i for i in 0..6]; b[0] = a[0]; same(b)", [3, 2, 4, 8, 16, 32]),
        ("var b = a; b = concat(b[1..], b[..1]); b", A[1:] + A[:1]),
        ("var b = a; b[1..5] = concat(b[3..5], b[1..3]); b", [3, 1, 5, 1, 4, 9]),
        ("var b = a; concat(b[0..2], take(b), b[0..2])", [3, 1, 4, 1, 4, 1]),
        ("var b = a; if a[0] == 3 { b = concat(a[3..], a[..3]); } b", A[3:] + A[:3]),
        ("var b = a; if a[0] == 2 { b = flatten([pair(0); 3]); } b", A),
        ("concat([concat(a[0][0..4], a[1][0..4])], concat(a[1..3], a[3..]))", [0x31, *A[1:]]),
        ("[TABLE[i] as u8 for i in 0..6]", [1, 2, 3, 253, 4, 252]),
        ("[twice(a[1..3]); 6]", [5] * 6),
        ("flatten([pair(a[i]) for i in 0..3])", [3, 4, 1, 2, 4, 5]),
        ("flatten([[1 << i, 255] for i in 5..8])", [32, 255, 64, 255, 128, 255]),
        ("flatten([[a[i + 3 * j] for j in 0..2] for i in 0..3])", [3, 1, 1, 5, 4, 9]),
        ("flatten(flatten([[a[0..1], a[2..3], a[4..5]]; 2]))", [3, 4, 5] * 2),
        ("var b = a; b = flatten([b[3..6], b[0..3]]); b", A[3:] + A[:3]),
        ("var m = [a[0..3], a[3..6]]; let b = flatten(m); m[0][0] = 0; b", A),
        ("var m = [a[0..3], a[3..6]]; var b = flatten(m); b[0] = 0; concat(m[0], b[3..])", A),
        ("concat(flatten([pair(a[i]) for i in 0..0]), a)", A),
        (
            "let p = concat([Point { x: a[0], y: 7 }], flatten([[Point { x: 8, y: a[5] }]; 2]));"
            "flatten([[p[i].x, p[i].y] for i in 0..3])",
            [3, 7, 8, 9, 8, 9],
        ),
    ],
)
def test_values(body, expected, label):
    assert run(loaded(spec(body, label)), A) == expected


def _expression(rng, length, depth):
    """Text for an array of that length, and the list that it stands for."""
    rows = rng.choice([n for n in range(1, length + 1) if length % n == 0])
    if not depth:
        start = rng.randrange(7 - length)
        return f"b[{start}..{start + length}]", A[start : start + length]
    if length > 1 and rng.random() < 0.5:
        cut = rng.randrange(1, length)
        form, sizes = "concat({})", [cut, length - cut]
    else:
        form, sizes = rng.choice(["flatten([{}])", "{{ concat({}) }}"]), [length // rows] * rows
    parts = [_expression(rng, size, depth - 1) for size in sizes]
    return form.format(", ".join(text for text, _ in parts)), [x for _, xs in parts for x in xs]


@pytest.mark.parametrize("seed", range(20))
def test_any_nesting_may_replace_the_array_that_it_reads(seed):
    text, expected = _expression(random.Random(seed), 6, 3)
    assert run(loaded(spec(f"var b = a; b = {text}; b")), A) == expected
    assert run(loaded(spec(f"let b = a; return {text};")), A) == expected


@pytest.mark.parametrize(
    "body",
    [
        "concat(pair(a[0]), flatten([pair(a[i]) for i in 1..3]))",
        "flatten([{ let x = a[i]; pair(x) } for i in 0..3])",
    ],
)
def test_the_parts_are_built_in_the_result(body):
    assert not statements(loaded(spec(body)), ir.Declare)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("concat(a, [1])", "expected `[u8; 6]`, found `[u8; 7]`"),
        ("concat(a[1..], a[0])", "expected an array, found `u8`"),
        ("concat(a[0], a[1..])", "found `[u8; 5]`"),
        ("concat(a[1..], [a[0] as u16])", "expected `[u8]`, found `[u16]`"),
        ("concat(a[1..], [256])", "does not fit"),
        ("let n = reveal(a[0]); concat(a[..n], a[n..])", "must be known at compile time"),
        ("flatten(a)", "expected an array in each element, found `u8`"),
        ("flatten(a[0])", "expected an array, found `u8`"),
        ("flatten([a], [a])", "this is not how `flatten` is called"),
        ("let big = [0; 1 << 20]; let _ = concat(big, big); a", "more than 1,048,576 elements"),
    ],
)
def test_refusals(body, message):
    assert message in refused(spec(body))


def test_a_secret_part_makes_the_whole_secret():
    text = "export fn f(k: secret [u8; 1], p: public [u8; 1]) -> public [u8; 2] { concat(p, k) }"
    assert "reveal" in refused(text)


def test_a_function_of_the_spec_hides_flatten():
    text = "fn flatten(a: [u8; 6]) -> [u8; 6] { a }" + spec("flatten(a)").replace(ITEMS, "")
    assert run(loaded(text), A) == A
