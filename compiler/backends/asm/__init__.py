"""The assembly backend: from machine IR to text, for any core.

`function.py` takes each function through these stages:

select/    machine IR to instructions on virtual registers
schedule/  orders each straight line
allocate/  spills, bursts of loads and stores, real registers, the frame
harden/    clears wherever one label would meet another
write/     the text, and the shims between calling conventions

They share `code.py` (the form of a function), `context.py` (what is common to the program) and
`places.py` (what leaks). A family of cores supplies a `context.Backend`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from maskc.compiler.backends.asm.context import Backend, Shared
from maskc.compiler.backends.asm.function import compile_function
from maskc.compiler.backends.asm.write import shims
from maskc.compiler.backends.asm.write.files import Files
from maskc.compiler.backends.render import render
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.codemap import CodeMap, Entry
from maskc.compiler.ir.types import storage_bytes
from maskc.compiler.options import Options

_DIRECTIVES = {1: ".byte", 2: ".hword", 4: ".word"}
_PER_LINE = 8


@dataclass(frozen=True, slots=True)
class Assembly:
    text: str
    stack: dict[str, int]
    codemap: CodeMap


def emit(
    machine: ir.Program, options: Options, symbols: dict[str, str], backend: Backend
) -> Assembly:
    """`symbols` has each export's C name."""
    shared, files = Shared(machine, options, backend), Files(machine)
    runtime = shared.runtime
    codemap = CodeMap(runtime, shared.symbols, shared.tables)
    text: list[str] = []
    depths = {runtime.fill: 0}
    for function in runtime.functions:
        compiled = compile_function(function, shared)
        codemap.functions[function] = compiled.map
        below = max(_deeper(function, shared, depths), default=0)
        depths[function] = compiled.map.frame + below
        text += compiled.listing.section(files.number)
    refills = (shims.refill(pool, shared) for pool in runtime.pools.values())
    for listing in (shims.fail(shared), shims.fill(shared), *refills):
        codemap.shims[listing.symbol] = listing.lines
        text += listing.section(files.number)
    for export in machine.exports:
        call, symbol = runtime.calls.get(export.name), symbols[export.name]
        below = depths[call.start if call else export.function]
        listing, stack = shims.entry(export, symbol, shared, below)
        codemap.entries[export.name], codemap.shims[symbol] = Entry(symbol, stack), listing.lines
        text += listing.section(files.number, exported=True)
    tables, functions = bool(shared.tables), "\n".join(text)
    code = render(
        "assembly.S.j2", core=runtime.core, tables=tables, files=files.names, text=functions
    )
    stacks = {name: entry.stack for name, entry in codemap.entries.items()}
    return Assembly("\n".join([code, *_tables(shared)]), stacks, codemap)


def _deeper(function: ir.Function, shared: Shared, depths: dict[ir.Function, int]) -> Iterator[int]:
    for s in walk.statements(function.body):
        if isinstance(s, ir.Call):
            yield depths[s.function]
        elif isinstance(s, ir.Reserve):
            yield shims.refill_frame(shared) + depths[shared.runtime.pools[s.pool].refill]


def _tables(shared: Shared) -> Iterator[str]:
    for symbol, buffer in {symbol: buffer for buffer, symbol in shared.tables.items()}.items():
        table, directive = buffer.table or (), _DIRECTIVES[storage_bytes(buffer.type)]
        yield f'\t.section .rodata.{symbol}, "a", %progbits\n\t.p2align 2'
        yield f"\t.type {symbol}, %object\n{symbol}:"
        for start in range(0, len(table), _PER_LINE):
            yield f"\t{directive} {', '.join(map(hex, table[start : start + _PER_LINE]))}"
        yield f"\t.size {symbol}, . - {symbol}\n"
