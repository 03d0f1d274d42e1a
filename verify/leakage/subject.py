"""The code under test: a linked executable, and what is known of its addresses."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from pathlib import PurePosixPath

from elftools.elf.elffile import ELFFile

from maskc.compiler.ir.codemap import AsmLine, CodeMap
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.targets import Core
from maskc.verify.execution.image import Image
from maskc.verify.execution.runner import Entry
from maskc.verify.isa.decode import decode
from maskc.verify.isa.model import NUMBERS, Instruction

_REVEAL = re.compile(r"maskc_reveal_\d+_(\w+)")
_SAMPLER = re.compile(r"maskc_refill_mod(\d+)(\..*)?")
"""The names that runtime/maskc_internal.h and the C backend use; a compiler may add a suffix."""


@dataclass(frozen=True)
class Subject:
    """All that a worker needs to make traces."""

    core: Core
    sections: dict[int, bytes]
    entry: Entry
    address: int
    shares: int
    reveals: list[tuple[int, int]]
    """An address, and a register that has just been given a revealed value there."""
    samplers: dict[int, int]
    """The address of each routine that draws residues by rejection, and their modulus."""


class SourceMap:
    """Gives the function and the line of the spec for an address.

    `sensitive` has the address of each instruction that touches a secret. A C compiler copies and
    drops code as it likes, so for C it has one address for each line that comes from a place in
    `secret`, and any instruction of that line covers it.
    """

    def __init__(
        self,
        image: Image,
        codemap: CodeMap | None = None,
        c_lines: Mapping[tuple[str, int], Location] | None = None,
        secret: Collection[Location] = (),
    ) -> None:
        self.image, self._codemap = image, codemap
        sized = ((at, name) for name, at in image.symbols.items() if image.sizes[name])
        self._functions = sorted(sized)
        self._lines = list(self._assembly_lines())
        rows = {instruction.address: line.at for instruction, line in self._lines}
        self._covers = {
            instruction.address: {instruction.address}
            for instruction, line in self._lines
            if (line.label is not None or line.revealed) and line.at.line
        }
        firsts: dict[tuple[str, int], int] = {}
        for address, c_line, at in _debug_rows(image, c_lines or {}):
            rows[address] = at
            if at in secret:
                self._covers.setdefault(address, set()).add(firsts.setdefault(c_line, address))
        self._rows = sorted(rows.items())
        self.sensitive = self.covered(self._covers)

    def covered(self, visited: Iterable[int]) -> set[int]:
        """The part of `sensitive` that these instructions stand for."""
        return {first for address in visited for first in self._covers.get(address, ())}

    def subject(self, entry: Entry, shares: int) -> Subject:
        symbols = self.image.symbols
        own = ((i, line) for i, line in self._lines if line.at.line)  # Not the runtime's.
        reveals = [(i.end, NUMBERS[name]) for i, line in own for name in line.revealed]
        pools = self._codemap.runtime.pools.items() if self._codemap else ()
        samplers = {symbols[p.first.name]: q for q, p in pools if q and p.first.name in symbols}
        for name, address in symbols.items():
            if match := _REVEAL.fullmatch(name):
                reveals.append((address & ~1, NUMBERS[match[1]]))
            elif match := _SAMPLER.fullmatch(name):
                samplers[address] = int(match[1])
        return Subject(
            self.image.core,
            self.image.sections,
            entry,
            symbols[entry.symbol],
            shares,
            reveals,
            samplers,
        )

    def revealing(self, subject: Subject) -> set[int]:
        """The instructions from each place in the spec that reveals."""
        places = {found[1] for end, _ in subject.reveals if (found := self.place(end - 1))}
        return {address for address, at in self._rows if at in places}

    def place(self, address: int) -> tuple[str, Location] | None:
        """`function+offset`, and the nearest line of the spec before it in that function."""
        index = bisect_right(self._functions, address, key=lambda pair: pair[0]) - 1
        if index < 0:
            return None
        start, name = self._functions[index]
        row = bisect_right(self._rows, address, key=lambda pair: pair[0]) - 1
        known = row >= 0 and self._rows[row][0] >= start
        return f"{name}+{address - start:#x}", self._rows[row][1] if known else NOWHERE

    def _assembly_lines(self) -> Iterator[tuple[Instruction, AsmLine]]:
        image, codemap = self.image, self._codemap
        for symbol, lines in codemap.lines.items() if codemap else ():
            if (address := image.symbols.get(symbol)) is not None:
                code = image.read(address, image.sizes[symbol])
                yield from zip(decode(code, address, image.core), lines, strict=False)


def _debug_rows(
    image: Image, c_lines: Mapping[tuple[str, int], Location]
) -> Iterator[tuple[int, tuple[str, int], Location]]:
    if not c_lines:
        return
    dwarf = ELFFile(BytesIO(image.elf)).get_dwarf_info()
    for unit in dwarf.iter_CUs():
        if program := dwarf.line_program_for_CU(unit):
            names = [
                PurePosixPath(f.name.decode(errors="replace")).name for f in program["file_entry"]
            ]
            first = 0 if program["version"] >= 5 else 1
            for state in (row.state for row in program.get_entries() if row.state):
                line = names[state.file - first], state.line
                # The rows of a function that the linker dropped start again from zero.
                linked = min(image.sections) <= state.address and not state.end_sequence
                if linked and line in c_lines:
                    yield state.address, line, c_lines[line]
