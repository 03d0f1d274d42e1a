"""The C backend: C99 with GNU asm, in which value barriers pin the order that was verified."""

from maskc.compiler.backends.c.entry import entry
from maskc.compiler.backends.c.function import FunctionWriter
from maskc.compiler.backends.c.stack import stack_estimates
from maskc.compiler.backends.c.unit import Unit
from maskc.compiler.backends.interface import Interface
from maskc.compiler.backends.output import Output
from maskc.compiler.backends.render import render
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import NOWHERE


def emit(machine: ir.Program, interface: Interface) -> Output:
    unit, names = Unit(machine, interface), interface.names
    functions = [FunctionWriter(function, unit).lines() for function in unit.functions]
    text = render(
        "source.c.j2",
        stem=names.stem,
        masked=unit.masked,
        tables=unit.tables.values(),
        samplers=unit.samplers.values(),
        functions=[[line for line, _ in lines] for lines in functions],
        entries=[entry(export, unit, interface) for export in machine.exports],
    )
    file, numbers = f"{names.stem}.c", {line: n for n, line in enumerate(text.split("\n"), 1)}
    locations = {
        (file, number): at
        for lines in functions  # The first line of each is unique: it holds the function's name.
        for number, (_, at) in enumerate(lines, numbers[lines[0][0]])
        if at is not NOWHERE
    }
    return Output({file: text}, names.symbols, stack_estimates(machine), locations=locations)
