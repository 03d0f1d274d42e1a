"""Imports run one way. Above all, no checker can share logic with the code that it checks."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ("compiler.ir", "compiler.options")
TOOLS = (*SHARED, "compiler.passes.analysis", "compiler.passes.rewriting")
MAY_IMPORT = {
    "compiler.ir": SHARED,
    "compiler.frontend": (*SHARED, "specs"),
    "compiler.passes.analysis": SHARED,
    "compiler.passes.rewriting": TOOLS,
    "compiler.passes.optimise": TOOLS,
    "compiler.passes.sharings": (*TOOLS, "compiler.passes.library"),
    "compiler.passes.lookups": (*TOOLS, "compiler.passes.library"),
    "compiler.passes.slices": (*TOOLS, "compiler.passes.lookups"),
    "compiler.passes.bitslice": (*TOOLS, "compiler.passes.lookups"),
    "compiler.passes.gates": (*TOOLS, "compiler.passes.library", "compiler.passes.sharings"),
    "compiler.passes.refreshes": (*TOOLS, "compiler.passes.library"),
    "compiler.passes.expand": TOOLS,
    "compiler.passes.legalise": TOOLS,
    "compiler.backends": (*SHARED, "runtime"),
    "verify": SHARED,
}


def imported(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape this test"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def forbidden(package, source):
    allowed = tuple(f"maskc.{name}." for name in (package, *MAY_IMPORT[package]))
    ours = (name for name in imported(source) if name.startswith("maskc."))
    return [name for name in ours if not f"{name}.".startswith(allowed)]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_those_below_it(package):
    files = list(ROOT.joinpath(*package.split(".")).rglob("*.py"))
    found = {file.name: forbidden(package, file.read_text("utf-8")) for file in files}
    assert files and {name: names for name, names in found.items() if names} == {}


def test_a_checker_that_imports_a_pass_is_caught():
    source = "def f():\n    from maskc.compiler.passes import pipeline"
    assert forbidden("verify", source) == ["maskc.compiler.passes.pipeline"]
