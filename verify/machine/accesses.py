"""The loads and stores that the IR makes between two barriers, and the code's progress in them.

The code may reorder them, repeat or drop a load, and split an access into pieces. But a load must
see exactly the stores that precede it in the IR, and every store must be made, in order.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.verify.isa.model import WORD, Primitive
from maskc.verify.machine.frame import Frame
from maskc.verify.machine.prover import equal
from maskc.verify.machine.terms import Base, Term, Terms, split

_Byte = tuple[Base, int]


@dataclass(eq=False, slots=True)
class Access:
    order: int
    run: _Run
    offset: int
    size: int
    value: Term
    follows: tuple[Access | None, ...]
    """For each byte, the IR's latest store before this access."""
    statement: ir.Statement
    unwritten: int = 0
    """How many bytes of a store the code has yet to write."""
    begun: bool = False

    @property
    def buffer(self) -> ir.Buffer:
        return self.run.buffer


@dataclass(eq=False, slots=True)
class _Run:
    """The accesses to one buffer whose addresses differ only by constants."""

    buffer: ir.Buffer
    base: Base
    origin: Term
    may_overlap: list[_Run]
    """Runs that may touch the same bytes, at distances that are not known."""
    twins: list[_Run]
    """Runs at the same indices of a parameter that may be the very same buffer."""
    stores: list[Access] = field(default_factory=list)
    by_offset: dict[int, list[Access]] = field(default_factory=dict)
    finished: int = 0
    """How many of the first `stores` are done."""
    latest: int = -1
    """The highest order of a store that the code has begun."""

    def stands_at(self, order: int) -> bool:
        while self.finished < len(self.stores) and not self.stores[self.finished].unwritten:
            self.finished += 1
        done = self.finished == len(self.stores) or self.stores[self.finished].order > order
        return done and self.latest < order

    def stands_at_offset(self, order: int, offset: int) -> bool:
        stores = self.by_offset.get(offset & WORD, ())
        return all(not s.unwritten if s.order < order else not s.begun for s in stores)


