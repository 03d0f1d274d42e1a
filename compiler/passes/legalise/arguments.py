"""Brings what an export reads from its caller into its type, whatever the bits are.

Every other pass takes a u4 to be below 16 and a residue to be below its modulus, and drops index
checks on those grounds. So a buffer that the caller may have written gets the type of its storage
here, and each load from it is truncated or reduced. On valid arguments that changes nothing.
"""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.callers import untrusted
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Residue, Scalar, Word, storage_bytes
from maskc.compiler.options import Options
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def reduce_arguments(program: ir.Program, options: Options) -> None:
    loose = untrusted(program)
    for function in walk.functions(program):
        if not loose.isdisjoint(function.params):
            _Reducer(function, loose).rewrite(function)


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
        if s.span > 1:
            step, element = place.buffer.type.width, s.place.buffer.type
            used = sum(element.modulus - 1 << step * i for i in range(s.span))
            bits = self.out.load(place, s.result.type, s.span, s.result.name)
            self.values[s.result] = self.out.binary(Op.AND, bits, used)
            return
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
