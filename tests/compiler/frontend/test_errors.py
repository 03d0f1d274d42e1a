"""The message and the place of each refusal."""

import re

import pytest

from tests.support.language import loaded, refused

HEAD = "export fn f(s: secret u8, p: public u8, a: public [u8; 4]) -> public u8 {"


def assert_refused(text, message):
    """`$` marks where the error points. Gives its help."""
    before = text[: text.index("$")]
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    first, _, caret, hint, *_ = refused(text.replace("$", "")).splitlines()
    assert re.fullmatch(f"spec.mask:{line}:{column}: error: .*{re.escape(message)}.*", first)
    assert "^" in caret and hint.startswith("  help: ")
    return hint


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a[$s]", "this index is secret"),
        ("reveal(p[$s]) as u8", "this index is secret"),
        ("a[$s..s + 1][0]", "this index is secret"),
        ("$for i in 0..s { } 0", "this loop's bound is secret"),
        ("while s $!= 0 { } 0", "this `while` condition is secret"),
        ("return s $+ 1;", "a secret reaches a public result"),
        ("var x = p; if s[0] { x = 1; } return $x;", "a secret reaches a public result"),
        ("$if s[0] { 1 } else { 1 }", "a secret reaches a public result"),
        ("if s[0] { let x = $reveal(s); } 0", "`reveal` is under a secret condition"),
        ("if s[0] && $reveal(s[1]) { } 0", "`reveal` is under a secret condition"),
        ("if s[0] { $while p[0] { } } 0", "`while` is under a secret condition"),
        ("for i in 0..2 { if s[0] { $break; } } 0", "`break` is under a secret condition"),
        ("unroll for i in 0..2 { if s[0] { $continue; } } 0", "`continue` is under a secret"),
        ("if s[0] { $return 1; } 0", "`return` is under a secret condition"),
        ("if s[0] { $return 1; } 2", "`return` is under a secret condition"),
        ("let _ = s[0] && { $return 1; }; 0", "`return` is under a secret condition"),
        ("const C = $if true { fail; } else { 1 }; C", "this never gives a value"),
        ("let x: [u8; ${ fail; }] = a; 0", "this never gives a value"),
        ("if s[0] { if p[0] { $fail; } } 0", "`fail` is under a secret condition"),
        ("a[$4]", "index 4 is out of range for 4 elements"),
        ("a[$-1]", "index -1 is out of range"),
        ("a[$2..5][0]", "2..5 is out of range for 4 elements"),
        ("a[$p..p + 5][0]", "this range is out of range for 4 elements"),
        ("a[$3..2][0]", "this range ends before it starts"),
        ("p[$8] as u8", "index 8 is out of range for 8 bits"),
        ("for i in 0..5 { let x = a[$i]; } 0", "this index goes out of range"),
        ("for i in -1..4 { let x = a[$i]; } 0", "this index goes out of range"),
        ("for i in 0..9 { let x = p[$i]; } 0", "this index goes out of range"),
        ("for i in 0..4 { let x = a[$i..i + 2]; } 0", "this index goes out of range"),
        ("for i in 0..1 << 30 { let x = a[i $>> 27]; } 0", "this index goes out of range"),
        ("for i in 0..6 { let x = a[i $% 5]; } 0", "this index goes out of range"),
        ("for i in 0..3 { let x = a[$[0, 4, 1][i]]; } 0", "this index goes out of range"),
        ("for i in 0..3 { for j in i..4 { let x = a[i $+ j]; } } 0", "goes out of range"),
        ("for i in 0..5 { if s[0] { let x = a[$i]; } } 0", "this index goes out of range"),
        ("for i in 0..9 { if i == 7 { break; } let x = a[$i]; } 0", "goes out of range"),
        ("for n in 0..p { for i in 0..5 { let x = a[$i]; } } 0", "goes out of range"),
        ("var i = 0; while i <= 4 { let x = a[$i]; i += 1; } 0", "goes out of range"),
        ("$require(s[0]); 0", "this `require` condition is secret"),
        ("var x = p; apart(${ x += 1; x })", "`apart` cannot change `x`"),
        ("reveal(p $/ s)", "this divisor is secret"),
        ("reveal(s $% p)", "a secret can be divided only by a constant"),
        ("p $/ 0", "this divides by zero"),
        ("p $+ 256", "256 does not fit in `u8`"),
        ("let x: u8 = $-1; x", "-1 does not fit in `u8`"),
        ("let x: mod<17> = $17; 0", "17 does not fit in `mod<17>`"),
        ("p + if p[0] { $256 } else { 0 }", "256 does not fit in `u8`"),
        ("p $+ p as u16", "`+` needs operands of one type, not `u8` and `u16`"),
        ("p as mod<7> $& 1", "`&` does not work on `mod<7>`"),
        ("$p as u16", "expected `u8`, found `u16`"),
        ("var x = 0; x = p; x = $p as u16; 0", "expected `u8`, found `u16`"),
        ("var x: int = 0; x = $p; 0", "expected `int`, found `u8`"),
        ("var x = 0; $x[0] = 1; 0", "cannot assign to the bits of an `int`"),
        ("var x = 0; $x[0] = 1; let y: u9 = x; x", "cannot assign to the bits of an `int`"),
        ("var $x = 1 << 40; 0", "does not fit in the 32 bits"),
        ("var n = 0; n $+= p[0]; n as u8", "would wrap at 2"),
        ("var x = 0; x = s; a[$x]", "this index is secret"),
        ("(~0 $>> p) as u8", "needs to know the width of this `~`"),
        ("var ok = s[0]; ok &&= $reveal(s[1]); 0", "`reveal` is under a secret condition"),
        ("$assert!(SHARES == 7); 0", "there are no macros"),
        ("if $p { } 0", "a condition is a `u1`"),
        ("let x = p; $x = 1; x", "`x` cannot change"),
        ("$a[0] = 1; 0", "`a` cannot change"),
        ("let x = [0; $p]; 0", "the length of an array must be known at compile time"),
        ("$p[0..p] as u8", "the width of a bit range must be known at compile time"),
        ("const C = $p; 0", "`p` is not a constant"),
        ("const C = $random<u8>(); 0", "`random` cannot run at compile time"),
        ("$break; 0", "`break` is outside a loop"),
        ("p $== 1; 0", "this value is not used"),
        ("let $(x, y) = p; 0", "this pattern has 2 parts"),
        ("$rotl(p)", "this is not how `rotl` is called"),
        ("concat($1, p)", "`concat` needs a word"),
        ("$f(s, p)", "`f` takes 3 arguments, but has 2 here"),
        ("$f(s, p, a)", "the recursion of `f` does not end at compile time"),
        ("$together { } 0", "belong in a leaf gadget"),
        ("let x = p$\n x", "expected `;`"),
        ("let x = $; 0", "expected an expression, found `;`"),
        ("p < 1 $< 2", "comparisons cannot be chained"),
        ("$0x1g", "`0x1g` is not a number"),
        ("$# 0", "unexpected character '#'"),
        ("$/* 0", "this comment never ends"),
        ("let x: $u0 = 0; 0", "there is no word of 0 bits"),
        ("let x: $mod<1> = 0; 0", "1 is not a modulus"),
    ],
)
def test_in_a_body(body, message):
    assert_refused(f"{HEAD}\n{body}\n}}", message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("export fn f(x: $u8) {}", "the parameter `x` has no label"),
        ("export fn f() -> $u8 { 0 }", "the result has no label"),
        (
            "struct K { a: secret u8, b: u8 } export fn f(k: $K) {}",
            "the field `b` of the parameter",
        ),
        ("struct K { a: secret u8 } export fn f(k: $public K) {}", "both public and secret"),
        ("export fn f(x: $secret int) {}", "an `int` is always public"),
        ("export fn $f<N>() {}", "an export cannot have generics"),
        ("export fn f() is $fast {}", "`fast` is not a claim"),
        ("export fn $f(p: public u1) -> public u8 { if p { return 1; } }", "can reach its end"),
        ("export fn f(x: inout public u8, s: secret u8) { x = $s; }", "a public `inout` parameter"),
        ("export fn f(x: inout public [u8], s: secret u8) { x[0] = $s; }", "a public `inout`"),
        (
            "fn g(x: inout [u8], y: inout u8) {}"
            "export fn f(a: inout secret [u8; 2]) { $g(a, a[1]); }",
            "two `inout` arguments overlap",
        ),
        (
            "fn g(x: u8) -> u8 { $reveal(x) } export fn f(s: secret u8) { if s[0] { g(s); } }",
            "`reveal` is under a secret condition",
        ),
        (
            "fn g() { $fail; } fn h() { g(); } export fn f(s: secret u8) { if s[0] { h(); } }",
            "`fail` is under a secret condition",
        ),
        ("fn g<N>() {} export fn f() { $g(); }", "cannot tell what the generic `N` is"),
        ("fn g() {} fn $g() {}", "`g` is defined twice"),
        ("const A = B; const B = $A; assert A == 1;", "`A` depends on itself: A -> B -> A"),
        ("struct S { s: $S } export fn f(s: S) {}", "`S` depends on itself"),
        ("struct S { n: u8, s: $S }", "`S` depends on itself"),
        ("struct A<T> { b: [B; 2] } type B = (u8, $A<u8>);", "`A` depends on itself: A -> B -> A"),
        ("const A = B; const B = $A;", "`A` depends on itself"),
        ("fn g(n: u8) -> u16 { let x: u16 = $n; g(0) }", "expected `u16`, found `u8`"),
        (
            "fn g(a: [u8], i: int) -> u8 { a[$i] }"
            "export fn f(a: public [u8; 4]) { for i in 0..4 { g(a, i + 1); } }",
            "this index goes out of range",
        ),
        ('assert SHARES $== 4, "four shares";', "assertion failed: four shares"),
        ("fn g(i: int) -> u8 { i $* 300 } const C = g(1); assert C == 0;", "does not fit"),
        ("fn g(i: int) -> int { [1][$i] } const C = g(1); assert C == 0;", "is out of range"),
        ("const UNUSED: u8 = $300;", "300 does not fit in `u8`"),
        ("struct Unused { a: $Missing }", "there is no type `Missing`"),
        ("fn unused(a: $Missing) {}", "there is no type `Missing`"),
        ("struct K { a: secret u8 } export fn f($k: [K]) {}", "needs a fixed length"),
        ("use $nowhere;", "cannot find the module `nowhere`"),
    ],
)
def test_in_a_module(text, message):
    assert_refused(text, message)


