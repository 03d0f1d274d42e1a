"""Inlines, unrolls, folds and narrows, until the program is as plain as it gets."""

from collections import Counter
from contextlib import ExitStack

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Word
from maskc.compiler.passes.analysis import facts
from maskc.compiler.passes.analysis.demand import CARRYING
from maskc.compiler.passes.analysis.facts import Facts
from maskc.compiler.passes.optimise.fusion import fuse_steps
from maskc.compiler.passes.rewriting import growth
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.flatten import flatten
from maskc.compiler.passes.rewriting.trim import Trimmer


def simplify(program: ir.Program, small: bool = False) -> None:
    """Callees go first, so that they are judged by their final size; then callers go first, so
    that each callee knows the ranges of its arguments."""
    functions = walk.functions(program)
    calls = Counter(
        s.function for f in functions for s in walk.statements(f.body) if isinstance(s, ir.Call)
    )
    for function in functions:
        flatten(function, growth.Policy(calls, small))
        fuse_steps(function, calls)
    arguments: dict[ir.Value, Facts] = {}
    for function in reversed(walk.functions(program)):
        _Narrower(function, arguments).rewrite(function)
        remove_dead_code(function)


class _Narrower(Trimmer):
    """Computes only the low bits that are used, and tells callees about their arguments."""

    def __init__(self, function: ir.Function, arguments: dict[ir.Value, Facts]) -> None:
        super().__init__(function)
        self._arguments = arguments
        for param in function.params:
            if isinstance(param, ir.Value) and not param.secret and param in arguments:
                self.out.assume(param, arguments[param])
                if (bits := arguments[param].constant) is not None:
                    self.values[param] = ir.const(param.type, bits)

    def call(self, s: ir.Call) -> None:
        for param, arg in zip(s.function.params, s.args, strict=True):
            if isinstance(param, ir.Value) and isinstance(arg, ir.Value):
                known = self.out.facts(self.value(arg))
                self._arguments[param] = facts.either(
                    param.type, known, self._arguments.get(param, known)
                )
        super().call(s)

    def branch(self, s: ir.If) -> None:
        condition = self.value(s.condition)
        if isinstance(condition, ir.Const):
            super().branch(s)
            return
        sides = []
        for holds, block in ((True, s.then), (False, s.otherwise)):
            with ExitStack() as scope:
                for value, known in self._implied(condition, holds):
                    scope.enter_context(self.out.supposing(value, known))
                sides.append(self.nested(block))
        self.out.emit(ir.If(condition, *sides))

    def _implied(self, condition: ir.Value, holds: bool) -> list[tuple[ir.Value, Facts]]:
        """The outcome itself, and the ranges that a comparison leaves for its operands."""
        outcome = [(condition, facts.exactly(condition.type, int(holds)))]
        test = self.out.definition(condition)
        if test is not None and test.op is Op.NOT:
            return outcome + self._implied(test.args[0], not holds)
        if test is None or test.op not in (Op.LTU, Op.LTS):
            return outcome
        ranges = facts.ordered(test.op, test.args[0].type, holds, *map(self.out.facts, test.args))
        return outcome + list(zip(test.args, ranges, strict=False))

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        out, scalar = self.out, s.result.type
        if s.op is Op.MUL and isinstance(scalar, Word):
            for bit, other in (args, args[::-1]):
                if bit.secret and out.facts(bit).largest == 1:
                    return out.op(Op.SELECT, scalar, out.resize(bit, 1), other, ir.const(scalar, 0))
        width = max(self.demand.get(s.result, 0).bit_length(), 1)
        if not s.result.secret or not isinstance(scalar, Word) or width >= scalar.width:
            return super().operation(s, args)
        if s.op in CARRYING or s.op is Op.NOT:
            args = [out.resize(arg, width) for arg in args]
        elif s.op is Op.SHL:
            args = [out.resize(args[0], width), args[1]]
        elif s.op is Op.SELECT:
            args = [args[0], *(out.resize(arg, width) for arg in args[1:])]
        else:
            return super().operation(s, args)
        return out.resize(out.op(s.op, Word(width), *args, name=s.result.name), scalar.width)
