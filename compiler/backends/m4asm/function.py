"""Compiles one function: the backend's passes, in order."""

from dataclasses import dataclass

from maskc.compiler.backends.m4asm.allocate import allocate, insert_spills
from maskc.compiler.backends.m4asm.buffers import Locals, place_locals
from maskc.compiler.backends.m4asm.code import MAX_OFFSET, SCRATCH, Block, Virtual
from maskc.compiler.backends.m4asm.combine import combine
from maskc.compiler.backends.m4asm.context import Shared
from maskc.compiler.backends.m4asm.control import Lowered, lower
from maskc.compiler.backends.m4asm.frame import Frame, lay_out
from maskc.compiler.backends.m4asm.harden import harden
from maskc.compiler.backends.m4asm.listing import Listing
from maskc.compiler.backends.m4asm.liveness import Liveness, analyse
from maskc.compiler.backends.m4asm.polish import polish
from maskc.compiler.backends.m4asm.prune import prune
from maskc.compiler.backends.m4asm.schedule import schedule
from maskc.compiler.backends.m4asm.text import Writer
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.codemap import FunctionMap, Home, Join, Point
from maskc.compiler.ir.resources import REGISTERS
from maskc.compiler.ir.source import InputError

_SLACK = 256
"""Bytes added to an estimate of the spill slots."""
MAX_INSTRUCTIONS = 250_000
"""A conditional branch reaches one megabyte."""


@dataclass(frozen=True, slots=True)
class Compiled:
    listing: Listing
    map: FunctionMap


def compile_function(function: ir.Function, shared: Shared) -> Compiled:
    local = place_locals(function, shared.options)
    lowered, live, frame = _fit(function, shared, local)
    blocks, symbol = lowered.blocks, shared.symbols[function]
    if shared.options.hardened:
        harden(blocks, frame, shared.latches)
    writer = Writer(symbol, frame, shared, lowered.context)
    writer.function(blocks)
    lines = writer.listing.lines
    if len(lines) > MAX_INSTRUCTIONS:
        message = f"`{function.name}` needs more than {MAX_INSTRUCTIONS} Cortex-M4 instructions"
        raise InputError(message, function.at, "keep its loops rolled, or split it into functions")
    buffers = {buffer: frame.buffers + offset for buffer, offset in local.offsets.items()}
    joins = _joins(blocks, live, frame, writer.starts)
    hints = FunctionMap(symbol, lines, frame.size, buffers, frozenset(local.promoted), joins)
    return Compiled(writer.listing, hints)


def _fit(function: ir.Function, shared: Shared, local: Locals) -> tuple[Lowered, Liveness, Frame]:
    """Guesses how much of the buffers an offset from sp will reach beyond the spill slots, and
    starts again if that was too much. If even slots are out of reach, a register is set aside."""
    size = sum(1 for _ in walk.statements(function.body))
    reach, scratch = max(MAX_OFFSET - 2 * _SLACK - size // 6, 2 * _SLACK), shared.latches
    while True:
        lowered = lower(function, shared, local, reach)
        live, frame = _allocate(lowered, local, shared.options.hardened, scratch)
        if scratch or frame.in_reach(lowered.blocks):
            return lowered, live, frame
        reach = min(reach, MAX_OFFSET - frame.buffers) - _SLACK
        scratch = reach < 0


def _allocate(
    lowered: Lowered, local: Locals, hardened: bool, scratch: bool
) -> tuple[Liveness, Frame]:
    blocks = lowered.blocks
    prune(lowered)
    combine(blocks, lowered.constant)
    schedule(blocks)
    live = analyse(blocks)
    allocate(blocks, live, tuple(r for r in range(len(REGISTERS)) if not scratch or r != SCRATCH))
    checks = any(i.op == "check" for block in blocks for i in block.body)
    lowered.context.spilled |= checks  # Where a failed check finds it.
    insert_spills(blocks)
    for block in blocks:
        polish(block)
    return live, lay_out(blocks, local, [lowered.context] if checks else [], hardened)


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
