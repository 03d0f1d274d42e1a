"""Writes a finished function as assembly, and notes where each instruction came from."""

from maskc.compiler.backends.m4asm.allocate.frame import Frame
from maskc.compiler.backends.m4asm.code import (
    LOADS,
    MASK,
    MAX_OFFSET,
    OPPOSITE,
    READS_FLAGS,
    SCRATCH,
    SETS_FLAGS,
    SHIFTS,
    SP,
    STORES,
    WORD,
    Block,
    End,
    Placed,
    Virtual,
)
from maskc.compiler.backends.m4asm.context import Shared
from maskc.compiler.backends.m4asm.immediates import pieces
from maskc.compiler.backends.m4asm.write.listing import Listing
from maskc.compiler.ir.codemap import FAIL, Line
from maskc.compiler.ir.resources import REGISTERS
from maskc.compiler.ir.runtime import LEFT, START
from maskc.compiler.ir.source import Location

NAMES = (*REGISTERS, "sp")
_READS_FLAGS = READS_FLAGS | {"check"}
_SETS_FLAGS = SETS_FLAGS | {"call", "reserve"}
_EXTENSIONS = {"ubfx#8": "uxtb", "ubfx#16": "uxth", "sbfx#8": "sxtb", "sbfx#16": "sxth"}
_LOW = 8
"""Most short encodings reach the registers below this, and set the flags."""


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


def _flags_needed(block: Block) -> list[bool]:
    """After each instruction."""
    needed, found = block.end in (End.BRANCH, End.REPEAT), []
    for placed in reversed(block.code):
        found.append(needed)
        needed = placed.op in _READS_FLAGS or (needed and placed.op not in _SETS_FLAGS)
    return found[::-1]


