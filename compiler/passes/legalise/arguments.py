"""Brings what an export reads from its caller into its type, whatever the bits are.

Every other pass takes a u4 to be below 16 and a residue to be below its modulus, and drops index
checks on those grounds. So a buffer that the caller may have written gets the type of its storage
here, and each load from it is truncated or reduced. On valid arguments that changes nothing.
"""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Residue, Scalar, Word, storage_bytes
from maskc.compiler.options import Options
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def reduce_arguments(program: ir.Program, options: Options) -> None:
    loose = {param for export in program.exports for param in _loose(export.function)}
    for function in reversed(walk.functions(program)):
        if loose.isdisjoint(function.params):
            continue
        for s in walk.statements(function.body):
            if isinstance(s, ir.Call):
                for param, arg in zip(s.function.params, s.args, strict=True):
                    if isinstance(arg, ir.Place) and arg.buffer in loose and _is_read(param):
                        loose.add(param)
        _Reducer(function, loose).rewrite(function)


def _loose(export: ir.Function) -> list[ir.Parameter]:
    """The wrappers truncate a word that is passed by value. A share of a residue can reach an
    index only through a `reveal`, and without one it is not worth a reduction."""
    found: list[ir.Parameter] = []
    for param in export.params:
        if param.type.modulus == _storage(param.type).modulus or not _is_read(param):
            continue
        if isinstance(param.type, Residue):
            found += [param] if not param.secret or _reveals(export) else []
        elif isinstance(param, ir.Buffer):
            found.append(param)
    return found


def _is_read(param: ir.Parameter) -> bool:
    return isinstance(param, ir.Value) or param.access is not Access.OUT


def _reveals(export: ir.Function) -> bool:
    return any(
        isinstance(s, ir.Compute) and not s.result.secret and any(x.secret for x in s.args)
        for function in walk.reachable([export])
        for s in walk.statements(function.body)
    )


def _storage(scalar: Scalar) -> Word:
    return Word(8 * storage_bytes(scalar))


class _Reducer(Rewriter):
    def __init__(self, function: ir.Function, loose: set[ir.Parameter]) -> None:
        super().__init__()
        self.out.at, self._loose = function.at, loose
        old = function.params
        function.params = [replace(p, type=_storage(p.type)) if p in loose else p for p in old]
        for before, after in zip(old, function.params, strict=True):
            if isinstance(before, ir.Buffer) and isinstance(after, ir.Buffer):
                self.places[before] = ir.Place(after)
            elif isinstance(before, ir.Value) and isinstance(after, ir.Value) and before in loose:
                self.values[before] = self._reduced(after, before.type)

    def _reduced(self, bits: ir.Value, scalar: Scalar) -> ir.Value:
        return self.out.op(Op.REDUCE if isinstance(scalar, Residue) else Op.RESIZE, scalar, bits)

    def load(self, s: ir.Load) -> None:
        if s.place.buffer not in self._loose:
            super().load(s)
            return
        self.out.label, place = s.result.label, self.place(s.place)
        bits = self.out.load(place, place.buffer.type, name=s.result.name)
        self.values[s.result] = self._reduced(bits, s.result.type)

    def store(self, s: ir.Store) -> None:
        if s.place.buffer not in self._loose or s.span > 1:
            super().store(s)
            return
        out, place, value = self.out, self.place(s.place), self.value(s.value)
        out.label = value.label
        if isinstance(value.type, Residue):
            value = out.op(Op.LIFT, Word(value.type.width), value)
        out.store(place, out.resize(value, place.buffer.type.width), foreign=s.foreign)
