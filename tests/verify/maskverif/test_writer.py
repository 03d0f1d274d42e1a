"""Exported text is read back by our own reader, and by a stand-in for maskVerif."""

import os
import re

import pytest

from tests.support.commands import LEAKY_GADGET, PRODUCT, SOUND_GADGET, TAG, maskc, save


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def round_trip(*args, verify=()):
    status, _, err = maskc("export", *args, "--format", "maskverif", "--out", "out.mv")
    assert status == 0, err
    return maskc("verify", "out.mv", "--jobs", "1", *verify)


@pytest.mark.parametrize(("spec", "expected"), [(SOUND_GADGET, 0), (LEAKY_GADGET, 1)])
@pytest.mark.parametrize("name", ["own_and", "product"])
def test_a_flaw_survives_the_export(tmp_path, spec, name, expected):
    assert round_trip(save(tmp_path / "g.mask", spec), name, "--order", "2").status == expected


def test_the_refreshes(tmp_path):
    status, out, _ = round_trip("gadgets.refresh", "--order", "2")
    assert (status, out.count("  checked ")) == (
        0,
        (tmp_path / "out.mv").read_text().count("proc "),
    )
    assert (
        round_trip("gadgets.refresh", "linear", "--order", "2", verify=["--property", "sni"]).status
        == 1
    )


def test_a_whole_function_with_a_loop_an_array_and_odd_types(tmp_path):
    spec = """export fn end(op: secret [u11; 2], leak: public u11) -> secret u11 is ni {
        var x = op[0] | leak;
        for i in 0..2 { x = (x << 1) & (op[i] ^ 5); }
        return x;
    }"""
    assert round_trip(save(tmp_path / "f.mask", spec), "end", "--strategy", "sni").status == 0
    text = (tmp_path / "out.mv").read_text()
    assert "<<" not in text
    assert re.search(r"^op #shl1\w* : w\d+ -> w\d+ end$", text, re.MULTILINE)
    assert text.endswith("noglitch NI end_0\n")


def test_what_maskverif_cannot_say(tmp_path):
    save(tmp_path / "t.mask", TAG + PRODUCT)
    assert maskc("export", "t.mask", "matches")[0] == 2
    assert "did you mean `product`" in maskc("export", "t.mask", "prodcut").err
    status, out, err = maskc("export", "t.mask")
    assert (status, "proc " in out, "maskVerif has no public outputs" in err) == (0, True, True)


@pytest.mark.parametrize(
    ("behaviour", "expected"),
    [
        ('echo ">$name is SNI"', 0),
        ('echo "Error $name is not SNI:" >&2', 3),
        ('echo "type error" >&2; echo "$name is SNI"', 3),
        ('echo "other is SNI"', 3),
        ('echo "$name is SNI"; exit 2', 3),
        ("exit 0", 3),
        ("exec sleep 60", 3),
    ],
)
@pytest.mark.parametrize("file", ["g.mask", "out.mv"])
def test_a_second_opinion_is_read_from_its_words(tmp_path, monkeypatch, file, behaviour, expected):
    program = f"#!/bin/sh\nname=$(tail -n 1 | sed 's/.* //')\n{behaviour}\n"
    save(tmp_path / "bin/maskverif", program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    maskc("export", save(tmp_path / "g.mask", SOUND_GADGET), "--out", "out.mv")
    timeout = ["--timeout", "0.3"] if "sleep" in behaviour else []
    status, out, _ = maskc("verify", file, "--with", "maskverif", *timeout)
    assert (status, "maskVerif proves SNI at order 1" in out) == (expected, True)


def test_a_missing_maskverif(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    status, _, err = maskc("verify", "gadgets.refresh", "--with", "maskverif")
    assert (status, "no `maskverif` on the PATH" in err) == (2, True)
