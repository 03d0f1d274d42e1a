"""Large specs load, larger ones are refused, and no text ends in a traceback."""

import random
import re

import pytest

from maskc.compiler.frontend import limits
from maskc.compiler.ir.source import InputError
from tests.support.language import loaded, refused, run


def export(body, items=""):
    return f"{items} export fn f(x: secret u8) -> secret u8 {{ {body} }}"


TOO_LARGE = {
    "larger than 1 MiB": "//" + "x" * limits.FILE_BYTES,
    "brackets nest more than": export("(" * 5000 + "x" + ")" * 5000),
    "operations deep": export("x" + " + x" * 5000),
    "loops nest more than": export("for i in 0..2 {" * 20 + "}" * 20 + "x"),
    "elements": export("let a = [[x; 1 << 15]; 1 << 15]; x"),
    "no word of 1025 bits": export("x as u1025 as u8"),
    "this constant has more than": export("1 << (1 << 40)"),
    "digits": export("9" * 5000),
    "unrolled more than": export("unroll for i in 0..1 << 99 { } x"),
    "400,000 expressions": export("unroll for i in 0..9000 {" * 3 + "continue; }}} x"),
    "unrolled and specialised": export("unroll for i in 0..9000 {" * 3 + "}}} x"),
    "calls nest more than": export("g<0>(x)", "fn g<N>(x: u8) -> u8 { g<N + 1>(x) }"),
    "recursion does not end": export("C", "fn g(n: int) -> int { g(n + 1) } const C = g(0);"),
    "this `int` has more than": export(
        "C", "fn g() -> int { var n = 3; while true { n *= n; } } const C = g();"
    ),
    "steps at compile time": export(
        "C", "fn g(n: int) -> int { while n * n / n > 0 { } 0 } const C = g(1 << 8000);"
    ),
    "fields": export(
        "let t: T30 = x; x",
        "type T0 = u8;" + "".join(f"type T{i + 1} = (T{i}, T{i});" for i in range(30)),
    ),
}


@pytest.mark.parametrize("message", TOO_LARGE)
def test_refused(message):
    assert message in refused(TOO_LARGE[message])


@pytest.mark.parametrize(
    ("limit", "text", "message"),
    [
        ("STEPS", export("C", "fn g() -> int { while true { } } const C = g();"), "steps"),
        ("EXPRESSIONS", export("unroll for i in 0..999 { let y = x; } x"), "expressions"),
        ("INSTANCES", export("for i in 0..999 { g<i>(); } x", "fn g<N>() {}"), "instances"),
    ],
)
def test_work_is_bounded(monkeypatch, limit, text, message):
    monkeypatch.setattr(limits, limit, 500)
    monkeypatch.setattr(limits, "FOLDING_STEPS", 500)
    assert f"500 {message}" in refused(text)


def test_runaway_unrolling_is_refused_at_its_loop_long_before_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "EXPRESSIONS", 5000)
    runaway = export("\nunroll for i in 0..9999 { let y = x + x; } x")
    assert refused(runaway).startswith("spec.mask:2:8: error: unrolled and specialised")
    for finite in (
        "unroll for i in 0..9999 { if i == 300 { break; } let y = x + x; }",
        "unroll for i in 0..18 { unroll for j in i..18 { unroll for k in j..18 { let y = x; } } }",
    ):
        assert run(loaded(export(f"{finite} x")), 7) == 7


def test_specs_near_the_limits_load():
    assert run(loaded(export("x" + " + x" * 900)), 1) == 901 % 256
    chain = "".join(f"if x == {i} {{ {i % 7} }} else " for i in range(200))
    assert run(loaded(export(f"{chain} {{ 9 }}")), 199) == 199 % 7
    nested = "var y: u8 = 0;" + "for i in 0..1 {" * 12 + "y += x;" + "}" * 12
    assert run(loaded(export(f"{nested} y")), 5) == 5


SEED = """struct K { a: secret [u8; 2], b: public u8 } const T = [1, 2]; type W = mod<7>;
fn g<N>(a: inout [u8; N], n: int) -> (u8, W) { a[n..n + 1] = [3; 1]; return (a[0] >> 1, 2); }
gadget h(x: secret u8) -> secret u8 is ni computes x { at 0 { let y = x; } y }
export fn f(k: inout K, m: public [u8]) -> secret u8 is sni {
    var (x, w) = g<2>(k.a, len(m) % 2);
    for i in 0..2 {
        if x[i] && k.b != T[i] { x ^= h(x); } else { k.a = K { a: [x, 1], b: 2 }.a; }
    }
    while k.b < 3 { k.b += 1; break; }
    concat(x[0..4], reveal(w * w) as u4)
}"""


def test_mutated_specs_load_or_are_refused():
    assert loaded(SEED).program.exports
    rng, tokens, accepted = random.Random(2), re.findall(r"\w+|\.\.|->|[<>!=&|^+]+|\S", SEED), 0
    words = [token for token in tokens if token[0].isalnum()]
    for _ in range(400):
        mutant, position = list(tokens), rng.randrange(len(tokens))
        pool = words if tokens[position] in words and rng.random() < 0.8 else ["", *tokens]
        mutant[position] = rng.choice(pool)
        try:
            accepted += bool(loaded(" ".join(mutant)))
        except InputError as error:
            assert error.at is not None and error.hint
    assert 0 < accepted < 400
