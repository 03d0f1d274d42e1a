"""A draft's buffer may be public at one point and secret at another, so it has two twins."""

from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import INDEX, Kind


@dataclass(frozen=True, slots=True)
class State:
    """Sets of buffers, as bit masks."""

    filled: int = 0
    """The buffers that hold something which may still be read."""
    secret: int = 0
    """The buffers whose content is in their secret twin."""

    def __or__(self, other: "State") -> "State":
        return State(self.filled | other.filled, self.secret | other.secret)

    def within(self, mask: int) -> "State":
        return State(self.filled & mask, self.secret & mask)

    def written(self, bit: int, secret: bool) -> "State":
        return State(self.filled | bit, self.secret | bit if secret else self.secret & ~bit)


@dataclass(eq=False, slots=True)
class _Promotion(ir.Statement):
    """Copies a public twin into its secret one, unless the two turn out to be one buffer."""

    buffer: ir.Buffer


@dataclass
class Twins:
    _bits: dict[ir.Buffer, int] = field(default_factory=dict)
    _order: list[ir.Buffer] = field(default_factory=list)
    _twins: dict[tuple[ir.Buffer, bool], ir.Buffer] = field(default_factory=dict)

    def bit(self, buffer: ir.Buffer) -> int:
        if buffer not in self._bits:
            self._bits[buffer] = len(self._order)
            self._order.append(buffer)
        return 1 << self._bits[buffer]

    def get(self, buffer: ir.Buffer, secret: bool) -> ir.Buffer:
        if buffer.table is not None:
            return buffer
        if (buffer, secret) not in self._twins:
            kind = Kind.SECRET if secret else Kind.PUBLIC
            self._twins[buffer, secret] = ir.Buffer(buffer.name, buffer.type, buffer.length, kind)
        return self._twins[buffer, secret]

    def was_secret(self, buffer: ir.Buffer) -> bool:
        return (buffer, True) in self._twins

    def promote(self, block: ir.Block, state: State, mask: int, at: Location) -> None:
        """Makes these buffers secret at the end of the block, before its jump if it has one."""
        mask &= state.filled & ~state.secret
        position = len(block) - 1 if block and isinstance(block[-1], ir.Jump) else len(block)
        while mask:
            buffer = self._order[mask.bit_length() - 1]
            mask ^= self.bit(buffer)
            self.get(buffer, True)
            block.insert(position, _Promotion(buffer, at=at))

    def needlessly_public(self, body: ir.Block, wanted: set[ir.Buffer]) -> set[ir.Buffer]:
        """The promoted arrays whose public twin is not `wanted`, but is passed to a call."""
        statements = list(walk.statements(body))
        passed = {b for s in statements if isinstance(s, ir.Call) for b, _ in walk.accesses(s)}
        promoted = {s.buffer for s in statements if isinstance(s, _Promotion)}
        passed -= wanted
        return {b for b in promoted if b.length != 1 and self.get(b, False) in passed}

    def finish(self, body: ir.Block, params: list[ir.Value | ir.Buffer]) -> None:
        """Drops each twin that is not used, and merges a public one that is only ever promoted."""
        statements = list(walk.statements(body))
        needed = {p for p in params if isinstance(p, ir.Buffer)}
        others = (s for s in statements if not isinstance(s, ir.Store))
        needed |= {buffer for s in others for buffer, _ in walk.accesses(s)}
        promoted = {s.buffer for s in statements if isinstance(s, _Promotion)}
        merged = {self.get(b, False): self.get(b, True) for b in promoted}
        merged = {public: secret for public, secret in merged.items() if public not in needed}
        used = needed | {self.get(buffer, True) for buffer in promoted}
        for s in statements:
            if isinstance(s, ir.Store):
                buffer = merged.get(s.place.buffer, s.place.buffer)
                s.place = ir.Place(buffer, s.place.offset, s.place.index)
                used.add(buffer)
        used.difference_update(params)
        for block in list(walk.blocks(body)):
            block[:] = [kept for s in block for kept in self._finished(s, used, merged)]

    def _finished(
        self, s: ir.Statement, used: set[ir.Buffer], merged: dict[ir.Buffer, ir.Buffer]
    ) -> ir.Block:
        if isinstance(s, ir.Declare):
            return [s] if s.buffer in used else []
        if isinstance(s, _Promotion):
            public, secret = self.get(s.buffer, False), self.get(s.buffer, True)
            if public in merged:
                return []
            return copy(ir.Place(secret), ir.Place(public), s.buffer.length or 0, s.at)
        return [s]


def copy(target: ir.Place, source: ir.Place, length: int, at: Location) -> ir.Block:
    item = ir.Value(source.buffer.type, Kind.SECRET if source.buffer.secret else Kind.PUBLIC)
    if length == 1:
        return [ir.Load(item, source, at=at), ir.Store(target, item, at=at)]
    counter, body = ir.Value(INDEX, name="i"), ir.Block()

    def moved(place: ir.Place) -> ir.Place:
        index = counter
        if place.index is not None:
            index = ir.Value(INDEX)
            body.append(ir.Compute(Op.ADD, (index,), (place.index, counter), at=at))
        return ir.Place(place.buffer, place.offset, index)

    body.append(ir.Load(item, moved(source), at=at))
    body.append(ir.Store(moved(target), item, at=at))
    return [ir.For(counter, ir.const(INDEX, 0), ir.const(INDEX, length), body, at=at)]
