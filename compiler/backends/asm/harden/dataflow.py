"""A forward dataflow analysis: the tag in each register, bus and latch at the start of each
block."""

from maskc.compiler.backends.asm.code import (
    LOADS,
    MIXED,
    PUBLIC,
    Block,
    Placed,
    clash,
    loops,
    successors,
)
from maskc.compiler.backends.asm.places import (
    ALL_PLACES,
    LATCHES,
    PASSED,
    Passage,
    Places,
    Tags,
    send,
)


def step(placed: Placed, tags: Tags, passages: list[Passage]) -> None:
    op = placed.op
    if op == "call":
        tags[:] = [PUBLIC] * len(ALL_PLACES)
    elif op == "reserve":
        tags[PASSED[0] :] = [PUBLIC] * len(PASSED)
    elif op == "check":
        tags[:] = [_merge(PUBLIC, old) for old in tags]
    send(passages, tags)
    for number, register in enumerate(placed.outs):
        tags[register] = placed.data[number].tag if number < len(placed.data) else PUBLIC


def before_loops(blocks: list[Block]) -> dict[Block, list[int]]:
    """For each loop's preheader, the places that are cheaper to clear there once than in every
    iteration."""
    early = {}
    for head, body in loops(blocks).items():
        written = {out for block in body for placed in block.code for out in placed.outs}
        early[head.sources[0]] = [*sorted(written - set(head.entry.values())), *PASSED]
    return early


def on_entry(
    blocks: list[Block], early: dict[Block, list[int]], places: Places
) -> dict[Block, Tags]:
    entries = {block: [PUBLIC] * len(ALL_PLACES) for block in blocks}
    for block in blocks:  # A variable counts as secret even where all paths bring it none.
        for param in block.params:
            if param in block.entry:
                entries[block][block.entry[param]] = param.tag
    for block in blocks[1:] if places.strays else ():  # A jump's offset may select any register.
        for latch in LATCHES:
            entries[block][latch] = MIXED
    following = successors(blocks)
    pending = set(blocks)
    while pending:
        for block in blocks:
            if block not in pending:
                continue
            pending.remove(block)
            tags = list(entries[block])
            for placed in block.code if following[block] else ():
                passages = places.passages(placed, tags)
                if placed.op in LOADS and not placed.tag:
                    # Its register may be cleared by then, and so leave a latch as it was.
                    passages = [(p, MIXED if clash(tags[p], t) else t, s) for p, t, s in passages]
                step(placed, tags, passages)
            for number in early.get(block, ()):
                tags[number] = PUBLIC
            for target in following[block]:
                merged = [_merge(*pair) for pair in zip(entries[target], tags, strict=True)]
                if merged != entries[target]:
                    entries[target] = merged
                    pending.add(target)
    return entries


def _merge(old: int, new: int) -> int:
    """The join of two tags. A private label ends at a control statement, so it becomes MIXED."""
    if new < 0 or clash(old, new):
        return MIXED
    return old or new
