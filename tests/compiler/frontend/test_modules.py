"""Files, modules, `-D`, gadgets and the library."""

import pytest

from maskc.compiler.frontend import load, source_text
from maskc.compiler.frontend.sources import SHIPPED, original
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import trace
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.printer import show_program
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Share, Word
from maskc.compiler.options import Options
from tests.support.language import loaded, refused, run, statements

SIZES = {"sizes": "//! From sizes.\nconst N = 2; const M = 2 * N; struct S { a: public [u8; N] }"}
GADGETS = """
gadget product<T>(a: secret T, b: secret T) -> secret T is sni computes a & b cites "A title" {
    var c: [T; SHARES] = [0; SHARES];
    for i in 0..SHARES { at i { c[i] = a[i] & b[i]; } }
    for i in 0..SHARES {
        for j in i + 1..SHARES {
            let r = random<T>();
            together { let cross = r ^ (a[i] & b[j]) ^ 0; }
            c[i] ^= r;
            c[j] ^= cross ^ (a[j] & b[i]);
        }
    }
    return c;
}
check product<u8>;
gadget open(a: secret u8) -> public u8 is ni computes inexact { a[0] ^ a[SHARES - 1] }
fn twice(x: [u8; 2]) -> [u8; 2] { [x[0] * 2, x[1] * 2] }
gadget double(x: secret arith [u8; 2]) -> secret arith [u8; 2] is sharewise computes twice(x) {
    twice(x)
}
"""


def test_defines_reach_the_spec_first_and_else_its_modules():
    text = "use sizes; const M = 1; export fn f() -> public [u8; 2] { [M, sizes.M] }"
    assert run(loaded(text, SIZES)) == [1, 4]
    assert run(loaded(text, SIZES, defines={"M": "0x10"})) == [16, 4]
    assert run(loaded(text, SIZES, defines={"N": "1 + 2"})) == [1, 6]
    assert run(loaded(text, SIZES, defines={"sizes.M": "9"})) == [1, 9]
    assert "there is no constant `K`" in refused(text, SIZES, defines={"K": "1"})
    assert "expected an expression" in refused(text, SIZES, defines={"M": ""})
    assert "no variable or constant `big`" in refused(text, SIZES, defines={"M": "big"})


def test_with_makes_an_instance_of_a_module():
    text = """//! One
        //! note.
        use sizes; use sizes as large with N = K + 1; const K = 2;
        export fn f(s: large.S) -> public [u8; 3] { [sizes.M, large.M, s.a[2]] }"""
    spec = loaded(text, SIZES)
    assert run(spec, [7, 8, 9]) == [4, 6, 9]
    assert spec.program.notes == ("One note.", "From sizes.")


def test_modules_are_found_beside_the_spec_before_an_include_folder(tmp_path):
    (tmp_path / "sizes.mask").write_text("const N = 7;")
    text = "use sizes; export fn f() -> public u8 { sizes.N }"
    assert run(loaded(text, include=(tmp_path,))) == 7
    assert run(loaded(text, SIZES, include=(tmp_path,))) == 2


def test_a_cycle_of_modules_is_named():
    assert "cycle: spec -> other -> spec" in refused("use other;", {"other": "use spec;"})


def test_a_file_as_people_save_it(tmp_path):
    text = "// é\nexport fn f(x: secret u8) -> secret u8 {\n\tx + 1 /* ü */\n}\n"
    folder = tmp_path / "mes données"
    folder.mkdir()
    (folder / "spec.mask").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    saved = load(str(folder / "spec.mask"), Options())
    assert show_program(saved.program) == show_program(loaded(text).program)
    (folder / "spec.mask").write_bytes(text.encode("latin-1"))
    with pytest.raises(InputError, match="1:4: error: this file is not UTF-8"):
        load(str(folder / "spec.mask"), Options())


def test_a_leaf_is_traced_exactly_as_written():
    product, opening = loaded(GADGETS).checks
    assert (product.name, product.origin.cites, product.origin.shipped) == (
        "product<u8>",
        "A title",
        False,
    )
    body = [s for s in trace(product, 2).body if s.op is not Op.COPY]
    assert " ".join(s.op.value for s in body) == "and and random and xor xor xor and xor xor"
    assert [s.result.label for s in body[:2]] == [Share(0), Share(1)]
    assert len({s.result.label for s in body[3:6]}) == 1
    assert [s.op for s in trace(product, 5).body].count(Op.RANDOM) == 10
    assert opening.origin.plain is None and not trace(opening, 2).outputs[0].values[0].secret


