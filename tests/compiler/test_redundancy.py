"""A check against faults reaches the emitted code, or the spec is refused."""

import random
import re
import subprocess
import sys

import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.types import Status
from tests.support.builds import assert_agrees, built, statements
from tests.support.commands import maskc, save

HEAD = "export fn f(a: secret u32, b: secret u32) -> secret u32"
AGREE = "fn agree(x: u32, y: u32) { if reveal(x != y) { fail; } }"


def failures(program):
    return [s for s in statements(program) if isinstance(s, ir.Check) and s.status is Status.FAIL]


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(
    "body",
    [
        "agree(a + b, b + a);",
        "agree(a + b - b, a);",
        "agree(a, b); agree(a & b, a & b);",
        "for i in 0..100 { require(reveal((a >> i) ^ (a >> i)) == 0); }",
    ],
)
def test_a_check_that_would_vanish_is_refused(tmp_path, body, order):
    with pytest.raises(api.InputError, match="would vanish") as caught:
        _ = built(tmp_path, f"{AGREE} {HEAD} {{ {body} a }}", order).graph
    assert "apart" in caught.value.hint and caught.value.at.line == 1


@pytest.mark.parametrize(
    "body",
    ["if reveal(a >> 24 > 300) { fail; }", "if SHARES > 9 { fail; } let x = reveal(a ^ a);"],
)
def test_a_fail_that_ranges_or_constants_rule_out_is_dropped(tmp_path, body):
    assert not failures(built(tmp_path, f"{HEAD} {{ {body} a }}").graph)


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("label", ["secret", "public"])
@pytest.mark.parametrize("type", ["u8", "u100", "mod<3329>"])
def test_apart_keeps_the_check_and_the_value(tmp_path, type, label, order):
    text = f"""export fn f(a: {label} [{type}; 2], m: {label} [{type}]) -> {label} {type} {{
        let x = a[0] - a[1] + m[0];
        if reveal(x != apart(a[0] - a[1] + m[0])) {{ fail; }}
        if reveal(apart(a) != apart(a)) {{ fail; }}
        return x;
    }}"""
    build, generator = built(tmp_path, text, order), random.Random(3)
    assert len({s.at for s in failures(build.machine)}) == 2
    assert_agrees(build, [([generator.randrange(256), 7], [200]) for _ in range(3)])


PRODUCTS = """export fn f(a: public u32, b: public u32) -> public u32 {
    let x = a * b;
    if x != apart(a * b) || x != apart(a * b) { fail; }
    return x;
}"""


@pytest.mark.parametrize("order", [0, 1])
def test_every_copy_is_in_the_assembly_and_passes_its_check(tmp_path, order):
    spec = save(tmp_path / "thrice.mask", PRODUCTS)
    files = api.build(spec, api.Options(order, api.Target.M4)).files()
    assert len(re.findall(r"\bmuls? ", files["thrice.S"].rpartition(".endm")[2])) == 3
    assert not order or maskc("verify", spec, "--target", "m4", "-j1").status == 0


def test_every_copy_survives_the_c_compiler(tmp_path):
    def products(text):
        api.build(save(tmp_path / "thrice.mask", text), api.Options(0)).write(tmp_path / "out")
        cc = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-linux", "-O3", "-S", "-g0"]
        subprocess.run([*cc, "thrice.c", "-o", "thrice.s"], cwd=tmp_path / "out", check=True)
        return (tmp_path / "out/thrice.s").read_text().count("imul")

    assert products(PRODUCTS) == 3
    assert products(PRODUCTS.replace("apart", "")) == 1


def test_the_second_computation_of_a_secret_has_gates_of_its_own(tmp_path):
    def gates(second):
        build = built(tmp_path, f"{HEAD} {{ let y = {second}; (a & b) ^ rotl(y, 1) }}")
        return sum(
            isinstance(s, ir.Apply) and "and" in s.gadget.name for s in statements(build.graph)
        )

    assert (gates("a & b"), gates("apart(a & b)")) == (1, 2)
