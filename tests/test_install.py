"""The package works when it is installed, away from the checkout."""

import configparser
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SETUP = configparser.ConfigParser()
SETUP.read(ROOT / "setup.cfg")
FOLDERS = [line.split()[-1] for line in SETUP["options"]["package_dir"].strip().splitlines()]


def source_files():
    files = (file for folder in FOLDERS for file in (ROOT / folder).rglob("*"))
    return {f.relative_to(ROOT) for f in files if f.is_file() and "__pycache__" not in f.parts}


def test_setup_lists_every_package():
    folders = {file.parent for file in source_files() if file.suffix == ".py"}
    assert set(SETUP["options"]["packages"].split()) == {
        ".".join(("maskc", *folder.parts)) for folder in folders
    }


def shell(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900
    )


def succeeds(*command, cwd):
    done = shell(*command, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def repository(tmp_path):
    """A commit of the sources as they are now."""
    copy = tmp_path / "repository"
    for file in [*source_files(), "setup.cfg", "pyproject.toml", "README.md"]:
        (copy / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, copy / file)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (("init",), ("add", "."), (*identity, "commit", "-m", "Sources")):
        succeeds("git", *step, cwd=copy)
    return copy


@pytest.mark.slow
def test_a_wheel_from_a_git_url_holds_everything_and_needs_no_extra(repository, tmp_path):
    succeeds(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    pip, maskc = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/maskc"
    succeeds(pip, "wheel", "--no-deps", f"git+{repository.as_uri()}", cwd=tmp_path)
    shutil.rmtree(repository)
    (wheel,) = tmp_path.glob("maskc-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {f"maskc/{file.as_posix()}" for file in source_files()} <= set(archive.namelist())

    succeeds(pip, "install", "--no-compile", wheel, cwd=tmp_path)
    assert SETUP["metadata"]["version"] in succeeds(maskc, "--version", cwd=tmp_path)
    succeeds(maskc, "verify", "arx.ksa", cwd=tmp_path)
    succeeds(maskc, "explain", "arx.ksa", "add", cwd=tmp_path)
    added = succeeds(maskc, "run", "arx.ksa", "add", "2", "3", "--target", "plain", cwd=tmp_path)
    assert int(added.split()[0], 0) == 5
    for target in ("c", "m4"):
        arguments = ("compile", "arx.ksa", "--target", target, "--out", target)
        succeeds(maskc, *arguments, cwd=tmp_path)
        succeeds(sys.executable, "-m", "maskc.cli", *arguments, "--check", cwd=tmp_path)
    missing = shell(maskc, "bench", "arx.ksa", cwd=tmp_path)
    assert missing.returncode == 2 and "pip install 'maskc[run]'" in missing.stderr
