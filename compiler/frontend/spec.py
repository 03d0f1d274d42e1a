"""Loads a spec: its assertions, its exports and its `check` lines."""

from dataclasses import dataclass
from pathlib import Path

from maskc.compiler.frontend import overruns, unused
from maskc.compiler.frontend.elaborate.walker import WALKER
from maskc.compiler.frontend.library import Library
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve import constants, names
from maskc.compiler.frontend.resolve.frames import Frame, Session, Signature
from maskc.compiler.frontend.resolve.loader import Loader, override
from maskc.compiler.frontend.resolve.modules import Definition, Module
from maskc.compiler.frontend.resolve.type_syntax import generic_value
from maskc.compiler.frontend.specialise import exports, gadgets, signatures
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError
from maskc.compiler.options import Options


@dataclass(frozen=True)
class Spec:
    program: ir.Program
    sources: list[Path]
    """The files that were read."""
    checks: list[ir.Gadget]
    """Each `check` line, and each leaf without generics, of the spec's own module."""
    library: Library


def load(spec: str, options: Options) -> Spec:
    """`spec` is a path, or a shipped module's name."""
    session, loader = Session(options, WALKER), Loader(options.include)
    with session.task():
        root = loader.spec(spec)
        modules = loader.loaded
        override(root, modules, options.defines)
        for module in modules:
            unused.refuse_endless_types(module)
        _check_constants(session, modules)
        nodes = (item for item in root.syntax.items if isinstance(item, ast.Function))
        exported = [exports.export(session, root, node) for node in nodes if node.exported]
        overruns.refuse(export.function for export in exported)
        checks = _checks(session, root)
        if not root.shipped:
            unused.check(session.context(), root)
    notes = dict.fromkeys(note for module in [root, *modules] for note in module.syntax.notes)
    program = ir.Program(root.name, options.order, exported, tuple(notes))
    files = dict.fromkeys(module.file for module in [root, *modules])
    return Spec(program, list(files), checks, Library(session))


def _check_constants(session: Session, modules: list[Module]) -> None:
    """Assertions, and the constants that have been overridden, whether they are used or not."""
    context = session.context()
    for module in modules:
        for item in module.syntax.items:
            if isinstance(item, ast.Assert):
                constants.check_assertion(Frame(context, module, item.at), item)
            elif isinstance(item, ast.Constant) and module.members[item.name].node is not item:
                constants.global_constant(context, module.members[item.name], item)


def _checks(session: Session, module: Module) -> list[ir.Gadget]:
    context, found = session.context(), []
    for item in module.syntax.items:
        if isinstance(item, ast.Gadget) and item.claim and not item.generics:
            found.append(signatures.given(context, module, item, (), item.at))
        elif isinstance(item, ast.Check):
            found.append(_checked(Frame(context, module, item.at), item.gadget))
    return list(dict.fromkeys(gadgets.leaf(session, signature) for signature in found))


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
