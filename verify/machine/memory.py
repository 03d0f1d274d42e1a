"""Where a function's loads and stores may go: its spill slots, and the places that the IR names."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import signed
from maskc.compiler.ir.resources import Resource
from maskc.compiler.ir.types import Share
from maskc.verify.machine.accesses import Access, Accesses, Contents
from maskc.verify.machine.code import Routine
from maskc.verify.machine.findings import Rejected, Rule
from maskc.verify.machine.frame import Frame, mask
from maskc.verify.machine.ledger import Ledger
from maskc.verify.machine.processor import State, describe
from maskc.verify.machine.prover import equal
from maskc.verify.machine.terms import Term, Terms, split


class Memory:
    """The IR runs ahead to the next barrier, planning its accesses; then the code makes them."""

    def __init__(
        self, routine: Routine, frame: Frame, terms: Terms, ledger: Ledger, hardened: bool
    ) -> None:
        self._routine, self._frame, self._terms, self._ledger = routine, frame, terms, ledger
        self._hardened = hardened
        self.sp = terms.atom(False)
        """In the function's body."""
        self.position = 0
        """The position of the statement at which the IR waits for the code."""
        self._accesses = Accesses(terms, frame)
        self._planned, self._actual = Contents(frame.overlap), Contents(frame.overlap)
        self.around: Term | None = None
        self._declared: set[ir.Buffer] = set()
        self._wiped: set[ir.Buffer] = set()

    def plan_declare(self, buffer: ir.Buffer) -> None:
        self._declared.add(buffer)

    def plan_load(
        self, s: ir.Statement, buffer: ir.Buffer, at: Term, size: int, fresh: Term
    ) -> Term:
        """What the IR reads: `fresh`, unless it knows what is there."""
        value = self._planned.get(at, size, buffer) or fresh
        self._planned.note(buffer, at, size, value)
        self._accesses.plan_load(s, buffer, at, size, value)
        return value

    def plan_store(
        self, s: ir.Statement, buffer: ir.Buffer, at: Term, size: int, value: Term
    ) -> None:
        self._planned.overwrite(buffer, at, size, self._terms.field(value, 0, size))
        self._accesses.plan_store(s, buffer, at, size, value)

    def barrier(self, index: int) -> None:
        """The code has caught up with the IR."""
        for store in self._accesses.missing():
            detail = (
                f"the store to `{store.buffer.name}` ({store.statement.at}) is not made by then"
            )
            raise self._rejection(index, detail)
        self._accesses = Accesses(self._terms, self._frame)
        self._declared, self._wiped = set(), set()

    def forget(self, buffer: ir.Buffer | None = None) -> None:
        """The contents of this buffer, or of all, are no longer known."""
        if buffer:
            self._planned.forget(buffer)
            self._actual.forget(buffer)
        else:
            self._planned, self._actual = (
                Contents(self._frame.overlap),
                Contents(self._frame.overlap),
            )

    def load(self, state: State, address: Term, size: int) -> Term:
        if (slot := self._slot(state, address, size)) is not None:
            self.around = None
            return state.places[slot]
        found = self._accesses.load(address, size)
        self._note_word(found and found[0], size)
        if found and found[0].buffer not in self._wiped:
            self._actual.note(found[0].buffer, address, size, found[1])
            return found[1]
        if value := self._actual.get(address, size):
            return value
        raise self._rejection(state.index, "the IR loads nothing from that address here")

    def store(self, state: State, address: Term, size: int, value: Term) -> None:
        slot, self.around = self._slot(state, address, size), None
        if slot is not None and slot < self._frame.size:
            self._overwrite(state, describe(slot), [state.places[slot]], value)
            state.places[slot] = value
            return
        found, old = self._accesses.next_store(address, size), self._actual.get(address, size)
        offset = self._offset(address)
        self._note_word(found and found[0], size)
        final = found is not None and equal(
            value, self._terms.field(found[0].value, found[1], size)
        )
        if found and (final or not value.secret):
            self._store_in_buffer(state, *found, size, value, final)
            self._actual.overwrite(found[0].buffer, address, size, value)
        elif old and equal(value, old):
            # It changes nothing, as when the clear before a store of zero was taken for the store.
            if offset is not None and offset >= 0 and not value.secret:
                _clean(state, range(offset, offset + size))
        elif found:
            detail = f"the IR stores another value in `{found[0].buffer.name}`"
            raise self._rejection(state.index, detail)
        elif offset is not None and not value.secret:
            self.wipe(state, state.index, range(offset, offset + size))
        else:
            raise self._rejection(state.index, "the IR stores nothing at that address here")

    def move_sp(self, state: State, sp: Term) -> None:
        offset = self._offset(sp)
        if offset is None or not 0 <= offset <= self._frame.size:
            raise self._rejection(state.index, "sp leaves the frame")
        state.places["sp"] = sp

    def wipe_range(self, state: State, index: int, start: Term, size: Term) -> None:
        offset, count = self._offset(start), size.constant
        if offset is None or count is None or (offset | count) % 4:
            raise self._rejection(index, "it wipes something other than words of its frame")
        self.wipe(state, index, range(offset, offset + count))

    def wipe(self, state: State, index: int, span: range) -> None:
        if span.start < 0 or span.stop > self._frame.size:
            raise self._rejection(index, "it writes outside its frame")
        for buffer in self._frame.inside(span):
            life = self._frame.life(buffer)
            self._actual.forget(buffer)
            if buffer in self._declared or life.start >= self.position:
                continue
            if life.stop > self.position:
                raise self._rejection(index, f"it overwrites `{buffer.name}`, which is live")
            self._wiped.add(buffer)
        _clean(state, span)
        for slot in self._frame.slots:
            if max(slot, span.start) < min(slot + 4, span.stop):
                whole = slot in span and slot + 3 in span
                state.places[slot] = self._terms.atom(not whole)

    def occupy(self, state: State, index: int, buffer: ir.Buffer) -> None:
        """The buffer is written, by a store or by a callee."""
        self._declared.discard(buffer)
        if buffer in self._wiped:
            raise self._rejection(index, f"`{buffer.name}` was wiped too early")
        if self._hardened and buffer.secret and buffer in self._frame.extents:
            bits = mask(self._frame.extents[buffer])
            for other, left in state.dirty.items():
                if other is not buffer and left & bits:
                    place = f"the stack under `{buffer.name}`, last used for `{other.name}`,"
                    self._demand_clean(index, Rule.TRANSITION, place)
                    state.dirty[other] &= ~bits
            state.dirty[buffer] = bits

    def mark_dirty(self, state: State, buffers: set[ir.Buffer]) -> None:
        """An earlier iteration may have written these."""
        for buffer, extent in self._frame.extents.items():
            if self._hardened and buffer.secret and buffer in buffers:
                state.dirty[buffer] = mask(extent)

    def demand_wiped(self, state: State, index: int) -> None:
        for buffer, bits in state.dirty.items():
            if bits:
                self._demand_clean(index, Rule.RESIDUE, f"the stack under `{buffer.name}`")

    def _note_word(self, access: Access | None, size: int) -> None:
        """The IR's label says which share lies there, even if the datum happens to be public."""
        secret = size < 4 and (not access or access.buffer.secret)
        self.around = self._terms.atom(True) if secret else None
        match access and access.statement:
            case ir.Load(result=value) | ir.Store(value=value):
                if self.around and isinstance(value.label, Share):
                    self._ledger.state(self.around, value.label)

    def _store_in_buffer(
        self, state: State, store: Access, start: int, size: int, value: Term, final: bool
    ) -> None:
        if final:
            self.occupy(state, state.index, store.buffer)
        old = self._accesses.write(store, start, size, value, final)
        # What lay there before this segment has the value's label, unless the IR says otherwise.
        foreign = isinstance(store.statement, ir.Store) and store.statement.foreign
        earlier = [self._terms.atom(True)] if foreign and None in old else []
        ordered = sorted(filter(None, old), key=lambda term: term.number)
        self._overwrite(state, f"a word of `{store.buffer.name}`", [*ordered, *earlier], value)

    def _overwrite(self, state: State, place: str, old: list[Term], new: Term) -> None:
        for term in old if self._hardened else ():
            self._ledger.demand_allowed(state.index, Resource.MEMORY, place, term, new)

    def _demand_clean(self, index: int, rule: Rule, place: str) -> None:
        self._ledger.demand_public(index, rule, Resource.MEMORY, place, self._terms.atom(True))

    def _offset(self, address: Term) -> int | None:
        base, offset = split(address)
        return signed(offset, 32) if base == ((self.sp, 1),) else None

    def _slot(self, state: State, address: Term, size: int) -> int | None:
        offset = self._offset(address)
        if size != 4 or offset is None or offset not in state.places:
            return None
        return offset

    def _rejection(self, index: int, detail: str) -> Rejected:
        return Rejected(Rule.MISMATCH, self._routine.site(index), detail)


def _clean(state: State, span: range) -> None:
    others = ~mask(span)
    state.dirty = {buffer: bits & others for buffer, bits in state.dirty.items() if bits & others}
