"""Inlines, unrolls, folds and narrows, until the program is as plain as it gets."""

from collections import Counter

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.types import Word
from maskc.compiler.passes import facts, growth
from maskc.compiler.passes.dead_code import remove_dead_code
from maskc.compiler.passes.demand import CARRYING, demanded_bits
from maskc.compiler.passes.emitter import index
from maskc.compiler.passes.facts import Facts
from maskc.compiler.passes.returns import drop_tail_returns
from maskc.compiler.passes.rewriter import Rewriter

_MAX_ROUNDS = 8


def simplify(program: ir.Program) -> None:
    """Callees go first, so that they are judged by their final size; then callers go first, so
    that each callee knows the ranges of its arguments."""
    functions = walk.functions(program)
    calls = Counter(
        s.function for f in functions for s in walk.statements(f.body) if isinstance(s, ir.Call)
    )
    for function in functions:
        flatten(function, growth.Policy(calls))
    arguments: dict[ir.Value, Facts] = {}
    for function in reversed(walk.functions(program)):
        _Narrower(function, arguments).rewrite(function)
        remove_dead_code(function)


def flatten(function: ir.Function, policy: growth.Policy, shares: range = range(0)) -> None:
    for _ in range(_MAX_ROUNDS):
        flattener = _Flattener(policy, function.sharewise, shares)
        flattener.rewrite(function)
        remove_dead_code(function)
        drop_tail_returns(function.body)
        if not flattener.look_again:
            return


def trim(function: ir.Function, shares: range = range(0), overwritten_stores: bool = True) -> None:
    """Drops the operations that change no bit that is used."""
    Trimmer(function, shares).rewrite(function)
    remove_dead_code(function, overwritten_stores)


class _Flattener(Rewriter):
    def __init__(self, policy: growth.Policy, one_share: bool, shares: range) -> None:
        super().__init__(shares)
        self.look_again = False
        self._policy, self._one_share = policy, one_share

    def call(self, s: ir.Call) -> None:
        if self._policy.inlines(s.function):
            self.look_again = True
            self.inline(s)
        else:
            super().call(s)

    def count(self, s: ir.For) -> None:
        """A loop is judged on its folded body, so the verdict may come one round later."""
        start, stop = self.value(s.start), self.value(s.stop)
        if isinstance(start, ir.Const) and isinstance(stop, ir.Const):
            steps = range(signed(start.bits, 32), signed(stop.bits, 32))
            if self._policy.unrolls(s, len(steps), self._one_share):
                self.look_again = True
                for step in steps:
                    self.values[s.counter] = index(step)
                    self.statements(s.body)
                return
        size = len(s.body)
        super().count(s)
        self.look_again |= len(walk.children(self.out.block[-1])[0]) < size


class Trimmer(Rewriter):
    def __init__(self, function: ir.Function, shares: range = range(0)) -> None:
        super().__init__(shares)
        self.demand = demanded_bits(function.body)

    def compute(self, s: ir.Compute) -> None:
        if not self.kept(s, [self.value(arg) for arg in s.args]):
            super().compute(s)

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.op in (Op.AND, Op.OR, Op.XOR) and not s.pinned:
            used = self.demand.get(s.result, 0)
            for kept, other in (args, args[::-1]):
                known = self.out.facts(other)
                idle = (
                    known.surely | ~self.out.facts(kept).maybe if s.op is Op.AND else ~known.maybe
                )
                if not used & ~idle:
                    return kept
        return super().operation(s, args)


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
