"""The lines and labels of one function, and its section of the output."""

from collections import defaultdict
from collections.abc import Iterator

from maskc.compiler.backends.m4asm.immediates import addends
from maskc.compiler.ir.codemap import Line
from maskc.compiler.ir.source import Location


class Listing:
    def __init__(self, symbol: str) -> None:
        self.symbol = symbol
        self.lines: list[Line] = []
        self._labels: dict[int, list[str]] = defaultdict(list)

    def name(self, suffix: str) -> str:
        """For a label of this function."""
        return f".L{self.symbol.partition('.')[0]}.{suffix}"

    def label(self, name: str) -> None:
        self._labels[len(self.lines)].append(name)

    def add(self, text: str, at: Location) -> None:
        self.lines.append(Line(text, at))

    def add_constant(self, target: str, source: str, number: int, at: Location) -> None:
        """Leaves the flags alone."""
        for addend in addends(abs(number)):
            self.add(f"{'sub' if number < 0 else 'add'} {target}, {source}, #{addend}", at)
            source = target

    def move_sp(self, number: int, at: Location) -> None:
        if number:
            self.add_constant("sp", "sp", number, at)

    def section(self, exported: bool = False) -> Iterator[str]:
        yield f"\tfunction {self.symbol}"
        if exported:
            yield f"\t.global {self.symbol}"
        for position, line in enumerate(self.lines):
            for label in self._labels.get(position, ()):
                yield f"{label}:"
            yield f"\t{line.text}\t/* clear */" if line.clear else f"\t{line.text}"
        yield f"\t.size {self.symbol}, . - {self.symbol}\n"
