"""Clears a register, the bus or a latch wherever it would still go from one label to another."""

from collections.abc import Iterator

from maskc.compiler.backends.m4asm.allocate.frame import Frame
from maskc.compiler.backends.m4asm.code import (
    ACCESSES,
    LOADS,
    LR,
    MIXED,
    PUBLIC,
    SCRATCH,
    SP,
    TIED,
    Block,
    End,
    Placed,
    clash,
)
from maskc.compiler.backends.m4asm.harden.carriers import (
    BUS,
    CARRIERS,
    LATCHES,
    Tags,
    before_loops,
    on_entry,
    step,
)
from maskc.compiler.backends.m4asm.harden.pairs import in_pairs
from maskc.compiler.ir.source import Location


def clear_carriers(blocks: list[Block], frame: Frame, latches: bool) -> None:
    clearer, early = _Clearer(frame, latches), before_loops(blocks)
    entries = on_entry(blocks, early, latches)
    for block in blocks:
        tags = list(entries[block])
        code = clearer.run(block.code, tags)
        if block.end is End.RETURN:
            if frame.saves_lr:
                tags[BUS] = PUBLIC  # By the load of the return address.
            code += clearer.clear(tags, CARRIERS, block.at)
        elif block.target and block in early:
            wanted = entries[block.target]
            misfits = [n for n in early[block] if wanted[n] not in (tags[n], MIXED)]
            code += clearer.clear(tags, misfits, block.target.at)
        block.code = in_pairs(code, list(entries[block]), latches)


class _Clearer:
    def __init__(self, frame: Frame, latches: bool) -> None:
        self._frame = frame
        self._latches = latches

    def run(self, code: list[Placed], tags: Tags) -> list[Placed]:
        hardened: list[Placed] = []
        for placed in code:
            if placed.op == "call":
                hardened += self.clear(tags, CARRIERS, placed.at)
            elif clashing := list(self._clashes(placed, tags)):
                self._prepare(placed, tags, clashing, hardened)
            step(placed, tags, self._latches)
            hardened.append(placed)
        return hardened

    def _clashes(self, placed: Placed, tags: Tags) -> Iterator[int]:
        for register, virtual in zip(placed.outs, placed.data, strict=False):
            if clash(tags[register], virtual.tag):
                assert register not in placed.ins and placed.op not in TIED, placed
                yield register
        if placed.op in ACCESSES:
            if clash(tags[BUS], placed.tag):
                yield BUS
        elif self._latches and placed.op != "reserve":
            for latch, register in zip(LATCHES, placed.ins, strict=False):
                if clash(tags[latch], tags[register]):
                    yield latch

    def _prepare(self, placed: Placed, tags: Tags, clashing: list[int], code: list[Placed]) -> None:
        """Adds the clears to `code`, without breaking a burst of loads."""
        start = len(code)
        if placed.op in LOADS and placed.outs[0] not in placed.ins:
            while start and code[start - 1].op in LOADS:
                start -= 1
            if BUS in clashing or any(placed.outs[0] in (*p.ins, *p.outs) for p in code[start:]):
                # One load clears both the register and the bus.
                blank = self._frame.blank
                code.append(Placed("ldr", placed.outs, (SP,), placed.at, blank, clear=True))
                return
        code[start:start] = self.clear(tags, clashing, placed.at)

    def clear(self, tags: Tags, numbers: list[int] | range, at: Location) -> list[Placed]:
        code = []
        for number in numbers:
            if tags[number] == PUBLIC:
                continue
            if number <= LR and any(tags[n] for n in LATCHES if n in numbers):
                # This clears the latches too.
                clear = Placed("orr", (number,), (SCRATCH, SCRATCH), at, clear=True)
            elif number <= LR:
                clear = Placed("mov", (number,), (), at, 0, clear=True)
            elif number == BUS:
                clear = Placed("str", (), (SP, SP), at, self._frame.blank, clear=True)
            else:
                clear = Placed("orr", (SCRATCH,), (SCRATCH, SCRATCH), at, clear=True)
            step(clear, tags, self._latches)
            code.append(clear)
        return code
