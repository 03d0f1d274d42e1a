"""Gives the passes the shipped functions and gadgets that they build on."""

from maskc.compiler.frontend.draft.types import ScalarType, is_unsized
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Session, Signature
from maskc.compiler.frontend.resolve.loader import Loader
from maskc.compiler.frontend.specialise import gadgets, instances, signatures
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.types import Scalar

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
                return instances.draft(context, signature, signature.node.at)
            except instances.Respecialise:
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
