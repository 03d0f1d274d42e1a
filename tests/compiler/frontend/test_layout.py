"""Imports run one way, although the language is recursive."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

from maskc.compiler import frontend

ROOT = Path(frontend.__file__).parent
PACKAGES = ["parse", "draft", "secrecy", "resolve", "specialise", "elaborate"]


def imported(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(frontend.__name__):
            base = ROOT.joinpath(*node.module.split(".")[3:])
            paths = [base / alias.name for alias in node.names] if base.is_dir() else [base]
            yield from (path.with_suffix(".py") for path in paths)


def test_no_file_imports_itself_or_a_later_package():
    graph = {file: set(imported(file)) for file in ROOT.rglob("*.py")}
    assert set(TopologicalSorter(graph).static_order()) == set(graph)
    for position, package in enumerate(PACKAGES):
        reached = {
            used.parent.name for file in (ROOT / package).glob("*.py") for used in graph[file]
        }
        assert reached <= {ROOT.name, *PACKAGES[: position + 1]}
