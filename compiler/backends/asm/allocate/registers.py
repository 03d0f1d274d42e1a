"""Gives each interval a register, and adds the moves for calls and between blocks."""

from maskc.compiler.backends.asm.allocate.bank import Bank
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
        wishes = _wishes(block, block.target) if block.target in tags else {}
        bank = Bank(block.code, block.exit.values(), wishes, usable, tags[block], isa)
        for virtual, interval in intervals.items():
            bank.hold(interval, block.entry[virtual], virtual)
        bank.release(intervals.values())
        block.code = _rewritten(block.code, bank, usable, isa)
        block.exit = {virtual: bank.where[interval] for virtual, interval in block.exit.items()}
    for block in blocks:
        if block.target and block.end is not End.BRANCH:
            _connect(block, block.target, usable, isa)


def _entry(
    block: Block, body: list[Block], usable: tuple[int, ...], isa: Isa
) -> dict[Virtual, int]:
    """As much as possible stays where the last source has it, but out of a Reserve's way."""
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


def _wishes(block: Block, head: Block) -> dict[int, int]:
    """For a back edge, whose target has its registers already."""
    wanted = ((block.args.get(v, v), register) for v, register in head.entry.items())
    return {block.exit[virtual]: register for virtual, register in wanted if virtual in block.exit}


def _rewritten(code: list[Placed], bank: Bank, usable: tuple[int, ...], isa: Isa) -> list[Placed]:
    rewritten: list[Placed] = []
    for position, placed in enumerate(code):
        bank.position = position
        if placed.op == "call":
            rewritten += _pass_arguments(placed, bank, usable, isa)
        elif placed.op == "reserve":
            rewritten += bank.place_reserve(placed)
        else:
            rewritten += bank.place(placed)
        if placed.op != "mov" or placed.ins != placed.outs or placed.data[0].revealed:
            rewritten.append(placed)
    return rewritten


def _pass_arguments(call: Placed, bank: Bank, usable: tuple[int, ...], isa: Isa) -> list[Placed]:
    where = {v: bank.where[t] for v, t in zip(call.args, call.ins, strict=True) if t != SP}
    registers = {register: call.args[n] for n, register in argument_registers(call, isa).items()}
    memory = [(WORD * n, arg) for n, arg in enumerate(call.args[isa.core.parameters : call.imm])]
    call.ins = tuple(registers)
    bank.reset()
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
