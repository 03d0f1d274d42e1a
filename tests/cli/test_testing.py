"""`maskc test`, `print`, and `run` on what is no export."""

from xml.etree import ElementTree

import pytest

from maskc.cli import api
from tests.support.commands import WRONG_GADGET, maskc, save

CIPHER = """\
const PAD = hex"0102 0304";
struct Key { pad: secret [u8; 4], uses: public u8 }
struct Pair { low: i8, high: mod<17> }

fn double<N>(x: u8) -> u8 {
    print("doubling", x);
    return x << N;
}

fn split(x: u8) -> Pair { Pair { low: x as i8, high: x as mod<17> } }

export fn load(pad: secret [u8; 4]) -> Key { Key { pad, uses: 0 } }

export fn seal(key: inout Key, data: inout public [u8]) -> secret u8 {
    if len(data) > 4 { fail too_long; }
    key.uses += 1;
    for i in 0..len(data) { data[i] ^= reveal(key.pad[i]); }
    return double<1>(key.pad[0]);
}

test seals {
    var key = load(PAD);
    var data = hex"ffff";
    assert seal(key, data) == 2;
    assert data == hex"fefd";
    assert key.uses == 1;
}
"""


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda more="", text=CIPHER: save(tmp_path / "cipher.mask", text + more).name


@pytest.mark.parametrize("target", ["plain", "c", "m4"])
def test_a_test_passes_on_each_target(spec, target):
    status, out, _ = maskc("test", spec(), "--target", target)
    assert status == 0 and out.startswith("passed  cipher.mask: seals\n")
    assert out.endswith("tests: 1 passed\n")
    assert ("cipher.mask:6: doubling 0x01" in out) == (target == "plain")


def test_a_masked_target_runs_the_generated_code(spec):
    """The gadget's text is wrong, and the function that it claims to compute is right."""
    path = spec("test all { for i in 0..40 { assert product(0xff, 0xff) == 0xff; } }", WRONG_GADGET)
    assert maskc("test", path, "--target", "plain").status == 0
    assert maskc("test", path, "--target", "m4").status == 1


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        (
            'assert PAD == hex"01020904", "the pad";',
            'failed: the pad\n  left : hex"01020304"\n  right: hex"01020904"\n'
            "  they first differ at index 2",
        ),
        ("assert split(200) == split(1);", "left : Pair { low: -56, high: 13 }"),
        ("assert double<2>(3) < 12;", "left : 0x0c\n  right: 0x0c"),
        ("assert split(1).low == 0 || false;", "assertion failed"),
        ('var key = load(PAD); var data = "12345"; seal(key, data);', "`fail TOO_LONG`"),
        ("var i = 0; while PAD[i] != 9 { i += 1; }", "an index was out of range"),
    ],
)
def test_a_failure_shows_its_cause_and_the_other_tests_run(spec, body, shown):
    status, out, _ = maskc("test", spec(f"test bad {{ {body} }}"), "--target", "plain")
    assert status == 1 and shown in out and out.endswith("tests: 1 passed, 1 failed\n")


def test_junit_counts_each_verdict_in_a_folder(spec, tmp_path):
    spec(
        'test bad { print("<&>"); assert 1 == 2; }\ntest other { if SHARES > 9 { assert false; } }'
    )
    save(tmp_path / "more/broken.mask", "test t { assert missing(); }")
    status, out, _ = maskc("test", ".", "--target", "plain", "--format", "junit")
    root = ElementTree.fromstring(out)
    counts = [root.get(name) for name in ("tests", "failures", "errors")]
    assert (status, counts) == (2, ["4", "1", "1"]) and len(root.findall(".//skipped")) == 1
    assert root.find(".//testcase[@name='bad']/system-out").text.endswith("<&>")


def test_running_no_test_is_no_success(spec):
    status, _, err = maskc("test", spec(), "-k", "opens", "--target", "plain")
    assert status == 2 and "no test ran" in err


def test_neither_prints_nor_tests_reach_generated_code(spec):
    def code(text):
        files = api.build(spec(text=text)).files()
        return files["cipher.c"][files["cipher.c"].index("#include") :]

    bare = CIPHER.replace('print("doubling", x);', "").partition("test seals")[0]
    assert code(CIPHER) == code(bare)


def test_a_print_cannot_change_anything(spec):
    path = spec("fn bump(x: inout u8) -> u8 { x += 1; x }\nfn f(x: inout u8) { print(bump(x)); }")
    status, _, err = maskc("compile", path)
    assert status == 2 and "a `print` cannot change a variable" in err


@pytest.mark.parametrize(
    ("words", "out", "err"),
    [
        (["double<2>", "5"], "0x14\n", "cipher.mask:6: doubling 0x05\n"),
        (["split(18)"], "Pair { low: 18, high: 1 }\n", ""),
        (["PAD"], 'hex"01020304"\n', ""),
        (["PAD[1] + double<1>(1)"], "0x04\n", "cipher.mask:6: doubling 0x01\n"),
    ],
)
def test_run_reaches_inner_functions_and_values(spec, words, out, err):
    assert maskc("run", spec(), *words, "--target", "plain") == (0, out, err)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["duble", "5"], "did you mean `double`?"),
        (["double", "5"], "generic"),
        (["split(1"], "<FUNCTION>:1:"),
    ],
)
def test_run_explains_a_wrong_name(spec, words, message):
    status, _, err = maskc("run", spec(), *words, "--target", "plain")
    assert status == 2 and message in err
