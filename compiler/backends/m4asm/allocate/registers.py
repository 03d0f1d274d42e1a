"""Puts one block's instructions on real registers, and fetches the operands that are in none."""

from maskc.compiler.backends.m4asm.allocate.bank import Bank
from maskc.compiler.backends.m4asm.allocate.moves import fetch, move, shuffle
from maskc.compiler.backends.m4asm.code import (
    CONTEXT,
    LR,
    SP,
    TIED,
    WORD,
    Area,
    Block,
    Instruction,
    Placed,
    Virtual,
    clash,
)
from maskc.compiler.ir.codemap import REGISTER_PARAMETERS
from maskc.compiler.ir.source import Location


def place(block: Block, bank: Bank) -> None:
    placer = _Placer(bank, block.code)
    for position, instruction in enumerate(block.body):
        bank.position = position
        if instruction.op == "call":
            placer.call(instruction)
        elif instruction.op == "reserve":
            placer.reserve(instruction)
        else:
            placer.ordinary(instruction)
    block.exit = bank.where


class _Placer:
    def __init__(self, bank: Bank, code: list[Placed]) -> None:
        self._bank = bank
        self._code = code

    def ordinary(self, instruction: Instruction) -> None:
        bank, op, ins, outs = self._bank, instruction.op, instruction.ins, instruction.outs
        for virtual in ins:
            if virtual not in bank.where:
                self._reload(virtual, ins, instruction.at)
        sources = [bank.read(virtual) for virtual in ins]
        targets = self._tie(instruction, sources) if op in TIED else []
        bank.consume(ins)
        if op in TIED:
            del sources[: len(outs)]
        else:
            for out in outs:
                # An operand's register cannot be cleared first.
                barred = [r for r, v in zip(sources, ins, strict=True) if clash(v.tag, out.tag)]
                targets.append(bank.choose(out, barred + targets, instruction.touch is not None))
        for out, register in zip(outs, targets, strict=True):
            bank.hold(out, register)
        placed = Placed(op, tuple(targets), tuple(sources), instruction.at, instruction.imm)
        placed.suffix, placed.clear = instruction.suffix, instruction.clear
        placed.data, placed.defines = outs, bool(outs)
        if instruction.touch:
            _address(placed, instruction)
            if not outs:
                placed.data, bank.bus = ins[:1], ins[0].tag
        self._code.append(placed)

    def _tie(self, instruction: Instruction, sources: list[int]) -> list[int]:
        """The registers of the first operands, or of copies of those that are needed again."""
        bank, targets = self._bank, list[int]()
        for out, virtual, source in zip(instruction.outs, instruction.ins, sources, strict=False):
            register = source
            if bank.uses[virtual][0] > bank.position or source in targets:
                register = bank.choose(out, sources + targets, False)
                self._code.append(move(register, source, virtual, instruction.at))
            targets.append(register)
        return targets

    def _reload(self, virtual: Virtual, operands: tuple[Virtual, ...], at: Location) -> None:
        bank = self._bank
        barred = [bank.where[v] for v in operands if v in bank.where]
        copy = None if virtual.spilled else bank.copy_of(virtual, bank.position)
        address = tuple(bank.read(v) for v in copy.address) if copy else ()
        register = bank.choose(virtual, barred, virtual.recipe is None)
        if copy:
            placed = Placed(copy.op, (register,), address, at, copy.source.imm, data=(virtual,))
            _address(placed, copy.source)
            self._code.append(placed)
        else:
            self._code += fetch(register, virtual, at)
        bank.hold(virtual, register)

    def call(self, instruction: Instruction) -> None:
        bank, at = self._bank, instruction.at
        args, context = instruction.ins[: instruction.imm], instruction.ins[instruction.imm :]
        registers = dict(enumerate(args[:REGISTER_PARAMETERS]))
        if context:
            registers[CONTEXT] = context[0]
        memory = [(WORD * n, arg) for n, arg in enumerate(args[REGISTER_PARAMETERS:])]
        self._code += shuffle(bank.where, registers, memory, bank.usable, at)
        self._code.append(Placed("call", (), tuple(registers), at, suffix=instruction.suffix))
        bank.consume(instruction.ins)
        bank.reset()

    def reserve(self, instruction: Instruction) -> None:
        bank, (context,), at = self._bank, instruction.ins, instruction.at
        source = bank.where.get(context)
        if source != CONTEXT:
            bank.evict(CONTEXT)
            if source is None:
                self._code += fetch(CONTEXT, context, at)
                bank.hold(context, CONTEXT)
            else:
                self._code.append(move(CONTEXT, source, context, at))
                if not instruction.pool:
                    bank.release(context)
                    bank.hold(context, CONTEXT)
        bank.consume(instruction.ins)
        outs = (LR, CONTEXT) if instruction.pool else (LR,)
        for register in outs:
            bank.evict(register)
        placed = Placed("reserve", outs, (CONTEXT,), at, instruction.imm, pool=instruction.pool)
        placed.data, placed.defines = instruction.outs, True
        self._code.append(placed)
        bank.hold(instruction.outs[0], LR)


def _address(placed: Placed, access: Instruction) -> None:
    placed.touch = access.touch
    if len(access.ins) + len(access.outs) == 1:
        placed.ins, placed.base = (*placed.ins, SP), Area.BUFFERS
