"""Which numbers fit in a Thumb-2 instruction, and how to make the others."""

from functools import cache

from maskc.compiler.backends.m4asm.code import MASK, MAX_OFFSET, Placed


@cache
def encodable(number: int) -> bool:
    """A modified immediate: one byte, shifted or repeated."""
    if number < 256:
        return number >= 0
    low, second = number & 0xFF, number & 0xFF00
    if number in (low * 0x01010101, low * 0x00010001, second * 0x00010001):
        return True
    return number // (number & -number) < 256


def addable(number: int) -> bool:
    return 0 <= number <= MAX_OFFSET or encodable(number)


def pieces(number: int) -> list[int]:
    """Modified immediates that add up to a number that is not negative."""
    found = []
    while not encodable(number):
        found.append(number & 0xFF << number.bit_length() - 8)
        number -= found[-1]
    return [*found, number]


def addends(number: int) -> list[int]:
    """As `pieces`, for an `add` or a `sub` that sets no flags."""
    low = number & MAX_OFFSET
    return [number] if addable(number) else [*pieces(number - low), *([low] if low else [])]


def move_constant(register: int, number: int) -> list[Placed]:
    out = (register,)
    if encodable(number):
        return [Placed("mov", out, (), imm=number)]
    if encodable(number ^ MASK):
        return [Placed("mvn", out, (), imm=number ^ MASK)]
    low = Placed("movw", out, (), imm=number & 0xFFFF)
    return [low, Placed("movt", out, (), imm=number >> 16)] if number >> 16 else [low]


def signed(number: int) -> int:
    return (number + (1 << 31) & MASK) - (1 << 31)
