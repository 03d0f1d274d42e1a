"""From bytes to instructions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import capstone

from maskc.verify.thumb.model import Effect, Instruction
from maskc.verify.thumb.syntax import effect_of
from maskc.verify.thumb.table import CONDITIONS

_CONDITION_NAMES = tuple(CONDITIONS)
LONGEST_BLOCK = 18
"""The bytes in an IT instruction and the four that it may govern."""


@cache
def _disassembler() -> capstone.Cs:
    return capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)


def decode(code: bytes, address: int) -> Iterator[Instruction]:
    """Every instruction in `code`, which starts at `address` and outside any IT block."""
    position = 0
    while position < len(code):
        for instruction in decode_block(
            code[position : position + LONGEST_BLOCK], address + position
        ):
            yield instruction
            position += instruction.size


def decode_block(code: bytes, address: int) -> list[Instruction]:
    """The first instruction, and those that it governs if it is an IT.

    Capstone never sees an IT, because it would carry the block over into unrelated calls.
    """
    if len(code) < 2 or code[1] != 0xBF or not code[0] & 0xF:
        return [_one(code, address, "")]
    codes, state = [], code[0]
    while state & 0xF:
        codes.append(state >> 4)
        state = state & 0xE0 | state << 1 & 0x1F
    if max(codes) >= len(_CONDITION_NAMES):
        return [Instruction(address, 2, "it al", None)]
    pattern = "".join("t" if number == codes[0] else "e" for number in codes)
    block = [Instruction(address, 2, f"i{pattern} {_CONDITION_NAMES[codes[0]]}", Effect())]
    for number in codes:
        start = block[-1].end
        block.append(_one(code[start - address :], start, _CONDITION_NAMES[number]))
    return block


def _one(code: bytes, address: int, condition: str) -> Instruction:
    nested = condition and code[1:2] == b"\xbf" and code[0] & 0xF
    found = [] if nested or not code else list(_disassembler().disasm_lite(code[:4], address, 1))
    if not found:
        return Instruction(address, 2, f".short 0x{code[1::-1].hex()}", None)
    _, size, mnemonic, operands = found[0]
    effect = effect_of(mnemonic, operands, address, bool(condition) and size == 2)
    if condition and effect:
        effect = None if effect.condition else replace(effect, condition=CONDITIONS[condition])
    text = f"{mnemonic.removesuffix('.w')} {operands}".strip()
    return Instruction(address, size, f"{text} (if {condition})" if condition else text, effect)
