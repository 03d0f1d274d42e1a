"""A function that is not linear: its parameters, its calls and its linear loops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import INDEX, Kind, storage_bytes
from maskc.compiler.passes.analysis import costs
from maskc.compiler.passes.expand.batches import Batches
from maskc.compiler.passes.rewriting.emitter import index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

if TYPE_CHECKING:
    from maskc.compiler.passes.expand.program import Expansion

_MOST_COPIES = 4
_SHORT_LOOP = 200
"""Instructions. Copies of a shorter body share one reservation of randoms, and the counting."""

_Strided = tuple[ir.Value | ir.Place, ir.Value | None]
"""An argument, and the distance between its shares if it has any."""


class Masked(Rewriter, ABC):
    """The base of both forms. A wire crosses a call in a *cell*: an array of its shares."""

    def __init__(self, expansion: Expansion, function: ir.Function) -> None:
        super().__init__()
        self.expansion = expansion
        self.shares = expansion.shares
        self.strides: dict[ir.Buffer, ir.Value] = {}
        self.source = function
        self.uncleared: set[ir.Buffer] = set()
        """An export's results, while they may still hold what the caller left there."""
        self.foreign: set[ir.Buffer] = set()

    @abstractmethod
    def cell(self, value: ir.Value) -> ir.Place:
        """A cell that holds this wire or public value."""

    @abstractmethod
    def receive(self, wire: ir.Value, cell: ir.Place) -> None:
        """Defines `wire` as what the cell holds."""

    @abstractmethod
    def each_share(self) -> Iterator[ir.Value]:
        """What is emitted for each item runs once for each share."""

    def function(self, exported: bool) -> ir.Function:
        """A run-time stride is the length of an export's array, or else a last parameter."""
        self.out.at = self.source.at
        params = [self._parameter(param) for param in self.source.params]
        for position, param in enumerate(self.source.params):
            if not isinstance(param, ir.Buffer) or not param.secret:
                continue
            stride = param.length if exported else self.expansion.strides[param]
            if stride is not None:
                self.strides[param] = index(stride)
            elif exported and isinstance(length := params[position + 1], ir.Value):
                self.strides[param] = length
            else:
                params.append(self.strides.setdefault(param, ir.Value(INDEX, name="stride")))
        self.statements(self.source.body)
        return replace(self.source, params=params, body=self.out.block)

    def _parameter(self, param: ir.Parameter) -> ir.Parameter:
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

    def zero(self, start: ir.Place) -> None:
        """All of a buffer: by the word, unless a word would then span two shares."""
        out, scalar, length = self.out, start.buffer.type, start.buffer.length or 0
        span = max(4 // storage_bytes(scalar), 1)
        span = 1 if length // len(self.shares) % span else span
        with out.counting(index(0), index(length // span)) as i:
            place = out.place(start, position=out.binary(Op.MUL, i, span))
            out.store(place, index(0) if span > 1 else ir.const(scalar, 0), span)

    def declare(self, s: ir.Declare) -> None:
        self.places[s.buffer] = ir.Place(self.out.declare(self._shared(s.buffer)))
        self.strides[s.buffer] = index(s.buffer.length or 0)

    def clear_results(self, s: ir.Statement) -> None:
        for buffer in self.source.params if self.uncleared else ():
            if isinstance(buffer, ir.Buffer) and buffer in self.uncleared & walk.written([s]):
                self.uncleared.remove(buffer)
                self.zero(self.base(buffer))

    def statement(self, s: ir.Statement) -> None:
        self.clear_results(s)
        if self.expansion.linearity.loop(s):
            self.run_per_share([s], [])
        else:
            super().statement(s)

    def count(self, s: ir.For) -> None:
        straight = all(isinstance(t, ir.Compute | ir.Load | ir.Store | ir.Apply) for t in s.body)
        if straight and any(isinstance(t, ir.Apply) for t in s.body):
            size = sum(costs.instructions(t, len(self.shares)) for t in s.body)
            self._loop(s, min(_SHORT_LOOP // size, _MOST_COPIES))
        else:
            self._loop(s, 1)

    def _loop(self, s: ir.For, most_copies: int) -> None:
        options, trips = self.expansion.options, s.trips
        vectors = options.target.description.vectors and not options.few_shares
        if vectors and (batches := Batches.of(s, self.shares, self.expansion.linearity)):
            self._in_batches(batches)
        elif trips and most_copies > 1 and (options.few_shares or trips == 1):
            self._in_copies(s, next(n for n in range(most_copies, 0, -1) if trips % n == 0))
        else:
            super().count(s)

    def _in_copies(self, s: ir.For, copies: int) -> None:
        out, rounds = self.out, (s.trips or 0) // copies
        loop = out.counting(index(0), index(rounds), self.writes(s.body), s.counter.name)
        with loop if rounds > 1 else nullcontext(index(0)) as counter:
            first = out.binary(Op.ADD, out.binary(Op.MUL, counter, copies), s.start)
            self.unroll(s, first, copies)

    def _in_batches(self, batches: Batches) -> None:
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

    def _strided(self, param: ir.Parameter, arg: ir.Value | ir.Place) -> _Strided:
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
        if s.length is index(0):
            return
        if s.isolated and s.target is s.source:
            self.foreign.add(s.target)
        counter = ir.Value(INDEX, name="i")
        fresh = ir.Value(s.source.type, s.source.kind, s.source.name, self.shares)
        old = replace(fresh, isolated=s.isolated)
        body: ir.Block = [
            ir.Load(old, ir.Place(s.source, 0, counter), at=s.at),
            ir.Apply(s.gadget, (fresh,), (old,), at=s.at),
            ir.Store(ir.Place(s.target, 0, counter), fresh, at=s.at),
        ]
        self._loop(ir.For(counter, index(0), s.length, body, at=s.at), _MOST_COPIES)
        self.foreign.discard(s.target)
