"""A function that is not linear, with every share written out or with every share loop rolled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import INDEX, Kind, Share, storage_bytes
from maskc.compiler.options import Target
from maskc.compiler.passes.emitter import hull, index
from maskc.compiler.passes.expand.batches import Batches
from maskc.compiler.passes.expand.leaves import inline_leaf
from maskc.compiler.passes.expand.sharewise import one_share
from maskc.compiler.passes.rewriter import Rewriter

if TYPE_CHECKING:
    from maskc.compiler.passes.expand.program import Expansion

_REFRESHES_PER_TRIP = 4

_Strided = tuple[ir.Value | ir.Place, ir.Value | None]
"""An argument, and the distance between its shares if it has any."""


class Masked(Rewriter):
    """What both forms have in common. A wire crosses a call in a *cell*: an array of its shares."""

    def __init__(self, expansion: Expansion, function: ir.Function) -> None:
        super().__init__()
        self.expansion = expansion
        self.shares = expansion.shares
        self.strides: dict[ir.Buffer, ir.Value] = {}
        self.source = function
        self.uncleared: set[ir.Buffer] = set()
        """An export's results, while they may still hold what the caller left there."""
        self.foreign: set[ir.Buffer] = set()

    def cell(self, value: ir.Value) -> ir.Place:
        raise NotImplementedError

    def receive(self, wire: ir.Value, cell: ir.Place) -> None:
        raise NotImplementedError

    def each_share(self) -> Iterator[ir.Value]:
        raise NotImplementedError

    def function(self, exported: bool) -> ir.Function:
        params: list[ir.Value | ir.Buffer] = []
        extra: list[ir.Value] = []
        self.out.at = self.source.at
        for param in self.source.params:
            params.append(self._parameter(param))
            if isinstance(param, ir.Buffer) and param.secret:
                stride = param.length if exported else self.expansion.strides[param]
                self.strides[param] = (
                    ir.Value(INDEX, name="stride") if stride is None else index(stride)
                )
                extra += [self.strides[param]] if stride is None and not exported else []
        for param, length in zip(self.source.params, params[1:], strict=False):
            if exported and isinstance(length, ir.Value) and param in self.strides:
                assert isinstance(param, ir.Buffer)
                self.strides[param] = length if param.length is None else self.strides[param]
        self.statements(self.source.body)
        return replace(self.source, params=[*params, *extra], body=self.out.block)

    def _parameter(self, param: ir.Value | ir.Buffer) -> ir.Value | ir.Buffer:
        if isinstance(param, ir.Buffer):
            self.places[param] = ir.Place(buffer := self._shared(param))
            return buffer
        if not param.secret:
            return self.values.setdefault(param, replace(param))
        cell = ir.Buffer(param.name, param.type, len(self.shares), Kind.SECRET, Access.IN)
        self.receive(param, ir.Place(cell))
        return cell

    def _shared(self, buffer: ir.Buffer) -> ir.Buffer:
        if not buffer.secret:
            return replace(buffer)
        length = None if buffer.length is None else buffer.length * len(self.shares)
        return replace(buffer, kind=Kind.SECRET, length=length)

    def new_cell(self, like: ir.Value) -> ir.Place:
        return ir.Place(
            self.out.declare(ir.Buffer(like.name, like.type, len(self.shares), Kind.SECRET))
        )

    def share_of(self, place: ir.Place, stride: ir.Value, share: ir.Value) -> ir.Place:
        return self.out.place(place, position=self.out.binary(Op.MUL, stride, share))

    def zero(self, start: ir.Place, length: ir.Value) -> None:
        out, scalar = self.out, start.buffer.type
        span = max(4 // storage_bytes(scalar), 1)
        if not isinstance(length, ir.Const) or length.bits % span:
            span = 1
        with out.counting(index(0), out.binary(Op.DIVU, length, span)) as i:
            place = out.place(start, position=out.binary(Op.MUL, i, span))
            out.store(place, index(0) if span > 1 else ir.const(scalar, 0), span)

    def declare(self, s: ir.Declare) -> None:
        self.places[s.buffer] = ir.Place(self.out.declare(self._shared(s.buffer)))
        self.strides[s.buffer] = index(s.buffer.length or 0)

    def clear_results(self, s: ir.Statement) -> None:
        for buffer in self.source.params if self.uncleared else ():
            if isinstance(buffer, ir.Buffer) and buffer in self.uncleared & walk.written([s]):
                self.uncleared.remove(buffer)
                self.zero(self.base(buffer), index(self.base(buffer).buffer.length or 0))

    def statement(self, s: ir.Statement) -> None:
        self.clear_results(s)
        if self.expansion.linearity.loop(s):
            self.run_per_share([s], [])
        else:
            super().statement(s)

    def _strided(self, param: ir.Value | ir.Buffer, arg: ir.Value | ir.Place) -> _Strided:
        if isinstance(arg, ir.Place):
            return self.place(arg), self.strides[arg.buffer] if param.secret else None
        return (self.cell(arg), index(1)) if param.secret else (self.value(arg), None)

    def call(self, s: ir.Call) -> None:
        pairs = list(zip(s.function.params, s.args, strict=True))
        args = [self._strided(param, arg) for param, arg in pairs]
        if self.expansion.linearity.function(s.function):
            self._call_per_share(self.expansion.routine(s.function), args)
            return
        strides = [
            stride
            for (param, _), (_, stride) in zip(pairs, args, strict=True)
            if isinstance(param, ir.Buffer) and stride and self.expansion.strides[param] is None
        ]
        callee = self.expansion.masked(s.function)
        self.out.emit(ir.Call(callee, (*(arg for arg, _ in args), *strides)))

    def run_per_share(self, block: ir.Block, results: Sequence[ir.Value]) -> None:
        params = walk.free(block)
        args = [self._strided(p, ir.Place(p) if isinstance(p, ir.Buffer) else p) for p in params]
        cells = [self.new_cell(result) for result in results]
        part = ir.Function(f"{self.source.name}_linear", params, block, block[0].at)
        routine = self.expansion.outlined(part, results)
        self._call_per_share(routine, [*((cell, index(1)) for cell in cells), *args])
        for result, cell in zip(results, cells, strict=True):
            self.receive(result, cell)

    def _call_per_share(self, routine: ir.Function, args: Sequence[_Strided]) -> None:
        for share in self.each_share():
            moved = (
                self.share_of(arg, stride, share) if stride and isinstance(arg, ir.Place) else arg
                for arg, stride in args
            )
            self.out.emit(ir.Call(routine, (*moved, share)))

    def refresh_array(self, s: ir.RefreshArray) -> None:
        if s.isolated and s.target is s.source:
            self.foreign.add(s.target)
        whole, step = s.length, 1
        if isinstance(whole, ir.Const) and not self.expansion.options.rolled:
            step = next(n for n in range(_REFRESHES_PER_TRIP, 0, -1) if whole.bits % n == 0)
            whole = index(whole.bits // step)
        counter, position = ir.Value(INDEX, name="i"), ir.Value(INDEX)
        body: ir.Block = [ir.Compute(Op.MUL, (position,), (counter, index(step)), at=s.at)]
        for offset in range(step):
            fresh = ir.Value(s.source.type, s.source.kind, s.source.name, self.shares)
            old = replace(fresh, isolated=s.isolated)
            body += [
                ir.Load(old, ir.Place(s.source, offset, position), at=s.at),
                ir.Apply(s.gadget, (fresh,), (old,), at=s.at),
                ir.Store(ir.Place(s.target, offset, position), fresh, at=s.at),
            ]
        if whole is index(1):
            self.values[counter] = index(0)
            self.statements(body)
        else:
            self.count(ir.For(counter, index(0), whole, body, at=s.at))
        self.foreign.discard(s.target)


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
        self._write(cell := self.new_cell(value), index(1), value)
        return cell

    def receive(self, wire: ir.Value, cell: ir.Place) -> None:
        self._read(wire, cell, index(1))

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


class Rolled(Masked):
    """A wire is a cell, with zeros outside its indices. Only callees ever touch a share."""

    def __init__(self, expansion: Expansion, function: ir.Function) -> None:
        super().__init__(expansion, function)
        self._cells: dict[ir.Value, ir.Place] = {}

    def each_share(self) -> Iterator[ir.Value]:
        with self.out.counting(index(0), index(len(self.shares)), name="share") as share:
            yield share

    def cell(self, value: ir.Value, first: int = 0) -> ir.Place:
        if value.secret:
            return self._cells[value]
        self.zero(cell := self.new_cell(value), index(len(self.shares)))
        self.out.store(self.out.place(cell, first), self.value(value))
        return cell

    def receive(self, wire: ir.Value, cell: ir.Place) -> None:
        self._cells[wire] = cell

    def count(self, s: ir.For) -> None:
        host = self.expansion.options.target is Target.C
        batches = Batches.of(s, self.shares, self.expansion.linearity) if host else None
        if batches is None:
            super().count(s)
            return
        with self.out.counting(index(0), index(batches.count), name="batch") as batch:
            self.values[batches.batch] = batch
            for row in batches.rows.values():
                self.declare(ir.Declare(row))
            for stage in batches.stages:
                self.out.at = stage[0].at
                if isinstance(leaf := stage[0], ir.Apply):
                    rows = (self.base(batches.rows[v]) for v in (*leaf.results, *leaf.args))
                    callee = self.expansion.leaf_on_lanes(leaf.gadget, batches.lanes)
                    self.out.emit(ir.Call(callee, tuple(rows)))
                else:
                    self.statement(batches.over_lanes(stage))

    def statements(self, block: Iterable[ir.Statement]) -> None:
        """Share-wise statements gather into a run. Public ones do not need it, and go first."""
        block = list(block)
        last_use = {
            v: i for i, s in enumerate(block) for t in walk.statements([s]) for v in walk.used(t)
        }
        run: ir.Block = []
        for position, s in enumerate([*block, None]):
            simple = isinstance(s, ir.Compute | ir.Load | ir.Store | ir.Declare | ir.Check)
            if s is not None and simple and _touches_shares(s):
                self.clear_results(s)
                run.append(s)
                continue
            if run and not simple:
                wires = (wire for t in run for wire in walk.defined(t))
                self.out.at = run[0].at
                self.run_per_share(run, [w for w in wires if last_use.get(w, 0) >= position])
                run = []
            if s is not None:
                super().statements([s])

    def apply(self, s: ir.Apply) -> None:
        out, span = self.out, hull((*s.args, *s.results)) or self.shares
        args: list[ir.Value | ir.Place] = []
        for result in s.results:
            if not result.secret:
                args.append(ir.Place(out.declare(ir.Buffer(result.name, result.type, 1))))
                continue
            self._cells[result] = cell = self.new_cell(result)
            if span != self.shares:
                self.zero(cell, index(len(self.shares)))
            args.append(out.place(cell, span.start))
        for arg, port in zip(s.args, s.gadget.inputs, strict=True):
            public = port.kind is Kind.PUBLIC
            args.append(
                self.value(arg) if public else out.place(self.cell(arg, span.start), span.start)
            )
        out.emit(ir.Call(self.expansion.leaf(s.gadget, len(span)), tuple(args)))
        for result, place in zip(s.results, args, strict=False):
            if not result.secret and isinstance(place, ir.Place):
                self.values[result] = out.load(place, result.type)


def _touches_shares(s: ir.Statement) -> bool:
    return any(v.secret for v in walk.defined(s)) or any(b.secret for b, _ in walk.accesses(s))
