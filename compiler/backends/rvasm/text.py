"""The text of RV32IM.

On Ibex both read ports follow an instruction's bits, whatever they mean. The hardener never sees
what is added here, so each immediate is a multiple of four, which selects a quiet register. Where a
linker chooses the bits, an idle instruction stands on either side.
"""

from collections.abc import Sequence
from dataclasses import replace

from maskc.compiler.backends.asm.code import OPPOSITE, WORD, ZERO, Placed, signed
from maskc.compiler.backends.asm.write.listing import Listing

WITH_IMMEDIATE = {
    "add": "addi", "sub": "addi", "and": "andi", "orr": "ori", "eor": "xori", "sltu": "sltiu",
    "lsl": "slli", "lsr": "srli", "asr": "srai",
}  # fmt: skip
_NAMES = {
    "orr": "or", "eor": "xor", "lsl": "sll", "lsr": "srl", "asr": "sra", "udiv": "divu",
    "sdiv": "div",
    "ldr": "lw", "ldrh": "lhu", "ldrb": "lbu", "str": "sw", "strh": "sh", "strb": "sb",
}  # fmt: skip
_BRANCHES = {"eq": "beq", "ne": "bne", "lo": "bltu", "hs": "bgeu", "lt": "blt", "ge": "bge"}
_EXCHANGED = {"hi": "lo", "ls": "hs", "gt": "lt", "le": "ge"}
_MSTATUS = 0x300


def immediate(p: Placed) -> int:
    return signed(-(p.imm or 0) if p.op == "sub" else p.imm or 0)


class RiscVListing(Listing):
    reaches = (4080,)

    def compute(self, p: Placed, flags_needed: bool = False) -> None:
        operands = ", ".join(self.isa.names[r] for r in (*p.outs, *(p.ins or (ZERO,))))
        if p.op == "lui":
            self.add(f"lui {self.isa.names[p.outs[0]]}, {p.imm:#x}")
        elif p.op == "mvn":
            self.add(f"xori {operands}, -1")
        elif len(p.ins) == 2:
            self.add(f"{_NAMES.get(p.op, p.op)} {operands}")
        else:
            self.add(f"{WITH_IMMEDIATE.get(p.op, 'addi')} {operands}, {immediate(p)}")

    def access(self, op: str, datum: str, base: str, offset: int) -> None:
        if not self.isa.reaches(offset, WORD):
            self.add_constant(self.core.scratch, base, offset & ~1023)
            base, offset = self.core.scratch, offset & 1023
        self.add(f"{_NAMES[op]} {datum}, {offset}({base})")

    def add_constant(self, target: str, source: str, number: int) -> None:
        if self.isa.reaches(number, WORD):
            self.add(f"addi {target}, {source}, {number}")
        else:
            temporary = self.core.scratch if target == source else target
            self._multiple(temporary, number)
            self.add(f"add {target}, {temporary}, {source}")
        if target == "sp":
            self.deepen(-number)

    def _multiple(self, register: str, number: int) -> None:
        if self.isa.reaches(number, WORD):
            self.add(f"addi {register}, x0, {number}")
            return
        self._multiple(register, number >> 10 << 2)
        self.add(f"slli {register}, {register}, 8")
        if number & 1023:
            self.add(f"addi {register}, {register}, {number & 1023}")

    def idle(self, table: str = "") -> None:
        if self.strays:
            self.add("or x0, x0, x0", table=table)
            self.lines[-1] = replace(self.lines[-1], clear=True)

    def table(self, register: str, symbol: str, offset: int) -> None:
        address = f"{symbol}{offset:+}" if offset else symbol
        for text in (
            f"lui {register}, %hi({address})",
            f"addi {register}, {register}, %lo({address})",
        ):
            self.idle(symbol)
            self.add(text, table=symbol)
        self.idle(symbol)

    def branch(self, condition: str, label: str, test: Placed | None = None) -> None:
        """The instruction after a taken branch reaches the ALU."""
        if not test:
            self.idle()
            self.add(f"jal x0, {label}")
            return
        x, y, *_ = (self.isa.names[register] for register in (*test.ins, ZERO))
        if condition in _EXCHANGED:
            condition, x, y = _EXCHANGED[condition], y, x
        far, past = self.form(label), self.name(f"past{len(self.lines)}")
        name = _BRANCHES[OPPOSITE[condition] if far else condition]
        self.add(f"{name} {x}, {y}, {past if far else label}")
        self.idle()
        if far:
            self.add(f"jal x0, {label}")
            self.label(past)

    def call(self, target: str) -> None:
        self.add(f"jalr x1, 0({target})" if target in self.core.registers else f"jal x1, {target}")

    def leave(self, target: str) -> None:
        if target in self.core.registers:
            self.add(f"jalr x0, 0({target})")
        else:
            self.branch("", target)

    def take(self, left: int, size: int, slow: str) -> None:
        count, context = self.core.scratch, self.core.context
        self.access("ldr", count, context, left)
        for done in range(0, size or 1, 2048):
            self.add_constant(count, count, -min(size - done, 2048))
        self.branch("lt", slow, Placed("test", (), (self.isa.scratch,)))
        self.access("str", count, context, left)

    def open_frame(self, registers: Sequence[str], size: int) -> None:
        rest = self._below(registers, size)
        self.move_sp(rest - size - WORD * len(registers))
        for number, register in enumerate(registers):
            self.access("str", register, "sp", size - rest + WORD * number)
        self.saved(registers, size - rest)
        self.move_sp(-rest)

    def close_frame(self, registers: Sequence[str], size: int, returns: bool) -> None:
        self.move_sp(rest := self._below(registers, size))
        for number, register in enumerate(registers):
            self.access("ldr", register, "sp", size - rest + WORD * number)
        self.restored(registers)
        self.move_sp(size - rest + WORD * len(registers))
        if returns:
            self.leave(self.core.link)

    def _below(self, registers: Sequence[str], size: int) -> int:
        """How much of a frame takes a step of its own."""
        near = size + WORD * len(registers) <= self.isa.reach
        return 0 if near else size & -self.core.alignment

    def resume(self, register: str, label: str, distance: int) -> None:
        self.add(f"auipc {register}, 0", f"addi {register}, {register}, {distance + 2 * WORD}")

    def disable_interrupts(self, previous: str | None = None) -> None:
        """`csrrci`, spelt so that no assembler asks for the Zicsr extension."""
        self.add(f".insn i SYSTEM, 7, {previous or 'x0'}, x8, {_MSTATUS}")
        if previous:
            self.add(f"andi {previous}, {previous}, 8")

    def restore_interrupts(self, previous: str) -> None:
        self.add(f".insn i SYSTEM, 2, x0, {previous}, {_MSTATUS}")

    def move(self, target: str, source: str | None) -> None:
        self.add(f"addi {target}, {source or 'x0'}, 0")

    def clear(self, register: str, source: str, flags: bool = False) -> None:
        self.add(f"or {register}, x0, x0")
