"""The tags that the registers, the bus and the latches carry: what each instruction does to them,
and what they are on entry to each block."""

from maskc.compiler.backends.m4asm.code import (
    ACCESSES,
    MIXED,
    PUBLIC,
    SP,
    Block,
    Placed,
    clash,
    loops,
    successors,
)

BUS, LATCH_A, LATCH_B = SP + 1, SP + 2, SP + 3
LATCHES = (LATCH_A, LATCH_B)
CARRIERS = range(LATCH_B + 1)
Tags = list[int]
"""For each register, sp, the bus and the two latches."""


def step(placed: Placed, tags: Tags, latches: bool) -> None:
    op = placed.op
    if op in ACCESSES:
        tags[BUS] = placed.tag
    elif op == "call":
        tags[:] = [PUBLIC] * len(CARRIERS)
    elif op == "reserve":
        tags[BUS] = tags[LATCH_A] = tags[LATCH_B] = PUBLIC
    elif op == "check":
        tags[:] = [_merge(PUBLIC, old) for old in tags]
    elif latches:
        for latch, register in zip(LATCHES, placed.ins, strict=False):
            tags[latch] = tags[register]
    for number, register in enumerate(placed.outs):
        tags[register] = placed.data[number].tag if number < len(placed.data) else PUBLIC


def before_loops(blocks: list[Block]) -> dict[Block, list[int]]:
    """For a block that leads into a loop: what is better cleared there, once, than in each
    iteration."""
    early = {}
    for head, body in loops(blocks).items():
        written = {out for block in body for placed in block.code for out in placed.outs}
        early[head.sources[0]] = [*sorted(written - set(head.entry.values())), BUS, *LATCHES]
    return early


def on_entry(
    blocks: list[Block], early: dict[Block, list[int]], latches: bool
) -> dict[Block, Tags]:
    entries = {block: [PUBLIC] * len(CARRIERS) for block in blocks}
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
                step(placed, tags, latches)
            for number in early.get(block, ()):
                tags[number] = PUBLIC
            for target in following[block]:
                merged = [_merge(*pair) for pair in zip(entries[target], tags, strict=True)]
                if merged != entries[target]:
                    entries[target] = merged
                    pending.add(target)
    return entries


def _merge(old: int, new: int) -> int:
    """Across a control statement, where private labels end."""
    if new < 0 or clash(old, new):
        return MIXED
    return old or new
