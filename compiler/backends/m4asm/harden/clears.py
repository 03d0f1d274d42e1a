"""Clears a register, the bus or a latch wherever it would still go from one label to another."""

from collections.abc import Iterator

from maskc.compiler.backends.m4asm.allocate.frame import Frame
from maskc.compiler.backends.m4asm.code import (
    ACCESSES,
    LOADS,
    LR,
    MIXED,
    OPAQUE,
    PUBLIC,
    SCRATCH,
    SP,
    TIED,
    Block,
    End,
    Placed,
    clash,
    loops,
    successors,
)
from maskc.compiler.ir.source import Location

BUS, LATCH_A, LATCH_B = SP + 1, SP + 2, SP + 3
_LATCHES = (LATCH_A, LATCH_B)
_SIZE = LATCH_B + 1
_MAX_SINGLES = 4
Tags = list[int]
"""For each register, sp, the bus and the two latches."""


def clear_carriers(blocks: list[Block], frame: Frame, latches: bool) -> None:
    hardener = _Hardener(frame, latches)
    entries, early = hardener.settle(blocks)
    for block in blocks:
        tags = list(entries[block])
        code = hardener.run(block.code, tags)
        if block.end is End.RETURN:
            if frame.saves_lr:
                tags[BUS] = PUBLIC  # By the load of the return address.
            code += hardener.clear(tags, range(_SIZE), block.at)
        elif block.target and block in early:
            wanted = entries[block.target]
            misfits = [n for n in early[block] if wanted[n] not in (tags[n], MIXED)]
            code += hardener.clear(tags, misfits, block.target.at)
        block.code = _in_pairs(code, list(entries[block]), hardener)


class _Hardener:
    def __init__(self, frame: Frame, latches: bool) -> None:
        self._frame = frame
        self._latches = latches

    def settle(self, blocks: list[Block]) -> tuple[dict[Block, Tags], dict[Block, list[int]]]:
        """The tags on entry to each block. For a block that leads into a loop, also what is better
        cleared there, once, than in each iteration."""
        early = {}
        for head, body in loops(blocks).items():
            code = [placed for block in body for placed in block.code]
            written = {out for placed in code for out in placed.outs} - set(head.entry.values())
            early[head.sources[0]] = [*sorted(written), BUS, LATCH_A, LATCH_B]
        entries = {block: [PUBLIC] * _SIZE for block in blocks}
        for block in blocks:  # A variable counts as secret even where all paths bring it none.
            for param in block.params:
                if param in block.entry:
                    entries[block][block.entry[param]] = param.tag
        following = successors(blocks)
        pending = set(blocks)
        while pending:
            for block in blocks:
                if block not in pending:
                    continue
                pending.remove(block)
                tags = list(entries[block])
                for placed in block.code if following[block] else ():
                    self.step(placed, tags)
                for number in early.get(block, ()):
                    tags[number] = PUBLIC
                for target in following[block]:
                    merged = [_merge(*pair) for pair in zip(entries[target], tags, strict=True)]
                    if merged != entries[target]:
                        entries[target] = merged
                        pending.add(target)
        return entries, early

    def step(self, placed: Placed, tags: Tags) -> None:
        op, tag = placed.op, placed.tag
        if op in ACCESSES:
            tags[BUS] = tag
        elif op == "call":
            tags[:] = [PUBLIC] * _SIZE
        elif op == "reserve":
            tags[BUS] = tags[LATCH_A] = tags[LATCH_B] = PUBLIC
        elif op == "check":
            tags[:] = [_merge(PUBLIC, old) for old in tags]
        elif self._latches:
            for latch, register in zip(_LATCHES, placed.ins, strict=False):
                tags[latch] = tags[register]
        for number, register in enumerate(placed.outs):
            tags[register] = placed.data[number].tag if number < len(placed.data) else PUBLIC

    def run(self, code: list[Placed], tags: Tags) -> list[Placed]:
        hardened: list[Placed] = []
        for placed in code:
            if placed.op == "call":
                hardened += self.clear(tags, range(_SIZE), placed.at)
            elif clashing := list(self._clashes(placed, tags)):
                self._prepare(placed, tags, clashing, hardened)
            self.step(placed, tags)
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
            for latch, register in zip(_LATCHES, placed.ins, strict=False):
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
            if number <= LR and any(tags[n] for n in _LATCHES if n in numbers):
                clear = Placed("orr", (number,), (SCRATCH, SCRATCH), at, clear=True)
            elif number <= LR:
                clear = Placed("mov", (number,), (), at, 0, clear=True)
            elif number == BUS:
                clear = Placed("str", (), (SP, SP), at, self._frame.blank, clear=True)
            else:
                clear = Placed("orr", (SCRATCH,), (SCRATCH, SCRATCH), at, clear=True)
            self.step(clear, tags)
            code.append(clear)
        return code


def _merge(old: int, new: int) -> int:
    """Across a control statement, where private labels end."""
    if new < 0 or clash(old, new):
        return MIXED
    return old or new


def _in_pairs(code: list[Placed], tags: Tags, hardener: _Hardener) -> list[Placed]:
    """A long multiplication of public values clears two registers in one cycle."""
    paired: list[Placed] = []
    touched = [-1] * _SIZE
    singles: list[tuple[int, int]] = []
    """Clears that can take a second register: the position, and a register that is public there."""
    for placed in code:
        if placed.clear and placed.op == "mov":
            (register,) = placed.outs
            single = next((s for s in singles if s[0] > touched[register]), None)
            if single:
                singles.remove(single)
                position, public = single
                first = paired[position]
                outs = (*first.outs, register)
                paired[position] = Placed("umull", outs, (public, public), first.at, clear=True)
                touched[register], tags[register] = len(paired) - 1, MIXED
                continue
            if PUBLIC in tags[: LR + 1]:
                singles = [*singles[-_MAX_SINGLES:], (len(paired), tags.index(PUBLIC))]
        elif placed.op in OPAQUE:
            singles = []
        for register in (*placed.ins, *placed.outs):
            touched[register] = len(paired)
        hardener.step(placed, tags)
        paired.append(placed)
    return paired
