"""Divides a scaled residue by its own modulus without a divider.

That is how lattice schemes round: t = (a x + c) / Q modulo 2^k, where 2^k divides a. The remainder
r is a x + c modulo Q, which is share-wise. And t Q = a x + c - r, so t = (c - r) / Q modulo 2^k.
"""

from collections.abc import Iterator
from typing import NamedTuple

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Word
from maskc.compiler.passes.analysis.demand import demanded_bits
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.rewriter import Rewriter


class _Scaled(NamedTuple):
    """`factor * residue + offset`, over the integers."""

    residue: ir.Value
    factor: int
    offset: int


def simplify_quotients(program: ir.Program) -> None:
    for function in masked_functions(program):
        computes = (s for s in walk.statements(function.body) if isinstance(s, ir.Compute))
        if any(s.op is Op.DIVU and s.result.secret for s in computes):
            _Quotients(function).rewrite(function)
            remove_dead_code(function)


class _Quotients(Rewriter):
    def __init__(self, function: ir.Function) -> None:
        super().__init__()
        self._demand = demanded_bits(function.body)

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.op is Op.DIVU and s.result.secret and (x := self._scaled(args[0])):
            q, word = x.residue.type.modulus, Word(self._demand.get(s.result, 1).bit_length() or 1)
            by_modulus = q % 2 == 1 and args[1] is ir.const(s.result.type, q)
            if by_modulus and x.factor % word.modulus == 0:
                return self.out.resize(self._quotient(x, word), s.result.type.width)
        return super().operation(s, args)

    def _scaled(self, value: ir.Value) -> _Scaled | None:
        made = self.out.definition(value)
        if made is not None and made.op is Op.LIFT:
            return _Scaled(made.args[0], 1, 0)
        if made is None or made.op not in (Op.RESIZE, Op.SHL, Op.MUL, Op.ADD):
            return None
        x, last = self._scaled(made.args[0]), made.args[-1]
        if x is None or (made.op is not Op.RESIZE and not isinstance(last, ir.Const)):
            return None
        if isinstance(last, ir.Const) and made.op is Op.ADD:
            x = x._replace(offset=x.offset + last.bits)
        elif isinstance(last, ir.Const):
            times = last.bits if made.op is Op.MUL else 1 << last.bits
            x = _Scaled(x.residue, x.factor * times, x.offset * times)
        largest = x.factor * (x.residue.type.modulus - 1) + x.offset
        return x if largest < value.type.modulus else None

    def _quotient(self, x: _Scaled, word: Word) -> ir.Value:
        """It converts Q - 1 - r, which needs no negation afterwards."""
        out, residue = self.out, x.residue.type
        q = residue.modulus
        flipped = out.binary(Op.ADD, out.binary(Op.MUL, x.residue, -x.factor), -1 - x.offset)
        lifted = out.resize(out.op(Op.LIFT, Word(residue.width), flipped), word.width)
        multiple = out.binary(Op.ADD, lifted, x.offset + 1 - q)
        total: ir.Value = ir.const(word, 0)
        for op, position in _signed_digits(pow(q, -1, word.modulus), word.width):
            total = out.binary(op, total, out.shift(Op.SHL, multiple, position))
        return total


def _signed_digits(number: int, width: int) -> Iterator[tuple[Op, int]]:
    """The fewest powers of two to add and subtract, modulo 2^width."""
    for position in range(width):
        if number >> position & 1:
            run = number >> position + 1 & 1
            yield (Op.SUB if run else Op.ADD), position
            number += run << position
