"""The whole check of one executable. docs/security.md says what it shows and what it assumes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from elftools.common.exceptions import ELFError

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.codemap import WIPE, CodeMap
from maskc.compiler.ir.resources import TRANSITIONS
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Stage, storage_bytes
from maskc.compiler.options import Options
from maskc.verify.execution.image import Image
from maskc.verify.execution.toolchain import Firmware, Toolchain
from maskc.verify.machine import glue
from maskc.verify.machine.code import Routine, read
from maskc.verify.machine.findings import Rejected, Rule, Site, Violation
from maskc.verify.machine.firmware import compare
from maskc.verify.machine.lockstep import Linkage, check_function
from maskc.verify.machine.meaning import OPERATIONS
from maskc.verify.machine.taint import Bench
from maskc.verify.stages import problems


@dataclass(frozen=True)
class Verdict:
    """On one export and all that it calls."""

    export: str
    instructions: int
    violations: tuple[Violation, ...]


def assemble(
    files: Mapping[str, str], codemap: CodeMap, toolchain: Toolchain | None = None
) -> Image:
    """Links every export from the assembly among the generated files."""
    assembly = {name: text for name, text in files.items() if name.endswith(".S")}
    symbols = [entry.symbol for entry in codemap.entries.values()]
    return Image(Firmware(assembly, toolchain).link(symbols))


def check(machine: ir.Program, codemap: CodeMap, options: Options, image: Image) -> list[Verdict]:
    checker = _Checker(machine, codemap, options, image)
    return [checker.export(export) for export in machine.exports]


def check_firmware(codemap: CodeMap, image: Image, path: Path) -> dict[str, list[Violation]]:
    """For each export that the ELF file at `path` holds, how it differs from the one in `image`."""
    try:
        firmware = Image(path.read_bytes())
    except ELFError as error:
        raise InputError(f"{path} is not a readable ELF file: {error}") from None
    held = [name for name, entry in codemap.entries.items() if entry.symbol in firmware.symbols]
    if not held:
        symbols = ", ".join(entry.symbol for entry in codemap.entries.values())
        raise InputError(
            f"{path} has none of the symbols {symbols}",
            hint="give the linked firmware before it is stripped, and the same --prefix",
        )
    return {name: list(compare(codemap, name, image, firmware)) for name in held}


class _Checker:
    def __init__(
        self, machine: ir.Program, codemap: CodeMap, options: Options, image: Image
    ) -> None:
        self._codemap, self._image, self._shares = codemap, image, machine.shares
        self._resources = TRANSITIONS[options.leakage] if options.hardened else {}
        self._reaches: dict[ir.Function, glue.Reach] = {}
        with_context: set[ir.Function] = set()
        for function in walk.functions(machine):
            statements = list(walk.statements(function.body))
            self._reaches[function] = self._reach(function, statements)
            callees = {s.function for s in statements if isinstance(s, ir.Call)}
            if callees & with_context or any(
                isinstance(s, ir.Reserve | ir.Check) for s in statements
            ):
                with_context.add(function)
        exported = frozenset(export.function for export in machine.exports)
        self._linkage = Linkage(
            codemap, image.symbols, self._resources, self._shares, exported, frozenset(with_context)
        )
        self._found: dict[ir.Function, tuple[int, list[Violation]]] = {}

    def export(self, export: ir.Export) -> Verdict:
        instructions, violations = 0, list(self._glue(export))
        for function in walk.reachable([export.function]):
            if function not in self._found:
                self._found[function] = self._function(function)
            instructions += self._found[function][0]
            violations += self._found[function][1]
        return Verdict(export.name, instructions, tuple(violations))

    def _reach(self, function: ir.Function, statements: list[ir.Statement]) -> glue.Reach:
        frame = self._codemap.functions[function].frame
        below = [self._reaches[s.function] for s in statements if isinstance(s, ir.Call)]
        refills = {s.pool: frame for s in statements if isinstance(s, ir.Reserve)}
        for pool, depth in (pair for reach in below for pair in reach.refills.items()):
            refills[pool] = max(refills.get(pool, 0), frame + depth)
        return glue.Reach(frame + max((reach.frames for reach in below), default=0), refills)

    def _function(self, function: ir.Function) -> tuple[int, list[Violation]]:
        hints = self._codemap.functions[function]
        for at, problem in problems(function, Stage.MACHINE):
            return 0, [Violation(Rule.LABEL, Site(hints.symbol, at=at), problem)]
        for s in walk.statements(function.body):
            if isinstance(s, ir.Compute) and s.op not in OPERATIONS:
                problem = f"`{s.op.value}` does not belong in the machine IR"
                return 0, [Violation(Rule.LABEL, Site(hints.symbol, at=s.at), problem)]
        try:
            routine = Routine.load(self._image, hints.symbol, hints.lines)
            used = walk.read(function.body)
            for table in (buffer for buffer in self._codemap.tables if buffer in used):
                self._check_table(table)
            return len(routine.instructions), check_function(function, routine, self._linkage)
        except Rejected as rejected:
            return 0, [rejected.violation]

    def _check_table(self, table: ir.Buffer) -> None:
        symbol, size = self._codemap.tables[table], storage_bytes(table.type)
        data = b"".join(number.to_bytes(size, "little") for number in table.table or ())
        address = self._image.symbols.get(symbol)
        if address and read(self._image, address, len(data)) != data:
            raise Rejected(Rule.MISMATCH, Site(symbol), f"it is not the table `{table.name}`")

    @cached_property
    def _runtime(self) -> list[Routine]:
        image = self._image
        routines = [Routine.load(image, s) for s in self._codemap.runtime if s in image.symbols]
        if WIPE in image.symbols:
            glue.check_wipe(Bench(image, routines, self._resources))
        return routines

    def _glue(self, export: ir.Export) -> Iterator[Violation]:
        entry, reach = self._codemap.entries[export.name], self._reaches[export.function]
        endings: list[tuple[glue.Ending, int | None]] = [(glue.Ending.RETURN, None)]
        if export.function in self._linkage.with_context:
            endings.append((glue.Ending.CHECK_FAILS, None))
        if 0 in reach.refills:
            endings.append((glue.Ending.FIRST_FILL_FAILS, None))
        endings += [(glue.Ending.REFILL_FAILS, pool) for pool in reach.refills]
        try:
            routines = [Routine.load(self._image, entry.symbol, entry.lines), *self._runtime]
            for ending in endings:
                bench = Bench(self._image, routines, self._resources)
                glue.Rehearsal(bench, self._codemap, export, self._shares, reach).run(*ending)
        except Rejected as rejected:
            yield rejected.violation
