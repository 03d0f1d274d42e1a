"""From machine IR to files: a header, C or assembly, and the runtime."""

from collections.abc import Sequence
from dataclasses import replace

from maskc.compiler.backends import c, m4asm
from maskc.compiler.backends.header import header
from maskc.compiler.backends.interface import Interface
from maskc.compiler.backends.names import Names, comment
from maskc.compiler.backends.output import Output
from maskc.compiler.backends.render import runtime_files
from maskc.compiler.ir import nodes as ir
from maskc.compiler.options import Options


def emit(machine: ir.Program, options: Options, banner: Sequence[str]) -> Output:
    """`banner` opens each file of the spec's own, as a comment."""
    names = Names.of(machine, options)
    interface = Interface(machine, names)
    banner = [comment(line) for line in banner]
    if options.target.core:
        assembly = m4asm.emit(machine, options, names.symbols, banner)
        files = {f"{names.stem}.S": assembly.text}
        output = Output(files, names.symbols, assembly.stack, assembly.codemap)
    else:
        output = c.emit(machine, interface, banner)
    text = header(machine, interface, options.target, output.stack, banner)
    return replace(output, files={f"{names.stem}.h": text, **output.files, **runtime_files()})