def test_the_whole_error_shows_how_the_value_became_secret():
    text = """\
fn lookup(table: [u8; 4], i: u8) -> u8 {
\treturn table[i];
}
export fn f(key: secret u8) -> secret u8 {
    var x: u8 = 0;
    if key[0] { x = 1; }
    return lookup([1, 2, 3, 4], x);
}"""
    lines = refused(text).splitlines()
    assert lines[:3] == [
        "spec.mask:2:15: error: this index is secret",
        "    2 |     return table[i];",
        "      |                  ^",
    ]
    assert [line for line in lines if "note" in line] == [
        "spec.mask:7:12: note: this call passes a secret for `i`",
        "spec.mask:6:8: note: this condition is secret",
        "spec.mask:4:13: note: `key` is a secret parameter",
    ]


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        ("let total = p; totl", "did you mean `total`?"),
        ("popcnt(p)", "did you mean `popcount`?"),
        ("const W = 3; p as uW as u8", "write `u<W>`"),
    ],
)
def test_hints(body, hint):
    assert f"help: {hint}" in refused(f"{HEAD} {body} }}")


@pytest.mark.parametrize(
    ("body", "message", "hint"),
    [
        ("let $mut x = 0; 0", "there is no `mut`", "`var`"),
        ("let b: $bool = true; 0", "there is no type", "`u1`"),
        ("let n: $usize = 1; 0", "there is no type", "`int`"),
        ("for i in 0$..=3 { } 0", "there is no `..=`", "high + 1"),
        ("for i in $(0..4).rev() { } 0", "a range has no brackets", "count up"),
        ("for x in $a { } 0", "`for` takes a range", "0..len(a)"),
        ("let x = $match p { 0 => 1, _ => 2 }; x", "there is no `match`", "`else if`"),
        ("$loop { break; } 0", "there is no `loop`", "while true"),
        ("$a.len()", "there are no methods", "len(a)"),
        ("$p.wrapping_add(1)", "there are no methods", "a + b"),
        ("f(s, p, $&a)", "there are no references", "inout"),
        ("$u8::MAX", "a type has no items", "~0"),
        ("fpr$::mul(p, p)", "there is no `::`", "fpr.mul"),
        ("f$::<3>(p)", "there is no `::`", "f<3>(x)"),
        ("$assert_eq!(p, 1); 0", "there are no macros", "assert condition"),
        ("p $? 1 : 0", "unexpected character", "if c"),
        ("$1.5", "a number has no fraction", "falcon.fpr"),
        ("0 } $pub fn g() {", "there is no `pub`", "export fn"),
        ("0 } fn g<$const N: int>() {", "a generic is just a name", "f<N, T>"),
        ("0 } fn g(x: $secret inout u8) {", "`inout` comes before", "inout secret T"),
        ("0 } use $fpr; fn g() {", "cannot find the module", "falcon.fpr"),
        ("let (loop, mut, match) = (p, p, p); loop & mut & $; 0", "expected an expression", "here"),
    ],
)
def test_a_habit_from_rust_is_named(body, message, hint):
    assert hint in assert_refused(f"{HEAD}\n{body}\n}}", message)


