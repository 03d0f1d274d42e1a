"""Odd names and interruptions, through the whole program."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from maskc.cli.commands import compile as command
from tests.support.commands import PRODUCT, maskc, save

NOBODY = 65534
KEYWORDS = """\
struct class { double: secret u8, r1: public u8 }
const lr: [u8; 5] = [1, 2, 3, 4, 5];
fn memcpy(sp: u8, char: u8) -> u8 { let (auto, pc) = (sp & char, sp); return auto ^ pc; }
export fn switch(register: secret u8, r0: inout class, rng: public u8, result: secret u8)
    -> secret u8
{
    var NULL = [memcpy(register, result); 2];
    r0.double += lr[rng];
    return NULL[r0.r1];
}
"""


@pytest.mark.parametrize("target", ["c", "m4"])
@pytest.mark.parametrize("name", ["r0.mask", '2 é\'s "spec" *$(x)#;.v2.mask'])
def test_keywords_and_registers_as_names_in_a_file_of_any_name(tmp_path, name, target):
    spec = save(tmp_path / "a folder */" / name, KEYWORDS)
    arguments = ("7", "{double: 10, r1: 1}", "2", "5", "--format", "json")
    status, out, err = maskc("run", spec, "switch", *arguments, "--target", target)
    assert (status, out) == (0, '{"the_result": 2, "r0": {"double": 13, "r1": 1}}\n'), err


def test_ctrl_c_leaves_the_old_output(tmp_path):
    spec = save(tmp_path / "p.mask", PRODUCT)
    maskc("compile", spec, "--out", tmp_path / "out")
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    script = """
import os, signal, sys
from maskc.cli.main import main
from maskc.compiler import backends
backends.emit = lambda *_: os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main(["compile", "p.mask", "--order", "2", "--out", "out"]))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, b"interrupted\n")
    assert before == {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}


@contextmanager
def without_root():
    """Root may write anywhere."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_folder_that_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "install", without_root()(command.install))
    (out := tmp_path / "out").mkdir(mode=0o555)
    status, _, err = maskc("compile", save(tmp_path / "p.mask", PRODUCT), "--out", out)
    assert (status, "Permission denied" in err, list(out.iterdir())) == (2, True, [])
