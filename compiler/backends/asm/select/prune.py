"""Removes the instructions and block parameters that nothing needs."""

from collections import defaultdict

from maskc.compiler.backends.asm.code import Block, End, Instruction, Virtual
from maskc.compiler.backends.asm.select.control import Lowered


class _Marks:
    def __init__(self, blocks: list[Block]) -> None:
        self.virtuals: set[Virtual] = set()
        self.instructions: set[Instruction] = set()
        self._makers = {out: i for block in blocks for i in block.body for out in i.outs}
        self._args: dict[Virtual, list[Virtual]] = defaultdict(list)
        for block in blocks:
            for param, arg in block.args.items():
                self._args[param].append(arg)

    def mark(self, roots: list[Instruction]) -> None:
        wanted: list[Virtual] = []
        while roots or wanted:
            if wanted:
                virtual = wanted.pop()
                if virtual not in self.virtuals:
                    self.virtuals.add(virtual)
                    if virtual in self._makers:
                        roots.append(self._makers[virtual])
                    else:
                        wanted += self._args.get(virtual, ())
            elif (instruction := roots.pop()) not in self.instructions:
                self.instructions.add(instruction)
                wanted += instruction.ins
                if instruction.after:
                    roots.append(instruction.after)


def _has_effect(instruction: Instruction) -> bool:
    return instruction.op == "reserve" or (not instruction.outs and instruction.op != "cmp")


def prune(lowered: Lowered) -> None:
    blocks = lowered.blocks
    marks = _Marks(blocks)
    for block in blocks:
        body = block.body
        roots = [i for i in body if _has_effect(i)]
        roots += [body[n - 1] for n, i in enumerate(body) if i.op == "check"]
        marks.mark([*roots, body[-1]] if block.end is End.BRANCH else roots)
    for latch, counter, test in lowered.cheaper_tests:
        if counter in marks.virtuals:
            latch.body[-1] = test
    marks.mark([block.body[-1] for block in blocks if block.end is End.REPEAT])
    for block in blocks:
        block.body = [i for i in block.body if i in marks.instructions]
        carries = {i.after for i in block.body}
        for i in block.body[:-1]:  # The last may be a loop's test.
            if i.op in ("adds", "subs", "adcs", "sbcs") and i not in carries:
                i.op = i.op[:-1]
        block.params = [param for param in block.params if param in marks.virtuals]
        block.args = {p: arg for p, arg in block.args.items() if p in marks.virtuals}
