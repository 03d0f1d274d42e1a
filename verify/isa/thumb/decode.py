"""From Thumb bytes to instructions."""

import re
from dataclasses import replace
from functools import cache

import capstone

from maskc.compiler.ir.targets import Core, Family
from maskc.verify.isa.model import Effect, Instruction
from maskc.verify.isa.thumb.syntax import effect_of
from maskc.verify.isa.thumb.table import CONDITIONS

_CONDITION_NAMES = tuple(CONDITIONS)
_DSP = re.compile(r"umaal|smm|sm(ul|la)[bt]|[su]xta|uxtb16|pkh|v")
_IN_THUMB1 = ("bl", "mrs", "msr")
"""Its only instructions of four bytes."""


@cache
def _disassembler() -> capstone.Cs:
    return capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)


def block(code: bytes, address: int, core: Core) -> list[Instruction]:
    """The first instruction, and those that it governs if it is an IT.

    Capstone never sees an IT, because it would carry the block over into unrelated calls.
    """
    if len(code) < 2 or code[1] != 0xBF or not code[0] & 0xF or core.family is Family.THUMB1:
        return [_one(code, address, "", core)]
    codes, state = [], code[0]
    while state & 0xF:
        codes.append(state >> 4)
        state = state & 0xE0 | state << 1 & 0x1F
    if max(codes) >= len(_CONDITION_NAMES):
        return [Instruction(address, 2, "it al", None)]
    pattern = "".join("t" if number == codes[0] else "e" for number in codes)
    found = [Instruction(address, 2, f"i{pattern} {_CONDITION_NAMES[codes[0]]}", Effect())]
    for number in codes:
        start = found[-1].end
        found.append(_one(code[start - address :], start, _CONDITION_NAMES[number], core))
    return found


def _one(code: bytes, address: int, condition: str, core: Core) -> Instruction:
    nested = code[1:2] == b"\xbf" and code[0] & 0xF
    found = [] if nested or not code else list(_disassembler().disasm_lite(code[:4], address, 1))
    if not found:
        return Instruction(address, 2, f".short 0x{code[1::-1].hex()}", None)
    _, size, mnemonic, operands = found[0]
    effect = effect_of(mnemonic, operands, address, bool(condition) and size == 2)
    later = mnemonic.startswith("cb") or (size == 4 and mnemonic not in _IN_THUMB1)
    if (later and core.family is Family.THUMB1) or (_DSP.match(mnemonic) and not core.dsp):
        effect = None
    if condition and effect:
        effect = None if effect.condition else replace(effect, condition=CONDITIONS[condition])
    text = f"{mnemonic.removesuffix('.w')} {operands}".strip()
    return Instruction(address, size, f"{text} (if {condition})" if condition else text, effect)
