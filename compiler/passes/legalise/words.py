"""Rewrites the operations on words that the target lacks, at their own width, without branches."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import DIVISIONS, Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import BIT, INDEX, Scalar, Word
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis import facts
from maskc.compiler.passes.rewriting.division import reciprocal, through_unsigned
from maskc.compiler.passes.rewriting.emitter import index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

_REWRITTEN = DIVISIONS | {Op.POPCOUNT, Op.CLZ, Op.ROTL, Op.ROTR, Op.SAR, Op.LTS}


def lower_words(program: ir.Program, options: Options) -> None:
    for function in walk.functions(program):
        computes = (s for s in walk.statements(function.body) if isinstance(s, ir.Compute))
        if any(_is_missing(s, options) for s in computes):
            _Words(options).rewrite(function)


def _is_missing(s: ir.Compute, options: Options) -> bool:
    if s.op in (Op.SAR, Op.ROTR) and isinstance(s.args[1], ir.Const):
        return s.op is Op.ROTR and s.result.type.width not in (32, options.target.limb)
    return s.op in _REWRITTEN


class _Words(Rewriter):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self._native, core = (32, options.target.limb), options.target.core
        self._divides, self._counts = not core or core.divides, not core or core.counts_zeros

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.op not in _REWRITTEN or all(isinstance(arg, ir.Const) for arg in args):
            return super().operation(s, args)
        known = facts.infer(s.op, s.result.type, [self.out.facts(arg) for arg in args])
        return self.out.assume(self._lower(s.op, s.result.type, args), known)

    def _lower(self, op: Op, scalar: Scalar, args: list[ir.Value]) -> ir.Value:
        out, a, b, width = self.out, args[0], args[-1], args[0].type.width
        match op:
            case Op.LTS if width not in self._native:
                return out.op(
                    Op.LTU, scalar, *(out.binary(Op.XOR, x, 1 << width - 1) for x in args)
                )
            case Op.SAR if not isinstance(b, ir.Const):
                if width in self._native and out.facts(b).largest < width:
                    return out.op(op, scalar, a, b)
                sign = out.shift(Op.SAR, a, width - 1)
                return out.binary(
                    Op.XOR, out.op(Op.SHR, scalar, out.binary(Op.XOR, a, sign), b), sign
                )
            case Op.ROTL | Op.ROTR:
                return self._rotate(op, a, b)
            case Op.POPCOUNT:
                return self._popcount(a)
            case Op.CLZ:
                return self._leading_zeros(a)
            case Op.DIVS | Op.REMS if isinstance(b, ir.Const) or width != 32 or not self._divides:
                return through_unsigned(self._lower, op, a, b)
            case Op.DIVU | Op.REMU:
                return self._divide(op, a, b)
        return out.op(op, scalar, *args)

    def _rotate(self, op: Op, x: ir.Value, amount: ir.Value) -> ir.Value:
        out, width = self.out, x.type.width
        amount = out.resize(amount, max(amount.type.width, 32))
        by = out.resize(self._divide(Op.REMU, amount, ir.const(amount.type, width)), 32)
        rest = out.binary(Op.SUB, index(width), by)
        right, left = (by, rest) if op is Op.ROTR else (rest, by)
        if width in self._native:
            return out.op(Op.ROTR, x.type, x, out.binary(Op.AND, right, width - 1))
        return out.binary(Op.OR, out.op(Op.SHR, x.type, x, right), out.op(Op.SHL, x.type, x, left))

    def _popcount(self, x: ir.Value) -> ir.Value:
        out = self.out
        total: ir.Value = index(0)
        for start in range(0, x.type.width, 32):
            counts = out.bits(x, start, 32)
            for step in (1, 2, 4, 8, 16):
                mask = (INDEX.modulus - 1) // ((1 << step) + 1)
                halves = (
                    out.binary(Op.AND, out.shift(Op.SHR, counts, by), mask) for by in (0, step)
                )
                counts = out.binary(Op.ADD, *halves)
            total = out.binary(Op.ADD, total, counts)
        return out.resize(total, x.type.width)

    def _leading_zeros(self, x: ir.Value) -> ir.Value:
        out, width = self.out, x.type.width
        if width <= 32 and not x.secret and self._counts:
            count = out.unary(Op.CLZ, out.resize(x, 32))
            return out.resize(out.binary(Op.SUB, count, 32 - width), width)
        for stage in range((width - 1).bit_length()):
            x = out.binary(Op.OR, x, out.shift(Op.SHR, x, 1 << stage))
        return self._popcount(out.unary(Op.NOT, x))

    def _divide(self, op: Op, a: ir.Value, b: ir.Value) -> ir.Value:
        out, width, largest = self.out, a.type.width, self.out.facts(a).largest
        if isinstance(b, ir.Const) and b.bits:
            if b.bits.bit_count() == 1 or largest < b.bits or isinstance(a, ir.Const):
                return out.binary(op, a, b)
            factor, shift = reciprocal(b.bits, largest)
            wide = max((largest * factor).bit_length(), 32)
            quotient = out.bits(out.binary(Op.MUL, out.resize(a, wide), factor), shift, width)
        elif a.secret or b.secret:
            raise InputError("a share is divided by a variable", out.at, "divide by a constant")
        elif width <= 32 and self._divides:
            return out.resize(out.binary(op, out.resize(a, 32), out.resize(b, 32)), width)
        else:
            quotient = self._long_division(a, b)
        return quotient if op is Op.DIVU else out.binary(Op.SUB, a, out.binary(Op.MUL, quotient, b))

    def _long_division(self, a: ir.Value, b: ir.Value) -> ir.Value:
        """The remainder sits above the dividend, and quotient bits enter from below."""
        out, width = self.out, a.type.width
        pair = Word(2 * width + 1)
        cell = ir.Place(out.declare(ir.Buffer("division", pair, 1)))
        out.store(cell, out.resize(a, pair.width))
        step = out.binary(Op.SUB, out.placed(b, width, pair.width), 1)
        with out.counting(index(0), index(width), [cell.buffer]):
            shifted = out.shift(Op.SHL, out.load(cell, pair), 1)
            fits = out.op(Op.LTU, BIT, step, shifted)
            out.store(
                cell, out.op(Op.SELECT, pair, fits, out.binary(Op.SUB, shifted, step), shifted)
            )
        return out.resize(out.load(cell, pair), width)
