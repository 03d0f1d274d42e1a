"""What an editor asks about a spec: its errors, and what the name at a place is."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise, takewhile
from operator import is_not
from pathlib import Path

from maskc.compiler.frontend import spec
from maskc.compiler.frontend.diagnostics import each
from maskc.compiler.frontend.draft.hooks import Hooks
from maskc.compiler.frontend.elaborate import builtins
from maskc.compiler.frontend.elaborate.walker import WALKER
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Session
from maskc.compiler.frontend.resolve.index import Index
from maskc.compiler.frontend.resolve.loader import Loader
from maskc.compiler.frontend.resolve.modules import Module, definition_named
from maskc.compiler.frontend.secrecy.refusals import explained
from maskc.compiler.frontend.sources import display_path
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.options import Options


class Analysis:
    """Lines and columns count from 1. `module` is None if the file does not load."""

    def __init__(self, file: Path, options: Options, unsaved: Mapping[Path, str]) -> None:
        session, loader = (
            Session(options, WALKER, Hooks(outside=False)),
            Loader(options.include, unsaved),
        )
        session.index = self._index = Index()
        self.errors: tuple[InputError, ...] = ()
        try:
            root, _ = spec.read(session, loader, str(file))
            spec.elaborate(session, root, tests=True)
        except InputError as error:
            self.errors = tuple(each(error))
        self.module = next((module for module in loader.loaded if module.file == file), None)

    def definition(self, line: int, column: int) -> Location | None:
        path = self._path(line, column)
        if not self.module or not path:
            return None
        if isinstance(name := path[-1], ast.Name):
            if local := dict(_bindings(path)).get(name.text):
                return local
            if used := self.module.imports.get(name.text):
                return Location(display_path(used.file), 1, 1)
        found = definition_named(self.module, name)
        return found.node.at if found else None

    def hover(self, line: int, column: int) -> str:
        """The type and secrecy, over all instances of the function, and why a secret is one."""
        path = self._path(line, column)
        entry = self._index.entries.get(path[-1].at) if path else None
        if not entry:
            return ""
        kinds = ["public"] * entry.public + ["secret"] * bool(entry.secret)
        lines = [f"{' or '.join(kinds)} {' or '.join(map(str, entry.types))}".strip()]
        if len(entry.numbers) == 1 and None not in entry.numbers:
            lines[0] += f" = {next(iter(entry.numbers))}"
        for fields, cause in entry.secret.items():
            lines += [f"its field `{'.'.join(fields)}` is secret"] if fields else []
            notes = explained(InputError(""), cause).notes
            lines += [f"{Path(at.path).name}:{at.line}: {text}" for at, text in notes]
        return "\n".join(lines)

    def completions(self, line: int, alias: str) -> list[str]:
        """The names that may be meant on this line, or those of the module before the dot."""
        if not self.module:
            return []
        if alias:
            used = self.module.imports.get(alias)
            return sorted(used.members if used else _fields(self.module))
        above = [item for item in self.module.syntax.items if item.at.line <= line][-1:]
        nodes = (n for item in above for n in ast.descendants(item) if n.at.line <= line)
        local = (name for node in nodes for name, _ in _bound(node))
        return sorted({*local, *self.module.members, *self.module.imports, *builtins.NAMES})

    def _path(self, line: int, column: int) -> list[ast.Node]:
        """From an item down to the name at this place."""
        pending = [[item] for item in self.module.syntax.items] if self.module else []
        while pending:
            path = pending.pop()
            at = path[-1].at
            named = isinstance(path[-1], ast.Name | ast.Member | ast.Parameter)
            if named and at.line == line and 0 <= column - at.column <= at.length:
                return path
            pending += [[*path, child] for child in ast.children(path[-1])]
        return []


def _bound(node: ast.Node) -> Iterator[tuple[str, Location]]:
    match node:
        case ast.Let():
            names = ast.descendants(node.pattern)
            yield from ((name.text, name.at) for name in names if isinstance(name, ast.Name))
        case ast.For() | ast.Comprehension():
            yield node.counter, node.at
        case ast.Template():
            yield from ((name, node.at) for name in node.generics)
            params = node.params if isinstance(node, ast.Function) else ()
            yield from ((param.name, param.at) for param in params)


def _bindings(path: list[ast.Node]) -> Iterator[tuple[str, Location]]:
    """Those in scope at the end of the path, outermost first."""
    for outer, inner in pairwise(path):
        if isinstance(outer, ast.Block):
            before = takewhile(partial(is_not, inner), outer.statements)
            yield from (pair for s in before if isinstance(s, ast.Let) for pair in _bound(s))
        elif not isinstance(outer, ast.Let) or inner is outer.pattern:
            yield from _bound(outer)


def _fields(module: Module) -> set[str]:
    items = (item for m in (module, *module.imports.values()) for item in m.syntax.items)
    return {field.name for item in items if isinstance(item, ast.Struct) for field in item.fields}
