"""The lines and labels of one function, and its section of the output."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from maskc.compiler.backends.asm.code import WORD, Placed
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.ir.codemap import AsmLine
from maskc.compiler.ir.source import NOWHERE, Location


class Listing(ABC):
    """A family of cores gives the text. Registers go by name, and may use the scratch register
    for a large number. The listing follows sp, and so writes the call-frame information."""

    reaches: Sequence[int] = ()
    """Bytes that each form of a branch can span, but the longest. Empty if the assembler picks."""

    def __init__(self, symbol: str, isa: Isa, strays: bool, at: Location = NOWHERE) -> None:
        self.symbol, self.isa, self.core, self.strays = symbol, isa, isa.core, strays
        self.at = at
        """The place in the spec for the instructions that follow."""
        self.lines: list[AsmLine] = []
        self.forms: dict[int, int] = {}
        """For each branch that needs a longer form, by its number: which."""
        self._branches: list[tuple[int, str]] = []
        self._labels: dict[str, int] = {}
        self._before: dict[int, list[str]] = defaultdict(list)
        self._depth = 0

    @abstractmethod
    def compute(self, p: Placed, flags_needed: bool = False) -> None:
        """One instruction, other than an access, in the last line."""

    @abstractmethod
    def access(self, op: str, datum: str, base: str, offset: int) -> None:
        """A load or a store, as `compute`."""

    @abstractmethod
    def add_constant(self, target: str, source: str, number: int) -> None: ...

    @abstractmethod
    def table(self, register: str, symbol: str, offset: int) -> None:
        """Puts a table's address in a register."""

    @abstractmethod
    def branch(self, condition: str, label: str, test: Placed | None = None) -> None:
        """On the flags or on the test; always, if there is no condition."""

    @abstractmethod
    def call(self, target: str) -> None:
        """Calls a symbol, or the address in a register."""

    @abstractmethod
    def leave(self, target: str) -> None:
        """Jumps to a symbol, or to where a register points."""

    @abstractmethod
    def take(self, left: int, size: int, slow: str) -> None:
        """The count at this offset of the context, less the size, goes to the scratch register.
        If that is negative it branches, and otherwise stores it."""

    @abstractmethod
    def open_frame(self, registers: Sequence[str], size: int) -> None:
        """Saves the registers, above so many bytes more."""

    @abstractmethod
    def close_frame(self, registers: Sequence[str], size: int, returns: bool) -> None: ...

    @abstractmethod
    def resume(self, register: str, label: str, distance: int) -> None:
        """Makes the address of a label that lies so many bytes after this."""

    @abstractmethod
    def disable_interrupts(self, previous: str | None = None) -> None:
        """Saves the interrupt mask in that register, for `restore_interrupts`."""

    @abstractmethod
    def restore_interrupts(self, previous: str) -> None: ...

    @abstractmethod
    def move(self, target: str, source: str | None) -> None:
        """Copies a register, or with None sets it to zero."""

    @abstractmethod
    def clear(self, register: str, source: str, flags: bool = False) -> None:
        """Something public, made from `source`, passes the latches and ends in the register."""

    def idle(self) -> None:
        """Where an immediate selects a register: keeps that from what passed before."""
        return

    def size(self, line: AsmLine) -> int:
        """In bytes, where `reaches` needs it."""
        return WORD

    def distance(self, start: int, label: str) -> int:
        return sum(map(self.size, self.lines[start : self._labels[label]]))

    def form(self, label: str) -> int:
        """Which form the next branch takes; a higher one reaches further."""
        self._branches.append((len(self.lines), label))
        return self.forms.get(len(self._branches) - 1, 0)

    def lengthened(self) -> dict[int, int]:
        """`forms`, once each branch that does not reach has grown."""
        forms, addresses = dict(self.forms), [0]
        for line in self.lines if self.reaches else ():
            addresses.append(addresses[-1] + self.size(line))
        for number, (position, label) in enumerate(self._branches if self.reaches else ()):
            span = abs(addresses[self._labels[label]] - addresses[position])
            if (form := sum(span > reach for reach in self.reaches)) > forms.get(number, 0):
                forms[number] = form
        return forms

    def name(self, suffix: str) -> str:
        """The symbol of a local label in this function."""
        return f".L{self.symbol.partition('.')[0]}.{suffix}"

    def label(self, name: str) -> None:
        self._labels[name] = len(self.lines)
        self._before[len(self.lines)].append(f"{name}:")

    def unwind(self, *directives: str) -> None:
        self._before[len(self.lines)] += (f"\t{directive}" for directive in directives)

    def add(self, *texts: str, table: str = "") -> None:
        self.lines += (AsmLine(text, self.at, table=table) for text in texts)

    def move_sp(self, number: int) -> None:
        if number:
            self.add_constant("sp", "sp", number)

    def saved(self, registers: Sequence[str], offset: int = 0) -> None:
        """Tells a debugger that these registers are saved one after another, from this offset of
        sp."""
        for number, register in enumerate(registers):
            self.unwind(f".cfi_offset {register}, {offset + WORD * number - self._depth}")

    def restored(self, registers: Sequence[str]) -> None:
        self.unwind(*(f".cfi_restore {register}" for register in registers))

    def deepen(self, size: int) -> None:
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
