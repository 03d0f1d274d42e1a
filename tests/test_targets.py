"""A core is a description. The passes, the commands and the specs read it, and name none."""

import ast
from pathlib import Path

import pytest

from maskc.cli import api
from maskc.compiler import frontend
from maskc.verify.execution.plain import PlainRunner

ROOT = Path(__file__).parent.parent
CORES = [target for target in api.Target if target.core]


def cores_named(source):
    """Examples of commands, in help texts, may spell one."""
    for node in ast.walk(ast.parse(source)):
        text = str(node.value) if isinstance(node, ast.Constant) else ""
        for target in CORES:
            spelled = text == target.value or target.core.name in text
            if spelled or getattr(node, "attr", None) == target.name:
                yield target


@pytest.mark.parametrize("folder", ["cli", "compiler/frontend", "compiler/passes"])
def test_no_pass_and_no_command_names_a_core(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files and [f for f in files if any(cores_named(f.read_text("utf-8")))] == []


@pytest.mark.parametrize("source", ["t is Target.M4", "t.value == 'm4'", "f'a Cortex-M4 {t}'"])
def test_naming_one_is_caught(source):
    assert list(cores_named(source)) == [api.Target.M4]


@pytest.mark.parametrize(("target", "expected"), [("c", [64, 16, 0]), ("m4", [32, 14, 1])])
def test_a_spec_asks_for_what_it_needs_by_name(tmp_path, target, expected):
    path = tmp_path / "asks.mask"
    path.write_text(
        "const SMALL = if SCARCE_MEMORY { 1 } else { 0 };\n"
        "export fn f() -> public [u8; 3] { return [WORD_BITS, REGISTERS, SMALL]; }\n"
    )
    program = frontend.load(str(path), api.Options(0, api.Target(target))).program
    assert PlainRunner(program, 0).call("f").results == [expected]
