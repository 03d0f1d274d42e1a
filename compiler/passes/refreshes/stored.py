"""Masks an export's stored shares afresh before they meet anything else.

An `inout` is refreshed in place, and any other argument into a copy, both on entry. A `[T]` has no
room for a copy, so each read of it is refreshed. verify/composition/boundary.py checks the result.
"""

from copy import deepcopy
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import INDEX
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.refreshes import reasons
from maskc.compiler.passes.refreshes.leaves import refresh_of, refresh_of_array
from maskc.compiler.passes.rewriting.emitter import index

_PER_CALL = "call it on a copy of fixed length, or write `is pini` if no argument is a stored key"


def refresh_stored(program: ir.Program, library: Library) -> None:
    refresher = _Refresher(library)
    for export in program.exports:
        refresher.export(export)


class _Refresher:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._hardened = library.options.hardened
        self._routines: dict[object, ir.Function] = {}
        self._readers: dict[tuple[ir.Function, int], ir.Function] = {}

    def export(self, export: ir.Export) -> None:
        function = export.function
        inputs = [a for a in export.arguments if a.access is not Access.OUT]
        touched = walk.read(function.body)
        prologue: ir.Block = []
        for argument, param in export.stored():
            sealed = self._hardened and walk.has_public_data(export, argument)
            if param.access is Access.INOUT:
                target, reason = param, reasons.STORED
            elif param not in touched:
                continue
            elif param.length is None:
                self._refresh_reads(function, param)
                continue
            else:
                target, reason = replace(param, access=Access.INOUT), reasons.OTHER_ARGUMENTS
                _redirect(function.body, param, target)
                prologue.append(ir.Declare(target, at=function.at))
            refresh = refresh_of_array(function, target, param, self._library, reason)
            refresh.isolated = self._hardened and len(inputs) > 1
            prologue.append(self._outlined(refresh, ir.Place(param)) if sealed else refresh)
        function.body[:0] = prologue

    def _outlined(self, s: ir.RefreshArray, source: ir.Place) -> ir.Call:
        """`s` as a function of its own, which may start anywhere in its source."""
        in_place, like = s.target is s.source, s.target
        key = in_place, like.type, like.kind, like.length
        if key not in self._routines:
            access = Access.INOUT if in_place else Access.OUT
            target = ir.Buffer("fresh", like.type, like.length, like.kind, access)
            stored = target if in_place else replace(target, name="stored", access=Access.IN)
            length = ir.Value(INDEX, name="length") if like.length is None else s.length
            params: list[ir.Parameter] = [*dict.fromkeys((target, stored))]
            params += [length] if like.length is None else []
            body: ir.Block = [replace(s, target=target, source=stored, length=length)]
            name = f"refresh_stored_{len(self._routines)}"
            self._routines[key] = ir.Function(name, params, body, s.at, sealed=self._hardened)
        args: list[ir.Value | ir.Place] = [*dict.fromkeys((ir.Place(s.target), source))]
        args += [s.length] if like.length is None else []
        return ir.Call(self._routines[key], tuple(args), at=s.at)

    def _refresh_reads(self, function: ir.Function, stream: ir.Buffer) -> None:
        _require_whole_sharings(function, stream)
        for block in list(walk.blocks(function.body)):
            block[:] = [new for s in block for new in self._after_refresh(s, stream)]

    def _after_refresh(self, s: ir.Statement, stream: ir.Buffer) -> ir.Block:
        before: ir.Block = []
        if isinstance(s, ir.Load) and s.place.buffer is stream:
            if not self._hardened:
                fresh, s.result = s.result, replace(s.result)
                reason = reasons.OTHER_ARGUMENTS
                return [s, refresh_of(s.result, self._library, s.at, reason, fresh)]
            s.place = self._fetch(s.place, s.span, s.at, before)
        elif isinstance(s, ir.Call):
            args = list(s.args)
            for position, arg in enumerate(args):
                if isinstance(arg, ir.Place) and arg.buffer is stream:
                    param = s.function.params[position]
                    assert isinstance(param, ir.Buffer)
                    if param.length is None:
                        s.function = self._reader(s, position)
                    else:
                        args[position] = self._fetch(arg, param.length, s.at, before)
            s.args = tuple(args)
        return [*before, s]

    def _fetch(self, start: ir.Place, length: int, at: Location, block: ir.Block) -> ir.Place:
        """Adds to `block` what makes a refreshed copy of a few elements."""
        stream = start.buffer
        copy = ir.Buffer(stream.name, stream.type, length, stream.kind)
        gadget, reason = self._library.refresh(stream.kind, stream.type), reasons.OTHER_ARGUMENTS
        inner = replace(at, gadget=gadget.name)
        s = ir.RefreshArray(gadget, copy, stream, index(length), reason, self._hardened, at=inner)
        block += [ir.Declare(copy, at=at), self._outlined(s, start)]
        return ir.Place(copy)

    def _reader(self, call: ir.Call, position: int) -> ir.Function:
        """A copy of the callee that refreshes what it reads from that parameter."""
        callee = call.function
        if callee.sharewise:
            message = f"`{callee.name}` would work on the stored shares of a `[T]` argument"
            raise InputError(message, call.at, _PER_CALL)
        if (callee, position) not in self._readers:
            self._readers[callee, position] = copy = _copy(callee)
            param = copy.params[position]
            assert isinstance(param, ir.Buffer)
            self._refresh_reads(copy, param)
        return self._readers[callee, position]


def _redirect(body: ir.Block, old: ir.Buffer, new: ir.Buffer) -> None:
    def moved(place: ir.Place) -> ir.Place:
        return replace(place, buffer=new) if place.buffer is old else place

    for s in walk.statements(body):
        if isinstance(s, ir.Load):
            s.place = moved(s.place)
        elif isinstance(s, ir.Call):
            s.args = tuple(moved(arg) if isinstance(arg, ir.Place) else arg for arg in s.args)


def _copy(function: ir.Function) -> ir.Function:
    """With values and buffers of its own. A Rewriter would lose the wires' share indices."""
    kept: list[object] = [function.origin]
    for s in walk.statements(function.body):
        kept += [value for value in walk.used(s) if isinstance(value, ir.Const)]
        kept += [buffer for buffer, _ in walk.accesses(s) if buffer.table is not None]
        kept += [s.function] if isinstance(s, ir.Call) else []
        kept += [s.gadget] if isinstance(s, ir.Apply | ir.RefreshArray) else []
    return deepcopy(function, {id(item): item for item in kept})


def _require_whole_sharings(function: ir.Function, stream: ir.Buffer) -> None:
    """Two reads of one element now give two sharings, whose single shares do not fit together."""
    read: set[ir.Value] = set()
    untaken: dict[ir.Value, set[int]] = {}
    for s in walk.statements(function.body):
        if isinstance(s, ir.Load) and s.place.buffer is stream:
            read.add(s.result)
        elif isinstance(s, ir.Compute) and not read.isdisjoint(s.args):
            if s.op is Op.SHARE:
                wire = s.args[0]
                untaken.setdefault(wire, set(wire.shares)).difference_update(s.result.shares)
            else:
                read.update(s.results)
    if any(untaken.values()):
        message = f"`{function.name}` takes single shares of `{stream.name}`, a `[T]` argument"
        raise InputError(message, function.at, _PER_CALL)
