"""Replaces each operator on secrets by a gadget of the library, at the narrowest width that does.

What remains is share-wise, a product of two wires, or a leaf.
"""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, Kind, Scalar, Word
from maskc.compiler.passes.analysis import costs, facts
from maskc.compiler.passes.analysis.demand import SUMS, demanded_bits, pieces
from maskc.compiler.passes.analysis.sums import absorbed_sums
from maskc.compiler.passes.analysis.wires import is_local, masked_functions
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.division import reciprocal
from maskc.compiler.passes.sharings.conversions import Conversions

_Terms = list[tuple[ir.Value, bool]]
"""Each term of a sum, and whether it is subtracted."""

_SHIFTS = {
    Op.SHL: "shift.left",
    Op.SHR: "shift.right",
    Op.SAR: "shift.right_signed",
    Op.ROTL: "shift.rotate_left",
    Op.ROTR: "shift.rotate_right",
}


def lower_operators(program: ir.Program, library: Library) -> None:
    for function in masked_functions(program):
        _Operators(function, library).rewrite(function)
        remove_dead_code(function)


class _Operators(Conversions):
    def __init__(self, function: ir.Function, library: Library) -> None:
        super().__init__(library)
        self._absorbed = absorbed_sums(function.body)
        self._demand = demanded_bits(function.body)
        self._pending: dict[ir.Value, _Terms] = {}

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.op not in SUMS or s.result.kind is not Kind.BOOLEAN:
            return super().operation(s, args)
        if is_local(args) and self._pending.keys().isdisjoint(args):
            return super().operation(s, args)
        scalar = s.result.type
        known = facts.infer(s.op, scalar, [self.out.facts(arg) for arg in args])
        terms = self._terms(s.op, args)
        if s.result in self._absorbed:
            placeholder = self.out.assume(self.out.fresh(scalar, Kind.BOOLEAN), known)
            self._pending[placeholder] = terms
            return placeholder
        return self._sum(terms, known, self._demand.get(s.result, 0))

    def rule(self, op: Op, scalar: Scalar, args: list[ir.Value], kind: Kind) -> ir.Value | None:
        if (converted := super().rule(op, scalar, args, kind)) is not None:
            return converted
        if op in (Op.CONVERT, Op.REDUCE, Op.REDUCE_SIGNED):
            return self._to_arith(op, scalar, args[0])
        if op is Op.SELECT and args[0].secret and kind is Kind.ARITH:
            out, (condition, x, y) = self.out, args
            bit = self._leaf("convert.bit_to_arith", scalar, condition)
            return out.binary(Op.ADD, y, out.binary(Op.MUL, bit, out.binary(Op.SUB, x, y)))
        if kind is Kind.ARITH or is_local(args):
            return None
        return self._boolean(op, scalar, args)

    def _boolean(self, op: Op, scalar: Scalar, args: list[ir.Value]) -> ir.Value | None:
        out, a, b, width = self.out, args[0], args[-1], args[0].type.width
        match op:
            case Op.ADD | Op.SUB | Op.NEG:
                known = facts.infer(op, scalar, [out.facts(arg) for arg in args])
                return self._sum(self._terms(op, args), known, scalar.modulus - 1)
            case Op.OR if a.secret and b.secret:
                return self.composite("compare.or", [width], a, b)[0]
            case Op.OR:
                secret, public = (a, b) if a.secret else (b, a)
                kept = out.binary(Op.AND, secret, out.unary(Op.NOT, public))
                return out.binary(Op.XOR, kept, public)
            case Op.SELECT if a.secret:
                return self.composite("compare.select", [scalar.width], *args)[0]
            case Op.EQ:
                return self._is_zero(out.binary(Op.XOR, a, b), self._common_width(a, b)[0])
            case Op.LTU | Op.LTS:
                return self._less(op, a, b)
            case Op.SHL | Op.SHR | Op.SAR | Op.ROTL | Op.ROTR if b.secret:
                return self._shift(op, a, b)
            case Op.POPCOUNT:
                narrow = out.facts(a).maybe.bit_length()
                count = self.composite("shift.count_ones", [narrow], out.resize(a, narrow))[0]
                return out.resize(count, width)
            case Op.CLZ:
                return self.composite("shift.leading_zeros", [width], a)[0]
            case Op.DIVU | Op.REMU:
                return self._divide(op, a, out.facts(b).largest)
        return None

    def _terms(self, op: Op, args: list[ir.Value]) -> _Terms:
        signs = {Op.ADD: (False, False), Op.SUB: (False, True), Op.NEG: (True,)}[op]
        return [
            (term, negative != inner)
            for arg, negative in zip(args, signs, strict=True)
            for term, inner in self._pending.get(arg, [(arg, False)])
        ]

    def _sum(self, terms: _Terms, known: facts.Facts, used: int) -> ir.Value:
        """Carry-save adders down to two words. Terms of one bit ride along as carries."""
        out, zero = self.out, ir.const(BIT, 0)
        width, signed = facts.narrowest(known, used)
        words, bits = self._addends(terms, width)
        while len(words) > 2 or len(bits) > 1:
            if len(words) < 3:
                words.append(out.resize(bits.pop(), width))
            else:
                carry = bits.pop() if bits else zero
                words = words[3:] + self.composite("adder.carry_save", [width], *words[:3], carry)
        carry = bits.pop() if bits else zero
        # The adder's carries come from its second term, so known zeros help most there.
        words.sort(key=lambda word: -out.facts(word).maybe.bit_count())
        if len(words) == 2 and not out.facts(words[0]).maybe & out.facts(words[1]).maybe:
            words = [out.binary(Op.XOR, *words)]
        if len(words) == 2:
            (total,) = self.composite("adder.add", [width], *words, carry)
        elif words and carry is not zero:
            (total,) = self.composite("adder.increment", [width], *words, carry)
        else:
            total = words[0] if words else out.resize(carry, width)
        total = (out.extend if signed else out.resize)(total, terms[0][0].type.width)
        return out.assume(total, known) if used.bit_length() >= total.type.width else total

    def _addends(self, terms: _Terms, width: int) -> tuple[list[ir.Value], list[ir.Value]]:
        out = self.out
        words: list[ir.Value] = []
        bits: list[ir.Value] = []
        public: ir.Value = ir.const(Word(width), 0)
        for term, negative in terms:
            if not term.secret:
                public = out.binary(Op.SUB if negative else Op.ADD, public, out.resize(term, width))
                continue
            is_bit = out.facts(term).largest <= 1
            term = out.resize(term, 1 if is_bit else width)
            if negative:
                term = out.unary(Op.NOT, term)
                public = out.binary(Op.ADD, public, -1 if is_bit else 1)
            (bits if is_bit else words).append(term)
        if out.facts(public).largest > 1:
            words.append(public)
        elif out.facts(public).largest:
            bits.append(out.resize(public, 1))
        return words, bits

    def _common_width(self, a: ir.Value, b: ir.Value) -> tuple[int, bool]:
        known = facts.either(a.type, self.out.facts(a), self.out.facts(b))
        return facts.narrowest(known, a.type.modulus - 1)

    def _is_zero(self, x: ir.Value, width: int) -> ir.Value:
        maybe = self.out.facts(x).maybe % (1 << width)
        low = max((maybe & -maybe).bit_length() - 1, 0)
        width = max(maybe.bit_length() - low, 1)
        return self.composite("compare.is_zero", [width], self.out.bits(x, low, width))[0]

    def _less(self, op: Op, a: ir.Value, b: ir.Value) -> ir.Value:
        out = self.out
        width, signed = self._common_width(a, b)
        flipped = op is Op.LTS and (signed or width == a.type.width)
        a, b = (out.binary(Op.XOR, out.resize(x, width), flipped << width - 1) for x in (a, b))
        if isinstance(a, ir.Const) and a.bits + 1 < a.type.modulus:
            return out.unary(Op.NOT, self._less(Op.LTU, b, ir.const(a.type, a.bits + 1)))
        if isinstance(b, ir.Const) and b.bits:
            # The bits of `a` below the lowest bit of the bound make no difference.
            low = (b.bits & -b.bits).bit_length() - 1
            a, b, width = out.bits(a, low, width - low), out.bits(b, low, width - low), width - low
            if out.facts(b).largest == 1:
                return self._is_zero(a, width)
        return self.composite("compare.less", [width], a, b)[0]

    def _shift(self, op: Op, x: ir.Value, amount: ir.Value) -> ir.Value:
        out, width = self.out, x.type.width
        if op in (Op.ROTL, Op.ROTR) and out.facts(amount).largest >= width:
            amount = self._divide(Op.REMU, amount, width)
        bits = max(out.facts(amount).largest.bit_length(), 1)
        return self.composite(_SHIFTS[op], [width, bits], x, out.resize(amount, bits))[0]

    def _divide(self, op: Op, x: ir.Value, divisor: int) -> ir.Value:
        out, width, largest = self.out, x.type.width, self.out.facts(x).largest
        if divisor.bit_count() == 1 or largest < divisor:
            return out.binary(op, x, divisor)
        factor, shift = reciprocal(divisor, largest)
        product = self._times(x, factor, (largest * factor).bit_length())
        quotient = out.shift(Op.SHR, product, shift)
        if op is Op.DIVU:
            return out.resize(quotient, width)
        word = Word(divisor.bit_length())
        terms = [out.resize(x, word.width), self._times(quotient, divisor, word.width)]
        remainder = out.assume(self.lower(Op.SUB, word, terms), facts.between(word, 0, divisor - 1))
        return out.resize(remainder, width)

    def _times(self, x: ir.Value, factor: int, width: int) -> ir.Value:
        word = Word(width)
        additive = self.lower(Op.CONVERT, word, [self.out.resize(x, width)], Kind.ARITH)
        return self.lower(Op.CONVERT, word, [self.out.binary(Op.MUL, additive, factor)])

    def _to_arith(self, op: Op, scalar: Scalar, x: ir.Value) -> ir.Value:
        out, known, options = self.out, self.out.facts(x), self.library.options
        if op is not Op.CONVERT and scalar.modulus.bit_count() == 1:
            word = (out.extend if op is Op.REDUCE_SIGNED else out.resize)(x, scalar.width)
            converted = self.lower(Op.CONVERT, word.type, [word], Kind.ARITH)
            return out.op(Op.RELABEL, scalar, converted)
        if scalar == BIT:
            return out.op(Op.RELABEL, scalar, x, kind=Kind.ARITH)
        width, signed = facts.narrowest(known, x.type.modulus - 1)
        if op is not Op.CONVERT:
            signed = op is Op.REDUCE_SIGNED
            width = known.signed_bits if signed else known.maybe.bit_length()
        bits = [out.bits(x, position, 1) for position in range(width)]
        unknown = sum(bit.secret for bit in bits)
        by_bits = unknown * costs.Costs.of(options).bit_to_arith(scalar.width)
        whole = costs.Costs.of(options).whole_to_arith(scalar.width, known.maybe.bit_length())
        provable = options.few_shares or not options.in_place
        if op is Op.CONVERT and whole is not None and whole < by_bits and provable:
            return self._whole_to_arith(x)
        total: ir.Value = ir.const(scalar, 0)
        for position, bit in enumerate(bits):
            if bit.secret:
                term = self._leaf("convert.bit_to_arith", scalar, bit)
            else:
                term = out.op(Op.RESIZE if op is Op.CONVERT else Op.REDUCE, scalar, bit)
            add = Op.SUB if signed and position == width - 1 else Op.ADD
            total = out.binary(add, total, out.binary(Op.MUL, term, 1 << position))
        return total

    def _whole_to_arith(self, x: ir.Value) -> ir.Value:
        """Where the leaf may be cited, it runs on 32 bits only. Its paper lets a probe see one
        value, and on any other width the machine computes more than that: a borrow."""
        out, word, options = self.out, x.type, self.library.options
        if options.few_shares:
            return self._leaf("convert.word_to_arith", word, x)
        if word.width <= 32:
            limb = self._leaf("convert.word_to_arith", Word(32), out.resize(x, 32))
            return out.resize(limb, word.width)
        total: ir.Value = ir.const(word, 0)
        for start, width in pieces(out.facts(x).maybe, 32 - costs.wrap_bits(options.shares)):
            piece = self.in_any_modulus(word, out.bits(x, start, width))
            total = out.binary(Op.ADD, total, out.shift(Op.SHL, piece, start))
        return total

    def _leaf(self, name: str, scalar: Scalar, x: ir.Value) -> ir.Value:
        result, at = self.out.fresh(scalar, Kind.ARITH), self.out.at
        self.out.at = replace(at, gadget=at.gadget or name)
        self.out.emit(ir.Apply(self.library.leaf(name, scalar), (result,), (x,)))
        self.out.at = at
        return result
