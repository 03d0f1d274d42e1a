"""What becomes secret, and that selections compute what branches do."""

import random

import pytest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from tests.support.language import loaded, refused, run, statements


@pytest.mark.parametrize(
    ("accepted", "leaky"),
    [
        ("var x = s; x = reveal(x); t[x]", "var x = s; x = x + reveal(x); t[x]"),
        ("var x = p; let y = t[x]; x = s; x + y", "var x = p; x = s; t[x]"),
        ("var a = [s; 2]; a = reveal(a); t[a[0]]", "var a = [s; 2]; a[1] = reveal(a[1]); t[a[0]]"),
        ("var a = [p; 2]; a[1] = t[a[0]]; a[0] = s; a[1]", "var a = [p; 2]; a[0] = s; t[a[0]]"),
        ("var r = R { a: s, b: p }; t[r.b]", "var r = R { a: s, b: p }; t[r.a]"),
        ("t[same(p)] + same(s)", "t[same(s)]"),
        ("var x = p; set(x, p); t[x]", "var x = p; set(x, s); t[x]"),
        ("var x = p; if p[0] { x = 1; } t[x]", "var x = p; if s[0] { x = 1; } t[x]"),
        (
            "var x = s; if p[0] { x = 1; } else { x = 0; } t[x]",
            "var x = s; if p[0] { x = 1; } t[x]",
        ),
        (
            "var x = p; var y = p; for i in 0..3 { x = p; y = t[x]; x = s; } y",
            "var x = p; var y = p; for i in 0..3 { y = t[x]; x = s; } y",
        ),
        (
            "var x = p; while true { x = s; x = p; break; } t[x]",
            "var x = p; while true { x = s; if p[0] { break; } x = p; break; } t[x]",
        ),
        ("t[reveal(refresh(p))]", "t[refresh(p)]"),
        ("t[reveal(random<u1>())]", "t[random<u1>()]"),
    ],
)
def test_secrecy_follows_the_flow(accepted, leaky):
    def spec(body):
        return f"""struct R {{ a: u8, b: u8 }}
            fn same(x: u8) -> u8 {{ x }}
            fn set(x: inout u8, y: u8) {{ x = y; }}
            export fn f(s: secret u8, p: public u8, t: public [u8; 2]) -> secret u8 {{ {body} }}"""

    assert run(loaded(spec(accepted)), 0, 0, [0, 0]) == 0
    assert "this index is secret" in refused(spec(leaky))


def test_an_array_of_constants_that_gets_secrets_is_one_buffer():
    spec = loaded("""export fn f(s: secret u8) -> secret u8 {
        var a: [u8; 9] = [5; 9];  for i in 0..8 { a[i] += s; }  a[0] + a[8] }""")
    assert [(s.buffer.name, s.buffer.secret) for s in statements(spec, ir.Declare)] == [("a", True)]
    assert run(spec, 1) == 11


def test_an_array_that_a_callee_only_fills_or_ignores_is_one_buffer():
    spec = loaded("""struct K { a: [u8; 3], n: u8 }
        fn new(n: u8) -> K { K { a: [n; 3], n } }
        fn count(k: inout K) { k.n += 1; }
        export fn f(s: secret u8, p: public u8) -> (secret u8, public u8) {
            var k = new(p);  count(k);  k.a[0] = s;  (k.a[0] + k.a[2], k.n) }""")
    arrays = [s.buffer for s in statements(spec, ir.Declare) if s.buffer.length == 3]
    assert [buffer.secret for buffer in arrays] == [True]
    assert run(spec, 1, 5) == (6, 6)


def test_a_function_exists_once_for_each_secrecy():
    spec = loaded("""export fn g(x: secret u8) -> secret u8 is sni { x + 1 }
        export fn f(s: secret u8, p: public u8) -> secret u8 { g(s) + g(p) + g(s) + g(p) }""")
    functions = walk.functions(spec.program)
    assert len({function.name for function in functions}) == len(functions) == 4
    assert [s.function.claim for s in statements(spec, ir.Call)] == [None] * 4


@pytest.mark.parametrize(
    ("body", "selections"),
    [
        ("var x = a[0]; if c { x += 1; x *= 3; } else { x = 7; } [x; 4]", 1),
        ("if c { a } else { [0; 4] }", 1),
        ("let b = if c { a } else { [a[0]; 4] }; [b[1]; 4]", 1),
    ],
)
def test_a_secret_if_selects_once(body, selections):
    spec = loaded(f"export fn f(c: secret u1, a: secret [u8; 4]) -> secret [u8; 4] {{ {body} }}")
    assert [s.op for s in statements(spec, ir.Compute)].count(Op.SELECT) == selections


