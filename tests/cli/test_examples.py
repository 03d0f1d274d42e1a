"""The commands in examples/ci work as they are written."""

import shlex
from pathlib import Path

import pytest
import yaml

from tests.support.commands import LEAKY_GADGET, PRODUCT, maskc, save

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
