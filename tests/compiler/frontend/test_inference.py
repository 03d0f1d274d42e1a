"""The type of a variable that starts as a bare number."""

import hashlib

import pytest

from tests.support.language import loaded, run

X = 0x12345678
HELPERS = """
fn bump(x: inout u32) { x += 0xffffffff; }
fn second(a: [u32; 2]) -> u32 { a[1] }
"""


def result(body):
    head = "export fn f(x: secret u32, a: secret [u8; 4]) -> secret u32"
    return run(loaded(f"{HELPERS} {head} {{ {body} }}"), X, [200, 100, 3, 4])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("var s = 0; for i in 0..4 { s += a[i]; } s as u32", 307 % 256),
        ("var s = 1; for i in 0..4 { s += a[i] as mod<7>; } s as u32", 308 % 7),
        ("var s = 0xffffffff; s ^= x; s", X ^ 0xFFFFFFFF),
        ("var (u, v) = (0, 0); for i in 0..2 { v = u; u = x; } v", X),
        ("var t = (0, [0; 2]); t.1[0] = x; t.0 += 2; a[t.0] as u32 + t.1[0]", X + 3),
        ("var z = [0; 4]; if x[3] { z = a; } z[1] as u32", 100),
        ("var z = [1, 2]; z[1] += 5; second(z)", 7),
        ("var c = 3; bump(c); c", 2),
        ("var r = 0; for i in 0..32 { r[i] = x[31 - i]; } r", int(f"{X:032b}"[::-1], 2)),
        ("var h = 1; h = rotl(h, 31) ^ x; h", X ^ 1 << 31),
        ("".join(f"var t{i} = 0; t{i} = x;" for i in range(500)) + "t499", X),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_later_use_decides(body, expected):
    assert result(body) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("var n = 255; n += 1; let y = a[0] + n; n", 256),
        ("var n = 0; n -= 1; (n < 0) as u32", 1),
        ("var n = 255; var s = 0; s = a[0] + n; n += 1; n + s as u32", 256 + 199),
    ],
)
def test_a_variable_that_can_be_an_int_stays_one(body, expected):
    assert result(body) == expected


SHA256 = """
fn is_prime(n: int) -> u1 {
    for d in 2..n { if n % d == 0 { return false } }
    true
}
fn fractions<N, K>() -> [u32; N] {
    var (table, prime) = ([0; N], 1);
    for i in 0..N {
        prime += 1;
        while !is_prime(prime) { prime += 1 }
        var root = 0;
        for bit in 0..36 {
            let guess = root | 1 << 35 - bit;
            if guess * guess * (if K == 3 { guess } else { 1 }) <= prime << 32 * K { root = guess }
        }
        table[i] = root as u32;
    }
    table
}
const START = fractions<8, 2>();
const ROUND = fractions<64, 3>();
fn sigma<A, B, C>(x: u32) -> u32 { rotr(x, A) ^ rotr(x, B) ^ x >> C }
fn sum<A, B, C>(x: u32) -> u32 { rotr(x, A) ^ rotr(x, B) ^ rotr(x, C) }

export fn f(message: secret [u8]) -> secret [u8; 32] {
    var block = [0; 64];
    block[..len(message)] = message;
    block[len(message)] = 0x80;
    var w = [0; 64];
    for i in 0..64 { w[i / 4] = w[i / 4] << 8 | block[i] as u32 }
    w[15] = 8 * len(message);
    for i in 16..64 {
        w[i] = w[i - 16] + sigma<7, 18, 3>(w[i - 15]) + w[i - 7] + sigma<17, 19, 10>(w[i - 2]);
    }
    var s = START;
    for i in 0..64 {
        let t = s[7] + sum<6, 11, 25>(s[4]) + (s[4] & s[5] ^ ~s[4] & s[6]) + ROUND[i] + w[i];
        s[1..] = s[..7];
        s[4] += t;
        s[0] = t + sum<2, 13, 22>(s[1]) + (s[1] & s[2] ^ s[1] & s[3] ^ s[2] & s[3]);
    }
    var digest = [0; 32];
    for i in 0..32 { digest[i] = (s[i / 4] + START[i / 4] >> 24 - 8 * (i % 4)) as u8 }
    digest
}"""


def test_one_block_of_sha256_with_no_type_on_any_variable():
    assert bytes(run(loaded(SHA256), list(b"abc"))) == hashlib.sha256(b"abc").digest()
