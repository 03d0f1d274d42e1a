import random

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.tables import TableFunction
from tests.support import tables
from tests.support.builds import assert_agrees, built, statements

STEPS = [
    "for i in 0..N { s[i] = T[s[i] & LAST]; }",
    "for i in 0..N { s[i] ^= k[(i + {a}) % N]; s[i] = T[s[i] & LAST]; }",
    "s = [T[s[({a} + 7 * i) % N] & LAST] for i in 0..N];",
    "s = [s[(N - i + {a}) % N] for i in 0..N];",
    "s = [s[i] ^ rotl(s[(i + {a}) % N], {b}) for i in 0..N];",
    "for i in 1..N { s[i] ^= s[i - 1] >> {b}; }",
    "for i in 0..N { s[i] = s[i] << 1 ^ (if s[i][W - 1] { 3 } else { 0 }); }",
    "for i in 0..N { s[i] = (s[i] >> W - 1) * 5 | s[i] << 3; }",
    "for i in 0..N { if s[i] & 2 != 0 { s[i] ^= 9; } if s[i] >= 1 << W - 1 { s[i] ^= 1; } }",
    "for i in 0..N { s[i] = ~((s[i] as F * {b} + s[i] as F * s[i] as F) as u<W>); }",
    "for i in 0..N { s[i] = GRAY[s[i] & LAST] ^ p; }",
    "s[{a}] ^= round as u<W>; s[{b}] += k[round];",
    "(s[{a}], s[{b}]) = (s[{b}] & s[0], s[{a}] | p);",
    "if round < p as int { s = [s[N - 1 - i] for i in 0..N]; }",
    "if round == p as int { break; }",
    "if round == (p & 3) as int { continue; }",
    "s[{a}] ^= k[p & 15];",
    "log[round] ^= reveal(s[{a}]);",
    "if s[{a}][0] { s[{b}] = k[0]; }",
]


def random_cipher(generator):
    width, polynomial = generator.choice([(4, 0x13), (4, 0x19), (5, 0x25), (8, 0x11B)])
    size = generator.choice([16, 32] if width > 4 else [16])
    steps = [generator.choice(STEPS[:3]), *generator.choices(STEPS, k=4)]
    generator.shuffle(steps)
    body = " ".join(
        step.replace("{a}", str(generator.randrange(8))).replace("{b}", str(generator.randrange(4)))
        for step in steps
    )
    count = generator.choice([8, 12, 16, 32])
    return count, width, f"""
        const N = {count}; const W = {width}; const LAST = {size - 1};
        type F = gf<{polynomial}>;
        const T: [u<W>; {size}] = {generator.choices(range(1 << width), k=size)};
        const GRAY: [u<W>; {size}] = [x ^ x >> 1 ^ 1 for x in 0..{size}];
        export fn f(s: inout secret [u<W>; N], k: secret [u<W>; N], p: public u<W>,
                    log: inout public [u<W>; 5]) {{
            for round in 0..5 {{ {body} }}
        }}"""  # fmt: skip


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 16))]
)
def test_random_ciphers_keep_their_meaning(seed, tmp_path):
    generator = random.Random(seed)
    count, width, text = random_cipher(generator)

    def cells():
        return generator.choices(range(1 << width), k=count)

    calls = [(cells(), cells(), p, [0] * 5) for p in (0, 2, 7, 13)]
    assert_agrees(built(tmp_path, text, order=int(seed % 4 > 0)), calls)


PRESENT = f"""
    const S: [u4; 16] = {tables.PRESENT};
    fn round(x: u64) -> u64 {{
        var y: u64 = 0;
        for i in 0..16 {{ y |= S[(x >> 4 * i) & 15] as u64 << 4 * i; }}
        var z: u64 = 0;
        for i in 0..64 {{ z[if i == 63 {{ 63 }} else {{ 16 * i % 63 }}] = y[i]; }}
        return z;
    }}
    fn cipher(block: u64, keys: [u64; 4]) -> u64 {{
        var x = block;
        for r in 0..4 {{ x = round(x ^ keys[r]); }}
        return x;
    }}"""


def loops_around_circuits(build):
    def calls(s):
        return isinstance(s, ir.Call) and isinstance(s.function, TableFunction)

    return [s for s in statements(build.graph) if isinstance(s, ir.For) and any(map(calls, s.body))]


def test_a_state_stays_in_planes_from_round_to_round(tmp_path):
    export = "export fn f(x: secret u64, keys: secret [u64; 4]) -> secret u64 { cipher(x, keys) }"
    build = built(tmp_path, PRESENT + export)
    assert_agrees(build, [(0x0123456789ABCDEF, [3, 1 << 63, 0xF00D << 30, 77])])
    (loop,) = loops_around_circuits(build)
    local = {s.buffer for s in loop.body if isinstance(s, ir.Declare)}
    assert [(b.length, b.type.width) for b in walk.written(loop.body) - local] == [(4, 32)]


@pytest.mark.parametrize(
    ("block", "paired"), [("i as u64 + first", True), ("data[i]", False), ("known[i]", False)]
)
def test_independent_blocks_share_the_lanes(block, paired, tmp_path):
    """The second reads what the loop writes. The third would read ahead of its check."""
    export = f"""
        export fn f(keys: secret [u64; 4], first: public u64, known: public [u64],
                    data: inout public [u64]) {{
            for i in 0..len(data) {{
                let stream = cipher({block}, keys);
                data[i] ^= reveal(stream);
            }}
        }}"""
    build = built(tmp_path, PRESENT + export)
    assert_agrees(build, [([5, 6, 7, 8], 9, [1, 2, 3], list(range(n))) for n in range(5)])
    assert any("twice" in f.name for f in walk.functions(build.graph)) == paired
