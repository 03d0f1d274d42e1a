"""What is secret at the current point of a draft, and the rewriting of its values and memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from maskc.compiler.frontend.diagnostics import Collector
from maskc.compiler.frontend.secrecy.refusals import Cause, refusal
from maskc.compiler.frontend.secrecy.twins import State, Twins
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Kind, Scalar


@dataclass(frozen=True)
class Guard:
    """A secret condition under which the current statement stands."""

    condition: ir.Value
    expected: bool
    buffers: int
    """Those that held something when the branch began, and so must keep it if it is not taken."""
    cause: Cause
    inherited: bool = False
    """Passed by a caller, for one parameter. It forbids nothing in this function."""


class Flow:
    """Appends plain IR to `block`. A place here has a draft's buffer and a rewritten index."""

    def __init__(self, early: set[ir.Buffer]) -> None:
        self.early = early
        """Secret from their first write on, since nothing would gain from their being public."""
        self.errors = Collector()
        """Refusals after which the rest can still be judged."""
        self.twins = Twins()
        self.values: dict[ir.Value, ir.Value] = {}
        self.causes: dict[ir.Value | ir.Buffer, Cause] = {}
        self.block: ir.Block = []
        self.state = State()
        self.live = 0
        """The buffers that are in scope."""
        self.guards: list[Guard] = []
        self.effect: tuple[str, Location] | None = None
        """The first `reveal` or `fail`: no secret may decide whether this function is called."""

    @contextmanager
    def nested(self, state: State) -> Iterator[ir.Block]:
        outer = self.block, self.live
        self.block, self.state = [], state
        yield self.block
        self.block, self.live = outer

    def get(self, value: ir.Value) -> ir.Value:
        return value if isinstance(value, ir.Const) else self.values[value]

    def public(self, value: ir.Value, what: str, at: Location) -> ir.Value:
        value = self.get(value)
        if value.secret:
            self.errors.add(refusal(what, at, self.causes.get(value)))
            return new_value(value.type, False)
        return value

    def require_unguarded(self, keyword: str, at: Location) -> None:
        if self.guards and not self.guards[-1].inherited:
            raise refusal(keyword, at, self.guards[-1].cause)

    def observe(self, keyword: str, at: Location) -> None:
        """Notes a `reveal` or a `fail`, which no secret condition may guard."""
        self.require_unguarded(keyword, at)
        self.effect = self.effect or (keyword, at)

    def compute(self, op: Op, like: ir.Value, args: tuple[ir.Value, ...], at: Location) -> ir.Value:
        secrets = [arg for arg in args if arg.secret]
        result = new_value(like.type, bool(secrets), like.name)
        if causes := [self.causes[arg] for arg in secrets if arg in self.causes]:
            self.causes[result] = causes[0]
        self.block.append(ir.Compute(op, (result,), args, at=at))
        return result

    def place(self, place: ir.Place, at: Location) -> ir.Place:
        if place.index is None:
            return place
        return ir.Place(place.buffer, place.offset, self.public(place.index, "index", at))

    def physical(self, place: ir.Place) -> ir.Place:
        twin = self.twins.get(place.buffer, self.is_secret(place.buffer))
        return ir.Place(twin, place.offset, place.index)

    def is_secret(self, buffer: ir.Buffer) -> bool:
        return buffer.table is None and bool(self.state.secret & self.twins.bit(buffer))

    def is_filled(self, buffer: ir.Buffer) -> bool:
        return bool(self.state.filled & self.twins.bit(buffer))

    def declare(self, buffer: ir.Buffer, at: Location) -> None:
        self.live |= self.twins.bit(buffer)
        self.block += [ir.Declare(self.twins.get(buffer, s), at=at) for s in (False, True)]
        self.forget(buffer)

    def forget(self, buffer: ir.Buffer) -> None:
        if not self.guards_of(buffer):
            self.state = self.state.within(~self.twins.bit(buffer))

    def load(self, place: ir.Place, at: Location, name: str = "") -> ir.Value:
        result = new_value(place.buffer.type, self.is_secret(place.buffer), name)
        if result.secret and place.buffer in self.causes:
            self.causes[result] = self.causes[place.buffer]
        self.block.append(ir.Load(result, self.physical(place), at=at))
        return result

    def store(self, place: ir.Place, value: ir.Value, at: Location) -> None:
        buffer = place.buffer
        if (guard := self.guard(buffer, at)) is not None:
            self.write(buffer, at, True, self.guards_of(buffer)[-1].cause)
            value = self.compute(Op.SELECT, value, (guard, value, self.load(place, at)), at)
        self.write(buffer, at, value.secret, self.causes.get(value), whole=buffer.length == 1)
        self.block.append(ir.Store(self.physical(place), value, at=at))

    def write(
        self,
        buffer: ir.Buffer,
        at: Location,
        secret: bool,
        cause: Cause | None,
        whole: bool = False,
    ) -> None:
        """Readies the buffer for a write that is about to be made."""
        secret |= buffer in self.early
        bit, stays_secret = self.twins.bit(buffer), self.is_secret(buffer) and not whole
        if secret and not whole:
            self.twins.promote(self.block, self.state, bit, at)
        if secret and not (stays_secret and buffer in self.causes):
            self.causes[buffer] = Cause(at, f"`{buffer.name}` is given a secret here", cause)
        self.state = self.state.written(bit, secret or stays_secret)

    def guards_of(self, buffer: ir.Buffer) -> list[Guard]:
        """The secret conditions that guard a store to this buffer. A scalar has none: it is
        selected after its `if`."""
        bit = self.twins.bit(buffer)
        return [guard for guard in self.guards if guard.buffers & bit and buffer.length != 1]

    def guard(self, buffer: ir.Buffer, at: Location) -> ir.Value | None:
        """The condition under which the buffer may change here, if there is one."""
        combined = None
        for guard in self.guards_of(buffer):
            term = guard.condition
            if not guard.expected:
                term = self.compute(Op.NOT, term, (term,), at)
            combined = self.compute(Op.AND, term, (combined, term), at) if combined else term
        return combined


def new_value(type: Scalar, secret: bool, name: str = "") -> ir.Value:
    return ir.Value(type, Kind.SECRET if secret else Kind.PUBLIC, name)
