"""What a pass does to a small function, as text."""

import pytest

from maskc.cli import api
from maskc.compiler.ir import walk
from maskc.compiler.ir.printer import show_program
from maskc.compiler.options import Options
from maskc.compiler.passes.optimise.choices import fold_choices
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from tests.support.ir_text import assert_rewrites, parse


@pytest.mark.parametrize("spec", ["arx.chacha20", "falcon.fpr", "kem.mlkem"])
def test_the_printed_ir_parses_back(spec):
    texts = {}

    def observe(name, program):
        if name in ("simplify", "sharings", "gates"):
            inside = (s for f in walk.functions(program) for s in walk.statements(f.body))
            tables = {b.name: b for s in inside for b, _ in walk.accesses(s) if b.table}
            exports = program.exports
            program.exports = exports[-1:]
            texts[name] = show_program(program), tables
            program.exports = exports

    assert api.build(spec, Options(1), observe=observe).graph and len(texts) == 3
    for text, tables in texts.values():
        assert show_program(parse(text, tables)) == text


def test_a_conditional_swap_keeps_one_choice():
    swap = """
        fn f(r%: out secret [u8; 2], c%: secret u1, a%: secret u8, b%: secret u8) {{
          x%: secret u8 = select c%, a%, b%
          {}
          r%[0] = x%
          r%[1] = y%
        }}"""
    before = "y%: secret u8 = select c%, b%, a%"
    after = "both%: secret u8 = xor b%, a% \n y%: secret u8 = xor both%, x%"
    assert_rewrites(fold_choices, swap.format(before), swap.format(after))


def test_a_conditional_sum_chooses_its_public_term():
    update = """
        fn f(r%: out secret [u8; 1], c%: secret u1, a%: secret u8) {{
          {}
          r%[0] = y%
        }}"""
    before = "sum%: secret u8 = add a%, 5 \n y%: secret u8 = select c%, sum%, a%"
    after = "term%: secret u8 = select c%, 5, 0 \n y%: secret u8 = add a%, term%"
    assert_rewrites(fold_choices, update.format(before), update.format(after))


@pytest.mark.parametrize(
    ("callee", "length", "dead"), [("out", 2, True), ("out", 3, False), ("inout", 2, False)]
)
def test_a_store_goes_if_a_result_replaces_its_whole_buffer(callee, length, dead):
    text = """
        fn g(y%: {} [u8; 2]) {{
          y%[0] = 1
          y%[1] = 2
        }}
        fn f(r%: out [u8; 1], i%: public u32) {{
          var a%: inout [u8; {}]
          {}
          g(a%[0])
          x%: public u8 = a%[i%]
          r%[0] = x%
        }}"""
    store = f"a%[{length - 1}] = 7"
    before, after = (text.format(callee, length, s) for s in (store, "" if dead else store))
    assert_rewrites(lambda program: remove_dead_code(program.exports[0].function), before, after)
