"""Spells out the conversions that are sums: to Boolean shares, and of wide words to residues."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import EFFECTS, Op
from maskc.compiler.ir.types import Kind, Residue, Scalar, Word
from maskc.compiler.passes.analysis import costs, facts
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.rewriting.division import through_unsigned
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def expand_conversions(program: ir.Program, library: Library) -> None:
    for function in masked_functions(program):
        _Early(library).rewrite(function)


class Conversions(Rewriter):
    def __init__(self, library: Library) -> None:
        super().__init__(library.shares)
        self.library = library

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.op in EFFECTS or not s.result.secret:
            return super().operation(s, args)
        value = self.lower(s.op, s.result.type, args, s.result.kind)
        if not isinstance(value, ir.Const):
            value.name = value.name or s.result.name
        return value

    def lower(
        self, op: Op, scalar: Scalar, args: list[ir.Value], kind: Kind = Kind.BOOLEAN
    ) -> ir.Value:
        out = self.out
        if any(arg.secret for arg in args):
            known = facts.infer(op, scalar, [out.facts(arg) for arg in args])
            if known.constant is None and (value := self.rule(op, scalar, args, kind)) is not None:
                return out.assume(value, known)
        return out.op(op, scalar, *args, kind=kind)

    def rule(self, op: Op, scalar: Scalar, args: list[ir.Value], kind: Kind) -> ir.Value | None:
        """The operation in simpler ones, or None if it stays."""
        source = args[0].type
        if op is Op.EQ and isinstance(source, Residue):
            word = Word(source.width)
            difference = self.lower(Op.LIFT, word, [self.out.binary(Op.SUB, *args)])
            return self.lower(Op.EQ, scalar, [difference, ir.const(word, 0)])
        if op in (Op.DIVS, Op.REMS):
            return through_unsigned(self.lower, op, *args)
        if op is Op.LIFT or (op is Op.CONVERT and kind is Kind.BOOLEAN):
            shares = self.out.op(Op.RELABEL, scalar, args[0], kind=kind)
            span = self.library.shares.start, self.library.shares.stop
            if source.modulus == scalar.modulus:
                return self.composite("adder.sum_of_shares", [scalar.width, *span], shares)[0]
            generics = [scalar.width, source.modulus, *span]
            return self.composite("adder.sum_of_residues", generics, shares)[0]
        return None

    def in_any_modulus(self, scalar: Scalar, x: ir.Value) -> ir.Value:
        """B2A of an unsigned word, by way of B2A modulo a power of two that is a little wider.

        The low bits of those additive shares add up to x + wraps 2^width. Their few bits above,
        where x has zeros, are shares of -wraps.
        """
        out, width = self.out, x.type.width
        spare = costs.wrap_bits(self.library.options.shares)
        wider = out.resize(x, width + spare)
        additive = self.lower(Op.CONVERT, wider.type, [wider], Kind.ARITH)
        words = out.op(Op.RELABEL, wider.type, additive, kind=Kind.BOOLEAN)
        high = out.op(Op.RELABEL, Word(spare), out.bits(words, width, spare), kind=Kind.ARITH)
        low = out.resize(words, width)
        wraps = self.lower(Op.CONVERT, high.type, [out.unary(Op.NEG, high)])
        if isinstance(scalar, Residue):
            wraps = self.lower(Op.REDUCE, scalar, [wraps], Kind.ARITH)
        else:
            low = out.resize(low, scalar.width)
            wraps = self.lower(Op.CONVERT, scalar, [out.resize(wraps, scalar.width)], Kind.ARITH)
        excess = out.binary(Op.MUL, wraps, 1 << width)
        return out.binary(Op.SUB, out.op(Op.RELABEL, scalar, low, kind=Kind.ARITH), excess)

    def composite(self, name: str, generics: list[int], *args: ir.Value) -> list[ir.Value]:
        at = self.out.at
        self.out.at = replace(at, gadget=at.gadget or name)
        results = self.library.replay(name, generics, args, self.lower)
        self.out.at = at
        return results


class _Early(Conversions):
    """Before bitslicing, which can then take the conversion modulo a power of two."""

    _sliced = False

    def count(self, s: ir.For) -> None:
        outer = self._sliced
        self._sliced |= self.library.options.bitslice and costs.may_be_sliced(s)
        super().count(s)
        self._sliced = outer

    def rule(self, op: Op, scalar: Scalar, args: list[ir.Value], kind: Kind) -> ir.Value | None:
        if op in (Op.REDUCE, Op.REDUCE_SIGNED) and scalar.modulus.bit_count() > 1:
            return self._to_residue(scalar, args[0], signed=op is Op.REDUCE_SIGNED)
        return super().rule(op, scalar, args, kind)

    def _to_residue(self, residue: Scalar, x: ir.Value, signed: bool) -> ir.Value | None:
        """None if it is cheaper bit by bit."""
        out, known, prices = self.out, self.out.facts(x), costs.Costs.of(self.library.options)
        width = known.signed_bits if signed else known.maybe.bit_length()
        unknown = (known.maybe & ~known.surely) % (1 << width)
        by_bits = unknown.bit_count() * prices.bit_to_residue(residue.width)
        if by_bits <= prices.word_to_residue(width, residue.width, self._sliced):
            return None
        bias = signed << width - 1
        raised = out.binary(Op.XOR, out.resize(x, width), bias)
        return out.binary(Op.SUB, self.in_any_modulus(residue, raised), bias)
