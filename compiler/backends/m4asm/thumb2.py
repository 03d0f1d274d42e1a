"""ARMv7-M: which numbers fit in an instruction, how to make the others, and the text."""

from collections.abc import Iterator, Sequence
from functools import cache

from maskc.compiler.backends.asm.code import ACCESSES, MASK, SHIFTS, Block, Placed
from maskc.compiler.backends.asm.context import Backend
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.backends.m4asm.arithmetic import Thumb2Arithmetic
from maskc.compiler.backends.m4asm.combine import combine
from maskc.compiler.backends.m4asm.polish import MAX_OFFSET, MIN_OFFSET, commute, fold_steps
from maskc.compiler.backends.m4asm.text import ThumbListing

_LOW = 8
"""Most short encodings reach the registers below this, and set the flags."""
_MAX_ADDEND = 1 << 15
"""What a relocation of movw or movt can add to its symbol."""


@cache
def encodable(number: int) -> bool:
    """A modified immediate: one byte, shifted or repeated."""
    if number < 256:
        return number >= 0
    low, second = number & 0xFF, number & 0xFF00
    if number in (low * 0x01010101, low * 0x00010001, second * 0x00010001):
        return True
    return number // (number & -number) < 256


def addable(number: int) -> bool:
    return 0 <= number <= MAX_OFFSET or encodable(number)


def pieces(number: int) -> list[int]:
    """Modified immediates that add up to a number that is not negative."""
    found = []
    while not encodable(number):
        found.append(number & 0xFF << number.bit_length() - 8)
        number -= found[-1]
    return [*found, number]


def addends(number: int) -> list[int]:
    """As `pieces`, for an `add` or a `sub` that sets no flags."""
    low = number & MAX_OFFSET
    return [number] if addable(number) else [*pieces(number - low), *([low] if low else [])]


def _short_with_flags(p: Placed) -> bool:
    if (
        p.keeps_flags
        or p.suffix
        or not p.outs
        or p.outs[0] >= _LOW
        or any(r >= _LOW for r in p.ins)
    ):
        return False
    same = p.ins[:1] == p.outs
    if p.op in ("add", "sub"):
        return p.imm is None or p.imm < (256 if same else 8)
    if p.op in SHIFTS:
        return same if p.imm is None else p.op != "ror"
    if p.op in ("and", "orr", "eor", "bic", "adc", "sbc"):
        return same and p.imm is None
    if p.op == "mov":
        return p.imm is not None and p.imm < 256
    if p.op == "mul":
        return p.ins[1] == p.outs[0]
    return (p.op == "mvn" and p.imm is None) or (p.op == "rsb" and p.imm == 0)


class _Listing(ThumbListing):
    def sets_flags(self, p: Placed, flags_needed: bool) -> bool:
        return not flags_needed and _short_with_flags(p)

    def compute(self, p: Placed, flags_needed: bool = False) -> None:
        if p.op not in ACCESSES:
            super().compute(p, flags_needed)
            return
        datum, base, *index = (self.isa.names[register] for register in (*p.outs, *p.ins))
        inside = ", ".join(filter(None, (base, *index, p.suffix)))
        self.add(f"{p.op} {datum}, [{inside}]" + f", #{p.step}" * bool(p.step))

    def access(self, op: str, datum: str, base: str, offset: int) -> None:
        if offset > MAX_OFFSET:
            self.add_constant(self.core.scratch, base, offset & ~MAX_OFFSET)
            base, offset = self.core.scratch, offset & MAX_OFFSET
        super().access(op, datum, base, offset)

    def add_constant(self, target: str, source: str, number: int) -> None:
        """Leaves the flags alone."""
        for addend in addends(abs(number)):
            self.add(f"{'sub' if number < 0 else 'add'} {target}, {source}, #{addend}")
            if target == "sp":
                self.deepen(addend if number < 0 else -addend)
            source = target

    def table(self, register: str, symbol: str, offset: int) -> None:
        near = abs(offset) < _MAX_ADDEND
        address = f"({symbol}{offset:+})" if near and offset else symbol
        halves = (("movw", "lower"), ("movt", "upper"))
        self.add(*(f"{op} {register}, #:{half}16:{address}" for op, half in halves), table=symbol)
        if not near:
            self.add_constant(register, register, offset)

    def branch(self, condition: str, label: str, test: Placed | None = None) -> None:
        self.add(f"b{condition} {label}")

    def leave(self, target: str) -> None:
        self.add(f"{'bx' if target in self.core.registers else 'b'} {target}")

    def take(self, left: int, size: int, slow: str) -> None:
        *large, last = pieces(size)
        self.access("ldr", "r12", "r11", left)
        self.add(*(f"sub r12, r12, #{piece}" for piece in large))
        self.add(f"subs r12, r12, #{last}", f"bmi {slow}")
        self.access("str", "r12", "r11", left)

    def resume(self, register: str, label: str, distance: int) -> None:
        self.add(f"adr.w {register}, {label}", f"adds {register}, {register}, #1")

    def move(self, target: str, source: str | None) -> None:
        self.add(f"mov {target}, {source or '#0'}")

    def clear(self, register: str, source: str, flags: bool = False) -> None:
        self.add(f"orr {register}, {source}, {source}", *[f"cmp {source}, #0"] * flags)


class Thumb2(Isa):
    reach, rich = MAX_OFFSET, True

    @property
    def cleared_at_once(self) -> int:
        return 2 if self.core.long_products else 1

    def takes(self, op: str, number: int) -> bool:
        if op in ("mul", "ubfx"):
            return op == "ubfx"
        return addable(number) if op in ("add", "sub") else encodable(number)

    def window(self, size: int) -> int:
        return MAX_OFFSET + 1

    def reaches(self, offset: int, size: int) -> bool:
        return MIN_OFFSET <= offset <= MAX_OFFSET

    def constant(self, register: int, number: int) -> list[Placed]:
        out = (register,)
        if encodable(number):
            return [Placed("mov", out, (), imm=number)]
        if encodable(number ^ MASK):
            return [Placed("mvn", out, (), imm=number ^ MASK)]
        low = Placed("movw", out, (), imm=number & 0xFFFF)
        return [low, Placed("movt", out, (), imm=number >> 16)] if number >> 16 else [low]

    def finish(self, block: Block) -> None:
        if block.depth:
            fold_steps(block.code)
        commute(block.code)

    def clear(
        self, registers: Sequence[int], source: int | None, latches: bool, keeps_flags: bool
    ) -> Iterator[Placed]:
        outs = tuple(registers)
        if source is not None and (latches or len(outs) == 2):
            yield Placed("umull" if len(outs) == 2 else "orr", outs or (source,), (source, source))
        else:
            yield Placed("mov", outs, (), imm=0)


BACKEND = Backend(Thumb2, _Listing, Thumb2Arithmetic, combine)
