import random

import pytest

from tests.support import tables
from tests.support.language import loaded, refused, run

ENTRIES = [3 * x % 17 for x in range(16)]


def lookup(expression):
    return f"""const T: [u8; 16] = {ENTRIES};
        const INTS = {ENTRIES};
        const RESIDUES: [mod<17>; 16] = {ENTRIES};
        const LONG: [[u8; 1024]; 2] = [[x as u8 for x in 0..1024]; 2];
        export fn f(x: secret u8, p: public u8) -> secret u8 {{ {expression} }}"""


@pytest.mark.parametrize(
    ("expression", "index"),
    [
        ("T[x & 15]", lambda x: x & 15),
        ("T[x >> 4]", lambda x: x >> 4),
        ("T[x[2..6]]", lambda x: x >> 2 & 15),
        ("T[x % 13 + 3]", lambda x: x % 13 + 3),
        ("T[15 - x / 16]", lambda x: 15 - x // 16),
        ("T[x as u64 & 7 | 8]", lambda x: x & 7 | 8),
        ("T[(x as int) % 16]", lambda x: x % 16),
        ("T[popcount(x)]", int.bit_count),
        ("T[x as mod<11> as u8]", lambda x: x % 11),
        ("T[4..12][x & 7]", lambda x: 4 + (x & 7)),
        ("T[T[x & 15] >> 1]", lambda x: ENTRIES[x & 15] >> 1),
        ("INTS[x & 15]", lambda x: x & 15),
        ("RESIDUES[x & 15] as u8", lambda x: x & 15),
        ("var y = x; for i in 0..4 { y = T[4 * i + (x & 3)]; } y", lambda x: 12 + (x & 3)),
    ],
)
def test_a_constant_table_takes_a_secret_index_that_it_covers(expression, index):
    spec = loaded(lookup(expression))
    assert [run(spec, x, 0) for x in range(256)] == [ENTRIES[index(x)] for x in range(256)]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("T[x]", "may be as large as 255"),
        ("T[x % 17]", "may be as large as 16"),
        ("T[(x & 15) + 1]", "may be as large as 16"),
        ("T[(x & 15) - 1]", "may be as large as 255"),
        ("T[x as i4]", "may be as large as 4294967295"),
        ("T[x as i8 % 16]", "may be as large as 4294967295"),
        ("T[(x & 7) + p]", "may be as large as 255"),
        ("T[x as u64 << 32]", "may be as large as"),
        ("T[..p][x & 1]", "needs a constant length"),
        ("LONG[p][x]", "at most 1,024 entries"),
        ("T[x & 7..(x & 7) + 2][0]", "this index is secret"),
        ("var t = T; t[p] = 0; t[x & 15]", "this index is secret"),
        ("p[x & 7] as u8", "this index is secret"),
    ],
)
def test_any_other_secret_index_is_refused(expression, message):
    assert message in refused(lookup(expression))


def test_a_gadget_cannot_look_a_share_up():
    text = """const T: [u8; 4] = [1, 2, 4, 9];
        gadget g(x: secret u2) -> secret u8 is sharewise computes inexact { return T[x]; }
        export fn f(x: secret u2) -> secret u8 { g(x) }"""
    assert "this index is secret" in refused(text)


@pytest.mark.parametrize("polynomial", [0x7, 0x11B, 0x409, 0x1002B, (1 << 128) + 0x87], ids=hex)
def test_a_field_at_run_time_at_compile_time_and_in_a_gadget(polynomial):
    degree, generator = polynomial.bit_length() - 1, random.Random(polynomial)
    a, b = generator.randrange(2, 1 << degree), generator.randrange(2, 1 << degree)
    spec = loaded(f"""type F = gf<{polynomial}>;
        fn ratio<P>(a: gf<P>, b: gf<P>) -> gf<P> {{ a * inverse(b) }}
        const RATIO = ratio({a} as F, {b} as F);
        gadget scaled(x: secret F) -> secret F is sharewise computes x * {b} {{ return x * {b}; }}
        export fn f(a: secret F, b: secret u{degree}) -> secret [F; 5] {{
            [ratio(a, b as F), RATIO, scaled(a), (a - b as F) ^ -a, inverse(a + a)] }}""")
    ratio = tables.times(a, tables.inverse(b, polynomial), polynomial)
    assert run(spec, a, b) == [ratio, ratio, tables.times(a, b, polynomial), b, 0]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("let y: gf<0x11c> = 0;", "0x11c is not irreducible"),
        ("let y: gf<0x15> = 0;", "0x15 is not irreducible"),
        ("let y: gf<3> = 0;", "degree 2 to 128"),
        ("let y: gf<(1 << 129) + 33> = 0;", "degree 2 to 128"),
        ("let y = x + 256;", "256 does not fit in `gf<0x11b>`"),
        ("let y = x * 1u8;", "needs operands of one type"),
        ("let y = x + 1 as gf<0x11d>;", "needs operands of one type"),
        ("let y = x < x;", "`<` does not work on `gf<0x11b>`"),
        ("let y = x & x;", "take the bits with `as u8`"),
        ("let y = x / x;", "`inverse`"),
        ("let y = x[0];", "does not work on"),
        ("let y = inverse(x as u8);", "`inverse` does not work on `u8`"),
    ],
)
def test_a_field_has_only_its_own_operations(statement, message):
    assert message in refused(f"export fn f(x: secret gf<0x11b>) {{ {statement} }}")


def test_a_field_has_no_additive_shares():
    assert "Boolean shares" in refused("export fn f(x: secret arith gf<0x11b>) {}")
