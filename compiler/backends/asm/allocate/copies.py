"""Loads and stores whose bytes stay as they are for a while, and so can stand in for a spill."""

from typing import NamedTuple

from maskc.compiler.backends.asm.code import WORD, Instruction, Virtual


class Copy(NamedTuple):
    """Between two positions of a block, `op` with the address of `source` gives the value."""

    op: str
    source: Instruction
    address: tuple[Virtual, ...]
    start: int
    stop: int


def find_copies(body: list[Instruction]) -> dict[Virtual, list[Copy]]:
    copies: dict[Virtual, list[Copy]] = {}
    barrier = len(body)
    stores: dict[tuple[object, object, int], int] = {}
    latest: dict[object, tuple[object, int, int]] = {}
    """By space: the next store's key and position, and the next position with any other key."""
    for position in reversed(range(len(body))):
        instruction = body[position]
        touch = instruction.touch
        if touch is None:
            if instruction.op in ("call", "reserve"):
                barrier = position
            continue
        space, key, offset, size = touch
        words = {(space, key, offset // WORD), (space, key, (offset + size - 1) // WORD)}
        next_key, nearest, other = latest.get(space, (key, barrier, barrier))
        foreign = other if next_key == key else nearest
        stop = min(barrier, foreign, *[stores.get(word, barrier) for word in words])
        if instruction.outs:
            copy = Copy(instruction.op, instruction, instruction.ins, position, stop)
            virtual = instruction.outs[0]
        else:
            latest[space] = (key, position, foreign)
            stores.update(dict.fromkeys(words, position))
            copy = Copy("ldr", instruction, instruction.ins[1:], position, stop)
            virtual = instruction.ins[0]
        whole = instruction.outs or size == WORD
        if whole and len(copy.address) < 2 and not virtual.recipe:
            copies.setdefault(virtual, []).append(copy)
    return copies
