"""Finds and parses a spec and the modules that it uses."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from maskc.compiler.frontend import limits, sources
from maskc.compiler.frontend.diagnostics import suggestion
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.parse.parser import parse_expression, parse_file
from maskc.compiler.frontend.resolve.modules import Definition, Module
from maskc.compiler.ir.source import InputError


class Loader:
    def __init__(self, include: tuple[Path, ...], unsaved: Mapping[Path, str] = {}) -> None:
        """`unsaved` has the text that an editor holds for a file."""
        self._unsaved = unsaved
        self.loaded: list[Module] = []
        """Each after the modules that it uses."""
        self._shared: dict[Path, Module] = {}
        self._folders = list(include)
        self._loading: list[Path] = []

    def spec(self, spec: str) -> Module:
        """`spec` is a path, or a shipped module's name."""
        if os.path.isfile(spec) or Path(spec) in self._unsaved:
            self._folders.insert(0, Path(spec).parent)
            return self._load(Path(spec))
        if os.path.isdir(spec) and spec not in sources.shipped_names():
            raise InputError(f"{spec} is a folder", hint=f"name a {sources.SUFFIX} file in it")
        return self.shipped(spec)

    def shipped(self, name: str) -> Module:
        path = tuple(name.split("."))
        if all(map(str.isidentifier, path)) and (file := _find(path, [sources.SHIPPED])):
            return self._load(file)
        otherwise = "give the path of a .mask file, or a name such as `falcon.fpr`"
        hint = _shipped_instead(name, otherwise)
        raise InputError(f"there is no file or shipped module `{name}`", hint=hint)

    def _load(self, file: Path) -> Module:
        if file.resolve() not in self._shared:
            self._shared[file.resolve()] = self._instance(file)
        return self._shared[file.resolve()]

    def _instance(self, file: Path) -> Module:
        path = sources.display_path(file)
        text = self._unsaved.get(file.resolve())
        text = sources.source_text(path) if text is None else text
        module = Module(
            file, sources.is_shipped(file), sources.original(text), parse_file(path, text)
        )
        tests: dict[str, ast.Test] = {}
        self._loading.append(file.resolve())
        try:
            for item in module.syntax.items:
                if isinstance(item, ast.Declaration):
                    self._declare(module, item)
                elif isinstance(item, ast.Test) and tests.setdefault(item.name, item) is not item:
                    raise InputError(f"two tests are called `{item.name}`", item.at, "rename one")
        finally:
            self._loading.pop()
        self.loaded.append(module)
        return module

    def _declare(self, module: Module, item: ast.Declaration) -> None:
        if isinstance(item, ast.Use):
            used = self._import(module, item)
            if module.imports.setdefault(item.name, used) is not used:
                hint = f"give one another name: `use {'.'.join(item.path)} as other;`"
                raise InputError(f"two modules are called `{item.name}`", item.at, hint)
        elif earlier := module.members.get(item.name):
            notes = ((earlier.node.at, "it was first defined here"),)
            raise InputError(f"`{item.name}` is defined twice", item.at, "rename one", notes)
        else:
            module.members[item.name] = Definition(module, item)

    def _import(self, module: Module, use: ast.Use) -> Module:
        # A user's file never stands in for part of a shipped module.
        own = [module.file.parent, *self._folders]
        folders = [*([module.file.resolve().parent] if module.shipped else own), sources.SHIPPED]
        name, file = ".".join(use.path), _find(use.path, folders)
        if file is None:
            otherwise = f"put {'/'.join(use.path)}.mask beside the spec, or in a folder given by -I"
            hint = _shipped_instead(name, otherwise)
            raise InputError(f"cannot find the module `{name}`", use.at, hint)
        if file.resolve() in self._loading:
            cycle = [*self._loading[self._loading.index(file.resolve()) :], file]
            message = f"modules use each other in a cycle: {' -> '.join(f.stem for f in cycle)}"
            raise InputError(message, use.at, "move what they share into a module of its own")
        if len(self._loading) >= limits.NESTING:
            message = f"modules use each other more than {limits.NESTING} deep"
            raise InputError(message, use.at, "merge some of them")
        if len(self.loaded) >= limits.MODULES:
            message = f"this spec has more than {limits.MODULES} modules"
            raise InputError(message, use.at, "merge some of them")
        if not use.settings:
            return self._load(file)
        return _configured(self._instance(file), use, module)


def _shipped_instead(name: str, otherwise: str) -> str:
    shipped = sources.shipped_names()
    whole = next((other for other in shipped if other.endswith(f".{name}")), name)
    return suggestion(whole, shipped, otherwise)


def _configured(module: Module, use: ast.Use, giver: Module) -> Module:
    if module.fixed:
        message = f"the constants of the gadget library's `{module.name}` cannot be set"
        raise InputError(message, use.at, "copy the gadget into a module of your own")
    constants = _constants(module)
    for setting in use.settings:
        if setting.name not in constants:
            hint = suggestion(setting.name, constants, "`with` sets a `const` of the module")
            message = f"the module `{module.name}` has no constant `{setting.name}`"
            raise InputError(message, setting.at, hint)
        node = replace(constants[setting.name], value=setting.content)
        module.members[setting.name] = Definition(module, node, giver)
    return module


def _constants(module: Module) -> dict[str, ast.Constant]:
    nodes = (definition.node for definition in module.members.values())
    return {node.name: node for node in nodes if isinstance(node, ast.Constant)}


def _find(path: tuple[str, ...], folders: list[Path]) -> Path | None:
    files = (folder.joinpath(*path).with_suffix(sources.SUFFIX) for folder in folders)
    return next((file for file in files if os.path.isfile(file)), None)


def override(spec: Module, modules: list[Module], defines: dict[str, str]) -> None:
    """Applies `-D`: to the spec's own constant, or else to each module's of that name."""
    constants = [(m, node) for m in modules if not m.fixed for node in _constants(m).values()]
    for name, text in defines.items():
        found = [(m, node) for m, node in constants if name in (node.name, f"{m.name}.{node.name}")]
        if not found:
            names = {node.name for _, node in constants}
            hint = suggestion(name, names, "-D overrides a `const` that the spec declares")
            raise InputError(f"-D {name}: there is no constant `{name}`", hint=hint)
        value = parse_expression(f"<-D {name}>", text)
        for module, node in [pair for pair in found if pair[0] is spec] or found:
            module.members[node.name] = Definition(module, replace(node, value=value))
