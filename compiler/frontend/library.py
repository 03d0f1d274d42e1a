"""Loads a spec, and gives the passes the shipped functions and gadgets that they build on."""

from dataclasses import dataclass
from pathlib import Path

from maskc.compiler.frontend import exports, functions, gadgets, names, signatures
from maskc.compiler.frontend import syntax as ast
from maskc.compiler.frontend.frames import Context, Frame, Session, Signature
from maskc.compiler.frontend.modules import Definition, Loader, Module, override
from maskc.compiler.frontend.types import ScalarType, is_unsized
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Scalar
from maskc.compiler.options import Options

Generics = tuple[int | Scalar, ...]


class Library:
    """Results are cached, and callers must not change them. `-D` does not reach in here."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._loader = Loader(())
        self._signatures: dict[tuple[str, str, Generics], Signature] = {}

    def function(
        self, module: str, name: str, generics: Generics, secret: tuple[bool, ...]
    ) -> ir.Function:
        """Plain IR, for that secrecy of each argument."""
        with self._session.task():
            context, signature = self._session.context(), self._signature(module, name, generics)
            if isinstance(signature.node, ast.Gadget):
                draft = gadgets.sharewise(self._session, signature)
                return context.specialiser.entry(draft, {})
            flags = [False] * len(signature.result.leaves)
            for type, flag in zip(signature.params, secret, strict=True):
                flags += ([flag, False] if is_unsized(type) else [flag]) * len(type.leaves)
            return context.specialiser.function(self._draft(signature), tuple(flags))

    def gadget(self, module: str, name: str, generics: Generics) -> ir.Gadget:
        with self._session.task():
            return gadgets.leaf(self._session, self._signature(module, name, generics))

    def _draft(self, signature: Signature) -> ir.Function:
        context = self._session.context()
        while True:
            try:
                return functions.draft(context, signature, signature.node.at)
            except functions.Respecialise:
                for error in signatures.needs_of(context, signature).required.values():
                    raise error from None

    def _signature(self, module: str, name: str, generics: Generics) -> Signature:
        if (module, name, generics) not in self._signatures:
            definition = self._loader.shipped(module).members[name]
            node = definition.node
            assert isinstance(node, ast.Function)
            values = [g if isinstance(g, int) else ScalarType(g) for g in generics]
            self._signatures[module, name, generics] = signatures.given(
                self._session.context(), definition.module, node, values, node.at
            )
        return self._signatures[module, name, generics]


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
    session, loader = Session(options), Loader(options.include)
    with session.task():
        root = loader.spec(spec)
        modules = loader.loaded
        override(root, modules, options.defines)
        _check_constants(session, modules)
        nodes = (item for item in root.syntax.items if isinstance(item, ast.Function))
        exported = [exports.export(session, root, node) for node in nodes if node.exported]
        checks = _checks(session, root)
        if not root.shipped:
            _check_uncalled(session, root)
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
                names.check_assertion(Frame(context, module, item.at), item)
            elif isinstance(item, ast.Constant) and module.members[item.name].node is not item:
                names.global_constant(context, module.members[item.name], item)


def _check_uncalled(session: Session, module: Module) -> None:
    """The functions that nothing names, as far as they can be checked with no caller."""
    named = {name for item in module.syntax.items for name in signatures.mentioned(item)}
    for node in module.syntax.items:
        if type(node) is ast.Function and not (node.exported or node.generics):
            errors = [] if node.name in named else _errors(session.context(), module, node)
            if errors and _errors(session.context().exact, module, node):  # Nor fit for a `const`.
                raise errors[0]


def _errors(context: Context, module: Module, node: ast.Function) -> list[InputError]:
    try:
        signature = signatures.given(context, module, node, (), node.at)
    except InputError:  # A type may depend on an argument.
        return []
    try:
        functions.draft(context, signature, node.at)
    except InputError as error:
        return [error]
    except (functions.Respecialise, functions.Endless):  # It needs a caller's constants.
        pass
    return []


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
    generics = [names.generic_value(frame, arg) for arg in args]
    return signatures.given(frame.context, meaning.module, meaning.node, generics, node.at)