class Writer:
    def __init__(self, symbol: str, frame: Frame, shared: Shared, context: Virtual) -> None:
        self.listing = Listing(symbol)
        self.starts: dict[Block, int] = {}
        self._frame = frame
        self._shared = shared
        self._context = context
        self._stubs: dict[str, tuple[list[str], Location]] = {}

    def function(self, blocks: list[Block]) -> None:
        out = self.listing
        out.at = at = blocks[0].at
        labels = {block: out.name(str(number)) for number, block in enumerate(blocks)}
        if self._frame.saves_lr:
            out.push(["lr"])
        out.move_sp(-self._frame.end)
        skipped = _shortcuts(blocks)
        blocks = [block for block in blocks if block not in skipped]
        targets = {block.target for block in blocks}
        for position, block in enumerate(blocks):
            self.starts[block] = len(out.lines)
            if block in targets:
                out.label(labels[block])
            for placed, needed in zip(block.code, _flags_needed(block), strict=True):
                self._placed(placed, needed)
            out.at = block.target.at if block.target else at
            if block.target is None:
                out.unwind(".cfi_remember_state")
                out.move_sp(self._frame.end)
                out.add("pop {pc}" if self._frame.saves_lr else "bx lr")
                out.unwind(".cfi_restore_state")
            elif block.end is not End.GOTO:
                out.add(f"b{block.condition} {labels[block.target]}")
            elif blocks[position + 1 : position + 2] != [block.target]:
                out.add(f"b {labels[block.target]}")
        for label, (lines, origin) in self._stubs.items():
            out.at = origin
            out.label(label)
            out.add(*lines)

    def _placed(self, p: Placed, flags_needed: bool) -> None:
        out = self.listing
        out.at = p.at
        if p.op in LOADS or p.op in STORES:
            text = self._access(p)
        elif p.op == "address":
            out.add_constant(NAMES[p.outs[0]], "sp", self._frame.offset(p.base) + (p.imm or 0))
            return
        elif p.op == "reserve":
            self._reserve(p)
            return
        elif p.op == "check":
            text = f"b{p.suffix} {self._failure(p)}"
        elif p.op == "call":
            text = f"bl {p.suffix}"
        else:
            text = computation(p, flags_needed)
        if not p.defines:
            out.lines.append(Line(text, p.at, p.clear, p.data[0].label if p.data else None))
            return
        values = tuple(virtual.value for virtual in p.data)
        revealed = tuple(NAMES[r] for r, v in zip(p.outs, p.data, strict=True) if v.revealed)
        label = p.data[0].label if p.data else None
        out.lines.append(Line(text, p.at, p.clear, label, values, revealed))

    def _access(self, p: Placed) -> str:
        datum, base, *index = (*p.outs, *p.ins)
        head = f"{p.op} {NAMES[datum]}"
        if index:
            return f"{head}, [{NAMES[base]}, {NAMES[index[0]]}{p.suffix and ', '}{p.suffix}]"
        if p.step:
            return f"{head}, [{NAMES[base]}], #{p.step}"
        offset = self._frame.offset(p.base) + (p.imm or 0)
        if offset > MAX_OFFSET:
            assert base == SP
            self.listing.add_constant(NAMES[SCRATCH], "sp", offset & ~MAX_OFFSET)
            base, offset = SCRATCH, offset & MAX_OFFSET
        return f"{head}, [{NAMES[base]}, #{offset}]" if offset else f"{head}, [{NAMES[base]}]"

    def _failure(self, p: Placed) -> str:
        status = p.imm or 0
        label = self.listing.name(f"fail{-status}")
        context = f"ldr r11, [sp, #{self._frame.slots[self._context]}]"
        self._stubs.setdefault(label, ([context, f"mvn r0, #{~status & MASK}", f"b {FAIL}"], p.at))
        return label

    def _reserve(self, p: Placed) -> None:
        out, pool = self.listing, self._shared.runtime.pools[p.pool]
        again, slow = (out.name(f"{word}{len(self._stubs)}") for word in ("again", "refill"))
        self._stubs[slow] = ([f"bl {pool.shim}", f"b {again}"], p.at)
        *large, last = pieces(p.imm or 0)
        out.label(again)
        left, start = (f"[r11, #{WORD * (pool.words + field)}]" for field in (LEFT, START))
        out.add(f"ldr r12, {left}", *(f"sub r12, r12, #{piece}" for piece in large))
        out.add(f"subs r12, r12, #{last}", f"bmi {slow}", f"str r12, {left}")
        out.add(*([f"ldr lr, {start}", "add lr, lr, r12"] if p.pool else ["add lr, r12, r11"]))


def computation(p: Placed, flags_needed: bool) -> str:
    op, operands = p.op, [NAMES[register] for register in (*p.outs, *p.ins)]
    if p.imm == 0 and op + p.suffix in _EXTENSIONS:
        return f"{_EXTENSIONS[op + p.suffix]} {', '.join(operands)}"
    if p.imm is not None:
        operands.append(f"#{p.imm}" if p.imm <= MAX_OFFSET else f"#{p.imm:#x}")
    if p.suffix:
        operands.append(p.suffix)
    if not flags_needed and _short_with_flags(p):
        op += "s"
    return f"{op} {', '.join(operands)}"


def _shortcuts(blocks: list[Block]) -> set[Block]:
    """Redirects branches past the arms that only jump, and returns those arms."""
    skipped: set[Block] = set()

    def only_jumps(arm: Block) -> bool:
        return arm.end is End.GOTO and not arm.code

    for position, block in enumerate(blocks):
        if block.end is not End.BRANCH or block.target is None:
            continue
        following, other = blocks[position + 1], block.target
        beside = only_jumps(following) and blocks[position + 2] is other
        if beside and not (only_jumps(other) and following.target is blocks[position + 3]):
            block.condition, block.target = OPPOSITE[block.condition], following.target
            skipped.add(following)
        elif only_jumps(other):
            block.target = other.target
            skipped.add(other)
    return skipped