def test_a_function_that_nothing_calls_is_checked():
    assert_refused("fn g(x: u8, y: u16) -> u8 { x $+ y }", "needs operands of one type")


@pytest.mark.parametrize(
    "text",
    [
        "fn g(x: u8, n: int) -> u8 { x[0..n] as u8 }",
        "const N = 0; const M = 1 / N; export fn f() { if N > 0 { let _ = M; } }",
        "fn g(n: int, a: [u8; n]) -> u8 { a[0] }",
        "fn g() -> int { var n = 1 << 80; n }",
        "fn g(n: int) -> int { if n == 0 { 1 } else { g(n - 1) } }",
        "const N = 0; fn g() -> u8 { 1 / N } export fn f() { if N > 0 { g(); } }",
        "fn g(x: u8) -> u8 { let u1 = x; let bit: u1 = u1[0]; u1 + bit as u1 as u8 }",
    ],
)
def test_a_function_that_could_be_called_is_not_refused(text):
    assert loaded(text).program.name == "spec"


@pytest.mark.parametrize(
    "body",
    [
        "for i in 0..5 { if i < 4 { let x = a[i]; } }",
        "for i in 0..5 { if p[0] { let x = a[i]; } }",
        "for i in 0..5 { if i == p { break; } let x = a[i]; }",
        "for i in 0..5 { if i >= p { continue; } let x = a[i]; }",
        "for i in 0..5 { for j in 0..p { return 0; } let x = a[i]; }",
        "for i in 0..5 { for j in i..4 { let x = a[i]; } }",
        "for i in 0..p { let x = a[i]; }",
        "var j = 0; for i in 0..5 { let x = a[j]; if p[0] { j += 1; } }",
        "var j = 4; for i in 0..5 { if i > 0 { let x = a[j]; } j = 0; }",
        "var i = 0; while true { let x = a[i]; i = (i + 1) % 4; if p[0] { break; } }",
    ],
)
def test_a_loop_that_can_succeed_is_not_refused(body):
    assert loaded(f"{HEAD} {body} 0 }}").program.exports
