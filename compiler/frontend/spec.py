"""Loads a spec: its assertions, its exports and its `check` lines."""

from dataclasses import dataclass
from pathlib import Path

from maskc.compiler.frontend import overruns, unused
from maskc.compiler.frontend.diagnostics import Collector
from maskc.compiler.frontend.elaborate.walker import WALKER
from maskc.compiler.frontend.library import Library
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import constants, names
from maskc.compiler.frontend.resolve.frames import Frame, Session, Signature
from maskc.compiler.frontend.resolve.loader import Loader, override
from maskc.compiler.frontend.resolve.modules import Definition, Module
from maskc.compiler.frontend.resolve.type_syntax import generic_value
from maskc.compiler.frontend.specialise import exports, gadgets, instances, signatures
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.options import Options

_MAX_FAILURE_NAMES = 200
"""So that each status is an immediate of one instruction."""


@dataclass(frozen=True)
class Spec:
    program: ir.Program
    sources: list[Path]
    """The files that were read."""
    checks: list[ir.Gadget]
    """Each `check` line, and each leaf without generics, of the spec's own module."""
    library: Library
    gadgets: dict[str, Location]
    """Every gadget that the spec's own module defines."""


def load(spec: str, options: Options) -> Spec:
    """`spec` is a path, or a shipped module's name."""
    session = Session(options, WALKER)
    root, modules = read(session, Loader(options.include), spec)
    exported, checks = elaborate(session, root, tests=False)
    notes = dict.fromkeys(note for module in [root, *modules] for note in module.syntax.notes)
    program = ir.Program(root.name, options.order, exported, tuple(notes), session.failures)
    files = dict.fromkeys(module.file for module in [root, *modules])
    defined = {item.name: item.at for item in root.syntax.items if isinstance(item, ast.Gadget)}
    return Spec(program, list(files), checks, Library(session), defined)


def elaborate(
    session: Session, root: Module, tests: bool
) -> tuple[list[ir.Export], list[ir.Gadget]]:
    """The exports and the `check`s, or all the errors that do not follow from each other."""
    errors, exported, checks = Collector(), list[ir.Export](), list[ir.Gadget]()
    with session.task():
        for item in root.syntax.items:
            with errors.catching():
                if isinstance(item, ast.Function) and item.exported:
                    exported.append(exports.export(session, root, item))
                elif isinstance(item, ast.Test) and tests:
                    instances.test(session, root, item)
                elif signature := _to_check(session, root, item):
                    checks.append(gadgets.leaf(session, signature))
        overruns.refuse((export.function for export in exported), errors)
        if not root.shipped or session.index:
            unused.check(session.context(), root, errors)
    errors.finish()
    return exported, list(dict.fromkeys(checks))


def read(session: Session, loader: Loader, spec: str) -> tuple[Module, list[Module]]:
    """The spec's own module, and all that are loaded with it."""
    with session.task():
        root, modules = loader.spec(spec), loader.loaded
        override(root, modules, session.options.defines)
        session.exports = {
            i for i in root.syntax.items if isinstance(i, ast.Function) and i.exported
        }
        session.failures = _failure_names([root, *modules])
        for module in modules:
            unused.refuse_endless_types(module)
        _check_constants(session, modules)
    return root, modules


def _failure_names(modules: list[Module]) -> tuple[str, ...]:
    """In the order of the text, so that no option changes a status."""
    found: dict[str, ast.Jump] = {}
    for module in modules:
        for jump in module.syntax.named_failures:
            found.setdefault(jump.status, jump)
            if len(found) > _MAX_FAILURE_NAMES:
                message = f"`fail` has more than {_MAX_FAILURE_NAMES} names"
                raise InputError(message, jump.at, "let related failures share a name")
    return tuple(found)


def _check_constants(session: Session, modules: list[Module]) -> None:
    """Assertions, and the constants that have been overridden, whether they are used or not."""
    context = session.context()
    for module in modules:
        for item in module.syntax.items:
            if isinstance(item, ast.Assert):
                constants.check_assertion(Frame(context, module, item.at), item)
            elif isinstance(item, ast.Constant) and module.members[item.name].node is not item:
                constants.global_constant(context, module.members[item.name], item)


def _to_check(session: Session, module: Module, item: ast.Node) -> Signature | None:
    if isinstance(item, ast.Gadget) and item.claim and not item.generics:
        return signatures.given(session.context(), module, item, (), item.at)
    if isinstance(item, ast.Check):
        return _checked(Frame(session.context(), module, item.at), item.gadget)
    return None


def _checked(frame: Frame, node: ast.Node) -> Signature:
    path, args = (node.base, node.args) if isinstance(node, ast.Generic) else (node, ())
    meaning = names.find(frame, path)
    if meaning is None and isinstance(path, ast.Name):
        raise names.unknown(frame, path, "gadget")
    if not (
        isinstance(meaning, Definition)
        and isinstance(meaning.node, ast.Gadget)
        and meaning.node.claim
    ):
        hint = "functions and share-wise gadgets are checked where an export uses them"
        raise InputError("`check` takes a leaf gadget", node.at, hint)
    generics = [generic_value(frame, arg) for arg in args]
    return signatures.given(frame.context, meaning.module, meaning.node, generics, node.at)
