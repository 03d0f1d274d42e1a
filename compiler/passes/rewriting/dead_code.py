"""Removes what nothing observes: unused values, and stores that are never read."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.effects import Effect, effects, updated_parameters
from maskc.compiler.ir.exits import jumps
from maskc.compiler.ir.ops import Op


def remove_dead_code(function: ir.Function, overwritten_stores: bool = True) -> None:
    """On shares, a store that is overwritten may be a clear: there it has to stay."""
    kept = {param for param in function.params if isinstance(param, ir.Buffer)}
    visible = updated_parameters(function)
    if not overwritten_stores:
        # verify/lowering compares all of a buffer at a call, even one that the callee only writes.
        calls = (s for s in walk.statements(function.body) if isinstance(s, ir.Call))
        kept |= {buffer for s in calls for buffer, _ in walk.accesses(s)}
    while True:
        sweep = _Sweep(walk.read(function.body) | kept, visible, overwritten_stores)
        function.body = sweep.block(function.body, {})
        if not sweep.dropped_a_read:
            return


@dataclass
class _Unread:
    """What no later statement reads in one buffer: all but `live`, or else only `overwritten`."""

    live: set[int] | None = None
    overwritten: set[tuple[ir.Value | None, int]] = field(default_factory=set)

    def covers(self, place: ir.Place) -> bool:
        if self.live is not None and not self.live:
            return True
        if self.live is not None and place.index is None:
            return place.offset not in self.live
        return (place.index, place.offset) in self.overwritten


class _Sweep:
    def __init__(
        self, read: set[ir.Buffer], visible: set[ir.Buffer], overwritten_stores: bool
    ) -> None:
        self.dropped_a_read = False
        self._read, self._visible = read, visible
        self._overwritten_stores = overwritten_stores
        self._live: set[ir.Value] = set()
        self._accessed: set[ir.Buffer] = set()

    def block(self, block: ir.Block, unread: dict[ir.Buffer, _Unread]) -> ir.Block:
        local = {s.buffer for s in block if isinstance(s, ir.Declare)}
        unread |= {buffer: _Unread(set()) for buffer in local}
        kept: ir.Block = []
        for s in reversed(block):
            if not self._needed(s, unread):
                self.dropped_a_read |= isinstance(s, ir.Load) and s.place.buffer not in local
                continue
            kept.append(s)
            self._live.update(walk.used(s))
            if isinstance(s, ir.Compute):
                continue
            self._accessed.update(buffer for buffer, _ in walk.accesses(s))
            if jumps([s]):
                for buffer in unread.keys() - local:
                    del unread[buffer]
            elif (shown := self._visible & unread.keys()) and effects(s) & Effect.STOPS:
                for buffer in shown:
                    del unread[buffer]
            self._step_back(s, unread)
        return kept[::-1]

    def _needed(self, s: ir.Statement, unread: dict[ir.Buffer, _Unread]) -> bool:
        match s:
            case ir.Compute(op=Op.REVEAL | Op.REFRESH):
                return True
            case ir.Compute() | ir.Load() | ir.Draw():
                return not self._live.isdisjoint(walk.defined(s))
            case ir.Store(place=place):
                state = unread.get(place.buffer) if self._overwritten_stores else None
                covered = state is not None and s.span == 1 and state.covers(place)
                return place.buffer in self._read and not covered
            case ir.Declare():
                return s.buffer in self._accessed
            case ir.For() | ir.Loop() | ir.If():
                children = walk.children(s)
                wanted = walk.read([s]) if not jumps([s]) else unread.keys()
                dead = [b for b, state in unread.items() if state.live == set() and b not in wanted]
                for child in children:
                    child[:] = self.block(child, {buffer: _Unread(set()) for buffer in dead})
                # On shares, verify/lowering expects each branch and loop of the gadget graph.
                expected = not self._overwritten_stores and (
                    not isinstance(s, ir.For) or s.stands_for is not None
                )
                return expected or isinstance(s, ir.Loop) or any(children)
        return True

    def _step_back(self, s: ir.Statement, unread: dict[ir.Buffer, _Unread]) -> None:
        if isinstance(s, ir.Load):
            state = unread.get(s.place.buffer)
            if state and state.live is not None and s.place.index is None:
                state.live.update(range(s.place.offset, s.place.offset + s.span))
                state.overwritten.clear()
            else:
                unread.pop(s.place.buffer, None)
        elif isinstance(s, ir.Store):
            state = unread.setdefault(s.place.buffer, _Unread())
            state.overwritten.add((s.place.index, s.place.offset))
            if s.place.buffer.length == 1:
                state.live = set()
            elif state.live and s.place.index is None:
                state.live.discard(s.place.offset)
        else:
            unread |= {b: _Unread(set()) for b in _replaced(s) if b not in self._visible}
            for buffer in walk.read([s]):
                unread.pop(buffer, None)


def _replaced(s: ir.Statement) -> Iterator[ir.Buffer]:
    """The buffers that a call fills with a result from end to end."""
    for param, arg in zip(s.function.params, s.args, strict=True) if isinstance(s, ir.Call) else ():
        if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
            alike = (param.type, param.length) == (arg.buffer.type, arg.buffer.length)
            if alike and param.length and param.access is Access.OUT:
                yield arg.buffer
