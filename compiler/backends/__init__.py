"""From machine IR to files: a header, C or assembly, and the runtime."""

from collections.abc import Sequence
from dataclasses import replace

from maskc.compiler.backends import asm, c
from maskc.compiler.backends.header import header
from maskc.compiler.backends.interface import Interface
from maskc.compiler.backends.m4asm import thumb1, thumb2
from maskc.compiler.backends.names import Names
from maskc.compiler.backends.output import Output
from maskc.compiler.backends.render import block_comment, runtime_files
from maskc.compiler.backends.rvasm import riscv
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.targets import Family
from maskc.compiler.options import Options

_BACKENDS = {
    Family.THUMB2: thumb2.BACKEND,
    Family.THUMB1: thumb1.BACKEND,
    Family.RISCV: riscv.BACKEND,
}


def emit(machine: ir.Program, options: Options) -> Output:
    names = Names.of(machine, options)
    interface = Interface(machine, names)
    if options.target.core:
        assembly = assembly_of(machine, options, names.symbols)
        files = {f"{names.stem}.S": assembly.text}
        output = Output(files, names.symbols, assembly.stack, assembly.codemap)
    else:
        output = c.emit(machine, interface)
    text = header(machine, interface, options.target, output.stack)
    return replace(output, files={f"{names.stem}.h": text, **output.files, **runtime_files()})


def assembly_of(machine: ir.Program, options: Options, symbols: dict[str, str]) -> asm.Assembly:
    core = options.target.core
    assert core
    return asm.emit(machine, options, symbols, _BACKENDS[core.family])


def with_banner(output: Output, banner: Sequence[str]) -> Output:
    """Opens each of the spec's own files with a comment. The rest is the text that was checked."""
    comment, runtime = block_comment(list(banner)), runtime_files()
    own = {name: f"{comment}\n{text}" for name, text in output.files.items() if name not in runtime}
    return replace(output, files=output.files | own)
