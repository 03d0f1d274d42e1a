"""The whole check of one executable. docs/security.md says what it shows and what it assumes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.codemap import FAIL, CodeMap
from maskc.compiler.ir.resources import TRANSITIONS, Resource
from maskc.compiler.ir.runtime import GAP, Runtime
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Stage, storage_bytes
from maskc.compiler.options import Options
from maskc.verify.execution.image import Image
from maskc.verify.execution.toolchain import Firmware, Toolchain
from maskc.verify.machine import shims
from maskc.verify.machine.code import Routine, address_of
from maskc.verify.machine.findings import Rejected, Rule, Site, Violation
from maskc.verify.machine.firmware import compare
from maskc.verify.machine.lockstep import Linkage, check_function
from maskc.verify.machine.meaning import OPERATIONS
from maskc.verify.stages import problems


@dataclass(frozen=True)
class Verdict:
    """The verdict on one export and all that it calls."""

    export: str
    instructions: int
    violations: tuple[Violation, ...]


def assemble(
    files: Mapping[str, str], codemap: CodeMap, toolchain: Toolchain | None = None
) -> Image:
    """Links every export from the assembly among the generated files."""
    assembly = {name: text for name, text in files.items() if name.endswith(".S")}
    symbols = [entry.symbol for entry in codemap.entries.values()]
    return Firmware(assembly, toolchain, codemap.runtime.core).link(symbols)


def check(machine: ir.Program, codemap: CodeMap, options: Options, image: Image) -> list[Verdict]:
    checker = _Checker(machine, codemap, options, image)
    return [checker.export(export) for export in machine.exports]


def check_firmware(codemap: CodeMap, image: Image, path: Path) -> dict[str, list[Violation]]:
    """For each export that the ELF file at `path` holds, how it differs from the one in `image`."""
    try:
        firmware = Image(path.read_bytes(), image.core)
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
        self._codemap, self._image, self._runtime = codemap, image, codemap.runtime
        self._resources = dict(TRANSITIONS[options.leakage]) if options.hardened else {}
        if not image.core.thumb:
            self._resources.pop(Resource.FLAGS, None)
        self._masks = options.mask_interrupts
        self._genuine = image.core is options.target.core and _text(self._runtime) == _text(
            Runtime(machine, image.core, options.hardened)
        )
        exported = frozenset(export.function for export in machine.exports)
        self._linkage = Linkage(codemap, image.symbols, self._resources, exported)
        self._found: dict[ir.Function, tuple[int, list[Violation]]] = {}
        self._depths = {self._runtime.fill: 0}

    def export(self, export: ir.Export) -> Verdict:
        runtime, call = self._runtime, self._runtime.calls.get(export.name)
        roots = [call.start, call.finish] if call else [export.function]
        roots += [runtime.wipe, *(runtime.pools[modulus].refill for modulus in export.pools)]
        instructions, violations = 0, []
        try:
            self._shims(export)
        except Rejected as rejected:
            violations.append(rejected.violation)
        for function in walk.reachable(roots):
            # The linker drops the wipe if nothing calls it.
            unused = function is runtime.wipe and function.name not in self._image.symbols
            if function is not runtime.fill and not unused:
                if function not in self._found:
                    self._found[function] = self._function(function)
                instructions += self._found[function][0]
                violations += self._found[function][1]
        return Verdict(export.name, instructions, tuple(violations))

    def _shims(self, export: ir.Export) -> None:
        entry, call = self._codemap.entries[export.name], self._runtime.calls.get(export.name)
        shim, site = self._shim(entry.symbol), Site(entry.symbol, at=export.function.at)
        if not self._genuine:
            raise Rejected(Rule.MISMATCH, site, "its runtime is not that of compiler/ir/runtime.py")
        if call is None:
            top = shims.direct_entry(shim, self._address(export.function))
        else:
            start, finish = map(self._address, (call.start, call.finish))
            top = shims.entry(shim, start, finish, call.size, entry.stack)
            if call.start in self._runtime.with_context:
                shims.fail(self._shim(FAIL))
        if export.pools:
            shims.fill(self._shim(self._runtime.fill.name))
        lowest = (
            top + self._depth(call.start if call else export.function) + self._image.core.interrupt
        )
        in_gap = not call or self._depth(call.finish) <= GAP
        if lowest > entry.stack or not in_gap or self._depth(self._runtime.wipe):
            raise Rejected(Rule.MISMATCH, site, "the stack is not used as the header states")

    def _shim(self, symbol: str) -> shims.Shim:
        routine = Routine.load(self._image, symbol, self._codemap.shims.get(symbol, ()))
        return shims.Shim(routine, self._resources, self._masks)

    def _address(self, function: ir.Function) -> int:
        return address_of(self._image, self._codemap.symbols[function])

    def _depth(self, function: ir.Function) -> int:
        """The stack that a function uses with its callees. The shim of each pool is proved here."""
        if function not in self._depths:
            statements = list(walk.statements(function.body))
            below = [self._depth(s.function) for s in statements if isinstance(s, ir.Call)]
            for modulus in {s.pool for s in statements if isinstance(s, ir.Reserve)}:
                pool = self._runtime.pools[modulus]
                frame = shims.refill(self._shim(pool.shim), self._address(pool.refill))
                below.append(frame + self._depth(pool.refill))
            self._depths[function] = self._codemap.functions[function].frame + max(below, default=0)
        return self._depths[function]

    def _function(self, function: ir.Function) -> tuple[int, list[Violation]]:
        hints = self._codemap.functions[function]
        for at, problem in problems(function, Stage.MACHINE):
            return 0, [Violation(Rule.LABEL, Site(hints.symbol, at=at), problem)]
        for s in walk.statements(function.body):
            if isinstance(s, ir.Compute) and s.op not in OPERATIONS:
                problem = f"`{s.op.value}` does not belong in the machine IR"
                return 0, [Violation(Rule.LABEL, Site(hints.symbol, at=s.at), problem)]
        try:
            routine = Routine.load(self._image, self._codemap.symbols[function], hints.lines)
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
        if address and self._image.read(address, len(data)) != data:
            raise Rejected(Rule.MISMATCH, Site(symbol), f"it is not the table `{table.name}`")


def _text(runtime: Runtime) -> str:
    """A key for the whole runtime. The bodies are listed apart, since a statement's text names the
    function that it calls and leaves out its body."""
    own = [function for function in runtime.functions if function.name.startswith("maskc_")]
    contexts = [function in runtime.with_context for function in runtime.functions]
    bodies = [(function, function.body) for function in own]
    return repr(
        (runtime.core, runtime.pools, runtime.calls, runtime.context_size, contexts, bodies)
    )
