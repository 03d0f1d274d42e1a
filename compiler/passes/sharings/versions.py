"""Copies a function whose callers hold the same array parameter in different sharings."""

from collections import defaultdict

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Kind
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.rewriting.rewriter import Copier

_SHARINGS = (Kind.BOOLEAN, Kind.ARITH)


def split_by_sharing(program: ir.Program) -> None:
    """Only the sharings that exports state count. Otherwise each call would convert its arrays."""
    stated = {p: p.kind for e in program.exports for p in e.function.params if p.kind in _SHARINGS}
    copies: dict[ir.Function, list[ir.Function]] = defaultdict(list)

    def serves(version: ir.Function, given: list[Kind | None]) -> bool:
        pairs = zip(version.params, given, strict=True)
        return all(kind is None or stated.get(param, kind) is kind for param, kind in pairs)

    for function in reversed(masked_functions(program)):
        bodies = [s for caller in (function, *copies[function]) for s in caller.body]
        for s in walk.statements(bodies):
            if not isinstance(s, ir.Call) or s.function.sharewise:
                continue
            given = [stated.get(a.buffer) if isinstance(a, ir.Place) else None for a in s.args]
            version = next((v for v in (s.function, *copies[s.function]) if serves(v, given)), None)
            if version is None:
                copies[s.function].append(version := Copier().copy(s.function))
            stated |= {p: kind for p, kind in zip(version.params, given, strict=True) if kind}
            s.function = version