class Program:
    """Writes one random program twice: as a spec, and as Python."""

    HELPERS = """
        fn mix(a: inout [u8; 4], x: u8) { a[0] ^= x; a[3] += a[0]; }
        fn spread(a: inout [u8], x: u8) { for i in 0..len(a) { a[i] += x; } }
        fn made(x: u8) -> [u8; 4] { var out = [x; 4]; out[1] = 9; out }
        fn step(x: inout u8, y: u8) -> u8 { x += y; x ^ 1 }
        fn pair(x: u8) -> [u8; 2] { [x, 3] }"""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def scalar(self):
        pick = self.rng.choice
        return pick(["x", "y", "s", "p", "p", f"{pick('ab')}[{pick('0123')}]", "k"])

    def block(self, depth, plain, in_loop):
        pairs = [self.statement(depth, plain, in_loop) for _ in range(self.rng.randint(1, 3))]
        python = [f"  {line}" for _, lines in pairs for line in lines]
        return f"{{ {' '.join(text for text, _ in pairs)} }}", python

    def statement(self, depth, plain, in_loop):
        kind = self.rng.random() if depth else 1
        if kind < 0.35:
            public, bit = self.rng.random() < 0.5, self.rng.randrange(4)
            test = "p" if public else self.rng.choice(["s", self.scalar()])
            then, otherwise = (self.block(depth - 1, plain and public, in_loop) for _ in "ab")
            lines = [f"if {test} >> {bit} & 1:", *then[1], "else:", *otherwise[1]]
            return f"if {test}[{bit}] {then[0]} else {otherwise[0]}", lines
        if kind < 0.5:
            text, lines = self.block(depth - 1, plain, plain)
            return f"for i in 0..2 {text}", ["for i in range(2):", *lines]
        return self.simple(plain, in_loop)

    def simple(self, plain, in_loop):
        v, w = self.rng.sample("xy", 2)
        c, d = self.rng.sample("ab", 2)
        e, f, i = self.scalar(), self.scalar(), self.rng.randrange(4)
        choices = [
            (f"{v} = {e};", f"{v} = {e}"),
            (f"{v} = {e} + {f};", f"{v} = ({e} + {f}) % 256"),
            (f"{c}[{i}] = {e};", f"{c}[{i}] = {e}"),
            (f"{c} = {d};", f"{c} = {d}[:]"),
            (f"{c} = [{e}; 4];", f"{c} = [{e}] * 4"),
            (f"{c} = made({e});", f"{c} = [{e}, 9, {e}, {e}]"),
            (f"{c}[1..3] = pair({e});", f"{c}[1:3] = [{e}, 3]"),
            (f"({c}, {d}) = ({d}, {c});", f"{c}, {d} = {d}, {c}"),
            (f"mix({c}, {e});", f"{c}[0] ^= {e}; {c}[3] = ({c}[3] + {c}[0]) % 256"),
            (f"spread({c}[1..4], {e});", f"{c}[1:] = [(n + {e}) % 256 for n in {c}[1:]]"),
            (f"{v} = step({w}, {e});", f"{w} = ({w} + {e}) % 256; {v} = {w} ^ 1"),
            (
                f"{c} = if {e}[0] {{ {d} }} else if {f}[1] {{ made({v}) }} else {{ [k; 4] }};",
                f"{c} = {d}[:] if {e} & 1 else [{v}, 9, {v}, {v}] if {f} & 2 else [k] * 4",
            ),
        ]
        if plain:
            choices += [(f"{name} = reveal({name});", "pass") for name in (v, c)]
            choices.append(("if p[5] { return; }", "if p & 32: return x, y, a, b"))
        if plain and in_loop:
            choices += [(f"if p[4] {{ {j}; }}", f"if p & 16: {j}") for j in ("break", "continue")]
        text, line = self.rng.choice(choices)
        return text, [line]


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_agree_with_python(seed):
    program = Program(seed)
    text, lines = program.block(3, True, False)
    save = "out[0] = x; out[1] = y; out[2..6] = a; out[6..] = b;"
    spec = loaded(f"""{Program.HELPERS}
        fn g(x: inout u8, y: inout u8, a: inout [u8; 4], b: inout [u8; 4], s: u8, p: u8, k: u8)
            {text}
        export fn f(s: secret u8, p: public u8)
            -> (secret u8, secret u8, secret [u8; 4], secret [u8; 4]) {{
            var (x, y, a, b) = (p, s, [p, 1, 2, 3], [4, 5, {"s" if seed % 2 else "p"}, 7]);
            g(x, y, a, b, s, p, 77);
            return (x, y, a, b);
        }}
        export fn local(s: secret u8, p: public u8, out: inout secret [u8; 10]) {{
            var (x, y, a, b) = (p, s, [p, 1, 2, 3], [4, 5, {"s" if seed % 2 else "p"}, 7]);
            let k = 77u8;
            {text.replace("return;", f"{save} return;")}
            {save}
        }}""")
    scope = {}
    exec("\n".join(["def g(x, y, a, b, s, p, k):", *lines, "  return x, y, a, b"]), scope)
    for _ in range(12):
        s, p = program.rng.randrange(256), program.rng.randrange(256)
        x, y, a, b = scope["g"](p, s, [p, 1, 2, 3], [4, 5, s if seed % 2 else p, 7], s, p, 77)
        assert run(spec, s, p) == (x, y, a, b)
        assert run(spec, s, p, [0] * 10, name="local") == [x, y, *a, *b]
