"""Spells out each conversion to Boolean shares as the sum that it is."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import EFFECTS, Op
from maskc.compiler.ir.types import Kind, Residue, Scalar, Word
from maskc.compiler.passes.analysis import facts
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.rewriting.division import through_unsigned
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def expand_conversions(program: ir.Program, library: Library) -> None:
    for function in masked_functions(program):
        Conversions(library).rewrite(function)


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

    def composite(self, name: str, generics: list[int], *args: ir.Value) -> list[ir.Value]:
        at = self.out.at
        self.out.at = replace(at, gadget=at.gadget or name)
        results = self.library.replay(name, generics, args, self.lower)
        self.out.at = at
        return results