def test_gadgets_are_called_like_functions():
    spec = loaded(f"""{GADGETS} export fn f(s: secret u8, p: public [u8; 2]) -> secret u8 {{
        double([product(s, s + 1), 1])[double(p)[0]] + share<0>(s) + share<1>(s) }}""")
    assert run(spec, 6, [0, 0]) == 12 + 6
    assert statements(spec, ir.Apply)[0].gadget is spec.checks[0]
    shared = [s.function for s in statements(spec, ir.Call) if s.function.sharewise]
    assert [[param.kind for param in f.params] for f in shared] == [[Kind.ARITH, Kind.ARITH]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("export fn f(s: secret u8) { if s[0] { open(s); } }", "`reveal` is under a secret"),
        (
            "gadget g(x: secret u8, k: public u8) -> secret u8 is ni computes x { x }"
            "export fn f(s: secret u8) { g(s, s); }",
            "a secret is passed for a `public` parameter",
        ),
        (
            "gadget g(x: secret u8) -> public u8 is sharewise computes x { x }"
            "export fn f(s: secret u8) { g(s); }",
            "a secret reaches a public result",
        ),
        (
            "gadget g(x: secret u8) -> secret u8 is sharewise computes x { reveal(x) }"
            "export fn f(s: secret u8) { g(s); }",
            "`reveal` cannot be used in a gadget",
        ),
        (
            "gadget g(x: inout secret u8, n: inout public u8) is sharewise computes inexact"
            "{ n += 1; } export fn f(s: inout secret u8, n: inout public u8) { g(s, n); }",
            "the public `n` would be updated once for each share",
        ),
        ("gadget g(x: secret [u8; 2]) -> secret u8 is ni computes 0 { 0 }", "cannot be a port"),
        ("check twice;", "`check` takes a leaf gadget"),
    ],
)
def test_gadget_refusals(text, message):
    assert message in refused(GADGETS + text)


def test_a_gadget_is_shipped_by_its_text_and_not_by_its_folder(tmp_path):
    file = SHIPPED / "gadgets" / "multiply.mask"
    (tmp_path / "copy.mask").write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    (tmp_path / "edited.mask").write_text(file.read_text() + "const MINE = 1;")
    names = ("gadgets.multiply", file, tmp_path / "copy.mask", tmp_path / "edited.mask")
    gadgets = [load(str(name), Options()).checks[0] for name in names]
    assert [gadget.origin.shipped for gadget in gadgets] == [True, True, True, False]
    assert gadgets[1].at.path == "maskc/specs/gadgets/multiply.mask"
    assert source_text(gadgets[1].at.path) == file.read_text()


def test_a_copy_is_not_shipped_with_other_constants_or_modules(tmp_path):
    copy = tmp_path / "copy.mask"
    copy.write_text((SHIPPED / "gadgets/multiply.mask").read_text())
    changed = load(str(copy), Options(defines={"FOLDED_SHARES": "32"}))
    assert not changed.checks[0].origin.shipped
    (tmp_path / "gadgets").mkdir()
    text = (SHIPPED / "gadgets/sharing.mask").read_text()
    (tmp_path / "gadgets/sharing.mask").write_text(text + "const MINE = 1;")
    assert not load(str(copy), Options()).checks[0].origin.shipped


def test_the_digests_are_those_of_the_shipped_files():
    files = SHIPPED.rglob("*.mask")
    assert [f for f in files if not original(f.read_text("utf-8"))] == [], "run `make digests`"


def test_a_link_to_a_shipped_module_uses_no_file_beside_it(tmp_path):
    (tmp_path / "gadgets").mkdir()
    (tmp_path / "gadgets" / "sharing.mask").write_text(
        (SHIPPED / "gadgets/sharing.mask").read_text()
    )
    (tmp_path / "link.mask").symlink_to(SHIPPED / "gadgets" / "multiply.mask")
    spec = load(str(tmp_path / "link.mask"), Options())
    assert all(file.resolve().is_relative_to(SHIPPED) for file in spec.sources)


def test_a_cited_gadget_keeps_the_constants_that_its_citation_covers():
    assert "cannot be set" in refused("use gadgets.multiply with FOLDED_SHARES = 32;")
    assert "no constant" in refused("use gadgets.multiply;", defines={"FOLDED_SHARES": "32"})


def test_the_library_keeps_the_type_that_it_is_given():
    library, vector = loaded("").library, Word(256, vector=True)
    gadget = library.gadget("gadgets.multiply", "isw_and", (vector,))
    assert gadget is library.gadget("gadgets.multiply", "isw_and", (vector,))
    assert {s.result.type for s in trace(gadget, 2).body} == {vector}
