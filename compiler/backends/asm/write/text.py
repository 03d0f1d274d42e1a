"""Writes a finished function as assembly, and notes where each instruction came from."""

from dataclasses import replace

from maskc.compiler.backends.asm.allocate.frame import Frame
from maskc.compiler.backends.asm.code import (
    ACCESSES,
    MASK,
    OPPOSITE,
    READS_FLAGS,
    SETS_FLAGS,
    WORD,
    Block,
    End,
    Placed,
    Virtual,
)
from maskc.compiler.backends.asm.context import Shared
from maskc.compiler.backends.asm.write.listing import Listing
from maskc.compiler.ir.codemap import FAIL
from maskc.compiler.ir.runtime import LEFT, START

_READS_FLAGS = READS_FLAGS | {"check"}
_SETS_FLAGS = SETS_FLAGS | {"call", "reserve"}


def write(
    symbol: str, blocks: list[Block], frame: Frame, shared: Shared, context: Virtual
) -> tuple[Listing, dict[Block, int]]:
    """Also gives the index of each block's first instruction. The function is written again with
    longer branches until all of them reach."""
    skipped, forms = _shortcuts(blocks), dict[int, int]()
    while True:
        out = shared.listing(symbol, blocks[0].at)
        out.forms = forms
        starts = _Writer(out, frame, shared, context).function(blocks, skipped)
        if (forms := out.lengthened()) == out.forms:
            return out, starts
        frame.saves_lr |= max(forms.values()) > 1  # The third form is a call.


def _flags_needed(block: Block) -> list[bool]:
    """Whether the flags are live after each instruction."""
    needed, found = block.end in (End.BRANCH, End.REPEAT), []
    for placed in reversed(block.code):
        found.append(needed)
        needed = placed.op in _READS_FLAGS or (needed and placed.op not in _SETS_FLAGS)
    return found[::-1]


class _Writer:
    def __init__(self, out: Listing, frame: Frame, shared: Shared, context: Virtual) -> None:
        self._out, self._frame, self._shared, self._context = out, frame, shared, context
        self._core, self._names = out.core, out.isa.names
        self._stubs: dict[str, tuple[Placed, str]] = {}
        """For each label: a check or a Reserve, and where that goes on."""
        self._test: Placed | None = None

    def function(self, blocks: list[Block], skipped: set[Block]) -> dict[Block, int]:
        out, frame, starts, at = self._out, self._frame, {}, blocks[0].at
        labels = {block: out.name(str(number)) for number, block in enumerate(blocks)}
        saved = [self._core.link] * frame.saves_lr
        out.open_frame(saved, frame.size - WORD * len(saved))
        blocks = [block for block in blocks if block not in skipped]
        targets = {block.target for block in blocks}
        for position, block in enumerate(blocks):
            starts[block] = len(out.lines)
            if block in targets:
                out.label(labels[block])
            for placed, needed in zip(block.code, _flags_needed(block), strict=True):
                self._placed(placed, needed)
            out.at = block.target.at if block.target else at
            if block.target is None:
                out.unwind(".cfi_remember_state")
                out.close_frame(saved, frame.size - WORD * len(saved), returns=True)
                out.unwind(".cfi_restore_state")
            elif block.end is not End.GOTO:
                out.branch(block.condition, labels[block.target], self._test)
            elif blocks[position + 1 : position + 2] != [block.target]:
                out.branch("", labels[block.target])
        for label, (placed, again) in self._stubs.items():
            out.at = placed.at
            out.label(label)
            self._stub(placed, again)
        return starts

    def _placed(self, p: Placed, flags_needed: bool) -> None:
        out, names = self._out, self._names
        out.at = p.at
        if p.op == "address":
            out.add_constant(names[p.outs[0]], "sp", self._frame.offset(p.base) + (p.imm or 0))
        elif p.op == "table":
            out.table(names[p.outs[0]], p.suffix, p.imm or 0)
        elif p.op == "reserve":
            self._reserve(p)
        elif p.op == "test":
            self._test = p
        elif p.op == "check":
            label = out.name(f"fail{-(p.imm or 0)}")
            self._stubs.setdefault(label, (p, ""))
            out.branch(p.suffix, label, self._test)
        else:
            self._instruction(p, flags_needed)

    def _instruction(self, p: Placed, flags_needed: bool) -> None:
        out, names = self._out, self._names
        if p.op == "call":
            out.call(p.suffix)
        elif p.op in ACCESSES and len(p.outs + p.ins) == 2 and not p.step:
            datum, base = (names[register] for register in p.outs + p.ins)
            out.access(p.op, datum, base, self._frame.offset(p.base) + (p.imm or 0))
        else:
            out.compute(p, flags_needed)
        line = replace(out.lines[-1], clear=p.clear, label=p.data[0].label if p.data else None)
        if p.defines:
            revealed = tuple(names[r] for r, v in zip(p.outs, p.data, strict=True) if v.revealed)
            line = replace(line, values=tuple(v.value for v in p.data), revealed=revealed)
        out.lines[-1] = line

    def _reserve(self, p: Placed) -> None:
        out, isa, pool = self._out, self._out.isa, self._shared.runtime.pools[p.pool]
        again, slow = (out.name(f"{word}{len(self._stubs)}") for word in ("again", "refill"))
        self._stubs[slow] = p, again
        out.label(again)
        out.take(WORD * (pool.words + LEFT), p.imm or 0, slow)
        if p.pool:
            start = WORD * (pool.words + START)
            out.access("ldr", self._names[isa.pointer], self._core.context, start)
        terms = (isa.pointer, isa.scratch) if p.pool else (isa.scratch, isa.context)
        out.compute(Placed("add", (isa.pointer,), terms))

    def _stub(self, p: Placed, again: str) -> None:
        out = self._out
        out.idle()
        if again:
            out.call(self._shared.runtime.pools[p.pool].shim)
            out.branch("", again)
            return
        out.access("ldr", self._core.context, "sp", self._frame.slots[self._context])
        for placed in out.isa.constant(0, (p.imm or 0) & MASK):
            out.idle()
            out.compute(placed)
        out.leave(FAIL)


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
