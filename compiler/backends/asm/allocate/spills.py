"""Decides which values are in registers when, though not yet in which.

The result is Placed code on intervals, of which never more are live than there are registers.
"""

from collections.abc import Iterable
from itertools import count

from maskc.compiler.backends.asm.allocate.eviction import Evictor
from maskc.compiler.backends.asm.allocate.liveness import AFTER_LOOP, Liveness
from maskc.compiler.backends.asm.allocate.moves import spill
from maskc.compiler.backends.asm.code import SP, Block, End, Virtual, loops
from maskc.compiler.backends.asm.isa import Isa


def plan_spills(blocks: list[Block], live: Liveness, registers: int, isa: Isa) -> None:
    bodies, intervals = loops(blocks), count(SP + 1)
    heads = {head.done: head for head in bodies if head.done}
    ending: dict[Block, list[Block]] = {body[-1]: [] for body in bodies.values()}
    for head in reversed(bodies):
        ending[bodies[head][-1]].append(head)
    for block in blocks:
        if block.joins:
            arriving = _worth_holding(block, live, bodies.get(block))[:registers]
        elif block.sources or block in heads:
            before = block.sources[-1].exit if block.sources else heads[block].entry
            arriving = [virtual for virtual in before if virtual in live.entry[block]]
        else:
            arriving = list(block.entry)
        block.entry = dict(zip(arriving, intervals, strict=False))
        evictor = Evictor(block, live.exit[block], registers, intervals, isa)
        evictor.run()
        for virtual in evictor.dropped if block.joins else ():
            del block.entry[virtual]
        for head in ending.get(block, ()):
            _evict_live_through(head, bodies[head])
    for block in blocks:
        if block.target and block.end is not End.BRANCH:
            _note_fetches(block, block.target)
    for block in blocks:
        _insert_spills(block, block.entry if block is blocks[0] else block.params)


def _worth_holding(block: Block, live: Liveness, body: list[Block] | None) -> list[Virtual]:
    """The values to keep in registers at a join, nearest use first: those that its last predecessor
    has there, and for an innermost loop all that it uses."""
    source, distances = block.sources[-1], live.entry[block]
    innermost = body is not None and not any(
        b.depth > block.depth or any(i.op == "call" for i in b.body) for b in body
    )
    wanted = (
        virtual
        for virtual, distance in distances.items()
        if virtual in source.args or virtual in source.exit or (innermost and distance < AFTER_LOOP)
    )
    return sorted(wanted, key=distances.__getitem__)


def _evict_live_through(head: Block, body: list[Block]) -> None:
    """A value that a loop does not use, and that loses its register somewhere in it, stays in
    memory for the whole loop."""
    returning = [block for block in body if block.target is head]
    used = {v for block in body for i in block.body for v in i.ins}
    used.update(head.params, (arg for block in body for arg in block.args.values()))
    for virtual in list(head.entry):
        if virtual not in used and any(virtual not in block.exit for block in returning):
            for block in body:
                block.entry.pop(virtual, None)
                block.exit.pop(virtual, None)


def _note_fetches(block: Block, target: Block) -> None:
    passed = (arg for param, arg in block.args.items() if arg is not param)
    for virtual in (*passed, *(block.args.get(v, v) for v in target.entry)):
        virtual.spilled |= virtual not in block.exit and not virtual.recipe


def _insert_spills(block: Block, arriving: Iterable[Virtual]) -> None:
    """Stores each value that is ever fetched from its slot, right where it is made."""
    held = (virtual for virtual in arriving if virtual.spilled and virtual in block.entry)
    code = [spill(block.entry[virtual], virtual, virtual, block.at) for virtual in held]
    for placed in block.code:
        code.append(placed)
        if placed.defines:
            for interval, virtual in zip(placed.outs, placed.data, strict=False):
                if virtual.spilled:
                    code.append(spill(interval, virtual, virtual, placed.at))
    block.code = code
