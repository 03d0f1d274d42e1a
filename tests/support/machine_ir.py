"""Runs the machine IR in the interpreter: the passes without a backend or a C compiler."""

from maskc.compiler.ir import interpreter
from maskc.compiler.ir import nodes as ir
from maskc.verify.execution import marshal
from maskc.verify.execution.runner import Entry, Runner


class MachineRunner(Runner):
    def __init__(self, program, seed=0):
        entries = (Entry(e.name, e.name, e.arguments) for e in program.exports)
        super().__init__(entries, program.shares, seed)
        self._program = program
        self._interpreter = interpreter.Interpreter(self.generator.randrange)

    def _invoke(self, entry, buffers, fill, outcome):
        shares = self._program.shares
        function = next(e.function for e in self._program.exports if e.name == entry.name)
        params, args, memories = iter(function.params), [], []
        for argument, data in zip(entry.arguments, buffers, strict=True):
            parts = marshal.field_bytes(argument, bytes(data), shares)
            for start, part in zip(argument.offsets(shares), parts, strict=True):
                param = next(params)
                size = param.type.width // 8
                words = [
                    int.from_bytes(part[i : i + size], "little") for i in range(0, len(part), size)
                ]
                if isinstance(param, ir.Buffer):
                    args.append(words)
                    memories.append((data, start, size, words))
                else:
                    args += words
                    for _ in words[1:]:
                        next(params)
            if argument.unsized:
                next(params)
                args.append(marshal.length_of(argument, bytes(data), shares))
        try:
            self._interpreter.run(function, args)
        except interpreter.Failure as failure:
            outcome.status = failure.status
        for data, start, size, words in memories:
            data[start : start + size * len(words)] = b"".join(
                w.to_bytes(size, "little") for w in words
            )
