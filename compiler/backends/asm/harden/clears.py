"""Clears a register, a bus, a latch or the flags wherever it would go from one label to another.

One operation on a public register clears all the latches, and a register or two. So a register
that needs a clear joins any earlier one that has room, if nothing has touched it since.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from maskc.compiler.backends.asm.allocate.frame import Frame
from maskc.compiler.backends.asm.code import (
    LOADS,
    MIXED,
    OPAQUE,
    PUBLIC,
    READS_FLAGS,
    SP,
    TIED,
    Block,
    End,
    Placed,
    clash,
    successors,
)
from maskc.compiler.backends.asm.harden.dataflow import before_loops, on_entry, step
from maskc.compiler.backends.asm.places import (
    ALL_PLACES,
    BUS,
    FLAGS,
    LATCHES,
    READ_BUS,
    WRITE_BUS,
    Places,
    Tags,
    clashing,
    joined,
)
from maskc.compiler.ir.source import Location


class NoFreeRegister(Exception):
    """A clear needs a register, and every one holds a secret that is still needed."""


def insert_clears(blocks: list[Block], frame: Frame, places: Places) -> None:
    early, following = before_loops(blocks), successors(blocks)
    entries = on_entry(blocks, early, places)
    for block in blocks:
        needed = {r for target in following[block] for r in target.entry.values()}
        clearer = _Clearer(block.code, list(entries[block]), needed, frame, places)
        clearer.run()
        if block.end is End.RETURN:
            popped = (BUS, READ_BUS) if frame.saves_lr else ()  # With the return address.
            clearer.clear([n for n in ALL_PLACES if n not in popped], block.at)
        elif block.target and block in early:
            wanted = entries[block.target]
            unlike = [n for n in early[block] if wanted[n] not in (clearer.tags[n], MIXED)]
            clearer.clear(unlike, block.target.at)
        block.code = list(clearer.code())


@dataclass(slots=True)
class _Clear:
    """One cycle of the ALU. Which registers it clears is settled only at the end of the block."""

    at: Location
    source: int | None
    """A register that is public there."""
    latches: bool = False
    keeps_flags: bool = False
    registers: list[int] = field(default_factory=list)


class _Clearer:
    """For one block. `needed` are the registers that outlive it."""

    def __init__(
        self, code: list[Placed], tags: Tags, needed: set[int], frame: Frame, places: Places
    ) -> None:
        self.tags = tags
        self._given, self._position = code, 0
        self._needed, self._frame, self._places = needed, frame, places
        self._isa, self._carries = places.isa, False
        self._registers = range(len(self._isa.core.registers))
        self._code: list[Placed | _Clear] = []
        self._touched = [-1] * (SP + 1)
        """Where in `_code` each register was last read or written."""
        self._unfilled: list[int] = []
        """Where there are clears that can take another register at no cost."""
        self._burst = -1
        """Where the current run of loads starts, with a clear that is empty unless needed."""

    def run(self) -> None:
        tags = self.tags
        for position, placed in enumerate(self._given):
            self._position, self._carries = position, placed.op in READS_FLAGS
            if placed.op in OPAQUE:
                self._hand_over(placed)
            else:
                placed = self._without_stray(placed) if self._places.strays else placed
                self._prepare(placed)
            if self._places.flags:
                reads = placed.op in READS_FLAGS or any(tags[r] for r in placed.ins)
                placed.keeps_flags = reads or bool(placed.tag)
            self._add(placed)
        self._position, self._carries = len(self._given), False

    def code(self) -> Iterator[Placed]:
        for item in self._code:
            if isinstance(item, Placed):
                yield item
            elif item.registers or item.latches:
                for placed in self._isa.clear(
                    item.registers, item.source, item.latches, item.keeps_flags
                ):
                    placed.at, placed.clear = item.at, True
                    yield placed

    def clear(self, numbers: Collection[int], at: Location) -> None:
        dirty = [number for number in numbers if self.tags[number]]
        registers = [n for n in dirty if n < SP and not self._join(n)]
        with_flags = FLAGS in dirty and not self._isa.rich
        self._clear_alu(registers, with_flags or any(n in LATCHES for n in dirty), at)
        if FLAGS in dirty and not with_flags:
            self._add(Placed("cmp", (), (self._public(at),), at, 0, clear=True))
        if READ_BUS in dirty:
            self._load_blank(self._spare(at), at)
        if WRITE_BUS in dirty or (BUS in dirty and self.tags[BUS]):
            self._add(Placed("str", (), (SP, SP), at, self._frame.blank, clear=True))

    def _hand_over(self, placed: Placed) -> None:
        """Clears what other code may overwrite. A call gets every place public. A Reserve and a
        failed Check load into registers, whose old content may then pass through a latch."""
        if placed.op == "call":
            self.clear(ALL_PLACES, placed.at)
        elif self._places.doubtful:
            self.clear((*placed.outs, *LATCHES), placed.at)
        self._unfilled = []

    def _without_stray(self, placed: Placed) -> Placed:
        """On Ibex an immediate's bits also select a register on a read port, in the same cycle, so
        no clear can separate that register from the operands. If their labels differ, the immediate
        goes through the scratch register instead."""
        tags, scratch, at = self.tags, self._isa.scratch, placed.at
        own = joined((placed.tag, placed.word, *(tags[r] for r in placed.ins)))
        strays = [register for _, register in self._isa.strays(placed)]
        if placed.op in LOADS and any(tags[r] for r in strays):
            own = joined((own, tags[placed.outs[0]]))
        if not any(clash(own, tags[register]) for register in strays):
            return placed
        if placed.op in LOADS:
            first = Placed("add", (scratch,), placed.ins, at, placed.imm)
            placed = replace(placed, ins=(scratch,), imm=0)
        else:
            first = Placed("mov", (scratch,), (), at, placed.imm)
            placed = replace(placed, ins=(*placed.ins, scratch), imm=None)
        self._prepare(first)
        self._add(first)
        return placed

    def _prepare(self, placed: Placed) -> None:
        tags, registers = self.tags, []
        for register, virtual in zip(placed.outs, placed.data, strict=False):
            if clash(tags[register], virtual.tag):
                assert self._isa.core.in_place or register not in placed.ins, placed
                assert placed.op not in TIED, placed
                registers += [] if register in placed.ins else [register]
        if placed.op in LOADS:
            self._prepare_load(placed, bool(registers))
            return
        dirty = clashing(self._places.passages(placed, tags), tags)
        # The carry comes from the same IR statement, so it has the same label.
        if placed.op in READS_FLAGS:
            dirty.discard(FLAGS)
        if registers or dirty:
            self.clear([*registers, *sorted(dirty)], placed.at)

    def _prepare_load(self, load: Placed, overwrites: bool) -> None:
        """A load right after another is cheaper, so the clears keep out of a burst if they can."""
        tags, at, (register,) = self.tags, load.at, load.outs
        doubtful, free = self._places.doubtful, register not in load.ins
        if not self._follows_load():
            self._burst = len(self._code)
            self._code.append(_Clear(at, self._source()))
        if doubtful and free and tags[register] and tags[register] != load.tag:
            overwrites &= not self._join(register)
        old, tags[register] = tags[register], PUBLIC if overwrites else tags[register]
        dirty = clashing(self._places.passages(load, tags), tags)
        tags[register] = old
        buses = BUS in dirty or READ_BUS in dirty
        if not dirty.isdisjoint(LATCHES):
            self._clear_alu([register] * overwrites, True, at)
        elif overwrites and (doubtful or not buses) and not self._join(register):
            if self._touched[register] < self._burst:
                self._fill(self._burst, register)
            elif doubtful:
                self._clear_alu([register], False, at)
            else:
                buses = True
        if not buses:
            return
        if free and not (doubtful and tags[register] not in (PUBLIC, load.tag)):
            # This load clears the bus and, unless routes are doubtful, the register too.
            self._load_blank(register, at)
        elif READ_BUS in dirty:
            self._load_blank(self._spare(at), at)
        else:
            self.clear([BUS], at)

    def _follows_load(self) -> bool:
        last = self._code[-1] if self._code else None
        return isinstance(last, Placed) and last.op in LOADS

    def _add(self, placed: Placed) -> None:
        for register in (*placed.ins, *placed.outs):
            self._touched[register] = len(self._code)
        step(placed, self.tags, self._places.passages(placed, self.tags))
        self._code.append(placed)

    def _load_blank(self, register: int, at: Location) -> None:
        if not self._follows_load():
            self._burst = len(self._code)
            self._code.append(_Clear(at, self._source()))
        self._add(Placed("ldr", (register,), (SP,), at, self._frame.blank, clear=True))

    def _clear_alu(self, registers: list[int], latches: bool, at: Location) -> None:
        if latches and not registers:
            self._public(at)
        while registers or latches:
            clear = _Clear(at, self._source(), keeps_flags=self._carries)
            self._unfilled += [len(self._code)] * (clear.source is not None)
            self._code.append(clear)
            if clear.source is not None and self._places.latches:
                clear.latches, latches = True, False
                for place in (*LATCHES, *([] if self._isa.rich or self._carries else [FLAGS])):
                    self.tags[place] = PUBLIC
            room = 1 if clear.source is None else self._isa.cleared_at_once
            for _ in range(min(len(registers), room)):
                self._fill(len(self._code) - 1, registers.pop(0))

    def _join(self, register: int) -> bool:
        """Adds the register to an earlier clear that has room, if nothing has used it since."""
        first = bisect_right(self._unfilled, self._touched[register])
        if first < len(self._unfilled):
            self._fill(self._unfilled[first], register)
            return True
        return False

    def _fill(self, position: int, register: int) -> None:
        clear = self._code[position]
        assert isinstance(clear, _Clear)
        clear.registers.append(register)
        self.tags[register], self._touched[register] = PUBLIC, position
        full = len(clear.registers) == self._isa.cleared_at_once or clear.source is None
        after = bisect_right(self._unfilled, position)
        listed = after and self._unfilled[after - 1] == position
        if full and listed:
            del self._unfilled[after - 1]
        elif not full and not listed:
            self._unfilled.insert(after, position)
        if full and position == self._burst:
            self._burst = -1

    def _source(self) -> int | None:
        if self._isa.blank is not None:
            return self._isa.blank
        return next((register for register in self._registers if not self.tags[register]), None)

    def _public(self, at: Location) -> int:
        source = self._source()
        return self._spare(at) if source is None else source

    def _spare(self, at: Location) -> int:
        """A register that is public, and whose content nothing needs."""
        if self._isa.blank is not None:
            return self._isa.blank
        undecided = set(self._registers) - (set() if self._frame.saves_lr else {self._isa.link})
        dead: list[int] = []
        for position in range(self._position, len(self._given)):
            placed = self._given[position]
            undecided.difference_update(placed.ins)
            reads_outs = placed.op in TIED or placed.op == "movt"
            written = self._registers if placed.op == "call" else placed.outs
            dead += [] if reads_outs else sorted(undecided.intersection(written))
            undecided.difference_update(written)
            if not undecided or any(self.tags[register] == PUBLIC for register in dead):
                break
        else:
            dead += sorted(undecided - self._needed)
        if not dead:
            raise NoFreeRegister
        register = min(dead, key=lambda register: self.tags[register] != PUBLIC)
        if self.tags[register] and not self._join(register):
            self._clear_alu([register], False, at)
        return register
