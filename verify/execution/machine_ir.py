"""Runs the machine IR in the interpreter: the passes without a backend or a C compiler."""

from collections.abc import Sequence

from maskc.compiler.ir import interpreter
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.interpreter import Interpreter
from maskc.compiler.ir.types import storage_bytes
from maskc.verify.execution import marshal
from maskc.verify.execution.plain import Machine
from maskc.verify.execution.runner import Entry, Fill, Outcome, Runner


class MachineRunner(Runner):
    def __init__(self, program: ir.Program, seed: int = 0, machine: Machine = Interpreter) -> None:
        entries = (Entry(e.name, e.name, e.arguments) for e in program.exports)
        super().__init__(entries, program.shares, seed)
        self._exports = {export.name: export for export in program.exports}
        self._shares, self._interpreter = program.shares, machine(self.generator.randrange)

    def _invoke(
        self, entry: Entry, buffers: Sequence[bytearray], fill: Fill, outcome: Outcome
    ) -> None:
        export, shares = self._exports[entry.name], self._shares
        function = export.function
        args: list[interpreter.Argument] = []
        memories, strides = [], []
        for argument, data in zip(entry.arguments, buffers, strict=True):
            length = marshal.length_of(argument, bytes(data), shares)
            for start, field in zip(argument.offsets(shares), argument.fields, strict=True):
                part = data[start : start + field.size(shares, length)]
                param = function.params[len(args)]
                size = storage_bytes(param.type)
                words = [
                    int.from_bytes(part[i : i + size], "little") for i in range(0, len(part), size)
                ]
                if isinstance(param, ir.Buffer):
                    args.append(words)
                    memories.append((data, start, size, words))
                else:
                    args += words
            if argument.unsized:
                args.append(length)
            if argument in export.strided().values():
                strides.append(field.elements(field.stride(length)))
        try:
            self._interpreter.run(function, [*args, *strides])
        except interpreter.Failure as failure:
            outcome.status = failure.status
        for data, start, size, words in memories:
            packed = b"".join(word.to_bytes(size, "little") for word in words)
            data[start : start + len(packed)] = packed
