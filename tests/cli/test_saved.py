"""Keys from `run`: where their randomness comes from, who may read them, and what opens them.

maskc 0.1.0 wrote the files in data/release; each name gives the target and the order.
"""

import hashlib
import json
import os
from pathlib import Path

import pytest

from maskc.cli import api, values
from maskc.cli.saved import Structs
from maskc.compiler import frontend
from maskc.verify.execution import marshal
from maskc.verify.execution.plain import PlainRunner
from tests.support.commands import maskc, save

RELEASE = Path(__file__).parent / "data/release"
MIXED = (RELEASE / "mixed.mask").read_text()
TOUCHED = {
    "tag": 8,
    "bytes": [1, 2, 3],
    "sum": 0xBEEF,
    "wide": 1 << 99,
    "small": -5,
    "long": 0x0123456789ABCDEF,
    "inner.flag": 1,
    "inner.count": 513,
    "residues": [[1, 2, 3], [3326, 3327, 3328]],
}
PLAIN = ("--target", "plain")


@pytest.fixture(autouse=True)
def mixed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "mixed.mask", MIXED)
    assert maskc("run", "mixed.mask", "make", 1, *PLAIN, "--save", "0=key").status == 0


def touch(file, *flags, spec="mixed.mask"):
    result = maskc("run", spec, "touch", f"@{file}", "--format", "json", *flags)
    return result.err if result.status == 2 else json.loads(result.out)["key"]


@pytest.mark.parametrize("target", ["plain", "c", "m4"])
def test_a_key_is_new_each_time_unless_a_seed_is_given(tmp_path, target):
    text = "export fn keygen() -> secret [u32; 4] { return random<[u32; 4]>(); }"
    command = ("run", save(tmp_path / "k.mask", text), "keygen", "--target", target)
    one, other, seeded, again = (maskc(*command, *s).out for s in [(), (), *[("--seed", 0)] * 2])
    assert len({one, other, seeded}) == 3 and seeded == again


def test_native_code_draws_every_word_from_the_system(tmp_path, monkeypatch):
    monkeypatch.setattr("random._urandom", bytes)
    text = "export fn keygen() -> secret u64 { return random<u64>() ^ 1; }"
    assert int(maskc("run", save(tmp_path / "k.mask", text), "keygen").out, 0) == 1


def test_only_the_owner_may_read_a_secret(tmp_path):
    text = "export fn f(x: secret u8) -> (secret u8, public u8) { return (x, 1); }"
    save(tmp_path / "secret", "old").chmod(0o644)
    umask = os.umask(0o022)
    try:
        saves = ("--save", "0=secret", "--save", "1=public")
        assert maskc("run", save(tmp_path / "f.mask", text), "f", 1, *PLAIN, *saves).status == 0
    finally:
        os.umask(umask)
    modes = [os.stat(name).st_mode & 0o777 for name in ("key", "secret", "public")]
    assert modes == [0o600, 0o600, 0o644]


def test_if_one_file_cannot_be_saved_none_is():
    before = Path("key").read_bytes()
    saves = ("--save", "0=key", "--save", "0=mixed.mask/key")
    assert maskc("run", "mixed.mask", "make", 2, *PLAIN, *saves).status == 2
    assert Path("key").read_bytes() == before


def test_a_key_is_converted_to_other_shares_and_targets():
    assert touch("key", "--target", "m4", "--order", 2, "--save", "key=three") == TOUCHED
    assert len(json.loads(Path("three").read_text())["members"]["sum"]["shares"]) == 3
    assert touch("three", *PLAIN) == TOUCHED | {"tag": 9}


def test_members_go_by_name_and_the_file_by_its_text(tmp_path):
    moved = MIXED.replace("    tag: public u8,\n", "").replace("2],\n}", "2], tag: public u8 }")
    save(tmp_path / "mixed.mask", moved)
    Path("key").write_bytes(Path("key").read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert touch("key", *PLAIN) == TOUCHED


def test_a_spec_opens_the_keys_of_a_module_that_it_uses(tmp_path):
    text = "use mixed;\nexport fn touch(key: inout mixed.Key) { mixed.touch(key); }"
    assert touch("key", *PLAIN, spec=save(tmp_path / "user.mask", text)) == TOUCHED


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("other", "", "", "Key of `mixed --order 1`, but `key` is a Key of `other`"),
        ("mixed", "Key", "State", "but `key` is a State"),
        ("mixed", "secret i8", "secret i7", "whose `small` is secret i8; here it is secret i7"),
        ("mixed", "long: secret", "long: public", "here it is public u64"),
        ("mixed", "long", "large", "whose `long` is secret u64; here it is absent"),
    ],
)
def test_the_key_of_another_spec_is_refused_by_name(tmp_path, name, old, new, message):
    spec = save(tmp_path / f"{name}.mask", MIXED.replace(old, new))
    assert message in touch("key", *PLAIN, spec=spec)


@pytest.mark.parametrize("flags", [("--order", 3), ("-D", "BITS=9")])
def test_a_key_whose_meaning_depends_on_the_flags_is_refused(tmp_path, flags):
    text = "const BITS = 5;\nconst OTHER = 1;\n" + MIXED.replace("tag: 7", "tag: BITS + SHARES")
    save(tmp_path / "mixed.mask", text)
    assert "the spec makes another with these flags" in touch("key", *PLAIN, *flags)
    assert touch("key", *PLAIN, "-D", "OTHER=2") == TOUCHED


def test_a_damaged_file_is_refused():
    text = Path("key").read_text()
    for damaged in (text[:-30], text.replace('"efbe"', '"ef"'), text.replace("000d", "010d")):
        Path("key").write_text(damaged)
        assert "damaged" in touch("key", *PLAIN)


@pytest.mark.parametrize("name", ["plain", "c.1", "m4.2"])
def test_a_file_of_the_last_release_opens(name):
    target, _, order = name.partition(".")
    assert touch(RELEASE / f"mixed.{name}", "--target", target, "--order", order or 1) == TOUCHED


def test_a_file_of_the_last_release_for_other_shares_names_them():
    assert "right for --order 2" in touch(RELEASE / "mixed.m4.2", *PLAIN)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spec", "file", "target", "shares", "digest"),
    [
        ("kem.mlkem", "mlkem.c.1", "c", 2, "d38d411a23456c39"),
        ("kem.sable", "sable.plain", "c", 1, "b645dd8c6b32af2c"),
        ("falcon.falcon", "falcon.plain", "c", 1, "df3004d870da576e"),
        ("raccoon.raccoon", "raccoon.m4.1", "m4", 2, "76bba84aea920ba3"),
    ],
)
def test_shipped_keys_of_the_last_release_mean_what_they_did(spec, file, target, shares, digest):
    """The digest is of what that release's `export_key` gave."""
    options = api.Options(target=api.Target(target))
    loaded = frontend.load(spec, options)
    runner = PlainRunner(loaded.program)
    (key,) = runner.entry("export_key").parameters
    value = values.parse(key, f"@{RELEASE / file}", Structs(loaded, options, shares))
    plain = marshal.decode(key, marshal.encode(key, value, shares, runner.generator), shares)
    results = runner.call("export_key", plain).results
    assert hashlib.sha256(repr(results).encode()).hexdigest()[:16] == digest
