"""Compiles one function: the backend's passes, in order."""

from dataclasses import dataclass

from maskc.compiler.backends.m4asm.allocate import allocate, insert_spills
from maskc.compiler.backends.m4asm.buffers import place_locals
from maskc.compiler.backends.m4asm.code import MAX_OFFSET, SCRATCH, Block, Virtual
from maskc.compiler.backends.m4asm.combine import combine
from maskc.compiler.backends.m4asm.context import Shared
from maskc.compiler.backends.m4asm.control import lower
from maskc.compiler.backends.m4asm.frame import Frame, lay_out
from maskc.compiler.backends.m4asm.harden import harden
from maskc.compiler.backends.m4asm.listing import Listing
from maskc.compiler.backends.m4asm.liveness import Liveness, analyse
from maskc.compiler.backends.m4asm.polish import polish
from maskc.compiler.backends.m4asm.prune import prune
from maskc.compiler.backends.m4asm.schedule import schedule
from maskc.compiler.backends.m4asm.text import Writer
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.codemap import FunctionMap, Home, Join, Point
from maskc.compiler.ir.resources import REGISTERS
from maskc.compiler.ir.source import InputError

SPILL_ROOM = 1536
"""Bytes that are first assumed to be enough for the frame below its buffers."""
MAX_INSTRUCTIONS = 250_000
"""A conditional branch reaches one megabyte."""


@dataclass(frozen=True, slots=True)
class Compiled:
    listing: Listing
    map: FunctionMap


def compile_function(function: ir.Function, shared: Shared) -> Compiled:
    """Starts again, with fewer assumptions, if the frame turns out too deep for its offsets."""
    hardened, symbol = shared.options.hardened, shared.symbols[function]
    local = place_locals(function, shared.options)
    reach, scratch = MAX_OFFSET - SPILL_ROOM, shared.latches
    while True:
        lowered = lower(function, shared, local, reach)
        blocks = lowered.blocks
        prune(lowered)
        combine(blocks, lowered.constant)
        schedule(blocks)
        live = analyse(blocks)
        allocate(
            blocks, live, tuple(r for r in range(len(REGISTERS)) if not scratch or r != SCRATCH)
        )
        checks = any(i.op == "check" for block in blocks for i in block.body)
        lowered.context.spilled |= checks
        insert_spills(blocks)
        for block in blocks:
            polish(block)
        frame = lay_out(blocks, local, [lowered.context] if checks else [], hardened)
        if scratch or frame.buffers + min(reach, local.size) <= MAX_OFFSET:
            break
        reach = MAX_OFFSET - frame.buffers - SPILL_ROOM // 8
        scratch = reach < 0
    if hardened:
        harden(blocks, frame, shared.latches)
    writer = Writer(symbol, frame, shared, lowered.context)
    writer.function(blocks)
    if len(writer.listing.lines) > MAX_INSTRUCTIONS:
        message = f"`{function.name}` needs more than {MAX_INSTRUCTIONS} Cortex-M4 instructions"
        raise InputError(message, function.at, "keep its loops rolled, or split it into functions")
    buffers = {buffer: frame.buffers + offset for buffer, offset in local.offsets.items()}
    joins = _joins(blocks, live, frame, writer.starts)
    lines, promoted = writer.listing.lines, frozenset(local.promoted)
    return Compiled(
        writer.listing, FunctionMap(symbol, lines, frame.size, buffers, promoted, joins)
    )


def _joins(
    blocks: list[Block], live: Liveness, frame: Frame, starts: dict[Block, int]
) -> dict[tuple[ir.Statement, Point], Join]:
    order = {block: number for number, block in enumerate(blocks)}

    def homes(block: Block, virtual: Virtual) -> list[Home]:
        if virtual in block.entry and virtual in block.params:
            return [REGISTERS[block.entry[virtual]]]
        found: list[Home] = [REGISTERS[block.entry[virtual]]] if virtual in block.entry else []
        if virtual in frame.slots:
            first, last = frame.spans[virtual]
            if order[first] < order[block] <= order[last]:
                found.append(frame.slots[virtual])
        return found

    joins = {}
    for block in blocks:
        if block.point:
            others = dict.fromkeys([*live.entry[block], *frame.pinned])
            kept = [h for v in others if v not in block.params for h in homes(block, v)]
            params = [(home, v) for v in block.params for home in homes(block, v)]
            cells = [(home, *block.cells[v]) for home, v in params if v in block.cells]
            steps = [(home, block.steps[v]) for home, v in params if v in block.steps]
            joins[block.point] = Join(starts[block], tuple(kept), tuple(cells), tuple(steps))
    return joins
