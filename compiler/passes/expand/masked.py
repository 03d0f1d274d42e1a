"""A function that is not linear: its parameters, its calls and its linear loops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import cast

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import INDEX, Kind, storage_bytes
from maskc.compiler.passes.analysis import costs, tuning
from maskc.compiler.passes.expand.batches import Batches
from maskc.compiler.passes.expand.expansion import Expansion
from maskc.compiler.passes.expand.sharewise import PerShare
from maskc.compiler.passes.rewriting.emitter import index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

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

    def function(self, export: ir.Export | None = None) -> ir.Function:
        """A run-time stride is a last parameter, unless it is the length of an export's array."""
        self.out.at = self.source.at
        params = [self._parameter(param) for param in self.source.params]
        strides: list[int | None] = []
        for position, param in enumerate(self.source.params):
            strides.append(stride := self.expansion.stride_of(param))
            if not isinstance(param, ir.Buffer) or not param.secret:
                continue
            if stride is not None:
                self.strides[param] = index(stride)
            elif export and param not in export.strided():
                self.strides[param] = self.value(cast(ir.Value, self.source.params[position + 1]))
            else:
                params.append(self.strides.setdefault(param, ir.Value(INDEX, name="stride")))
        self.statements(self.source.body)
        hint = ir.Counterpart(id(self.source), 1, tuple(strides))
        return replace(self.source, params=params, body=self.out.block, stands_for=hint)

    def _parameter(self, param: ir.Parameter) -> ir.Parameter:
        if isinstance(param, ir.Buffer):
            buffer = self._shared(param, self.expansion.stride_of(param))
            self.places[param] = ir.Place(buffer)
            return buffer
        if not param.secret:
            return self.values.setdefault(param, replace(param))
        cell = self._cell(param, Access.IN)
        self.receive(param, ir.Place(cell))
        return cell

    def _shared(self, buffer: ir.Buffer, stride: int | None) -> ir.Buffer:
        hint = ir.Counterpart(id(buffer), 1, (stride,))
        if not buffer.secret:
            return replace(buffer, stands_for=hint)
        length = None if stride is None else stride * len(self.shares)
        return replace(buffer, kind=Kind.SECRET, length=length, stands_for=hint)

    def step(self, like: ir.Value) -> ir.Value:
        """The stride of a cell."""
        return index(self.expansion.stride(like.type, 1))

    def _cell(self, like: ir.Value, access: Access) -> ir.Buffer:
        length = self.expansion.stride(like.type, 1) * len(self.shares)
        return ir.Buffer(like.name, like.type, length, Kind.SECRET, access)

    def new_cell(self, like: ir.Value) -> ir.Place:
        return ir.Place(self.out.declare(self._cell(like, Access.INOUT)))

    def share_of(self, place: ir.Place, stride: ir.Value, share: ir.Value) -> ir.Place:
        return self.out.place(place, position=self.out.binary(Op.MUL, stride, share))

    def zero(self, start: ir.Place, hint: ir.Counterpart | None = None) -> None:
        """All of a buffer: by the word, unless a word would then span two shares."""
        out, scalar, length = self.out, start.buffer.type, start.buffer.length or 0
        span = max(4 // storage_bytes(scalar), 1)
        if not start.buffer.secret:  # A widened result, at order 0.
            length = span
        span = 1 if length // len(self.shares) % span else span
        with out.counting(index(0), index(length // span), stands_for=hint) as i:
            place = out.place(start, position=out.binary(Op.MUL, i, span))
            out.store(place, index(0) if span > 1 else ir.const(scalar, 0), span)

    def declare(self, s: ir.Declare) -> None:
        stride = self.expansion.stride(s.buffer.type, s.buffer.length or 0)
        self.places[s.buffer] = ir.Place(self.out.declare(self._shared(s.buffer, stride)))
        self.strides[s.buffer] = index(stride)

    def to_clear(self, s: ir.Statement) -> list[ir.Buffer]:
        """The export's results that this statement is the first to write, and so must clear."""
        first = self.uncleared & walk.written([s]) if self.uncleared else ()
        return [p for p in self.source.params if isinstance(p, ir.Buffer) and p in first]

    def clear_results(self, s: ir.Statement) -> None:
        for buffer in self.to_clear(s):
            self.uncleared.remove(buffer)
            self.zero(self.base(buffer), ir.Counterpart(id(buffer)))

    def counterpart(self, s: ir.For) -> ir.Counterpart:
        return s.stands_for or ir.Counterpart(id(s))

    def statement(self, s: ir.Statement) -> None:
        self.clear_results(s)
        if self.expansion.linearity.loop(s):
            self.run_per_share([s], [], ir.Counterpart(id(s)))
        else:
            super().statement(s)

    def count(self, s: ir.For) -> None:
        straight = all(isinstance(t, ir.Compute | ir.Load | ir.Store | ir.Apply) for t in s.body)
        if straight and any(isinstance(t, ir.Apply) for t in s.body):
            size = sum(costs.instructions(t, len(self.shares)) for t in s.body)
            self._loop(s, min(tuning.MASKED_LOOP_INSTRUCTIONS // size, tuning.MASKED_LOOP_COPIES))
        else:
            self._loop(s, 1)

    def _loop(self, s: ir.For, most_copies: int) -> None:
        options, trips = self.expansion.options, s.trips
        most_copies = 1 if options.small and trips != 1 else most_copies
        vectors = options.target.description.vectors and not options.few_shares
        if vectors and (batches := Batches.of(s, self.shares, self.expansion.linearity)):
            self._in_batches(batches)
        elif trips and most_copies > 1 and (options.few_shares or trips == 1):
            self._in_copies(s, next(n for n in range(most_copies, 0, -1) if trips % n == 0))
        else:
            super().count(s)

    def _in_copies(self, s: ir.For, copies: int) -> None:
        out, rounds = self.out, (s.trips or 0) // copies
        hint = replace(self.counterpart(s), copies=copies)
        loop = out.counting(index(0), index(rounds), self.writes(s.body), s.counter.name, hint)
        with loop if rounds > 1 else nullcontext(index(0)) as counter:
            first = out.binary(Op.ADD, out.binary(Op.MUL, counter, copies), s.start)
            self.unroll(s, first, copies)

    def _in_batches(self, batches: Batches) -> None:
        hint = replace(self.counterpart(batches.loop), copies=batches.lanes)
        with self.out.counting(index(0), index(batches.count), None, "batch", hint) as batch:
            self.values[batches.batch] = batch
            for row in batches.rows.values():
                self.declare(ir.Declare(row))
            for stage in batches.stages:
                self.out.at = stage[0].at
                if isinstance(leaf := stage[0], ir.Apply):
                    rows = (self.base(batches.rows[v]) for v in (*leaf.results, *leaf.args))
                    callee = self.expansion.leaf_on_lanes(leaf.gadget, batches.lanes)
                    self.call_leaf(leaf, callee, tuple(rows))
                else:
                    self.statement(batches.over_lanes(stage))

    def call_leaf(
        self, s: ir.Apply, callee: ir.Function, args: tuple[ir.Value | ir.Place, ...]
    ) -> None:
        self.out.at = replace(s.at, hint=(ir.identity(s),))
        self.out.emit(ir.Call(callee, args))
        self.out.at = s.at

    def _strided(self, param: ir.Parameter, arg: ir.Value | ir.Place) -> _Strided:
        if isinstance(arg, ir.Place):
            return self.place(arg), self.strides[arg.buffer] if param.secret else None
        return (self.cell(arg), self.step(arg)) if param.secret else (self.value(arg), None)

    def call(self, s: ir.Call) -> None:
        pairs = list(zip(s.function.params, s.args, strict=True))
        args = [self._strided(param, arg) for param, arg in pairs]
        if self.expansion.linearity.function(s.function):
            self._call_per_share(self.expansion.routine(s.function), args)
            return
        strides = [
            stride
            for (param, _), (_, stride) in zip(pairs, args, strict=True)
            if isinstance(param, ir.Buffer) and stride and self.expansion.stride_of(param) is None
        ]
        callee = self.expansion.masked(s.function)
        self.out.emit(ir.Call(callee, (*(arg for arg, _ in args), *strides)))

    def run_per_share(
        self, block: ir.Block, results: Sequence[ir.Value], hint: ir.Counterpart | None = None
    ) -> None:
        params = walk.free(block)
        args = [self._strided(p, ir.Place(p) if isinstance(p, ir.Buffer) else p) for p in params]
        cells = [self.new_cell(result) for result in results]
        part = ir.Function(f"{self.source.name}_linear", params, block, block[0].at)
        routine = PerShare(self.expansion.routine, self.foreign).routine(part, results, hint)
        self._call_per_share(routine, [*zip(cells, map(self.step, results), strict=True), *args])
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
        self._loop(s.as_loop(self.shares), tuning.MASKED_LOOP_COPIES)
        self.foreign.discard(s.target)
