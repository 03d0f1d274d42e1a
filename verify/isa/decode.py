"""From bytes to instructions."""

from collections.abc import Iterator

from maskc.compiler.ir.targets import Core
from maskc.verify.isa import riscv
from maskc.verify.isa.model import Instruction
from maskc.verify.isa.thumb import decode as thumb

LONGEST_BLOCK = 18
"""The bytes in a Thumb IT instruction and the four that it may govern."""


def decode(code: bytes, address: int, core: Core) -> Iterator[Instruction]:
    """Every instruction in `code`, which starts at `address` and outside any IT block."""
    position = 0
    while position < len(code):
        block = decode_block(code[position : position + LONGEST_BLOCK], address + position, core)
        yield from block
        position = block[-1].end - address


def decode_block(code: bytes, address: int, core: Core) -> list[Instruction]:
    """The first instruction, and those that it governs."""
    return thumb.block(code, address, core) if core.thumb else [riscv.one(code, address)]
