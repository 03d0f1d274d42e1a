"""The Cortex-M4 backend: from machine IR to Thumb-2 text.

`function.py` takes each function through these stages:

select/    machine IR to instructions on virtual registers
optimise/  drops instructions, and folds them into their users
schedule/  orders each straight line
allocate/  spills, bursts of loads and stores, real registers, the frame
harden/    clears wherever one label would meet another
write/     the text, with the wrappers and the runtime

They share `code.py` (the form of a function), `context.py` (what is common to the program) and
`immediates.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from maskc.compiler.backends.m4asm.context import Shared, survey
from maskc.compiler.backends.m4asm.function import compile_function
from maskc.compiler.backends.m4asm.write import runtime
from maskc.compiler.backends.m4asm.write.entry import Wrapper
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.codemap import CodeMap
from maskc.compiler.ir.types import storage_bytes
from maskc.compiler.options import Options

_DIRECTIVES = {1: ".byte", 2: ".hword", 4: ".word"}
_PER_LINE = 8


@dataclass(frozen=True, slots=True)
class Assembly:
    text: str
    stack: dict[str, int]
    codemap: CodeMap


def emit(machine: ir.Program, options: Options, symbols: dict[str, str]) -> Assembly:
    """`symbols` has each export's C name."""
    shared = survey(machine, options)
    codemap = CodeMap(
        tables=shared.tables,
        pools=shared.pools,
        context_size=shared.context_size,
        runtime=runtime.symbols(shared),
    )
    text = list(runtime.text(shared))
    depths: dict[ir.Function, int] = {}
    for function in shared.symbols:
        compiled = compile_function(function, shared)
        codemap.functions[function] = compiled.map
        depths[function] = compiled.map.frame + max(_deeper(function, depths), default=0)
        text += compiled.listing.section()
    for export in machine.exports:
        wrapper = Wrapper(export, symbols[export.name], shared, depths[export.function])
        codemap.entries[export.name] = wrapper.entry
        text += wrapper.listing.section(exported=True)
    text += _tables(shared)
    stack = {name: entry.stack for name, entry in codemap.entries.items()}
    return Assembly("\n".join(text), stack, codemap)


def _deeper(function: ir.Function, depths: dict[ir.Function, int]) -> Iterator[int]:
    for s in walk.statements(function.body):
        if isinstance(s, ir.Call):
            yield depths[s.function]
        elif isinstance(s, ir.Reserve):
            yield runtime.refill_stack(s.pool)


def _tables(shared: Shared) -> Iterator[str]:
    for symbol, buffer in {symbol: buffer for buffer, symbol in shared.tables.items()}.items():
        table, directive = buffer.table or (), _DIRECTIVES[storage_bytes(buffer.type)]
        yield f'\t.section .rodata.{symbol}, "a", %progbits\n\t.p2align 2'
        yield f"\t.type {symbol}, %object\n{symbol}:"
        for start in range(0, len(table), _PER_LINE):
            yield f"\t{directive} {', '.join(map(hex, table[start : start + _PER_LINE]))}"
        yield f"\t.size {symbol}, . - {symbol}\n"
