"""Gives each interval a register, and adds the moves for calls and between blocks."""

from maskc.compiler.backends.asm.allocate.chooser import RegisterChooser
from maskc.compiler.backends.asm.allocate.moves import argument_registers, fetch, shuffle
from maskc.compiler.backends.asm.code import PUBLIC, SP, WORD, Block, End, Placed, Virtual, loops
from maskc.compiler.backends.asm.isa import Isa


def assign_registers(
    blocks: list[Block], parameters: dict[Virtual, int], usable: tuple[int, ...], isa: Isa
) -> None:
    """`parameters` are where the caller puts them."""
    bodies = loops(blocks)
    heads = {head.done: head for head in bodies if head.done}
    tags: dict[Block, list[int]] = {}
    for block in blocks:
        source, intervals = block.sources[-1] if block.sources else None, block.entry
        if block.joins:
            block.entry = _entry(block, bodies.get(block, []), usable, isa)
        else:
            before = source.exit if source else heads[block].entry if block in heads else parameters
            block.entry = {virtual: before[virtual] for virtual in intervals}
        tags[block] = list(tags[source]) if source and not block.last else [PUBLIC] * SP
        preferences = _preferences(block, block.target) if block.target in tags else {}
        chooser = RegisterChooser(
            block.code, block.exit.values(), preferences, usable, tags[block], isa
        )
        for virtual, interval in intervals.items():
            chooser.hold(interval, block.entry[virtual], virtual)
        chooser.release(intervals.values())
        block.code = _rewritten(block.code, chooser, usable, isa)
        block.exit = {virtual: chooser.where[interval] for virtual, interval in block.exit.items()}
    for block in blocks:
        if block.target and block.end is not End.BRANCH:
            _connect(block, block.target, usable, isa)


def _entry(
    block: Block, body: list[Block], usable: tuple[int, ...], isa: Isa
) -> dict[Virtual, int]:
    """The registers at the start of a block: those of its last predecessor where possible, but not
    those that a Reserve overwrites."""
    source, entry = block.sources[-1], {}
    reserve = next((i for b in body for i in b.body if i.op == "reserve"), None)
    if reserve and reserve.ins[0] in block.entry:
        entry[reserve.ins[0]] = isa.context
    awkward = (isa.context, isa.scratch, isa.pointer) if reserve else ()
    for virtual in sorted(block.entry, key=lambda v: v in source.args):
        register = source.exit.get(source.args.get(virtual, virtual))
        if register is not None and register not in (*entry.values(), *awkward):
            entry.setdefault(virtual, register)
    free = [register for register in usable if register not in entry.values()]
    return entry | {virtual: free.pop(0) for virtual in block.entry if virtual not in entry}


def _preferences(block: Block, head: Block) -> dict[int, int]:
    """The registers that the head of a loop expects on its back edge."""
    wanted = ((block.args.get(v, v), register) for v, register in head.entry.items())
    return {block.exit[virtual]: register for virtual, register in wanted if virtual in block.exit}


def _rewritten(
    code: list[Placed], chooser: RegisterChooser, usable: tuple[int, ...], isa: Isa
) -> list[Placed]:
    rewritten: list[Placed] = []
    for position, placed in enumerate(code):
        chooser.position = position
        if placed.op == "call":
            rewritten += _pass_arguments(placed, chooser, usable, isa)
        elif placed.op == "reserve":
            rewritten += chooser.place_reserve(placed)
        else:
            rewritten += chooser.place(placed)
        if placed.op != "mov" or placed.ins != placed.outs or placed.data[0].revealed:
            rewritten.append(placed)
    return rewritten


def _pass_arguments(
    call: Placed, chooser: RegisterChooser, usable: tuple[int, ...], isa: Isa
) -> list[Placed]:
    where = {v: chooser.where[t] for v, t in zip(call.args, call.ins, strict=True) if t != SP}
    registers = {register: call.args[n] for n, register in argument_registers(call, isa).items()}
    memory = [(WORD * n, arg) for n, arg in enumerate(call.args[isa.core.parameters : call.imm])]
    call.ins = tuple(registers)
    chooser.reset()
    return shuffle(where, registers, memory, usable, call.at, isa)


def _connect(block: Block, target: Block, usable: tuple[int, ...], isa: Isa) -> None:
    registers = {r: block.args.get(v, v) for v, r in target.entry.items()}
    memory = [
        (param, arg)
        for param, arg in block.args.items()
        if param not in target.entry and arg is not param
    ]
    block.code += shuffle(block.exit, registers, memory, usable, target.at, isa)
    if left := block.counted:
        register = target.entry.get(left, isa.scratch)
        block.code += [] if left in target.entry else fetch(register, left, target.at, isa)
        block.code.append(Placed("test", (), (register,), target.at, 0))
