"""RV32IM instructions and their meaning, after "The RISC-V Instruction Set Manual".

Compressed instructions are unknown: assemblers choose among them, and so among the read ports.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

from maskc.compiler.ir.ops import signed
from maskc.verify.isa.model import (
    LOADED,
    NAMES,
    PC,
    PRIMASK,
    SP,
    WORD,
    X0,
    Effect,
    Expression,
    Instruction,
    Literal,
    Primitive,
    Register,
    Transfer,
    apply,
    extend,
    sar,
    signed_high,
)

P = Primitive
_Table = dict[int, tuple[str, Callable[[Expression, Expression], Expression]]]
_LTS, _LTU, _EQ, _DIVU, _DIVS = (partial(apply, p) for p in (P.LTS, P.LTU, P.EQ, P.DIVU, P.DIVS))

_OPERATIONS: _Table = {
    0x000: ("add", lambda a, b: a + b),
    0x100: ("sub", lambda a, b: a - b),
    0x001: ("sll", lambda a, b: a << (b & 31)),
    0x002: ("slt", _LTS),
    0x003: ("sltu", _LTU),
    0x004: ("xor", lambda a, b: a ^ b),
    0x005: ("srl", lambda a, b: a >> (b & 31)),
    0x105: ("sra", lambda a, b: sar(a, b & 31)),
    0x006: ("or", lambda a, b: a | b),
    0x007: ("and", lambda a, b: a & b),
    0x008: ("mul", lambda a, b: a * b),
    0x009: ("mulh", signed_high),
    0x00A: ("mulhsu", lambda a, b: apply(P.HIGH, a, b, 0, 0) - (sar(a, 31) & b)),
    0x00B: ("mulhu", lambda a, b: apply(P.HIGH, a, b, 0, 0)),
    0x00C: ("div", _DIVS),
    0x00D: ("divu", _DIVU),
    0x00E: ("rem", lambda a, b: a - _DIVS(a, b) * b),
    0x00F: ("remu", lambda a, b: a - _DIVU(a, b) * b),
}
"""By funct7 and funct3. The IR never divides by zero, where the core's quotient is all ones."""
_BRANCHES: _Table = {
    0: ("beq", _EQ), 1: ("bne", lambda a, b: _EQ(a, b) ^ 1),
    4: ("blt", _LTS), 5: ("bge", lambda a, b: _LTS(a, b) ^ 1),
    6: ("bltu", _LTU), 7: ("bgeu", lambda a, b: _LTU(a, b) ^ 1),
}  # fmt: skip
_LOADS = {0: "lb", 1: "lh", 2: "lw", 4: "lbu", 5: "lhu"}
_STORES = {0: "sb", 1: "sh", 2: "sw"}
_MSTATUS, _ENABLED = 0x300, 8


def one(code: bytes, address: int) -> Instruction:
    if len(code) < 4 or code[0] & 3 != 3:
        return Instruction(address, 2, f".short 0x{code[1::-1].hex()}", None)
    word = int.from_bytes(code[:4], "little")
    found = _meaning(word, address if word & 0x7F in (0x17, 0x63, 0x67, 0x6F) else 0)
    return Instruction(address, 4, *(found or (f".word {word:#x}", None)))


def _number(field: int) -> int:
    return SP if field & 31 == 2 else X0 + (field & 31)


@lru_cache(maxsize=1 << 16)
def _meaning(word: int, address: int) -> tuple[str, Effect] | None:
    """Both read ports follow their bits of the word, whatever its format."""
    opcode, funct3, funct7, immediate = (
        word & 0x7F,
        word >> 12 & 7,
        word >> 25,
        signed(word, 32) >> 20,
    )
    target, first, second = (_number(word >> low) for low in (7, 15, 20))
    rd, rs1, rs2 = (NAMES[number] for number in (target, first, second))
    a, b, link = Register(first), Register(second), (target, Literal(address + 4))
    split = immediate & ~31 | word >> 7 & 31
    if opcode == 0x33 and (found := _OPERATIONS.get(funct7 << 3 | funct3)):
        effect = Effect(((target, found[1](a, b)),), operands=(first, second))
        return f"{found[0]} {rd}, {rs1}, {rs2}", effect
    if opcode == 0x13 and (key := (funct7 << 3) * (funct3 & 3 == 1) | funct3) in (*range(8), 0x105):
        name, operation = _OPERATIONS[key]
        result = operation(a, Literal(immediate & WORD))
        effect = Effect(((target, result),), operands=(first, None), strays=(None, second))
        return f"{name}i {rd}, {rs1}, {immediate & 31 if key & 3 == 1 else immediate}", effect
    if opcode in (0x37, 0x17):
        upper = Literal((word & ~0xFFF) + address * (opcode == 0x17) & WORD)
        effect = Effect(((target, upper),), operands=(None, None), strays=(first, second))
        return f"{'lui' if opcode == 0x37 else 'auipc'} {rd}, {word >> 12:#x}", effect
    if opcode == 0x03 and funct3 in _LOADS:
        size = 1 << (funct3 & 3)
        value = extend(Register(LOADED), 8 * size) if funct3 < 2 else Register(LOADED)
        load = Transfer(False, target, a + (immediate & WORD), size, value)
        effect = Effect(transfers=(load,), strays=(None, second))
        return f"{_LOADS[funct3]} {rd}, {immediate}({rs1})", effect
    if opcode == 0x23 and funct3 in _STORES:
        store = Transfer(True, second, a + (split & WORD), 1 << funct3)
        return f"{_STORES[funct3]} {rs2}, {split}({rs1})", Effect(transfers=(store,))
    if opcode == 0x63 and (found := _BRANCHES.get(funct3)):
        to = address + (split & ~0x801 | (split & 1) << 11) & WORD
        effect = Effect(((PC, Literal(to)),), operands=(first, second), condition=found[1](a, b))
        return f"{found[0]} {rs1}, {rs2}, {to:#x}", effect
    jump = Effect(calls=target != X0, strays=(first, second))
    if opcode == 0x6F:
        to = address + (immediate & ~0xFF801 | (immediate & 1) << 11 | word & 0xFF000) & WORD
        return f"jal {rd}, {to:#x}", replace(jump, writes=((PC, Literal(to)), link))
    if opcode == 0x67 and not funct3:
        writes = (PC, a + (immediate & WORD)), link
        return f"jalr {rd}, {immediate}({rs1})", replace(jump, writes=writes)
    if opcode == 0x73 and immediate == _MSTATUS:
        return _interrupts(funct3, target, first)
    return None


def _interrupts(funct3: int, target: int, source: int) -> tuple[str, Effect] | None:
    """Only the bit of mstatus that enables them is modelled. PRIMASK holds its opposite."""
    if funct3 == 7 and source == X0 + _ENABLED:
        writes = (target, (Register(PRIMASK) ^ 1) << 3), (PRIMASK, Literal(1))
        return f"csrrci {NAMES[target]}, mstatus, {_ENABLED}", Effect(writes)
    if funct3 == 2 and target == X0:
        masked = Register(PRIMASK) & ~(Register(source) >> 3)
        return f"csrs mstatus, {NAMES[source]}", Effect(((PRIMASK, masked),))
    return None
