"""Instructions for each Compute. Nothing here branches or is conditional."""

from maskc.compiler.backends.m4asm.code import MASK, PUBLIC, Instruction, Virtual
from maskc.compiler.backends.m4asm.places import Places
from maskc.compiler.backends.m4asm.select.builder import Builder
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op

_BINARY = {Op.ADD: "add", Op.SUB: "sub", Op.OR: "orr", Op.XOR: "eor"}
_SHIFTS = {Op.SHL: "lsl", Op.SHR: "lsr", Op.SAR: "asr", Op.ROTR: "ror"}
_DIVISIONS = {Op.DIVU: "udiv", Op.REMU: "udiv", Op.DIVS: "sdiv", Op.REMS: "sdiv"}
_SIGN = 1 << 31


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

    def _apply(self, op: str, x: Virtual, y: Virtual) -> Virtual:
        return self._b.binary(op, self._new(), x, y).outs[0]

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
        elif op in _SHIFTS:
            b.emit(_SHIFTS[op], (out,), (x, y) if y.constant is None else (x,), y.constant)
        elif op is Op.MUL:
            self._multiply(out, x, y)
        elif op is Op.NEG:
            b.emit("rsb", (out,), (x,), 0)
        elif op is Op.CLZ:
            b.emit("clz", (out,), (x,))
        elif op is Op.SELECT:
            self._select(out, *args)
        elif op is Op.EQ:
            difference = x if y.constant == 0 else self._apply("eor", x, y)
            b.emit("lsr", (out,), b.emit("clz", (self._new(),), (difference,)).outs, 5)
        elif op in (Op.LTU, Op.LTS):
            self._less(op is Op.LTS, out, x, y)
        elif op in (Op.DIVU, Op.DIVS):
            b.emit(_DIVISIONS[op], (out,), (x, y))
        else:
            (quotient,) = b.emit(_DIVISIONS[op], (self._new(),), (x, y)).outs
            b.emit("mls", (out,), (quotient, y, x))

    def conjoin(self, out: Virtual, x: Virtual, y: Virtual) -> None:
        if x.constant is not None:
            x, y = y, x
        if y.constant and y.constant != MASK and y.constant & (y.constant + 1) == 0:
            self._b.emit("ubfx", (out,), (x,), 0, f"#{y.constant.bit_length()}")
        else:
            self._b.binary("and", out, x, y)

    def _multiply(self, out: Virtual, x: Virtual, y: Virtual) -> None:
        if x.constant is not None:
            x, y = y, x
        factor = y.constant or 0
        if factor > 1 and factor.bit_count() == 1:
            self._b.emit("lsl", (out,), (x,), factor.bit_length() - 1)
        elif factor > 2 and (factor - 1).bit_count() == 1:
            self._b.emit("add", (out,), (x, x), suffix=f"lsl #{factor.bit_length() - 1}")
        else:
            self._b.emit("mul", (out,), (x, y))

    def _select(self, out: Virtual, bit: Virtual, one: Virtual, zero: Virtual) -> None:
        b = self._b
        if zero.constant == 0:
            self._multiply(out, bit, one)
        elif one.constant == 0:
            self._accumulate("sub", out, bit, zero, zero)
        elif one.constant is not None and zero.constant is not None:
            b.emit("mla", (out,), (bit, b.constant(one.constant - zero.constant), zero))
        else:
            self._accumulate("add", out, bit, self._apply("sub", one, zero), zero)

    def _accumulate(self, op: str, out: Virtual, x: Virtual, y: Virtual, total: Virtual) -> None:
        if self._places.fuses((x, y), (total,)):
            self._b.emit("mla" if op == "add" else "mls", (out,), (x, y, total))
        else:
            self._b.binary(op, out, total, self._b.emit("mul", (self._new(),), (x, y)).outs[0])

    def _less(self, signed: bool, out: Virtual, x: Virtual, y: Virtual) -> None:
        b = self._b
        if signed and y.constant == 0:
            b.emit("lsr", (out,), (x,), 31)
            return
        if signed:
            x, y = (self._flip_sign(v) for v in (x, y))
        comparison = b.compare(x, y, out.depth)
        borrow = b.emit("sbc", (self._new(),), (x, x))
        borrow.after = comparison
        b.emit("rsb", (out,), borrow.outs, 0)

    def _flip_sign(self, x: Virtual) -> Virtual:
        if x.constant is not None:
            return self._b.constant(x.constant ^ _SIGN)
        return self._apply("eor", x, self._b.constant(_SIGN))

    def _multiply_add(
        self, low: Virtual, high: Virtual, x: Virtual, y: Virtual, c: Virtual, d: Virtual
    ) -> None:
        b = self._b
        addends = [addend for addend in (c, d) if addend.constant != 0]
        if not addends:
            b.emit("umull", (low, high), (x, y))
        elif (
            c.tag in (PUBLIC, max(low.tag, PUBLIC))
            and d.tag in (PUBLIC, max(high.tag, PUBLIC))
            and self._places.fuses((x, y), addends)
        ):
            b.emit("umaal", (low, high), (c, d, x, y))
        else:  # The labels differ, or are private ones, whose tags may yet change.
            total = list(b.emit("umull", (self._new(), self._new()), (x, y)).outs)
            for left, addend in enumerate(addends, 1 - len(addends)):
                outs = [self._new(), self._new()] if left else [low, high]
                self._limbs(True, outs, total, [addend, b.constant(0)])
                total = outs

    def _limbs(self, add: bool, outs: list[Virtual], xs: list[Virtual], ys: list[Virtual]) -> None:
        first, rest = ("adds", "adc") if add else ("subs", "sbc")
        ops = [first, *[f"{rest}s"] * (len(outs) - 2), rest]
        previous: Instruction | None = None
        for op, out, x, y in zip(ops, outs, xs, ys, strict=True):
            instruction = self._b.binary(op, out, x, y)
            instruction.after, previous = previous, instruction
