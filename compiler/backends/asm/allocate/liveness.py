"""How far away the next use of each live value is, at the start and the end of each block."""

from dataclasses import dataclass

from maskc.compiler.backends.asm.code import Block, End, Virtual, successors

AFTER_LOOP = 1 << 20
"""Added on the way out of a loop, so that all uses inside it come first."""

Distances = dict[Virtual, int]


@dataclass(slots=True)
class Liveness:
    entry: dict[Block, Distances]
    """The distances at the start of each block, its own parameters included."""
    exit: dict[Block, Distances]


def _merge(into: Distances, distances: Distances, extra: int) -> None:
    for virtual, distance in distances.items():
        if distance + extra < into.get(virtual, 1 << 60):
            into[virtual] = distance + extra


def _passed(block: Block, wanted: Distances) -> Distances:
    """What `block` must have, for its target to get what it wants."""
    if not block.args:
        return wanted
    found = {virtual: d for virtual, d in wanted.items() if virtual not in block.args}
    for param, arg in block.args.items():
        _merge(found, {arg: wanted.get(param, AFTER_LOOP)}, 0)
    return found


def analyse(blocks: list[Block]) -> Liveness:
    following = successors(blocks)
    live = Liveness({block: {} for block in blocks}, {})
    defined = {block: {out for i in block.body for out in i.outs} for block in blocks}
    first: dict[Block, Distances] = {block: {} for block in blocks}
    for block in blocks:
        for position, instruction in enumerate(block.body):
            for virtual in instruction.ins:
                if virtual not in defined[block]:
                    first[block].setdefault(virtual, position)
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            out = live.exit[block] = {}
            for target in following[block][: 1 if block.end is End.REPEAT else 2]:
                extra = AFTER_LOOP * (target.depth < block.depth)
                _merge(out, _passed(block, live.entry[target]), extra)
            length = len(block.body) + 1
            entry = {v: d + length for v, d in out.items() if v not in defined[block]}
            entry |= first[block]
            if block.done:
                _merge(entry, live.entry[block.done], AFTER_LOOP)
            changed |= len(entry) != len(live.entry[block])
            live.entry[block] = entry
    return live
