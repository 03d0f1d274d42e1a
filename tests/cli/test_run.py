import json

import pytest

from maskc.cli.main import main
from tests.support import vault


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = vault.write(tmp_path)

    def run(*args, target="plain", status=0):
        assert main(["run", spec, *args, "--target", target]) == status
        captured = capsys.readouterr()
        return (captured.err if status else captured.out).strip()

    return run


@pytest.mark.parametrize(
    ("args", "printed"),
    [
        (["flip", "1"], "0x8000000000000001"),
        (["flip", "-1.5"], "0x3ff8000000000000 (1.5)"),
        (["swap", "0603"], "0302"),
        (["swap", "[0x6, 0b11]"], "0302"),
        (["swap", "[5; 2]"], "0505"),
        (["checksum", "text:ab", "-200"], "-5"),
        (["checksum", "", "1_000"], "1000"),
        (["checksum", "--arg", "message=0x01ff", "0"], "256"),
    ],
)
def test_values(run, args, printed):
    assert run(*args) == printed


@pytest.mark.parametrize("target", ["c", "m4"])
def test_a_saved_key_is_read_again(run, target):
    made = run("keygen", "[7, 8, 9]", "1", "--save", "0=key", target=target)
    assert made == "{mask: [0x00000007, 0x00000008, 0x00000009], scale: 7, id: 0x01}"
    applied = run("apply", "@key", "[1; 40]", "2", "--format", "json", target=target)
    assert list(json.loads(applied).values())[:2] == [[10] * 40, pow(7, 41, 3329)]


def test_a_key_is_written_out_or_made(run):
    written = run("apply", "{mask: [2, 0, 0], scale: 2, id: 3}", "[0; 40]", "0")
    assert run("apply", "_", "[0; 40]", "0", "--arg", "seed=[2, 0, 0]", "--arg", "id=3") == written


@pytest.mark.parametrize("target", ["c", "m4"])
def test_names_that_c_or_python_reserve(run, tmp_path, target):
    (tmp_path / "vault.mask").write_text(
        "//! */ #error \\\n"
        "struct auto { class: secret u8, NULL: public u100 }\n"
        "export fn union(double: secret u8, r0: public i64, errno: inout auto) {\n"
        "    errno.class ^= double & (r0 as u8);\n"
        "}\n"
    )
    printed = run("union", "7", "-3", "{class: 1, NULL: 5}", target=target)
    assert printed == f"{{class: 0x04, NULL: 0x{5:025x}}}"


def test_a_text_file_as_people_save_it(run, tmp_path):
    (tmp_path / "seed").write_bytes(b"\xef\xbb\xbf[1,\r\n\t2,\r\n\t3]\r\n")
    assert run("keygen", "@seed", "0") == run("keygen", "[1, 2, 3]", "0")


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["flop", "1"], 2, "did you mean `flip`?"),
        (["flip"], 2, "`flip` takes 1 argument, not 0"),
        (["flip", "one"], 2, "cannot read `one` as `x`"),
        (["flip", "[" * 500], 2, "cannot read"),
        (["flip", "[[[0; 9999]; 9999]; 9999]"], 2, "cannot read"),
        (["flip", "@missing"], 2, "No such file"),
        (["swap", "010203"], 2, "`x` takes 2 elements, not 3"),
        (["keygen", "_", "256"], 2, "256 does not fit the u8 of `id`"),
        (["keygen", "_", "0.5"], 2, "cannot read"),
        (["apply", "{id: 1}", "_", "0"], 2, "with the members mask, scale, id"),
        (["apply", "@vault.mask", "_", "0"], 2, "vault.mask is no Key of this build"),
        (["apply", "_", "_", "0", "--arg", "id=255"], 2, "`keygen` made no Key"),
        (["flip", "1", "--arg", "y=1"], 2, "names no parameter"),
        (["flip", "1", "--save", "y=file"], 2, "names no result"),
        (["keygen", "_", "255"], 1, "vault.mask:5:"),
    ],
)
def test_errors(run, args, status, message):
    assert message in run(*args, status=status)


def test_stored_arguments_stand_in_for_random_ones(run, tmp_path):
    (tmp_path / "vault.args").write_bytes(b"# Two sizes.\r\nx=010203\r\nx = 0603\r\n")
    assert run("swap", "_") == "0302"
    assert run("swap", "0101") == "0101"


def test_an_export_that_refuses_random_secrets_gets_derived_ones(run, tmp_path):
    (tmp_path / "vault.mask").write_text(
        "export fn save() -> secret [u32; 2] { return [7, 7]; }\n"
        "export fn load(x: secret [u32; 2]) -> secret u32 {\n"
        "    if reveal(x[0] != x[1]) { fail; }\n"
        "    return x[0];\n"
        "}\n"
    )
    assert run("load", "_") == "0x00000007"
