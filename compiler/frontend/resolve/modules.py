"""A module, and the items that a path names in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from maskc.compiler.frontend import sources
from maskc.compiler.frontend.parse import syntax as ast


@dataclass(eq=False)
class Module:
    file: Path
    shipped: bool
    """It lies in maskc's own folder."""
    original: str | None
    """The shipped file that has this very text, wherever this one lies."""
    syntax: ast.File
    members: dict[str, Definition] = field(default_factory=dict)
    imports: dict[str, Module] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.file.stem

    @property
    def fixed(self) -> bool:
        """The citations of the gadget library cover its text with its own constants only."""
        return self.shipped and self.file.resolve().parent == sources.SHIPPED / "gadgets"

    def is_shipped_text(self) -> bool:
        """With all that it uses, and with the gadget library's own constants."""
        seen, pending = {self}, [self]
        while pending:
            module = pending.pop()
            changed = any(d.node not in module.syntax.items for d in module.members.values())
            if not module.original or (changed and module.original.startswith("gadgets/")):
                return False
            pending += set(module.imports.values()) - seen
            seen.update(pending)
        return True

    def citation(self, node: ast.Function) -> str:
        return node.cites if node.cites and self.is_shipped_text() else ""


@dataclass(frozen=True)
class Definition:
    module: Module
    node: ast.Declaration
    giver: Module | None = None
    """For a constant set by `use ... with`, the module in which its value is written."""


def function_named(module: Module, node: ast.Node) -> ast.Function | None:
    """The function that a call names. Variables never hide one."""
    definition = definition_named(module, node)
    return definition.node if definition and isinstance(definition.node, ast.Function) else None


def definition_named(module: Module, node: ast.Node) -> Definition | None:
    path: list[str] = []
    while isinstance(node, ast.Member):
        path.insert(0, node.name)
        node = node.base
    if not isinstance(node, ast.Name):
        return None
    *aliases, name = node.text, *path
    for alias in aliases:
        if alias not in module.imports:
            return None
        module = module.imports[alias]
    return module.members.get(name)
