"""The commands in docs/commands.md and examples/ci work as they are written."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from tests.support.commands import LEAKY_GADGET, PRODUCT, maskc, save

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/commands.md").read_text()


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("command", re.findall(r"^    maskc (.*)", MANUAL, re.MULTILINE))
def test_the_manual(command):
    status, out, err = maskc(*shlex.split(command))
    assert (status, bool(out)) == (0, True), err


def test_the_python_example(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    exec(code, {})
    assert (tmp_path / "out/ksa.h").exists()


def workflow_commands():
    steps = yaml.safe_load((ROOT / "examples/ci/github-actions.yml").read_text())["jobs"]["prove"][
        "steps"
    ]
    return [shlex.split(step["run"]) for step in steps if step.get("run", "").startswith("maskc")]


def hook_commands():
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    entries = {hook["id"]: shlex.split(hook["entry"]) for hook in hooks}
    (repo,) = yaml.safe_load((ROOT / "examples/ci/pre-commit-config.yaml").read_text())["repos"]
    return [entries[hook["id"]] + hook["args"] for hook in repo["hooks"]]


@pytest.mark.parametrize("commands", [workflow_commands, hook_commands])
def test_ci_passes_until_the_spec_changes(tmp_path, commands):
    spec = save(tmp_path / "specs/cipher.mask", PRODUCT)
    maskc("compile", spec, "--order", "2", "--target", "m4", "--out", "generated")
    assert [maskc(*words[1:]).status for words in commands()] == [0, 0]
    save(spec, LEAKY_GADGET)
    assert [maskc(*words[1:]).status for words in commands()] == [1, 1]
