"""Clears a spill slot between two private values, and wipes the frame before the return."""

from dataclasses import replace

from maskc.compiler.backends.asm.allocate.frame import Frame, loses_lr
from maskc.compiler.backends.asm.code import SP, WORD, Block, Placed, Virtual
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.backends.asm.select.buffers import Locals, size_of

MAX_INLINE_WIPE = 96
"""A wipe of more words calls the runtime's routine, which is a quarter of a cycle slower for each
word but saves code."""


def clear_private_slots(blocks: list[Block], frame: Frame) -> None:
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


def wipe_frame(last: Block, frame: Frame, local: Locals, routine: str) -> None:
    starts = {b: frame.buffers + offset for b, offset in local.offsets.items() if b.secret}
    buffers = [range(start, start + size_of(b), WORD) for b, start in starts.items()]
    code = _wipe(frame.secret_slots + buffers, routine, frame.isa)
    last.code += [replace(placed, at=last.at) for placed in code]
    frame.saves_lr |= loses_lr(code, frame.isa)


def _wipe(secret: list[range], routine: str, isa: Isa) -> list[Placed]:
    if not secret:
        return []
    start, stop = min(span.start for span in secret), max(span.stop for span in secret)
    if sum(map(len, secret)) <= MAX_INLINE_WIPE and stop <= isa.reach:
        words = sorted({offset for span in secret for offset in span})
        zero = isa.constant(isa.scratch, 0) if isa.blank == isa.scratch else []  # It stands for sp.
        return [*zero, *(Placed("str", (), (SP, SP), imm=word, clear=True) for word in words)]
    code = [Placed("address", (0,), (), imm=start), *isa.constant(1, stop - start)]
    return [*code, Placed("call", (), (0, 1), suffix=routine, clear=True)]
