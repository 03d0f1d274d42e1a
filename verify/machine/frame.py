"""A function's stack frame: that the claimed layout is sound, and which buffer is live when."""

from itertools import combinations

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.codemap import FunctionMap
from maskc.compiler.ir.types import storage_bytes
from maskc.verify.machine.findings import Rejected, Rule, Site


class Frame:
    """Statements are numbered in program order. Offsets count from sp in the function's body."""

    def __init__(self, function: ir.Function, hints: FunctionMap, exported: bool) -> None:
        self.size = hints.frame
        self.positions = {s: i for i, s in enumerate(walk.statements(function.body))}
        self._lives: dict[ir.Buffer, range] = {}
        self._note_lives(function.body, [])
        self.extents = {
            buffer: range(offset, offset + (buffer.length or 0) * storage_bytes(buffer.type))
            for buffer, offset in hints.buffers.items()
            if buffer in self._lives
        }
        self.promoted = frozenset(b for b in hints.promoted if b in self._lives)
        self._parameters = {p for p in function.params if isinstance(p, ir.Buffer) and exported}
        self._check_layout(Site(hints.symbol, at=function.at))
        taken = {word for extent in self.extents.values() for word in _words(extent)}
        self.slots = [4 * word for word in range(self.size // 4) if word not in taken]

    def twins(self, a: ir.Buffer, b: ir.Buffer) -> bool:
        """An export's caller may pass one buffer for two parameters of one type, unless both are
        `inout`."""
        both = a in self._parameters and b in self._parameters
        both = both and not (a.access is b.access is Access.INOUT)
        return both and a is not b and (a.type, a.length) == (b.type, b.length)

    def overlap(self, a: ir.Buffer, b: ir.Buffer) -> bool:
        extents = (self.extents.get(buffer, range(0)) for buffer in (a, b))
        return a is b or self.twins(a, b) or _meet(*extents)

    def inside(self, span: range) -> list[ir.Buffer]:
        return [buffer for buffer, extent in self.extents.items() if _meet(extent, span)]

    def life(self, buffer: ir.Buffer) -> range:
        """From its Declare to its last use, or to the end of a loop that repeats that use."""
        return self._lives[buffer]

    def end(self, s: ir.Statement) -> int:
        """The position after the statement and all that it contains."""
        last = next((child[-1] for child in reversed(walk.children(s)) if child), None)
        return self.end(last) if last else self.positions[s] + 1

    def _note_lives(self, block: ir.Block, loops: list[range]) -> None:
        for s in block:
            position = self.positions[s]
            if isinstance(s, ir.Declare):
                self._lives[s.buffer] = range(position, position + 1)
            for buffer, _ in walk.accesses(s):
                if life := self._lives.get(buffer):
                    ends = (loop.stop for loop in loops if loop.start > life.start)
                    self._lives[buffer] = range(life.start, max(life.stop, position + 1, *ends))
            if isinstance(s, ir.For | ir.Loop):
                self._note_lives(s.body, [*loops, range(position, self.end(s))])
            else:
                for child in walk.children(s):
                    self._note_lives(child, loops)

    def _check_layout(self, site: Site) -> None:
        for buffer, extent in self.extents.items():
            if extent.start < 0 or extent.stop > self.size or (self.size | extent.start) % 4:
                raise Rejected(Rule.MISMATCH, site, f"`{buffer.name}` lies outside the frame")
        for s in self.positions:
            fixed = isinstance(s, ir.Load | ir.Store) and s.place.index is None and s.span == 1
            for buffer, _ in walk.accesses(s):
                local = buffer in self._lives
                if local and not (fixed if buffer in self.promoted else buffer in self.extents):
                    raise Rejected(Rule.MISMATCH, site, f"`{buffer.name}` needs a place in memory")
        for a, b in combinations(self.extents, 2):
            if _meet(self._lives[a], self._lives[b]) and self.overlap(a, b):
                detail = f"`{a.name}` and `{b.name}` overlap while both are live"
                raise Rejected(Rule.MISMATCH, site, detail)


def _meet(a: range, b: range) -> bool:
    return max(a.start, b.start) < min(a.stop, b.stop)


def _words(span: range) -> range:
    return range(span.start // 4, -(-span.stop // 4))


def mask(span: range) -> int:
    """A bit for each byte."""
    return ((1 << len(span)) - 1) << span.start
