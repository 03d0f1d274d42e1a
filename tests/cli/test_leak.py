"""`maskc leak`, as a user types it."""

import re

import numpy as np
import pytest

from maskc.compiler.ir.resources import Resource
from tests.support.commands import PRODUCT, maskc, save

QUICK = ("--traces", 400, "--jobs", 1)


@pytest.fixture
def spec(tmp_path):
    return save(tmp_path / "product.mask", PRODUCT)


def test_clean_code_passes_and_leaves_a_plot_and_traces(spec, tmp_path):
    plot, folder = tmp_path / "t.svg", tmp_path / "traces"
    result = maskc("leak", spec, "product", *QUICK, "--plot", plot, "--export", folder)
    assert result.status == 0 and result.out.endswith("no leak found\n")
    assert "t of the variance" in plot.read_text()
    traces, classes, samples = (
        np.load(folder / f"{n}.npy") for n in ("traces", "classes", "samples")
    )
    assert traces.shape == (400, len(samples)) and 0 < traces.max() <= 32
    assert classes.sum() == 200 and 100 < (classes[1:] != classes[:-1]).sum() < 300
    assert set(samples["resource"]) == {r.value for r in Resource if r is not Resource.FLAGS}
    assert len(list(folder.iterdir())) == 3


@pytest.mark.parametrize("target", ["m4", "c"])
def test_a_leak_names_its_instruction_resource_and_line(spec, target):
    result = maskc(
        "leak", spec, "product", *QUICK, "--zero-randomness", "--target", target, "--all"
    )
    assert result.status == 1
    assert re.search(r"product.mask:2:\d+: .*leak: register weight at `\w+", result.out)


def test_a_run_that_is_cut_short_is_undecided(spec):
    result = maskc("leak", spec, "product", *QUICK, "--instructions", 3)
    assert result.status == 3 and "coverage: 0 of the" in result.out
    assert "raise --instructions" in result.out


def test_a_call_that_always_fails_is_undecided(tmp_path):
    text = "export fn f(x: secret u8, n: public u8) -> secret u8 { if n < 200 { fail; } return x; }"
    spec = save(tmp_path / "f.mask", text)
    result = maskc("leak", spec, "f", *QUICK, "--arg", "n=1")
    assert result.status == 3 and "FAIL" in result.out
    result = maskc("leak", spec, "f", *QUICK, "--test", "secrets")
    assert result.status == 0 and "n = 200" in result.out


HIDDEN = """\
gadget bad(a: secret u32) -> secret u32 is sni computes a {
    let r = random<u32>();
    return [(a[0] ^ a[1]) ^ r, r];
}
export fn f(x: secret u32, tag: secret u32, mode: public u32, data: public [u8]) -> secret u32 {
    var y = x;
    if CONDITION { y = STEP(y); }
    return y;
}
"""


def hidden(folder, condition, step="bad"):
    return save(folder / "f.mask", HIDDEN.replace("CONDITION", condition).replace("STEP", step))


@pytest.mark.parametrize(
    ("condition", "target"),
    [
        ("len(data) / 136 > 0", "m4"),
        ("len(data) / 136 > 0", "c"),
        ("(mode == 0xc0ffee) & (len(data) > 1)", "m4"),
        ("reveal(rotl(tag, 3) == ~mode)", "m4"),
    ],
)
def test_inputs_are_found_that_reach_a_hidden_leak(tmp_path, condition, target):
    flags = ("f", *QUICK, "--test", "secrets", "--target", target)
    result = maskc("leak", hidden(tmp_path, condition), *flags)
    assert result.status == 1 and "f.mask:7:" in result.out
    sound = maskc("leak", hidden(tmp_path, condition, "refresh"), *flags)
    assert sound.status == 0 and re.search(r"coverage: (\d+) of the \1 ", sound.out)


@pytest.mark.parametrize("target", ["m4", "c"])
def test_code_that_no_input_reached_is_undecided_until_one_is_given(tmp_path, target):
    spec = hidden(tmp_path, "data[0] ^ 0x5a == 3 * data[1] + 1")
    flags = ("f", *QUICK, "--test", "secrets", "--target", target)
    result = maskc("leak", spec, *flags, "--arg", "data=0000", "--arg", "mode=0")
    assert result.status == 3 and "f.mask:7: not reached" in result.out
    assert maskc("leak", spec, *flags, "--arg", "data=5b00").status == 1


def test_a_key_comes_from_the_export_that_makes_one(tmp_path):
    text = """
        struct Key { s: secret u32, check: public [u32; 2] }
        export fn keygen(s: secret u32) -> Key { return Key { s, check: [0x1234, 0x9876] }; }
        export fn f(key: inout Key) -> secret u32 {
            if (key.check[0] << 16) + key.check[1] != 0x12349876 { fail; }
            return key.s & rotl(key.s, 1);
        }"""
    result = maskc("leak", save(tmp_path / "f.mask", text), "f", *QUICK)
    assert result.status == 0 and "with given or derived key\n" in result.out


STORED = """\
const SBOX: [u32; 4] = [3, 0, 2, 1];
export fn f(key: secret [u32; 2], block: public TYPE) -> public u32 is pini {
    let x = KEY ^ BLOCK;
    return reveal((x & rotl(x, 8)) ^ refresh(key[1])) ^ SBOX[BLOCK & 3];
}
"""


@pytest.mark.parametrize(("kind", "block"), [("u32", "block"), ("[u32; 1]", "block[0]")])
def test_a_stored_share_must_not_meet_the_public_input(tmp_path, kind, block):
    def leak(key, *flags):
        text = STORED.replace("TYPE", kind).replace("BLOCK", block).replace("KEY", key)
        spec = save(tmp_path / "f.mask", text)
        return maskc("leak", spec, "f", "--traces", 2000, "-j", 1, "--leakage", "value", *flags)

    assert leak("key[0]").status == 0  # PINI assumes fresh shares, so only they are tested.
    result = leak("key[0]", "--test", "stored-key")
    assert result.status == 1 and re.search(r"f.mask:3:\d+: leak: .* at `eor", result.out)
    assert leak("refresh(key[0])", "--test", "stored-key").status == 0
    assert leak("refresh(key[0])", "--test", "stored-key", "--zero-randomness").status == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["produce"], "there is no export `produce`"),
        (["product", "--test", "stored-key"], "needs a secret and a public parameter"),
        (["product", "--arg", "x=256"], "does not fit"),
        (["product", "--plot", "t.txt"], "name a .png"),
        (["product", "--plot", "missing/t.png"], "create the folder"),
        (["product", "--target", "c", "--cc", "no-such-cc"], "was not found"),
        (["product", "--target", "c", "--leakage", "transition"], "C cannot promise"),
    ],
)
def test_bad_usage(spec, arguments, message):
    result = maskc("leak", spec, *arguments)
    assert result.status == 2 and message in result.err


def test_revealing_a_wide_residue_is_no_leak(tmp_path):
    poly = "[mod<8380417>; 64]"
    text = f"export fn f(x: secret {poly}) -> public {poly} {{ return reveal(x); }}"
    command = ("leak", save(tmp_path / "f.mask", text), "f", "--traces", 200, "--fixed", "random")
    assert maskc(*command).status == maskc(*command, "--order", 2, "--no-pairs").status == 0
    assert maskc(*command, "--zero-randomness").status == 1
