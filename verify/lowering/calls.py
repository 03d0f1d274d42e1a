"""Compares the arguments of a call. Each callee is checked on its own, for any arguments."""

from collections.abc import Callable, Iterable, Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.types import Kind, Scalar, storage_bytes
from maskc.verify.lowering.context import Barrier, Context, Frame, Mismatch
from maskc.verify.lowering.machine import Machine
from maskc.verify.lowering.memory import Pointer, Scratch, Storage, moved
from maskc.verify.lowering.reference import Reference
from maskc.verify.terms.term import Limbs, count

_Arguments = Iterator[ir.Value | ir.Place]


def as_function(source: object) -> ir.Function | None:
    """What a routine stands for. A loop becomes a function of all that it uses."""
    if isinstance(source, ir.For | ir.Loop):
        return ir.Function("loop", walk.free([source]), [source], source.at)
    return source if isinstance(source, ir.Function) else None


class Calls:
    def __init__(self, context: Context, reference: Reference, machine: Machine) -> None:
        self._c, self._words = context, context.words
        self._reference, self._machine = reference, machine

    def _require(self, holds: object, message: str = "an argument is not the graph's") -> None:
        if not holds:
            raise Mismatch(message, self._words.at)

    def require_equal(self, storages: Iterable[Storage]) -> None:
        """A buffer that the machine IR lacks is one that it cannot read."""
        for storage in (storage for storage in storages if storage.holder):
            for share, ours in enumerate(storage.reference):
                if ours.version != storage.machine[share].version:
                    equal = ours.matches(storage.machine[share], self._words.same)
                    self._require(
                        equal, f"`{storage.buffer.name}` does not hold what the graph's does"
                    )
                    storage.machine[share] = ours.copy()

    def masked(self, s: ir.Call, frame: Frame, t: ir.Call, lowered: Frame) -> None:
        c, hint, args = self._c, t.function.stands_for, iter(t.args)
        self._require(c.programs.named(hint) is s.function, "it calls another function")
        self._require(
            c.lanes == c.programs.options.shares or not any(p.secret for p in s.function.params),
            "a routine for one share calls a masked function",
        )
        assert hint
        written, passed = [], []
        for param, arg, stride in zip(s.function.params, s.args, hint.strides, strict=True):
            if isinstance(arg, ir.Value):
                shares = self._reference.wire(frame, arg) if param.secret else None
                self._value(param, shares or [c.public(frame, arg)], stride, args, lowered)
                continue
            storage = self._buffer(c.pointer(frame, arg), 0, args, lowered)
            if isinstance(param, ir.Buffer) and param.access is not Access.IN:
                written.append(storage)
            if param.secret and stride is None:
                passed.append(storage.stride)
            elif param.secret:
                self._require(storage.stride.constant == stride)
        for expected, arg in zip(passed, args, strict=True):
            self._require(isinstance(arg, ir.Value) and c.public(lowered, arg) == (expected,))
        for storage in written:
            self._written(storage, range(storage.shares))

    def per_share(
        self, s: ir.Statement, frame: Frame, first: Barrier, following: Callable[[], object]
    ) -> None:
        """One call for each share, in order."""
        c, call = self._c, first[0]
        source = s.function if isinstance(s, ir.Call) else s
        function = as_function(source)
        assert isinstance(call, ir.Call) and function
        self._require(c.programs.named(call.function.stands_for) is source, "it calls another")
        own = [ir.Place(p) if isinstance(p, ir.Buffer) else p for p in function.params]
        pairs = list(zip(function.params, s.args if isinstance(s, ir.Call) else own, strict=True))
        written = walk.written(function.body)
        stops = effects(*function.body) & (Effect.STOPS | Effect.DRAWS)
        for lane, index in enumerate(c.indices):
            t, lowered = (
                found if isinstance(found := following() if lane else first, tuple) else (s, frame)
            )
            same = isinstance(t, ir.Call) and t.function is call.function
            self._require(same, "the routine is not called for each share")
            assert isinstance(t, ir.Call)
            args, changed = iter(t.args), []
            for param, arg in pairs:
                if isinstance(arg, ir.Value):
                    shares = self._reference.wire(frame, arg) if param.secret else None
                    self._value(
                        param, [shares[lane] if shares else c.public(frame, arg)], 1, args, lowered
                    )
                    continue
                storage = self._buffer(c.pointer(frame, arg), lane * param.secret, args, lowered)
                changed += [storage] if param in written else []
            last = list(args)
            self._require(isinstance(last[0], ir.Value) and c.public(lowered, last[0]) == (index,))
            for storage in changed:
                self._require(storage.buffer.secret, "each share's routine writes public memory")
                torn = stops and c.lanes > 1 and storage.buffer in c.programs.visible
                self._require(not torn, f"a stop may leave `{storage.buffer.name}` half updated")
                self._written(storage, range(lane, lane + 1))

    def leaf(self, t: ir.Call, lowered: Frame) -> bool:
        """False unless it calls a leaf. Each application serves once, so it has its own randoms."""
        c, hint, args = self._c, t.function.stands_for, iter(t.args)
        if not hint or not isinstance(gadget := c.programs.named(hint), ir.Gadget):
            return False
        self._words.at, waiting = t.at, c.applications[t.at.hint[0] if t.at.hint else 0]
        self._require(len(waiting) >= hint.copies > 0, "the graph has no such leaf here")
        taken = [waiting.popleft() for _ in range(hint.copies)]
        self._require(all(x.gadget is gadget for x in taken), "it calls another leaf")
        c.programs.leaves[t.function].add(taken[0].shares)
        ports = (*gadget.outputs, *gadget.inputs)
        cells: list[tuple[Pointer, Scalar, list[list[Limbs]], int]] = []
        for number, (port, stride) in enumerate(zip(ports, hint.strides, strict=True)):
            columns = [(*x.outputs, *x.inputs)[number] for x in taken]
            if port.kind is Kind.PUBLIC and number >= len(gadget.outputs):
                for column in columns[1:]:
                    self._require(column == columns[0])
                self._value(ir.Value(port.type), columns[0], stride, args, lowered)
            else:
                cells.append((self._cell(next(args), lowered), port.type, columns, stride or 0))
        outputs, inputs = cells[: len(gadget.outputs)], cells[len(gadget.outputs) :]
        apart = all(sum(a[0].target is b[0].target for b in cells) == 1 for a in outputs)
        self._require(apart, "a leaf's result overlaps another argument")
        for pointer, scalar, columns, stride in inputs:
            for at, share in _cells(pointer, scalar, columns, stride):
                self._require(
                    self._words.same(self._machine.read(at, storage_bytes(scalar)), share)
                )
        for pointer, scalar, columns, stride in outputs:
            for at, share in _cells(pointer, scalar, columns, stride):
                self._machine.write(at, share, storage_bytes(scalar), foreign=True)
        return True

    def _cell(self, arg: ir.Value | ir.Place, lowered: Frame) -> Pointer:
        pointer = isinstance(arg, ir.Place) and self._machine.pointer(lowered, arg)
        self._require(pointer and isinstance(pointer.target, Scratch))
        assert pointer
        return pointer

    def _value(
        self,
        param: ir.Parameter,
        shares: list[Limbs],
        stride: int | None,
        args: _Arguments,
        lowered: Frame,
    ) -> None:
        """A wire comes in a cell, and a public value in as many words as it takes."""
        if param.secret:
            cell, size = self._cell(next(args), lowered), storage_bytes(param.type)
            for at, share in _cells(cell, param.type, [shares], stride or 0):
                self._require(self._words.same(self._machine.read(at, size), share))
            return
        limbs: Limbs = ()
        while len(limbs) < count(param.type) and isinstance(arg := next(args), ir.Value):
            limbs += self._c.public(lowered, arg)
        self._require(len(limbs) >= count(param.type) and self._words.same(limbs, shares[0]))

    def _buffer(self, ours: Pointer, share: int, args: _Arguments, lowered: Frame) -> Storage:
        storage, arg = ours.target, next(args)
        assert isinstance(storage, Storage)
        expected = Pointer(storage, self._c.flat(storage, share, ours.address))
        self._require(isinstance(arg, ir.Place) and self._machine.pointer(lowered, arg) == expected)
        self._require(share not in storage.lost, "a result may have overwritten this argument")
        self.require_equal([storage])
        return storage

    def _written(self, storage: Storage, shares: range) -> None:
        clean = not self._c.hardened or storage.dirty.isdisjoint(shares)
        self._require(clean, "a callee writes a result that may still hold another secret")
        self._c.forget(storage, shares)
        storage.overwrite(shares)


def _cells(
    start: Pointer, scalar: Scalar, columns: list[list[Limbs]], stride: int
) -> Iterator[tuple[Pointer, Limbs]]:
    """Where each share of each sharing lies."""
    for lane, shares in enumerate(columns):
        for index, share in enumerate(shares):
            offset = (index * stride + lane) * storage_bytes(scalar)
            yield Pointer(start.target, moved(start.address, offset)), share
