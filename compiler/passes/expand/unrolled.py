"""A function with every share written out, and its leaves inlined."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Share
from maskc.compiler.passes.analysis.wires import hull
from maskc.compiler.passes.expand.expansion import Expansion
from maskc.compiler.passes.expand.leaves import inline_leaf
from maskc.compiler.passes.expand.masked import Masked
from maskc.compiler.passes.expand.sharewise import one_share
from maskc.compiler.passes.rewriting.emitter import index


class Unrolled(Masked):
    """A wire is a value for each share."""

    def __init__(self, expansion: Expansion, function: ir.Function) -> None:
        super().__init__(expansion, function)
        self._wires: dict[ir.Value, list[ir.Value]] = {}

    def each_share(self) -> Iterator[ir.Value]:
        return (index(share) for share in self.shares)

    def _sharing(self, value: ir.Value, first: int = 0) -> list[ir.Value]:
        if value.secret:
            return self._wires[value]
        return [self.value(value) if i == first else ir.const(value.type, 0) for i in self.shares]

    def _read(self, wire: ir.Value, start: ir.Place, stride: ir.Value, span: int = 1) -> None:
        self._wires[wire] = []
        for i in self.shares:
            self.out.label = next(self.expansion.privates) if wire.isolated else Share(i)
            place = self.share_of(start, stride, index(i))
            self._wires[wire].append(self.out.load(place, wire.type, span, wire.name))

    def _write(
        self,
        start: ir.Place,
        stride: ir.Value,
        value: ir.Value,
        span: int = 1,
        foreign: bool = False,
    ) -> None:
        for i, share in enumerate(self._sharing(value)):
            self.out.store(self.share_of(start, stride, index(i)), share, span, foreign)

    def cell(self, value: ir.Value) -> ir.Place:
        self._write(cell := self.new_cell(value), self.step(value), value)
        return cell

    def receive(self, wire: ir.Value, cell: ir.Place) -> None:
        self._read(wire, cell, self.step(wire))

    def load(self, s: ir.Load) -> None:
        if s.result.secret:
            self._read(s.result, self.place(s.place), self.strides[s.place.buffer], s.span)
        else:
            super().load(s)

    def store(self, s: ir.Store) -> None:
        buffer = s.place.buffer
        if buffer.secret:
            self._write(
                self.place(s.place), self.strides[buffer], s.value, s.span, buffer in self.foreign
            )
        else:
            super().store(s)

    def compute(self, s: ir.Compute) -> None:
        if not s.result.secret:
            super().compute(s)
            return
        out, wire = self.out, s.result
        zero: ir.Value = ir.const(wire.type, 0)
        self._wires[wire] = shares = [zero] * len(self.shares)
        for i in wire.shares:
            out.label = Share(i)
            if s.op is Op.RANDOM:
                out.at = replace(s.at, hint=(id(s), i))
            args = [self._wires[arg][i] if arg.secret else self.value(arg) for arg in s.args]
            first = i == wire.shares.start
            shares[i] = one_share(out, s, args, (lambda v: v) if first else (lambda _: zero))

    def apply(self, s: ir.Apply) -> None:
        span = hull((*s.args, *s.results)) or self.shares
        inputs = [
            [self.value(arg)]
            if port.kind is Kind.PUBLIC
            else self._sharing(arg, span.start)[span.start : span.stop]
            for arg, port in zip(s.args, s.gadget.inputs, strict=True)
        ]
        circuit = self.expansion.circuit(s, len(span))
        outputs = inline_leaf(self.out, s, circuit, inputs, span.start, self.expansion.privates)
        for result, shares in zip(s.results, outputs, strict=True):
            if result.secret:
                self._wires[result] = self._sharing(ir.const(result.type, 0))
                self._wires[result][span.start : span.stop] = shares
            else:
                self.values[result] = shares[0]