class Accesses:
    def __init__(self, terms: Terms, frame: Frame) -> None:
        self._terms, self._frame = terms, frame
        self._runs: dict[tuple[ir.Buffer, Base], _Run] = {}
        self._count = 0
        self._planned: dict[_Byte, Access] = {}
        self._written: dict[_Byte, Access] = {}
        self._loads: defaultdict[tuple[_Byte, Access | None], list[Access]] = defaultdict(list)
        self._stores: dict[tuple[_Byte, Access | None], Access] = {}
        self._cleared: set[_Byte] = set()
        self._contents: dict[_Byte, Term] = {}

    def plan_load(
        self, s: ir.Statement, buffer: ir.Buffer, at: Term, size: int, value: Term
    ) -> None:
        load = self._access(s, buffer, at, size, value)
        for byte, store in zip(_bytes(load.run.base, load.offset, size), load.follows, strict=True):
            self._loads[byte, store].append(load)

    def plan_store(
        self, s: ir.Statement, buffer: ir.Buffer, at: Term, size: int, value: Term
    ) -> None:
        store = self._access(s, buffer, at, size, value)
        store.unwritten = size
        store.run.stores.append(store)
        for byte, before in zip(
            _bytes(store.run.base, store.offset, size), store.follows, strict=True
        ):
            self._stores[byte, before] = self._planned[byte] = store
            store.run.by_offset.setdefault(byte[1], []).append(store)

    def load(self, address: Term, size: int) -> tuple[Access, Term] | None:
        """The IR's load that the code may be making now, and the value that it gets."""
        for base, offset in self._spellings(address):
            first = base, offset
            loads = self._loads.get((first, self._written.get(first)), [])
            for load in sorted(loads, key=lambda load: load.size != size):
                if self._ready(load, offset, size) and self._cleared.isdisjoint(
                    _bytes(*first, size)
                ):
                    return load, self._terms.field(load.value, (offset - load.offset) & WORD, size)
        return None

    def next_store(self, address: Term, size: int) -> tuple[Access, int] | None:
        """The IR's store that the code may be making now, and which of its bytes comes first."""
        for base, offset in self._spellings(address):
            store = self._stores.get(((base, offset), self._written.get((base, offset))))
            if store and self._ready(store, offset, size):
                return store, (offset - store.offset) & WORD
        return None

    def write(
        self, store: Access, start: int, size: int, value: Term, final: bool
    ) -> set[Term | None]:
        """Returns what is overwritten; None stands for what was there before this segment.

        A write that is not `final` is a clear: the store itself is still to come.
        """
        span = _bytes(store.run.base, store.offset + start, size)
        old = {self._contents.get(byte) for byte in span}
        self._contents.update(dict.fromkeys(span, value))
        store.run.latest, store.begun = max(store.run.latest, store.order), True
        if final:
            store.unwritten -= size
            self._written.update(dict.fromkeys(span, store))
            self._cleared.difference_update(span)
        else:
            self._cleared.update(span)
        return old

    def missing(self) -> Iterator[Access]:
        return (store for run in self._runs.values() for store in run.stores if store.unwritten)

    def _access(
        self, s: ir.Statement, buffer: ir.Buffer, at: Term, size: int, value: Term
    ) -> Access:
        base, offset = split(at)
        if (buffer, base) not in self._runs:
            self._add(_Run(buffer, base, self._terms.apply(Primitive.SUB, at, offset), [], []))
        self._count += 1
        follows = tuple(self._planned.get(byte) for byte in _bytes(base, offset, size))
        return Access(self._count, self._runs[buffer, base], offset, size, value, follows, s)

    def _add(self, run: _Run) -> None:
        for other in self._runs.values():
            if other.base != run.base and self._frame.overlap(other.buffer, run.buffer):
                # Each base holds its own parameter's address, so two atoms can only be those.
                differing = [term.operands for term, _ in set(other.base) ^ set(run.base)]
                twins = differing == [(), ()] and self._frame.twins(other.buffer, run.buffer)
                for one, another in ((run, other), (other, run)):
                    (one.twins if twins else one.may_overlap).append(another)
        self._runs[run.buffer, run.base] = run

    def _ready(self, access: Access, offset: int, size: int) -> bool:
        start = (offset - access.offset) & WORD
        written = tuple(self._written.get(byte) for byte in _bytes(access.run.base, offset, size))
        run, order = access.run, access.order
        return (
            written == access.follows[start : start + size]
            and all(other.stands_at(order) for other in run.may_overlap if other.stores)
            and all(t.stands_at_offset(order, offset + i) for t in run.twins for i in range(size))
        )

    def _spellings(self, address: Term) -> Iterator[_Byte]:
        """The forms in which the IR may have written this address. Those that need a proof come
        last, since they are rarely needed."""
        base, offset = split(address)
        yield base, offset
        origin = self._terms.apply(Primitive.SUB, address, offset)
        for run in self._runs.values():
            if (
                run.base != base
                and not set(run.base).isdisjoint(base)
                and equal(origin, run.origin)
            ):
                yield run.base, offset


class Contents:
    """What is known to lie in buffers, because it was loaded from there or stored there."""

    def __init__(self, overlap: Callable[[ir.Buffer, ir.Buffer], bool]) -> None:
        self._overlap = overlap
        self._known: dict[ir.Buffer, dict[Base, dict[tuple[int, int], Term]]] = {}

    def get(self, address: Term, size: int, buffer: ir.Buffer | None = None) -> Term | None:
        base, offset = split(address)
        for bases in [self._known.get(buffer, {})] if buffer else self._known.values():
            if value := bases.get(base, {}).get((offset, size)):
                return value
        return None

    def note(self, buffer: ir.Buffer, address: Term, size: int, value: Term) -> None:
        base, offset = split(address)
        self._known.setdefault(buffer, {}).setdefault(base, {})[offset, size] = value

    def overwrite(self, buffer: ir.Buffer, address: Term, size: int, value: Term) -> None:
        base, offset = split(address)
        for other in [other for other in self._known if self._overlap(buffer, other)]:
            near = self._known[other].get(base, {})
            for length in (1, 2, 3, 4):
                for start in range(offset - length + 1, offset + size):
                    near.pop((start & WORD, length), None)
            self._known[other] = {base: near}
        self.note(buffer, address, size, value)

    def forget(self, buffer: ir.Buffer) -> None:
        self._known = {b: rest for b, rest in self._known.items() if not self._overlap(buffer, b)}


def _bytes(base: Base, offset: int, size: int) -> list[_Byte]:
    return [(base, (offset + i) & WORD) for i in range(size)]
