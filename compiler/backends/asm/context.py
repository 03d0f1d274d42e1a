"""What all the functions of one program share: the runtime, symbols and tables."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from maskc.compiler.backends.asm.code import Block, Virtual
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.backends.asm.places import Places
from maskc.compiler.backends.asm.select.arithmetic import Arithmetic
from maskc.compiler.backends.asm.write.listing import Listing
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.resources import TRANSITIONS
from maskc.compiler.ir.runtime import Runtime
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.targets import Core
from maskc.compiler.options import Leakage, Options


@dataclass(frozen=True)
class Backend:
    """The parts that a family of cores supplies."""

    isa: Callable[[Core], Isa]
    listing: type[Listing]
    arithmetic: type[Arithmetic] = Arithmetic
    combine: Callable[[list[Block], Callable[[int], Virtual], Places], None] | None = None
    """Folds selected instructions into their users."""


class Shared:
    def __init__(self, program: ir.Program, options: Options, backend: Backend) -> None:
        assert options.target.core
        self.options, self.backend = options, backend
        self.isa = isa = backend.isa(options.target.core)
        self.places = Places(
            TRANSITIONS[options.leakage if options.hardened else Leakage.VALUE], isa
        )
        self.runtime = runtime = Runtime(program, isa.core, options.hardened)
        self.exported = {export.function for export in program.exports}
        self.symbols = {f: f.name for f in (*runtime.functions, runtime.fill)}
        for number, function in enumerate(walk.functions(program)):
            self.symbols[function] = _symbol("f", number, function.name)
        self.wipe = self.symbols[runtime.wipe]
        self.tables: dict[ir.Buffer, str] = {}
        self._contents: dict[object, str] = {}

    def listing(self, symbol: str, at: Location = NOWHERE) -> Listing:
        return self.backend.listing(symbol, self.isa, self.places.strays, at)

    def table(self, buffer: ir.Buffer) -> str:
        """Equal tables are one."""
        if buffer not in self.tables:
            symbol = _symbol("t", len(self._contents), buffer.name)
            self.tables[buffer] = self._contents.setdefault((buffer.type, buffer.table), symbol)
        return self.tables[buffer]


def _symbol(kind: str, number: int, name: str) -> str:
    """The dot keeps it apart from every C name."""
    return f"{kind}{number}.{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_')[:48]}"
