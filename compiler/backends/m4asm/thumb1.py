"""ARMv6-M: eight registers, results in place, and flags that nearly every instruction sets.

r7 is always public. It makes far addresses, and one subtraction of it from itself clears a
register, the latches and the flags. The high registers stay unused.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from maskc.compiler.backends.asm.code import MASK, OPPOSITE, SHIFTS, WORD, Block, Placed, Virtual
from maskc.compiler.backends.asm.context import Backend
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.backends.m4asm.polish import commute
from maskc.compiler.backends.m4asm.text import ThumbListing
from maskc.compiler.ir.codemap import AsmLine
from maskc.compiler.ir.resources import Route
from maskc.compiler.ir.targets import Core

_SUMS = frozenset({"add", "sub", "rsb"})
_IN_PLACE = frozenset({"and", "orr", "eor", "mul"})
_BYTES = ("upper8_15", "upper0_7", "lower8_15", "lower0_7")
_FROM_SP, _SP_STEP = 1020, 508
"""The largest immediates beside sp."""

_Step = tuple[str, int | None]


def _steps(number: int) -> list[_Step]:
    """A `mov`, and what is then done to the register."""
    ways = [_by_bytes(number), [*_by_bytes(number ^ MASK), ("mvn", None)]]
    return min(*ways, [*_by_bytes(-number & MASK), ("rsb", 0)], key=len)


def _by_bytes(number: int) -> list[_Step]:
    if number < 256:
        return [("mov", number)]
    zeros = (number & -number).bit_length() - 1
    shifted = [[*_by_bytes(number >> zeros), ("lsl", zeros)]] if zeros else []
    added = [[*_by_bytes(number & ~255), ("add", number & 255)]] if number & 255 else []
    return min([*shifted, *added], key=len)


class _Listing(ThumbListing):
    reaches = (240, 2032)

    def size(self, line: AsmLine) -> int:
        return 4 if line.text.startswith(("bl ", "mrs", "msr")) else 2

    def sets_flags(self, p: Placed, flags_needed: bool) -> bool:
        return self.isa.flags(p) is not None

    def access(self, op: str, datum: str, base: str, offset: int) -> None:
        """A clear of the bus asks to store sp. Thumb-1 cannot, so it stores the scratch register,
        which is public too."""
        size, scratch = {"b": 1, "h": 2}.get(op[-1], WORD), self.core.scratch
        if offset > _FROM_SP if base == "sp" else not self.isa.reaches(offset, size):
            near = _FROM_SP if base == "sp" and offset - _FROM_SP < 128 else offset & ~127
            self.add_constant(scratch, base, near)
            base, offset = scratch, offset - near
        super().access(op, scratch if datum == "sp" else datum, base, offset)

    def add_constant(self, target: str, source: str, number: int) -> None:
        if target == "sp" and abs(number) <= 2 * _SP_STEP:
            for step in filter(None, (min(abs(number), _SP_STEP), max(abs(number) - _SP_STEP, 0))):
                self.add(f"{'sub' if number < 0 else 'add'} sp, #{step}")
                self.deepen(step if number < 0 else -step)
        elif target == "sp":
            self._constant(self.core.scratch, number)
            self.add(f"add sp, {self.core.scratch}")
            self.deepen(-number)
        elif source == "sp" and 0 <= number <= _FROM_SP:
            self.add(f"add {target}, sp, #{number}")
        else:
            self._constant(target, number)
            self.add(f"add {target}, {source}")

    def _constant(self, register: str, number: int) -> None:
        for placed in self.isa.constant(self.core.registers.index(register), number & MASK):
            self.compute(placed)

    def table(self, register: str, symbol: str, offset: int) -> None:
        """A relocation has eight bits for its addend, so the offset is added afterwards."""
        for part in _BYTES:
            first = part == _BYTES[0]
            if not first:
                self.add(f"lsls {register}, {register}, #8", table=symbol)
            self.add(f"{'movs' if first else 'adds'} {register}, #:{part}:{symbol}", table=symbol)
        if offset:
            self._constant(self.core.scratch, offset)
            self.add(f"add {register}, {self.core.scratch}")

    def branch(self, condition: str, label: str, test: Placed | None = None) -> None:
        if test:
            name = self.isa.names[test.ins[0]]
            counted = self.lines and self.lines[-1].text == f"subs {name}, {name}, #1"
            fresh = len(self.lines) not in self._labels.values() if counted else False
            if not (fresh and test.imm == 0 and condition == "ne"):
                self.compute(replace(test, op="cmp"))
        form = self.form(label)
        if not form or (form == 1 and not condition):
            self.add(f"b{condition} {label}")
            return
        past = self.name(f"past{len(self.lines)}")
        if condition:
            self.add(f"b{(OPPOSITE | {'mi': 'pl'})[condition]} {past}")
        self.add(f"{'b' if form == 1 else 'bl'} {label}")
        self.label(past)

    def leave(self, target: str) -> None:
        self.add(f"{'bx' if target in self.core.registers else 'bl'} {target}")

    def take(self, left: int, size: int, slow: str) -> None:
        """r5 is free, since it is about to get the address."""
        near = self.isa.reaches(left, WORD)
        self.access("ldr", "r7", "r6", left)
        if size > 255:
            self._constant("r5", size)
        self.add(f"subs r7, r7, {'r5' if size > 255 else f'#{size}'}")
        self.branch("mi", slow)
        if not near:
            self.add_constant("r5", "r6", left)
        self.access("str", "r7", *(("r6", left) if near else ("r5", 0)))

    def pop(self, registers: Sequence[str]) -> None:
        """No `pop` reaches lr."""
        super().pop(registers[:-1])
        super().pop(["r3"])
        self.add("mov lr, r3")
        self.restored(["lr"])

    def resume(self, register: str, label: str, distance: int) -> None:
        self.add(f"mov {register}, pc", f"adds {register}, #{distance + 1}")

    def move(self, target: str, source: str | None) -> None:
        if source or target not in self.core.registers[:-1]:
            self.add(f"mov {target}, {source or self.core.scratch}")
        else:
            self.add(f"movs {target}, #0")

    def clear(self, register: str, source: str, flags: bool = False) -> None:
        self.add(f"subs {register}, {source}, {source}")


class Thumb1(Isa):
    reach = _FROM_SP

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.pointer = self.context - 1

    def usable(self, scratch: bool) -> tuple[int, ...]:
        return tuple(range(self.scratch))

    def takes(self, op: str, number: int) -> bool:
        if op == "ubfx":
            return number in (0xFF, 0xFFFF)
        return number < {"add": 256, "sub": 256, "cmp": 256, "rsb": 1, "ror": 0}.get(
            op, 32 * (op in SHIFTS)
        )

    def window(self, size: int) -> int:
        return 32 * size

    def reaches(self, offset: int, size: int) -> bool:
        return super().reaches(offset, size) and not offset % size

    def constant(self, register: int, number: int) -> list[Placed]:
        out = (register,)
        return [Placed(op, out, () if op == "mov" else out, imm=imm) for op, imm in _steps(number)]

    def in_place(self, op: str, imm: int | None) -> bool:
        if imm is None:
            return op in _IN_PLACE or op in SHIFTS
        return op in ("add", "sub") and imm > 7

    def flags(self, placed: Placed) -> Route | None:
        if placed.op in _SUMS:
            return None if placed.clear and placed.keeps_flags else Route.ALL_FLAGS
        moves_number = placed.op == "mov" and placed.imm is not None
        some = moves_number or placed.op in _IN_PLACE or placed.op in SHIFTS or placed.op == "mvn"
        return Route.SOME_FLAGS if some else None

    def finish(self, block: Block) -> None:
        commute(block.code)
        block.code = [step for p in block.code for step in (_below(p) if p.op == "sltu" else (p,))]

    def clear(
        self, registers: Sequence[int], source: int | None, latches: bool, keeps_flags: bool
    ) -> Iterator[Placed]:
        blank = (self.scratch,)
        if not keeps_flags:
            yield Placed("sub", tuple(registers) or blank, blank * 2)
            return
        yield Placed("add", blank, blank * 2, keeps_flags=True)
        yield from (Placed("mov", (register,), blank) for register in registers)


def _below(p: Placed) -> tuple[Placed, ...]:
    """The borrow of a subtraction. No reload can come between these any more."""
    (result,), out = p.data, p.outs
    step = (Virtual(result.tag or -bool(result.revealed), result.label),)
    return (
        Placed("subs", out, p.ins, p.at, data=step),
        Placed("sbcs", out, out * 2, p.at, data=step),
        replace(p, op="rsb", ins=out, imm=0),
    )


BACKEND = Backend(Thumb1, _Listing)
