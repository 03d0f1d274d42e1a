"""One run lists all independent errors, and none that only follows from another."""

import re

import pytest

from maskc.cli import api, execution
from maskc.compiler import frontend
from maskc.compiler.frontend.diagnostics import each
from tests.support.commands import save

# Each line that ends in `//!` has an error, and no other line has.
CASES = {
    "functions": """
        fn a(x: u8) -> u8 { return y; } //!
        fn b(x: u8) -> u16 { return x; } //!
        export fn f(x: secret u8) -> secret u8 { return z; } //!
    """,
    "statements": """
        export fn f(x: secret u8, y: secret u16) -> secret u8 {
            let a = x + y; //!
            let b = a + 1;
            for i in 0..4 {
                let c: u16 = x; //!
            }
            nothing(x); //!
            return b;
        }
    """,
    "a callee used twice": """
        fn bad<N>(x: u8) -> u8 { x + missing } //!
        export fn f(x: secret u8) -> secret u8 { bad<1>(x) }
        export fn g(x: secret u8) -> secret u8 { bad<2>(x) ^ bad<1>(x) }
    """,
    "behind a broken caller": """
        fn inner(x: u8) -> u16 { x } //!
        export fn f(x: secret u8) -> secret u16 {
            let y = nothing(x); //!
            return inner(y);
        }
    """,
    "a dead side": """
        fn unfit(x: u8) -> u16 { x }
        export fn f(x: secret u8) -> secret u8 {
            if SHARES > 99 { unfit(x); }
            return y; //!
        }
    """,
    "secrecy": """
        export fn f(x: secret u8, t: public [u8; 256]) -> secret u8 {
            var a = t[x]; //!
            for i in 0..x { a += 1; } //!
            if x == 0 { fail bad_key; } //!
            return a;
        }
    """,
    "syntax": """
        fn a(x: u8) -> u8 { x + } //!
        fn b(x: u8) -> u8 { x }
        fn c(x: u8) -> u8 { let = 1; x } //!
    """,
    "a broken type": """
        type Block = [u8; SIZE]; //!
        export fn f(x: secret Block) -> secret Block { x }
        export fn g(x: secret Block) -> secret u8 { x[0] }
    """,
}


@pytest.mark.parametrize("name", CASES)
def test_exactly_the_marked_lines_have_errors(name, tmp_path):
    with pytest.raises(api.InputError) as caught:
        frontend.load(str(save(tmp_path / "spec.mask", CASES[name])), api.Options())
    marked = [n for n, line in enumerate(CASES[name].split("\n"), 1) if line.endswith("//!")]
    assert [error.at.line for error in each(caught.value)] == marked


NAMED = """
export fn open(key: secret u8, tag: public u8) -> secret u8 {
    if reveal(key == 0) { fail bad_key; }
    if tag == 1 { fail BAD_TAG; }
    if tag == 2 { fail; }
    if tag == 3 { fail bad_key }
    return key;
}
"""


@pytest.mark.parametrize("target", [api.Target.C, api.Target.M4])
def test_a_named_fail_returns_its_constant(target, tmp_path):
    build = api.build(save(tmp_path / "box.mask", NAMED), api.Options(target=target))
    defined = re.findall(r"#define MASKED_BOX_ERROR_(\w+) \((.*)\)", build.files()["box.h"])
    assert defined == [("BAD_KEY", "-16"), ("BAD_TAG", "-17")]
    runner = execution.runner_of(build)
    outcomes = [runner.call("open", *args) for args in [(0, 0), (7, 1), (7, 2), (7, 3), (7, 4)]]
    assert [outcome.status for outcome in outcomes] == [-16, -17, -3, -16, 0]
    assert [outcome.results for outcome in outcomes] == [[0], [0], [0], [0], [7]]
