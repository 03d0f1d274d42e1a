"""The decoded functions of a linked executable."""

from collections.abc import Sequence
from dataclasses import dataclass

from maskc.compiler.ir.codemap import AsmLine
from maskc.compiler.ir.source import NOWHERE
from maskc.compiler.ir.targets import Core
from maskc.verify.execution.image import Image
from maskc.verify.isa.decode import decode
from maskc.verify.isa.model import Effect, Instruction
from maskc.verify.machine.findings import Rejected, Rule, Site


def address_of(image: Image, symbol: str) -> int:
    if symbol not in image.symbols:
        raise Rejected(Rule.MISMATCH, Site(symbol), "the executable has no such symbol")
    return image.symbols[symbol]


@dataclass(frozen=True)
class Routine:
    """A decoded function with no unknown instruction. `lines` are hints, and may be too few."""

    symbol: str
    core: Core
    instructions: list[Instruction]
    lines: Sequence[AsmLine]
    indices: dict[int, int]
    """The index of the instruction at each address."""

    @staticmethod
    def load(image: Image, symbol: str, lines: Sequence[AsmLine] = ()) -> "Routine":
        address = address_of(image, symbol)
        instructions = list(decode(image.read(address, image.sizes[symbol]), address, image.core))
        indices = {instruction.address: i for i, instruction in enumerate(instructions)}
        routine = Routine(symbol, image.core, instructions, lines, indices)
        for index in range(len(instructions)):
            routine.effect(index)
        return routine

    def hint(self, index: int) -> AsmLine:
        return self.lines[index] if index < len(self.lines) else AsmLine("", NOWHERE)

    def site(self, index: int) -> Site:
        instruction = self.instructions[index] if index < len(self.instructions) else None
        return Site(self.symbol, index, instruction, self.hint(index).at)

    def effect(self, index: int) -> Effect:
        if index >= len(self.instructions):
            raise Rejected(Rule.MISMATCH, self.site(index), "execution runs past its end")
        effect = self.instructions[index].effect
        if effect is None:
            raise Rejected(Rule.UNKNOWN, self.site(index), "its meaning is not in the table")
        return effect
