"""RV32IM: three registers to an instruction, no flags, and no rotation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maskc.compiler.backends.asm.code import LOADS, MASK, ZERO, Placed, Virtual, signed
from maskc.compiler.backends.asm.context import Backend
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.backends.asm.select.arithmetic import Arithmetic
from maskc.compiler.backends.rvasm.text import WITH_IMMEDIATE, RiscVListing, immediate
from maskc.compiler.ir.resources import Route
from maskc.compiler.ir.targets import Core


class _Arithmetic(Arithmetic):
    def _rotate(self, out: Virtual, x: Virtual, amount: Virtual) -> None:
        if amount.constant is None:  # A shift takes the low five bits of its amount.
            rest = self._apply("sub", self._b.constant(0), amount)
            self._apply("orr", self._apply("lsr", x, amount), self._apply("lsl", x, rest), out)
            return
        # A probe on a rotation by a constant does not see its operand, nor so the two parts.
        low = self._b.like(x, out.depth)
        high = replace(low)
        self._apply("lsr", x, amount, low)
        self._apply("orr", low, self._apply("lsl", x, 32 - amount.constant, high), out)

    def _product(self, low: Virtual, high: Virtual, x: Virtual, y: Virtual) -> None:
        self._apply("mul", x, y, low)
        self._apply("mulhu", x, y, high)


class RiscV(Isa):
    reach, zero = 2044, True

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._indices = {int(name[1:]): index for index, name in enumerate(core.registers)}

    def takes(self, op: str, number: int) -> bool:
        return op in WITH_IMMEDIATE and -2048 <= signed(-number if op == "sub" else number) < 2048

    def window(self, size: int) -> int:
        return 2048

    def reaches(self, offset: int, size: int) -> bool:
        return -2048 <= offset < 2048

    def constant(self, register: int, number: int) -> list[Placed]:
        out, low = (register,), (number + 2048 & 4095) - 2048 & MASK
        if low == number:
            return [Placed("mov", out, (), imm=low)]
        upper = Placed("lui", out, (), imm=(number - low & MASK) >> 12)
        return [upper, Placed("add", out, out, imm=low)] if low else [upper]

    def strays(self, placed: Placed) -> Sequence[tuple[Route, int]]:
        """Words of the frame are left out: their offsets select quiet registers."""
        if placed.op == "lui":
            fields = {
                Route.STRAY_FIRST: (placed.imm or 0) >> 3,
                Route.STRAY_SECOND: (placed.imm or 0) >> 8,
            }
        elif (
            placed.op in WITH_IMMEDIATE
            or placed.op == "mov"
            or (placed.op in LOADS and not placed.base)
        ):
            fields = {Route.STRAY_SECOND: immediate(placed)}
        else:
            return ()
        known = self._indices
        return [(route, known[bits & 31]) for route, bits in fields.items() if bits & 31 in known]

    def clear(
        self, registers: Sequence[int], source: int | None, latches: bool, keeps_flags: bool
    ) -> Iterator[Placed]:
        yield Placed("orr", tuple(registers) or (ZERO,), (ZERO, ZERO))


BACKEND = Backend(RiscV, RiscVListing, _Arithmetic)
