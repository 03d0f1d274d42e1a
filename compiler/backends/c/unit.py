"""What the functions of one C file have in common: names, tables and pools."""

from dataclasses import dataclass
from textwrap import wrap

from maskc.compiler.backends.interface import Interface, storage_type
from maskc.compiler.backends.names import Scope, identifier
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Residue, random_bytes


@dataclass(frozen=True)
class Table:
    name: str
    type: str
    length: int
    rows: list[str]


@dataclass(frozen=True)
class Sampler:
    """The parameters of MASKC_SAMPLE for one modulus."""

    modulus: int

    @property
    def name(self) -> str:
        return f"maskc_refill_mod{self.modulus}"

    @property
    def size(self) -> int:
        return random_bytes(Residue(self.modulus))


class Unit:
    """`names` are the file's own globals. Each ends in `_fn` or `_table`, as no local does."""

    def __init__(self, program: ir.Program, interface: Interface) -> None:
        self.masked = program.order > 0
        self.status_macro = interface.status_macro
        self.functions = walk.functions(program)
        self.exported = {export.function for export in program.exports}
        self.pools = sorted({pool for export in program.exports for pool in export.pools})
        self.samplers = {pool: Sampler(pool) for pool in self.pools if pool}
        self.names: dict[ir.Function | ir.Buffer, str] = {}
        self.tables: dict[ir.Buffer, Table] = {}
        self.fallible: set[ir.Function] = set()
        self._taken = {*interface.names.symbols.values()}
        self._scope = Scope()
        for function in self.functions:
            self._name(function, "fn")
            for statement in walk.statements(function.body):
                self._survey(function, statement)

    def _name(self, item: ir.Function | ir.Buffer, suffix: str) -> str:
        base = identifier(item.name)[:48].rstrip("_")
        name = f"{base}_{suffix}"
        while name in self._taken:
            name = f"{self._scope.numbered(base)}_{suffix}"
        self._taken.add(name)
        self.names[item] = name
        return name

    def _survey(self, function: ir.Function, statement: ir.Statement) -> None:
        if isinstance(statement, ir.Reserve | ir.Check) or (
            isinstance(statement, ir.Call) and statement.function in self.fallible
        ):
            self.fallible.add(function)
        for buffer, _ in walk.accesses(statement):
            if buffer.table is not None and buffer not in self.tables:
                numbers = buffer.table or (0,)
                rows = wrap(" ".join(f"{number:#x}," for number in numbers), 96)
                name, c_type = self._name(buffer, "table"), storage_type(buffer.type)
                self.tables[buffer] = Table(name, c_type, len(numbers), rows)
