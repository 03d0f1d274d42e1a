import shlex
import subprocess
import sys
from importlib import import_module

import pytest

from maskc.cli.commands import compile as compile_command
from maskc.cli.main import COMMANDS
from tests.support.commands import PRODUCT, maskc, save


def test_version():
    status, out, _ = maskc("--version")
    assert (status, out.split()[0]) == (0, "maskc")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_that_parse(name, monkeypatch):
    status, out, _ = maskc(name, "--help")
    assert status == 0
    command = import_module(f"maskc.cli.commands.{name}")
    monkeypatch.setattr(command, "execute", lambda args: 0)
    examples = [line for line in out.splitlines() if line.startswith(f"  maskc {name}")]
    assert examples
    for example in examples:
        words = shlex.split(example.split(" | ")[0].split(" > ")[0], comments=True)
        assert maskc(*words[1:]).status == 0, example


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "required: COMMAND"),
        (["frobnicate"], "invalid choice"),
        (["compile", "falcon.fpr", "--order", "32"], "from 0 to 31"),
        (["compile", "falcon.fpr", "--order", "-1"], "from 0 to 31"),
        (["compile", "falcon.fpr", "-D", "K"], "NAME=VALUE"),
        (["compile", "falcon.fpr", "--leakage", "transition"], "add --target m4"),
        (["compile", "falcon.frp"], "did you mean `falcon.fpr`"),
        (["verify", "falcon.fpr", "--timeout", "nan"], "positive number"),
        (["verify", "falcon.fpr", "--jobs", "0"], "at least 1"),
        (["verify", "falcon.fpr", "--order", "0"], "unmasked"),
        (["verify", "falcon.fpr", "--elf", "a.elf"], "add --target m4"),
    ],
)
def test_bad_usage(args, message):
    status, _, err = maskc(*args)
    assert status == 2
    assert message in err


@pytest.mark.parametrize(
    ("error", "expected", "message"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (KeyError("oops"), 70, "internal error: KeyError: 'oops'"),
        (RecursionError(), 70, "a bug in maskc"),
        (MemoryError(), 3, "out of memory"),
        (PermissionError(13, "Permission denied", "out"), 2, "error: out: Permission denied"),
        (ModuleNotFoundError(name="unicorn.arm_const"), 2, "pip install 'maskc[run]'"),
        (ModuleNotFoundError(name="dask"), 2, "pip install 'maskc[cluster]'"),
    ],
)
def test_no_failure_is_a_traceback(monkeypatch, error, expected, message):
    def execute(args):
        raise error

    monkeypatch.delenv("MASKC_TRACEBACK", raising=False)
    monkeypatch.setattr(compile_command, "execute", execute)
    status, _, err = maskc("compile", "any.mask")
    assert status == expected
    assert message in err
    assert "Traceback" not in err


def test_compile_verify_and_explain_need_no_extra(tmp_path):
    script = """
import sys
from maskc.cli.extras import EXTRAS
sys.modules.update((name, None) for names in EXTRAS.values() for name in names)
from maskc.cli.main import main
assert main(["compile", "p.mask", "--target", "m4"]) == 0
assert main(["verify", "p.mask"]) == 0
assert main(["explain", "p.mask", "product"]) == 0
assert main(["verify", "p.mask", "--target", "m4"]) == 0
assert main(["bench", "p.mask"]) == 2
"""
    save(tmp_path / "p.mask", PRODUCT)
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"Cycles need the emulator: pip install 'maskc[run]'" in done.stdout
    assert b"pip install 'maskc[run]'" in done.stderr
