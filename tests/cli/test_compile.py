import json
import os
import subprocess
import sys

import pytest

from maskc.cli import api
from tests.support.commands import (
    LEAKY_GADGET,
    PROBING_GADGET,
    PRODUCT,
    SOUND_GADGET,
    TAG,
    maskc,
    save,
)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def content(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def report(path):
    return json.loads(path.read_text())


def test_the_report_says_what_is_claimed_and_revealed(tmp_path):
    save(tmp_path / "src/tag.mask", f"//! Compares tags.\n{TAG}")
    assert maskc("compile", "src/tag.mask", "--order", "2", "--out", "out").status == 0
    found = report(tmp_path / "out/tag.json")
    assert (found["format"], found["status"], found["allow_unproven"]) == (1, "checked", False)
    assert found["notes"] == ["Compares tags."]
    assert {*found["files"], "tag.json"} == set(content(tmp_path / "out"))
    assert found["sources"][0]["file"] == "tag.mask"
    (export,) = found["exports"]
    assert (export["symbol"], export["claim"]) == ("masked_tag_matches", "mimo_sni")
    assert export["stack_bytes"] > 0
    assert [(r["at"]["file"], r["at"]["line"], r["type"]) for r in export["reveals"]] == [
        ("tag.mask", 7, "u1")
    ]
    rests_on = [found["claims"][number] for number in export["rests_on"]]
    assert rests_on[0]["claim"] == "MIMO-SNI at order 2, given what it reveals"
    links = {"masking", "results", "lowering", "source"}
    assert {claim["topic"] for claim in rests_on} == {"composition", "leaf", "function", *links}


def test_a_high_order_cites_shipped_gadgets(tmp_path):
    save(tmp_path / "p.mask", PRODUCT)
    assert maskc("compile", "p.mask", "--order", "15", "--strategy", "sni").status == 0
    found = report(tmp_path / "p.json")
    assert found["status"] == "cited"
    assert len(found["exports"][0]["inserted_refreshes"]) == 1
    header = (tmp_path / "p.h").read_text()
    for claim in found["claims"]:
        named = {"checked": "", "tested": claim["subject"], "cited": claim["basis"]}
        assert named[claim["status"]] in header


def test_order_0_claims_nothing(tmp_path):
    save(tmp_path / "p.mask", PRODUCT)
    assert maskc("compile", "p.mask", "--order", "0").status == 0
    assert report(tmp_path / "p.json")["status"] == "unmasked"
    assert "UNMASKED" in (tmp_path / "p.h").read_text()


@pytest.mark.parametrize(
    ("spec", "expected", "word"), [(LEAKY_GADGET, 1, "refuted"), (PROBING_GADGET, 3, "unproven")]
)
def test_a_failed_proof_leaves_the_output_alone(tmp_path, spec, expected, word):
    save(tmp_path / "g.mask", SOUND_GADGET)
    assert maskc("compile", "g.mask", "--out", "out").status == 0
    before = content(tmp_path / "out")
    assert b"UNPROVEN" not in before["g.h"]
    save(tmp_path / "g.mask", spec)
    status, _, err = maskc("compile", "g.mask", "--out", "out")
    assert (status, content(tmp_path / "out")) == (expected, before)
    assert err.startswith("g.mask:")
    assert f"({word})" in err
    with pytest.raises(api.Unproven, match=word):
        api.build("g.mask").files()
    assert maskc("compile", "g.mask", "--out", "out", "--allow-unproven").status == 0
    assert "UNPROVEN: built with --allow-unproven" in (tmp_path / "out/g.h").read_text()
    found = report(tmp_path / "out/g.json")
    assert (found["status"], found["allow_unproven"]) == (word, True)


def test_check_finds_stale_edited_missing_and_left_over_files(tmp_path):
    spec = save(tmp_path / "p.mask", PRODUCT)

    def check(*flags):
        before = content(tmp_path / "out")
        status, _, err = maskc("compile", spec, "--out", "out", "--check", *flags)
        assert content(tmp_path / "out") == before
        assert status == (1 if err else 0)
        return err

    maskc("compile", "p.mask", "--out", "out")
    assert check() == ""
    assert "p.h is stale" in check("--order", "2")
    assert "p.c is left over" in check("--target", "m4")
    assert "p.S is missing" in check("--target", "m4")
    save(spec, PRODUCT.replace("x ^ y", "~y"))
    assert "p.c is stale" in check()
    save(spec, PRODUCT)
    save(tmp_path / "out/maskc.c", "")
    assert "maskc.c is stale or was edited" in check()


def test_a_build_for_another_target_removes_only_its_own_old_files(tmp_path):
    save(tmp_path / "p.mask", PRODUCT)
    save(tmp_path / "tag.mask", TAG)
    api.build("p.mask").write("out")
    others = api.build("tag.mask").write("out")
    ours = api.build("p.mask", api.Options(target=api.Target.M4)).write("out")
    assert "p.c" not in ours
    assert set(content(tmp_path / "out")) == {*ours, *others}


@pytest.mark.parametrize("target", ["c", pytest.param("m4", marks=pytest.mark.slow)])
def test_the_same_input_gives_the_same_bytes(tmp_path, target):
    save(tmp_path / "a/t.mask", TAG)
    (tmp_path / "é b").mkdir()
    (tmp_path / "é b/t.mask").write_bytes(TAG.replace("\n", "\r\n").encode("utf-8-sig"))
    maskc("compile", "a/t.mask", "--target", target, "--out", "one")
    command = [sys.executable, "-m", "maskc.cli", "compile", tmp_path / "é b/t.mask", "-q"]
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    subprocess.run([*command, "--target", target, "--out", "two"], env=environment, check=True)
    assert content(tmp_path / "one") == content(tmp_path / "two")


def test_make_rebuilds_when_a_used_module_changes(tmp_path):
    part = save(tmp_path / "my #1 $pecs/part.mask", "fn both(x: u8, y: u8) -> u8 { return x & y; }")
    spec = save(
        part.with_name("p.mask"), "use part;\n" + PRODUCT.replace("x ^ y", "part.both(x, y)")
    )
    assert maskc("compile", spec, "--out", "out", "--depfile", "p.d").status == 0
    save(tmp_path / "Makefile", "out/p.h:\n\ttrue\ninclude p.d\n")
    later = (tmp_path / "out/p.h").stat().st_mtime + 3600
    os.utime(tmp_path / "out/p.h", (later, later))
    assert subprocess.run(["make", "-q"], capture_output=True).returncode == 0
    os.utime(part, (later + 1, later + 1))
    assert subprocess.run(["make", "-q"], capture_output=True).returncode == 1


def test_bad_input_and_bad_folders(tmp_path):
    save(tmp_path / "p.mask", PRODUCT)
    save(tmp_path / "empty.mask", "")
    assert maskc("compile", "p.mask", "--out", "p.mask/out")[::2] == (
        2,
        "error: cannot write to p.mask/out: Not a directory\n"
        "  help: choose a folder that is writable\n",
    )
    assert "exports nothing" in maskc("compile", "empty.mask", "--out", "out").err
    assert not (tmp_path / "out").exists()


def test_the_api_hardens_assembly_by_default():
    assert api.Options(target=api.Target.M4).leakage is api.Leakage.PIPELINE
    assert api.Options().leakage is api.Leakage.VALUE
