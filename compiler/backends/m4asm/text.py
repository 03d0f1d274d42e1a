"""What the texts of Thumb-1 and Thumb-2 have in common."""

from abc import abstractmethod
from collections.abc import Sequence

from maskc.compiler.backends.asm.code import WORD, Placed
from maskc.compiler.backends.asm.write.listing import Listing

_EXTENSIONS = {"ubfx#8": "uxtb", "ubfx#16": "uxth", "sbfx#8": "sxtb", "sbfx#16": "sxth"}


class ThumbListing(Listing):
    @abstractmethod
    def sets_flags(self, p: Placed, flags_needed: bool) -> bool:
        """Whether it takes the 16-bit encoding, which sets the flags."""

    def compute(self, p: Placed, flags_needed: bool = False) -> None:
        op, operands = p.op, [self.isa.names[register] for register in (*p.outs, *p.ins)]
        if p.imm == 0 and op + p.suffix in _EXTENSIONS:
            self.add(f"{_EXTENSIONS[op + p.suffix]} {', '.join(operands)}")
            return
        if p.imm is not None:
            operands.append(f"#{p.imm}" if p.imm < 1 << 12 else f"#{p.imm:#x}")
        if p.suffix:
            operands.append(p.suffix)
        self.add(f"{op}{'s' * self.sets_flags(p, flags_needed)} {', '.join(operands)}")

    def access(self, op: str, datum: str, base: str, offset: int) -> None:
        self.add(f"{op} {datum}, [{base}, #{offset}]" if offset else f"{op} {datum}, [{base}]")

    def call(self, target: str) -> None:
        self.add(f"{'blx' if target in self.core.registers else 'bl'} {target}")

    def open_frame(self, registers: Sequence[str], size: int) -> None:
        if registers:
            self.add(f"push {{{', '.join(registers)}}}")
            self.deepen(WORD * len(registers))
            self.saved(registers)
        self.move_sp(-size)

    def close_frame(self, registers: Sequence[str], size: int, returns: bool) -> None:
        self.move_sp(size)
        if not returns:
            self.pop(registers)
        elif registers:
            self.add(f"pop {{{', '.join([*registers[:-1], 'pc'])}}}")
        else:
            self.add("bx lr")

    def pop(self, registers: Sequence[str]) -> None:
        self.add(f"pop {{{', '.join(registers)}}}")
        self.deepen(-WORD * len(registers))
        self.restored(registers)

    def disable_interrupts(self, previous: str | None = None) -> None:
        self.add(*([f"mrs {previous}, primask"] if previous else []), "cpsid i")

    def restore_interrupts(self, previous: str) -> None:
        self.add(f"msr primask, {previous}")
