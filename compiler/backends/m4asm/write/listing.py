"""The lines and labels of one function, and its section of the output."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from maskc.compiler.backends.m4asm.code import WORD
from maskc.compiler.backends.m4asm.immediates import addends
from maskc.compiler.ir.codemap import Line
from maskc.compiler.ir.source import NOWHERE, Location


class Listing:
    """It follows sp, and so writes the call-frame information."""

    def __init__(self, symbol: str, at: Location = NOWHERE) -> None:
        self.symbol = symbol
        self.at = at
        """Of the lines to come."""
        self.lines: list[Line] = []
        self._before: dict[int, list[str]] = defaultdict(list)
        self._depth = 0

    def name(self, suffix: str) -> str:
        """For a label of this function."""
        return f".L{self.symbol.partition('.')[0]}.{suffix}"

    def label(self, name: str) -> None:
        self._before[len(self.lines)].append(f"{name}:")

    def unwind(self, *directives: str) -> None:
        self._before[len(self.lines)] += (f"\t{directive}" for directive in directives)

    def add(self, *texts: str) -> None:
        self.lines += (Line(text, self.at) for text in texts)

    def add_constant(self, target: str, source: str, number: int) -> None:
        """Leaves the flags alone."""
        for addend in addends(abs(number)):
            self.add(f"{'sub' if number < 0 else 'add'} {target}, {source}, #{addend}")
            if target == "sp":
                self._deepen(addend if number < 0 else -addend)
            source = target

    def move_sp(self, number: int) -> None:
        if number:
            self.add_constant("sp", "sp", number)

    def push(self, registers: Sequence[str]) -> None:
        self.add(f"push {{{', '.join(registers)}}}")
        self._deepen(WORD * len(registers))
        for number, register in enumerate(registers):
            self.unwind(f".cfi_offset {register}, {WORD * number - self._depth}")

    def pop(self, registers: Sequence[str]) -> None:
        self.add(f"pop {{{', '.join(registers)}}}")
        if "pc" not in registers:
            self._deepen(-WORD * len(registers))
            self.unwind(*(f".cfi_restore {register}" for register in registers))

    def _deepen(self, size: int) -> None:
        self._depth += size
        self.unwind(f".cfi_def_cfa_offset {self._depth}")

    def section(self, file_number: Callable[[str], int], exported: bool = False) -> Iterator[str]:
        yield f"\tfunction {self.symbol}"
        if exported:
            yield f"\t.global {self.symbol}"
        last = None
        for position, line in enumerate(self.lines):
            yield from self._before.get(position, ())
            if line.at.line and (line.at.path, line.at.line) != last:
                last = line.at.path, line.at.line
                yield f"\t.loc {file_number(line.at.path)} {line.at.line}"
            yield f"\t{line.text}\t/* clear */" if line.clear else f"\t{line.text}"
        yield f"\tendfunction {self.symbol}\n"
