import pytest

from maskc.compiler import frontend
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.options import Options
from maskc.compiler.passes.optimise.fills import remove_dead_fills

HELPERS = """
fn spread(x: u8) -> [u8; 20] { return [x; 20]; }
fn put(a: inout [u8; 20], x: u8) { for i in 0..20 { a[i] = x; } }
fn mix(a: inout [u8; 20], x: u8) { for i in 0..20 { a[i] ^= x; } }
fn quit(a: inout [u8; 20], x: u8) { if x == 0 { return; } put(a, x); }
"""


@pytest.mark.parametrize(
    ("body", "needed"),
    [
        ("for i in 0..20 { a[2 * i] = x; a[2 * i + 1] = x; }", False),
        ("for i in 0..4 { for j in 0..10 { a[39 - 10 * i - j] = x; } }", False),
        ("for i in 0..2 { a[20 * i..20 * i + 20] = spread(x); }", False),
        ("put(a[0..20], x); put(a[20..40], x); mix(a[10..30], x);", False),
        ("a[0] = x; for i in 1..40 { a[i] = a[i - 1]; }", False),
        ("for i in 0..20 { a[2 * i] = x; }", True),
        ("for i in 0..39 { a[i] = a[i + 1]; } a[39] = x;", True),
        ("for i in 0..40 { if x == 1 { a[i] = x; } }", True),
        ("for i in 0..40 { a[i] = x; if x == 1 { break; } }", True),
        ("if x == 1 { return a; } for i in 0..40 { a[i] = x; }", True),
        ("for i in 0..x as int { a[i] = x; }", True),
        ("put(a[0..20], x); mix(a[20..40], x);", True),
        ("put(a[0..20], x); quit(a[20..40], x);", True),
    ],
)
def test_a_fill_goes_only_if_all_of_it_is_overwritten_unread(tmp_path, body, needed):
    spec = tmp_path / "fill.mask"
    head = "export fn f(x: public u8) -> public [u8; 40]"
    spec.write_text(f"{HELPERS} {head} {{ var a: [u8; 40] = [77; 40]; {body} return a; }}")
    program = frontend.load(str(spec), Options(order=0)).program
    remove_dead_fills(program)
    statements = walk.statements(program.exports[0].function.body)
    stored = [s.value for s in statements if isinstance(s, ir.Store)]
    assert any(isinstance(v, ir.Const) and v.bits == 77 for v in stored) == needed
