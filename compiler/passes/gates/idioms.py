"""Gives two operators on Boolean shares one circuit, where most of their work is the same."""

from collections.abc import Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind
from maskc.compiler.passes.analysis.sums import SignedSum, signed_sums
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def fuse_idioms(program: ir.Program, library: Library) -> None:
    for function in masked_functions(program):
        shifts, sums = dict(_shift_pairs(function.body)), signed_sums(function.body)
        if shifts or sums:
            _Fuser(library, shifts, sums).rewrite(function)
            remove_dead_code(function)


def _shift_pairs(block: ir.Block) -> Iterator[tuple[ir.Value, ir.Value]]:
    """`clz(x)` with `x << clz(x)`, and `x >> n` with `x >> n << n == x`."""
    computes = [s for s in walk.statements(block) if isinstance(s, ir.Compute)]
    operands = {(s.op, s.result): s.args for s in computes if all(arg.secret for arg in s.args)}
    for s in computes:
        if s.op is Op.SHL and operands.get((Op.CLZ, s.args[1])) == s.args[:1]:
            yield s.args[1], s.result
        for back, x in (s.args, s.args[::-1]) if s.op is Op.EQ else ():
            shifted = operands.get((Op.SHL, back))
            if shifted and operands.get((Op.SHR, shifted[0])) == (x, shifted[1]):
                yield shifted[0], s.result


class _Fuser(Rewriter):
    def __init__(
        self, library: Library, shifts: dict[ir.Value, ir.Value], sums: dict[ir.Value, SignedSum]
    ) -> None:
        super().__init__(library.shares)
        self._library, self._shifts, self._sums = library, shifts, sums
        self._answered: dict[ir.Value, ir.Value] = {}

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.result in self._answered:
            return self._answered[s.result]
        if s.result in self._shifts:
            first, self._answered[self._shifts[s.result]] = self._shift_pair(s.op, args)
            return first
        if s.result in self._sums and s.result.kind is Kind.BOOLEAN:
            return self._signed_sum(args[0], self._sums[s.result])
        return super().operation(s, args)

    def _shift_pair(self, op: Op, args: list[ir.Value]) -> list[ir.Value]:
        out, x = self.out, args[0]
        name, generics = "shift.count_and_normalise", [x.type.width]
        if op is Op.SHR:
            bits = max(out.facts(args[1]).largest.bit_length(), 1)
            name, generics = "shift.right_exactly", [*generics, bits]
            args = [x, out.resize(args[1], bits)]
        return self._library.replay(name, generics, args, lambda o, word, xs: out.op(o, word, *xs))

    def _signed_sum(self, condition: ir.Value, choice: SignedSum) -> ir.Value:
        """-b is ~b + 1, and that 1 is the adder's first carry."""
        out, width = self.out, choice.b.type.width
        minus = condition if choice.subtracts_if_set else out.unary(Op.NOT, condition)
        term = out.binary(Op.XOR, self.value(choice.b), out.extend(minus, width))
        total = out.binary(Op.ADD, self.value(choice.a), term)
        return out.binary(Op.ADD, total, out.resize(minus, width))
