"""Runs the plain IR in the interpreter: the reference meaning of a spec."""

from collections.abc import Callable, Sequence

from maskc.compiler.ir import interpreter
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.interpreter import Interpreter
from maskc.compiler.ir.source import Location
from maskc.verify.execution import marshal
from maskc.verify.execution.runner import Entry, Fill, Outcome, Runner

Machine = Callable[[Callable[[int], int]], Interpreter]
"""Makes the interpreter from its source of randomness."""


class PlainRunner(Runner):
    """`failed_at` is where the last failing call ended."""

    def __init__(
        self, program: ir.Program, seed: int | None = 0, machine: Machine = Interpreter
    ) -> None:
        super().__init__((Entry(e.name, e.name, e.arguments) for e in program.exports), 1, seed)
        self._functions = {export.name: export.function for export in program.exports}
        self._interpreter = machine(self.generator.randrange)
        self.failed_at: Location | None = None

    def _invoke(
        self, entry: Entry, buffers: Sequence[bytearray], fill: Fill, outcome: Outcome
    ) -> None:
        args: list[interpreter.Argument] = []
        contents = []
        for argument, data in zip(entry.arguments, buffers, strict=True):
            parts = zip(argument.fields, marshal.field_bytes(argument, bytes(data), 1), strict=True)
            fields = [marshal.unpack(field, part) for field, part in parts]
            contents.append(fields)
            args += fields[0] if argument.by_value else fields
            if argument.unsized:
                args.append(len(fields[0]))
        try:
            self._interpreter.run(self._functions[entry.name], args)
        except interpreter.Failure as failure:
            outcome.status, self.failed_at = failure.status, failure.at
        for argument, data, fields in zip(entry.arguments, buffers, contents, strict=True):
            if argument.access is Access.OUT and outcome.status:
                data[:] = bytes(len(data))
            elif argument.access is not Access.IN:
                packed = list(map(marshal.pack, argument.fields, fields))
                data[:] = marshal.join_fields(argument, packed, 1)
