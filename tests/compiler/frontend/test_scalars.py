"""Operators, conversions and `int`, against Python's integers."""

import operator
import random

import pytest

from maskc.compiler.ir.interpreter import Failure
from maskc.compiler.ir.types import Status
from tests.support.language import loaded, run


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
DIVISION = {"/": quotient, "%": lambda a, b: a - b * quotient(a, b)}
EQUALITY = {"==": operator.eq, "!=": operator.ne}
ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TYPES = {
    "u1": range(2),
    "u7": range(128),
    "i5": range(-16, 16),
    "u32": range(2**32),
    "i64": range(-(2**63), 2**63),
    "u200": range(2**200),
    "mod<3329>": range(3329),
    "mod<16>": range(16),
}


def samples(name):
    values, rng = TYPES[name], random.Random(name)
    return [
        values.start,
        values.stop - 1,
        1,
        *(rng.randrange(values.start, values.stop) for _ in range(3)),
    ]


def modulus(name):
    return TYPES[name].stop - TYPES[name].start


@pytest.mark.parametrize("name", TYPES)
def test_operators_agree_with_python_at_run_time_and_at_compile_time(name):
    table = ARITHMETIC | EQUALITY | ({} if "mod" in name else BITWISE | DIVISION | ORDER)
    for symbol, meaning in table.items():
        result = "u1" if symbol in EQUALITY | ORDER else name
        pairs = [(a, b) for a in samples(name) for b in samples(name) if b]
        folded = ", ".join(f"g({a}, {b})" for a, b in pairs[::5])
        spec = loaded(f"""
            fn g(a: {name}, b: {name}) -> {result} {{ a {symbol} b }}
            export fn f(a: public {name}, b: public {name}) -> public {result} {{ g(a, b) }}
            export fn c() -> public [{result}; {len(pairs[::5])}] {{ [{folded}] }}""")
        expected = [meaning(a, b) % modulus(result) for a, b in pairs]
        assert [run(spec, a, b) for a, b in pairs] == expected, symbol
        assert run(spec, name="c") == expected[::5], symbol


@pytest.mark.parametrize("source", TYPES)
def test_as_keeps_the_number_modulo_the_target(source):
    results = ", ".join(f"secret {target}" for target in TYPES)
    casts = ", ".join(f"x as {target}" for target in TYPES)
    spec = loaded(f"export fn f(x: secret {source}) -> ({results}) {{ return ({casts}); }}")
    for x in samples(source):
        assert run(spec, x) == tuple(x % modulus(target) for target in TYPES)


X, TOP = 0xF123456789ABCDEF, 2**64 - 1


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x ^ (1 << i)", X ^ (1 << 40)),
        ("x & ((1 << i) - 1)", X % 2**40),
        ("x & ~(1 << i)", X & ~(1 << 40)),
        ("x & (~0 >> i)", X % 2**24),
        ("~0 >> 60", 15),
        ("-128i8 as u64", 2**64 - 128),
        ("{ let y = x >> 8; y + 1 } + { 1 }", (X >> 8) + 2),
        ("{ var ok = x[0]; ok &&= i > 50; ok ||= x[1]; ok as u64 }", 1),
        ("x & ~0xff", X & ~0xFF),
        ("x & (0xffffffffffffffff >> i)", X % 2**24),
        ("x & ((1 << i) >> 1) - 1", X % 2**39),
        ("if x[0] { 0xffffffffff } else { 0 }", 2**40 - 1),
        ("if x[4] { 1 } else if x[0] { 1 << i } else { 3 }", 2**40),
        ("WIDE[i - 39]", 2**63),
        ("(i * 0x40000000) as u64", 0),
        ("(-i) as u64", 2**64 - 40),
        ("((1 << 100) >> 98) + 7 / -2 + -7 % 4 + 10", 8),
        ("x << 64 | x >> 1000", 0),
        ("(x as i64 >> 64) as u64", TOP),
        ("x >> x[0..4]", X >> 15),
        ("rotl(x, i)", (X << 40 | X >> 24) & TOP),
        ("rotr(x, -8)", (X << 8 | X >> 56) & TOP),
        ("popcount(x) + clz(x >> i) + clz(x ^ x)", X.bit_count() + 40 + 64),
        ("concat(x[0..8], -1 as i8, x[i..i + 16], 0u32)", 0xEFFF234500000000),
        ("x[i] as u64 + x[60..] as u64", 1 + 15),
        ("1 + 2 * 3 << 1 & 0b1111_0 | 0o100 ^ 1", 14 | 65),
        ("(x > 1 && !(i == 3) || false) as u64", 1),
        ("x / 3329 + x % 7", X // 3329 + X % 7),
        ("over(x, 10)", X // 10),
        ("'a' as u64 + \"b\\x01\"[1] as u64", 98),
        ("bits<i11>() + modulus<mod<17>>() + SHARES + WORD_BITS", 11 + 17 + 2 + 64),
    ],
)
def test_expression(expression, expected):
    spec = loaded(f"""
        const WIDE = [1, 1 << 63];
        fn over(x: u64, d: u64) -> u64 {{ x / d }}
        export fn f(x: secret u64, i: public int) -> secret u64 {{ return {expression}; }}""")
    assert run(spec, X, 40) == expected


def test_bits_are_assignable():
    spec = loaded("""export fn f(x: secret u16, i: public int) -> secret u16 {
        var y = x;  y[0] = 0;  y[i..i + 4] ^= 0xf;  y[12..16][1] = 0;  y <<= 1;  y }""")
    assert run(spec, 0xFFFF, 4) == 0xDF0E << 1 & 0xFFFF


@pytest.mark.parametrize(
    ("expression", "argument", "status"),
    [
        ("a[i]", 4, Status.INDEX),
        ("a[i]", -1, Status.INDEX),
        ("a[(i as u64) << 32]", 1, Status.INDEX),
        ("a[i as i4]", 15, Status.INDEX),
        ("a[i..i + 2][0]", 3, Status.INDEX),
        ("a[i..i + 2][0]", -1, Status.INDEX),
        ("a[i..i + 2][0]", 2**31 - 1, Status.INDEX),
        ("len(a[2..i]) as u8", 1, Status.INDEX),
        ("len(a[0..i]) as u8", 5, Status.INDEX),
        ("a[0][i] as u8", 8, Status.INDEX),
        ("a[0] / i as u8", 0, Status.FAIL),
        ("if i == 7 { fail; } else { 0 }", 7, Status.FAIL),
    ],
)
def test_run_time_checks(expression, argument, status):
    spec = loaded(f"export fn f(a: public [u8; 4], i: public int) -> public u8 {{ {expression} }}")
    with pytest.raises(Failure) as caught:
        run(spec, [1, 2, 3, 4], argument)
    assert caught.value.status is status


def test_logical_operators_skip_their_right_side():
    spec = loaded("""export fn f(a: public [u8], i: public int) -> public u1 {
        i >= len(a) || a[i] == 1 }""")
    assert [run(spec, [1, 2], i) for i in range(3)] == [1, 0, 1]
