"""Imports run one way. Above all, no checker can share logic with the code that it checks."""

import ast
from pathlib import Path

import networkx as nx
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
    found = {file: forbidden(package, file.read_text("utf-8")) for file in files}
    assert files and {name: names for name, names in found.items() if names} == {}


def test_a_checker_that_imports_a_pass_is_caught():
    source = "def f():\n    from maskc.compiler.passes import pipeline"
    assert forbidden("verify", source) == ["maskc.compiler.passes.pipeline"]


# What a passing proof rests on, beside the front end. Trials only ever say `tested`.
TRUSTED = (
    *SHARED,
    *(f"verify.{name}" for name in ("c", "composition", "equivalence", "leaf", "lowering")),
    *(f"verify.{name}" for name in ("machine", "masking", "proof", "terms", "isa")),
    *(f"verify.{name}" for name in ("stages", "straighten", "executor")),
    *(f"verify.execution.{name}" for name in ("image", "toolchain")),
)
TRIALS = ("verify.masking.trials", "verify.equivalence.trials")
APART = (*TRIALS, "verify.proof.maskverif", "compiler.ir.printer")
MOST_TRUSTED_LINES = 15_350


def within(name, modules):
    return f"{name}.".startswith(tuple(f"{module}." for module in modules))


def trusted_base():
    files = (file for folder in ("compiler", "verify") for file in (ROOT / folder).rglob("*.py"))
    named = {".".join(file.relative_to(ROOT).with_suffix("").parts): file for file in files}
    return {
        name: file.read_text("utf-8")
        for name, file in named.items()
        if within(name, TRUSTED) and not within(name, APART)
    }


def test_the_trusted_base_imports_nothing_else():
    strays = {
        (module, name)
        for module, source in trusted_base().items()
        for name in (full.removeprefix("maskc.") for full in imported(source) if "maskc." in full)
        if not within(name, TRIALS) and (not within(name, TRUSTED) or within(name, APART))
    }
    assert strays == set()


def test_the_trusted_base_stays_small():
    assert sum(source.count("\n") for source in trusted_base().values()) <= MOST_TRUSTED_LINES


def test_imports_have_no_circle():
    files = (
        file for folder in ("cli", "compiler", "verify") for file in (ROOT / folder).rglob("*.py")
    )
    paths = {file.relative_to(ROOT).with_suffix(""): file for file in files}
    modules = {".".join(("maskc", *p.parts)).removesuffix(".__init__"): f for p, f in paths.items()}
    graph = nx.DiGraph(
        (module, name if name in modules else name.rpartition(".")[0])
        for module, file in modules.items()
        for name in imported(file.read_text("utf-8"))
    )
    assert [group for group in nx.strongly_connected_components(graph) if len(group) > 1] == []
