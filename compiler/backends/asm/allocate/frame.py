"""The stack frame: from sp up, outgoing parameters, one public word, spill slots and buffers."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

from maskc.compiler.backends.asm.code import (
    PUBLIC,
    WORD,
    Area,
    Block,
    Placed,
    Virtual,
    loops,
)
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.backends.asm.select.buffers import Locals

_PRIVATE = -1


@dataclass(slots=True)
class Frame:
    blank: int
    """The offset of a word that never holds a secret."""
    slots: dict[Virtual, int]
    spans: dict[Virtual, tuple[Block, Block]]
    """The first and the last block during which the slot is that value's."""
    secret_slots: list[range]
    buffers: int
    end: int
    pinned: list[Virtual]
    """The values whose spill slots are theirs for the whole function."""
    saves_lr: bool
    isa: Isa

    @property
    def size(self) -> int:
        return self.isa.words(self.end + WORD * self.saves_lr)

    def in_reach(self, blocks: list[Block]) -> bool:
        accesses = (p for block in blocks for p in block.code if p.base and p.op != "address")
        return all(self.offset(p.base) + (p.imm or 0) <= self.isa.reach for p in accesses)

    def offset(self, base: Virtual | Area | None) -> int:
        if isinstance(base, Virtual):
            return self.slots[base]
        return {None: 0, Area.BUFFERS: self.buffers, Area.INCOMING: self.size}[base]


def _lives(blocks: list[Block]) -> dict[Virtual, list[tuple[int, int]]]:
    """The first and the last (block, position) at which each slot is needed."""
    lives: dict[Virtual, list[tuple[int, int]]] = {}
    for number, block in enumerate(blocks):
        for position, placed in enumerate(block.code):
            if isinstance(placed.base, Virtual):
                lives.setdefault(placed.base, [(number, position)] * 2)[1] = (number, position)
    numbers = {block: number for number, block in enumerate(blocks)}
    spans = [(numbers[head], numbers[body[-1]]) for head, body in loops(blocks).items()]
    for life in lives.values():
        if life[0][0] < life[1][0]:
            for head, last in spans:
                if life[0][0] < head <= life[1][0] <= last:
                    life[1] = (last, len(blocks[last].code))
    return lives


def _share_slots(lives: dict[Virtual, list[tuple[int, int]]]) -> dict[int, list[list[Virtual]]]:
    """Groups values into spill slots. A slot holds one share index, or public values, or private
    ones, so that reusing it rarely needs a clear."""
    slots: dict[int, list[list[Virtual]]] = defaultdict(list)
    busy: dict[int, list[tuple[tuple[int, int], int]]] = defaultdict(list)
    for virtual, (start, stop) in lives.items():
        kind = max(virtual.tag, _PRIVATE)
        if busy[kind] and busy[kind][0][0] < start:
            number = heapq.heappop(busy[kind])[1]
        else:
            number = len(slots[kind])
            slots[kind].append([])
        heapq.heappush(busy[kind], (stop, number))
        slots[kind][number].append(virtual)
    return slots


def lay_out(
    blocks: list[Block], local: Locals, pinned: list[Virtual], hardened: bool, isa: Isa
) -> Frame:
    stores = (p for block in blocks for p in block.code if p.op == "str")
    blank = max((WORD + (p.imm or 0) for p in stores if not p.base and not p.touch), default=0)
    lives = {virtual: [(0, 0), (len(blocks) - 1, 1 << 30)] for virtual in pinned}
    lives |= {v: life for v, life in _lives(blocks).items() if v not in pinned}
    slots: dict[Virtual, int] = {}
    secret, end = [], blank + WORD * hardened
    for kind, users in sorted(_share_slots(lives).items(), key=lambda item: item[0] != PUBLIC):
        offsets = range(end, end + WORD * len(users), WORD)
        slots |= {v: offset for offset, values in zip(offsets, users, strict=True) for v in values}
        secret += [offsets] if kind != PUBLIC else []
        end = offsets.stop
    spans = {v: (blocks[start[0]], blocks[stop[0]]) for v, (start, stop) in lives.items()}
    saves_lr = any(loses_lr(block.code, isa) for block in blocks)
    return Frame(blank, slots, spans, secret, end, end + local.size, pinned, saves_lr, isa)


def loses_lr(code: list[Placed], isa: Isa) -> bool:
    return any(placed.op in ("call", "reserve") or isa.link in placed.outs for placed in code)
