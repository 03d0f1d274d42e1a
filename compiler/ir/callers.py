"""The buffers of a program that belong to an export's caller, through any depth of calls."""

from collections.abc import Iterable

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.effects import updated_parameters
from maskc.compiler.ir.types import Residue, storage_bytes


def visible_after_errors(program: ir.Program) -> set[ir.Parameter]:
    """The `inout` arguments, which must hold whole sharings wherever a call can stop."""
    roots = (param for export in program.exports for param in updated_parameters(export.function))
    return _passed_on(program, roots)


def untrusted(program: ir.Program) -> set[ir.Parameter]:
    """What may hold bits outside its type, and so is reduced when it is read."""
    roots = (param for export in program.exports for param in _loose(export.function))
    return {param for param in _passed_on(program, roots) if _is_read(param)}


def _passed_on(program: ir.Program, roots: Iterable[ir.Parameter]) -> set[ir.Parameter]:
    found = set(roots)
    for function in reversed(walk.functions(program)):
        for s in walk.statements(() if found.isdisjoint(function.params) else function.body):
            if isinstance(s, ir.Call):
                pairs = zip(s.function.params, s.args, strict=True)
                found.update(p for p, a in pairs if isinstance(a, ir.Place) and a.buffer in found)
    return found


def _loose(export: ir.Function) -> Iterable[ir.Parameter]:
    """The wrappers truncate a word that is passed by value. A share of a residue can reach an
    index only through a `reveal`, and without one it is not worth a reduction."""
    for param in export.params:
        if param.type.modulus == 1 << 8 * storage_bytes(param.type) or not _is_read(param):
            continue
        if isinstance(param.type, Residue):
            yield from [param] if not param.secret or _reveals(export) else []
        elif isinstance(param, ir.Buffer):
            yield param


def _is_read(param: ir.Parameter) -> bool:
    return isinstance(param, ir.Value) or param.access is not Access.OUT


def _reveals(export: ir.Function) -> bool:
    return any(
        any(x.secret for x in s.args) and not all(x.secret for x in s.results)
        for function in walk.reachable([export])
        for s in walk.statements(function.body)
        if isinstance(s, ir.Compute | ir.Apply)
    )
