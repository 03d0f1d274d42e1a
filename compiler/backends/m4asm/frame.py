"""The stack frame: from sp up, outgoing parameters, one public word, spill slots and buffers."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

from maskc.compiler.backends.m4asm.buffers import Locals, size_of
from maskc.compiler.backends.m4asm.code import (
    LR,
    MAX_OFFSET,
    PUBLIC,
    SP,
    WORD,
    Area,
    Block,
    Placed,
    Virtual,
    loops,
)
from maskc.compiler.backends.m4asm.immediates import move_constant
from maskc.compiler.ir.codemap import WIPE

MAX_INLINE_WIPE = 96
"""Words. Beyond this the routine's quarter of a cycle more for each is worth the code saved."""
_PRIVATE = -1


@dataclass(slots=True)
class Frame:
    blank: int
    """The offset of a word that never holds a secret."""
    slots: dict[Virtual, int]
    spans: dict[Virtual, tuple[Block, Block]]
    """The first and the last block during which the slot is that value's."""
    buffers: int
    end: int
    pinned: list[Virtual]
    """These keep their slots throughout."""
    saves_lr: bool = True

    @property
    def size(self) -> int:
        return self.end + WORD * self.saves_lr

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


def lay_out(blocks: list[Block], local: Locals, pinned: list[Virtual], hardened: bool) -> Frame:
    """A slot serves one share, or public values, or private ones with a clear before each."""
    code = [placed for block in blocks for placed in block.code]
    outgoing = [p.imm or 0 for p in code if p.op == "str" and p.base is None and not p.touch]
    blank = max(outgoing, default=-WORD) + WORD
    lives = {v: life for v, life in _lives(blocks).items() if v not in pinned}
    lives = {virtual: [(0, 0), (len(blocks) - 1, 1 << 30)] for virtual in pinned} | lives

    counts: dict[int, int] = defaultdict(int)
    busy: dict[int, list[tuple[tuple[int, int], int]]] = defaultdict(list)
    numbers: dict[Virtual, tuple[int, int]] = {}
    for virtual, (start, stop) in lives.items():
        kind = max(virtual.tag, _PRIVATE)
        if busy[kind] and busy[kind][0][0] < start:
            number = heapq.heappop(busy[kind])[1]
        else:
            number, counts[kind] = counts[kind], counts[kind] + 1
        heapq.heappush(busy[kind], (stop, number))
        numbers[virtual] = (kind, number)

    starts, end = {}, blank + WORD * hardened
    for kind in sorted(counts, key=lambda kind: (kind != PUBLIC, kind)):
        starts[kind], end = end, end + WORD * counts[kind]
    slots = {v: starts[kind] + WORD * number for v, (kind, number) in numbers.items()}
    spans = {v: (blocks[start[0]], blocks[stop[0]]) for v, (start, stop) in lives.items()}
    secret = [range(starts[k], starts[k] + WORD * counts[k], WORD) for k in starts if k != PUBLIC]
    for buffer, offset in local.offsets.items():
        if buffer.secret and hardened:
            secret.append(range(end + offset, end + offset + size_of(buffer), WORD))
    frame = Frame(blank, slots, spans, end, end + local.size, pinned)
    _clear_private_slots(blocks, frame)
    crowded = [
        range(end + local.offsets[buffer] + span.start, end + local.offsets[buffer] + span.stop)
        for buffer, spans in local.crowded.items()
        for span in spans
    ]
    for placed in _wipe(secret, crowded):
        placed.at = blocks[-1].at
        blocks[-1].code.append(placed)
    frame.saves_lr = any(p.op == "call" or LR in p.outs for block in blocks for p in block.code)
    return frame


def _clear_private_slots(blocks: list[Block], frame: Frame) -> None:
    written: set[int] = set()
    for block in blocks:
        code = []
        for placed in block.code:
            slot = placed.base
            if placed.op == "str" and isinstance(slot, Virtual) and slot.tag < 0:
                if block.depth or frame.slots[slot] in written:
                    code.append(Placed("str", (), (SP, SP), placed.at, 0, base=slot, clear=True))
                written.add(frame.slots[slot])
            code.append(placed)
        block.code = code


def _wipe(secret: list[range], crowded: list[range]) -> list[Placed]:
    if not secret:
        return []
    start, stop = min(span.start for span in secret), max(span.stop for span in secret)
    inline = sum(map(len, secret)) <= MAX_INLINE_WIPE and stop <= MAX_OFFSET
    code = move_constant(0, 0) if inline or crowded else []
    for span in crowded:
        base, offset = SP, span.start
        if offset > MAX_OFFSET:
            code.append(Placed("address", (1,), (), imm=offset))
            base, offset = 1, 0
        op = "strb" if len(span) == 1 else "strh"
        code.append(Placed(op, (), (0, base), imm=offset, clear=True))
    if inline:
        words = sorted({offset for span in secret for offset in span})
        return code + [Placed("str", (), (0, SP), imm=word, clear=True) for word in words]
    code += [Placed("address", (0,), (), imm=start), *move_constant(1, stop - start)]
    return [*code, Placed("call", (), (0, 1), suffix=WIPE, clear=True)]
