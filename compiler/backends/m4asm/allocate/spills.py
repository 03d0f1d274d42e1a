"""Allocates registers for a whole function: what is where on entry to each block, and the moves
on the way there."""

from maskc.compiler.backends.m4asm.allocate.bank import Bank
from maskc.compiler.backends.m4asm.allocate.liveness import AFTER_LOOP, Liveness
from maskc.compiler.backends.m4asm.allocate.moves import shuffle, spill
from maskc.compiler.backends.m4asm.allocate.registers import place
from maskc.compiler.backends.m4asm.code import (
    CONTEXT,
    PUBLIC,
    Block,
    End,
    Virtual,
    loops,
)
from maskc.compiler.ir.codemap import REGISTER_PARAMETERS
from maskc.compiler.ir.resources import REGISTERS


def assign(blocks: list[Block], live: Liveness, usable: tuple[int, ...]) -> None:
    """Fills in each block's code, except for the stores that `insert_spills` adds."""
    bodies = loops(blocks)
    heads = {head.done: head for head in bodies if head.done}
    ends: dict[Block, list[Block]] = {body[-1]: [] for body in bodies.values()}
    for head in reversed(bodies):
        ends[bodies[head][-1]].append(head)
    tags: dict[Block, list[int]] = {}
    for block in blocks:
        source = block.sources[-1] if block.sources else None
        joins = source is not None and source.end is not End.BRANCH
        if source and joins:
            block.entry = _entry(block, source, live, usable, bodies.get(block))
        elif source or block in heads:
            state = source.exit if source else heads[block].entry
            block.entry = {v: r for v, r in state.items() if v in live.entry[block]}
        tags[block] = list(tags[source]) if source and not block.last else [PUBLIC] * len(REGISTERS)
        for virtual, register in block.entry.items():
            tags[block][register] = virtual.tag
        bank = Bank(block, live.exit[block], usable, tags[block], _wishes(block))
        place(block, bank)
        for virtual in bank.dropped if joins else ():
            del block.entry[virtual]
        for head in ends.get(block, ()):
            _drop_passengers(head, bodies[head])
    for block in blocks:
        if block.target and block.end is not End.BRANCH:
            _connect(block, block.target, usable)


def _entry(
    block: Block, source: Block, live: Liveness, usable: tuple[int, ...], body: list[Block] | None
) -> dict[Virtual, int]:
    """As much as possible stays where `source` has it. An innermost loop also gets what it uses."""
    distances = live.entry[block]
    busy = body is not None and any(
        b.depth > block.depth or any(i.op == "call" for i in b.body) for b in body
    )
    preloads = body is not None and not busy
    wanted = [
        virtual
        for virtual, distance in distances.items()
        if virtual in source.args or virtual in source.exit or (preloads and distance < AFTER_LOOP)
    ]
    wanted = sorted(wanted, key=distances.__getitem__)[: len(usable)]
    entry = {v: source.exit[v] for v in wanted if v in source.exit and v not in source.args}
    for virtual in wanted:
        register = source.exit.get(source.args[virtual]) if virtual in source.args else None
        if register is not None and register not in entry.values():
            entry[virtual] = register
    free = [register for register in usable if register not in entry.values()]
    return entry | {virtual: free.pop(0) for virtual in wanted if virtual not in entry}


def _wishes(block: Block) -> dict[Virtual, int]:
    wishes = {}
    if block.target:
        wishes = {block.args.get(v, v): r for v, r in block.target.entry.items()}
    for instruction in reversed(block.body):
        if instruction.op == "call":
            args = instruction.ins[: instruction.imm][:REGISTER_PARAMETERS]
            wishes |= {arg: register for register, arg in enumerate(args) if not arg.recipe}
        elif instruction.op == "reserve":
            wishes[instruction.ins[0]] = CONTEXT
    return wishes


def _drop_passengers(head: Block, body: list[Block]) -> None:
    """What a loop does not use, and cannot carry round in its register, stays out of it."""
    returning = [block for block in body if block.target is head]
    used = {v for block in body for i in block.body for v in i.ins}
    used.update(head.params, (arg for block in body for arg in block.args.values()))
    for virtual, register in list(head.entry.items()):
        if virtual not in used and any(b.exit.get(virtual) != register for b in returning):
            for block in body:
                block.entry.pop(virtual, None)
                block.exit.pop(virtual, None)


def _connect(block: Block, target: Block, usable: tuple[int, ...]) -> None:
    registers = {r: block.args.get(v, v) for v, r in target.entry.items()}
    memory = [
        (param, arg)
        for param, arg in block.args.items()
        if param not in target.entry and arg is not param
    ]
    block.code += shuffle(block.exit, registers, memory, usable, target.at)


def insert_spills(blocks: list[Block]) -> None:
    """Stores each value that is ever fetched from its slot, right where it is made."""
    for block in blocks:
        arriving = block.params if block is not blocks[0] else block.entry
        code = [
            spill(block.entry[v], v, v, block.at)
            for v in arriving
            if v.spilled and v in block.entry
        ]
        for placed in block.code:
            if placed.op != "mov" or placed.ins != placed.outs or placed.data[0].revealed:
                code.append(placed)
            if placed.defines:
                for register, virtual in zip(placed.outs, placed.data, strict=False):
                    if virtual.spilled:
                        code.append(spill(register, virtual, virtual, placed.at))
        block.code = code
