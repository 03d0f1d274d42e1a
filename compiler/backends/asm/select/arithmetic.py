"""Instructions for each Compute, of the kinds that every core has. Nothing here branches."""

from maskc.compiler.backends.asm.code import MASK, Virtual
from maskc.compiler.backends.asm.places import Places
from maskc.compiler.backends.asm.select.builder import Builder
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op

_BINARY = {Op.ADD: "add", Op.SUB: "sub", Op.OR: "orr", Op.XOR: "eor"}
_SHIFTS = {Op.SHL: "lsl", Op.SHR: "lsr", Op.SAR: "asr", Op.ROTR: "ror"}
_DIVISIONS = {Op.DIVU: "udiv", Op.REMU: "udiv", Op.DIVS: "sdiv", Op.REMS: "sdiv"}
_SIGN = 1 << 31
_HALF = 0xFFFF


class Arithmetic:
    def __init__(self, builder: Builder, places: Places) -> None:
        self._b, self._places = builder, places
        self._temporary = Virtual()

    def compute(self, s: ir.Compute) -> None:
        b = self._b
        args = [b.use(arg) for arg in s.args]
        reads_secret = any(arg.secret for arg in s.args)
        result = s.results[0]
        if s.op is Op.COPY and self._aliases(result, args[0], reads_secret):
            b.alias(result, args[0])
            return
        stays = reads_secret or result.secret or s.op in _DIVISIONS
        depth = len(b.loops) if stays else max(arg.depth for arg in args)
        outs = [b.define(value, depth) for value in s.results]
        self._temporary = outs[0]
        if reads_secret and not result.secret:
            self._temporary = Virtual(b.unique_tag(), depth=depth)
            for out in outs:
                out.revealed = True
        if s.op is Op.MULADD:
            self._multiply_add(outs[0], outs[1], *args)
        elif s.op in (Op.ADD_LIMBS, Op.SUB_LIMBS):
            self._limbs(s.op is Op.ADD_LIMBS, outs, args[: len(outs)], args[len(outs) :])
        else:
            self._single(s.op, outs[0], args)

    def _aliases(self, result: ir.Value, source: Virtual, secret: bool) -> bool:
        return not secret or (result.secret and self._b.tag(result.label) == source.tag)

    def _new(self) -> Virtual:
        """An intermediate of the current statement."""
        return Virtual(self._temporary.tag, self._temporary.label, self._temporary.depth)

    def _apply(self, op: str, x: Virtual, y: Virtual | int, out: Virtual | None = None) -> Virtual:
        y = self._b.constant(y) if isinstance(y, int) else y
        return self._b.binary(op, out or self._new(), x, y).outs[0]

    def _single(self, op: Op, out: Virtual, args: list[Virtual]) -> None:
        b, x, y = self._b, args[0], args[-1]
        if op is Op.NOT or (op is Op.XOR and y.constant == MASK):
            b.emit("mvn", (out,), (x,))
        elif op in _BINARY:
            b.binary(_BINARY[op], out, x, y)
        elif op is Op.AND:
            self.conjoin(out, x, y)
        elif op in (Op.COPY, Op.OPAQUE) or (op in _SHIFTS and y.constant == 0):
            b.emit("mov", (out,), (x,))
        elif op is Op.ROTR:
            self._rotate(out, x, y)
        elif op in _SHIFTS:
            b.binary(_SHIFTS[op], out, x, y)
        elif op is Op.MUL:
            self._multiply(out, x, y)
        elif op is Op.NEG:
            b.binary("sub", out, b.constant(0), x)
        elif op is Op.CLZ:
            b.emit("clz", (out,), (x,))
        elif op is Op.SELECT:
            self._select(out, *args)
        elif op is Op.EQ:
            self._is_zero(out, x if y.constant == 0 else self._apply("eor", x, y))
        elif op is Op.LTU:
            self._below(out, x, y)
        elif op is Op.LTS and y.constant == 0:
            b.emit("lsr", (out,), (x,), 31)
        elif op is Op.LTS:
            self._below(out, self._flip_sign(x), self._flip_sign(y))
        elif op in (Op.DIVU, Op.DIVS):
            b.emit(_DIVISIONS[op], (out,), (x, y))
        else:
            self._accumulate(
                "sub", out, b.emit(_DIVISIONS[op], (self._new(),), (x, y)).outs[0], y, x
            )

    def conjoin(self, out: Virtual, x: Virtual, y: Virtual) -> None:
        if x.constant is not None:
            x, y = y, x
        mask = y.constant or 0
        if 0 < mask < MASK and mask & (mask + 1) == 0 and self._b.isa.takes("ubfx", mask):
            self._b.emit("ubfx", (out,), (x,), 0, f"#{mask.bit_length()}")
        else:
            self._b.binary("and", out, x, y)

    def _rotate(self, out: Virtual, x: Virtual, amount: Virtual) -> None:
        self._b.binary("ror", out, x, amount)

    def _multiply(self, out: Virtual, x: Virtual, y: Virtual) -> None:
        if x.constant is not None:
            x, y = y, x
        factor = y.constant or 0
        if factor > 1 and factor.bit_count() == 1:
            self._b.emit("lsl", (out,), (x,), factor.bit_length() - 1)
        elif factor > 2 and (factor - 1).bit_count() == 1:
            self._b.scaled("add", out, x, x, factor.bit_length() - 1)
        else:
            self._b.emit("mul", (out,), (x, y))

    def _accumulate(self, op: str, out: Virtual, x: Virtual, y: Virtual, total: Virtual) -> None:
        self._b.binary(op, out, total, self._b.emit("mul", (self._new(),), (x, y)).outs[0])

    def _select(self, out: Virtual, bit: Virtual, one: Virtual, zero: Virtual) -> None:
        if one.constant == 0:
            self._apply("and", zero, self._apply("sub", bit, 1), out)
            return
        mask = self._apply("sub", self._b.constant(0), bit)
        if zero.constant == 0:
            self._apply("and", mask, one, out)
        else:
            self._apply("eor", self._apply("and", mask, self._apply("eor", one, zero)), zero, out)

    def _is_zero(self, out: Virtual, x: Virtual) -> None:
        self._below(out, x, self._b.constant(1))

    def _below(self, out: Virtual, x: Virtual, y: Virtual) -> None:
        self._b.binary("sltu", out, x, y)

    def _flip_sign(self, x: Virtual) -> Virtual:
        if x.constant is not None:
            return self._b.constant(x.constant ^ _SIGN)
        return self._apply("eor", x, _SIGN)

    def _multiply_add(
        self, low: Virtual, high: Virtual, x: Virtual, y: Virtual, c: Virtual, d: Virtual
    ) -> None:
        addends = [addend for addend in (c, d) if addend.constant != 0]
        total = [self._new(), self._new()] if addends else [low, high]
        self._product(total[0], total[1], x, y)
        for left, addend in enumerate(addends, 1 - len(addends)):
            outs = [self._new(), self._new()] if left else [low, high]
            self._limbs(True, outs, total, [addend, self._b.constant(0)])
            total = outs

    def _product(self, low: Virtual, high: Virtual, x: Virtual, y: Virtual) -> None:
        """From products of halves, which take the same time for all operands."""
        apply, number = self._apply, y.constant
        apply("mul", x, y, low)
        x0, x1 = self._halves(x)
        y0, y1 = self._halves(y)
        middle = apply("add", apply("mul", x1, y0), apply("lsr", apply("mul", x0, y0), 16))
        if number is not None and number <= _HALF:
            apply("lsr", middle, 16, high)
            return
        below, above = self._halves(middle)
        other = apply("lsr", apply("add", apply("mul", x0, y1), below), 16)
        apply("add", apply("add", apply("mul", x1, y1), above), other, high)

    def _halves(self, x: Virtual) -> tuple[Virtual, Virtual]:
        if x.constant is not None:
            return self._b.constant(x.constant & _HALF), self._b.constant(x.constant >> 16)
        self.conjoin(low := self._new(), x, self._b.constant(_HALF))
        return low, self._apply("lsr", x, 16)

    def _limbs(self, add: bool, outs: list[Virtual], xs: list[Virtual], ys: list[Virtual]) -> None:
        op, carry = "add" if add else "sub", None
        for out, x, y in zip(outs, xs, ys, strict=True):
            if add and x.constant == 0:  # 0 + y would be y itself, under the sum's label.
                x, y = y, x
            terms = [term for term in (y, carry) if term and term.constant != 0] or [y]
            carries: list[Virtual] = []
            for term in terms:
                total = self._apply(op, x, term, out if term is terms[-1] else None)
                self._below(bit := self._new(), total if add else x, term)
                x, carries = total, [*carries, bit]
            carry = self._apply("orr", *carries) if len(carries) > 1 else carries[0]
