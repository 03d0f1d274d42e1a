"""Thumb-2's shorter ways to compute: flags, accumulators and long products."""

from maskc.compiler.backends.asm.code import PUBLIC, Instruction, Virtual
from maskc.compiler.backends.asm.select.arithmetic import Arithmetic


class Thumb2Arithmetic(Arithmetic):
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
            super()._accumulate(op, out, x, y, total)

    def _is_zero(self, out: Virtual, x: Virtual) -> None:
        self._b.emit("lsr", (out,), self._b.emit("clz", (self._new(),), (x,)).outs, 5)

    def _below(self, out: Virtual, x: Virtual, y: Virtual) -> None:
        comparison = self._b.compare(x, y, out.depth)
        borrow = self._b.emit("sbc", (self._new(),), (x, x))
        borrow.after = comparison
        self._b.emit("rsb", (out,), borrow.outs, 0)

    def _multiply_add(
        self, low: Virtual, high: Virtual, x: Virtual, y: Virtual, c: Virtual, d: Virtual
    ) -> None:
        addends = [addend for addend in (c, d) if addend.constant != 0]
        if (
            addends
            and self._b.isa.core.dsp
            and c.tag in (PUBLIC, max(low.tag, PUBLIC))
            and d.tag in (PUBLIC, max(high.tag, PUBLIC))
            and self._places.fuses((x, y), addends)
        ):
            self._b.emit("umaal", (low, high), (c, d, x, y))
        else:  # The labels differ, or are private ones, whose tags may yet change.
            super()._multiply_add(low, high, x, y, c, d)

    def _product(self, low: Virtual, high: Virtual, x: Virtual, y: Virtual) -> None:
        if self._b.isa.core.long_products:
            self._b.emit("umull", (low, high), (x, y))
        else:
            super()._product(low, high, x, y)

    def _limbs(self, add: bool, outs: list[Virtual], xs: list[Virtual], ys: list[Virtual]) -> None:
        first, rest = ("adds", "adc") if add else ("subs", "sbc")
        ops = [first, *[f"{rest}s"] * (len(outs) - 2), rest]
        previous: Instruction | None = None
        for op, out, x, y in zip(ops, outs, xs, ys, strict=True):
            instruction = self._b.binary(op, out, x, y)
            instruction.after, previous = previous, instruction
