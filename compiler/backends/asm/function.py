"""Compiles one function: the backend's stages, in order."""

from dataclasses import dataclass

from maskc.compiler.backends.asm.allocate import Frame, Liveness, allocate
from maskc.compiler.backends.asm.context import Shared
from maskc.compiler.backends.asm.harden import NoFreeRegister, harden
from maskc.compiler.backends.asm.schedule import schedule
from maskc.compiler.backends.asm.select.buffers import Locals, place_locals
from maskc.compiler.backends.asm.select.control import Lowered, lower
from maskc.compiler.backends.asm.select.prune import prune
from maskc.compiler.backends.asm.write.hints import join_hints
from maskc.compiler.backends.asm.write.listing import Listing
from maskc.compiler.backends.asm.write.text import write
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.codemap import FunctionMap
from maskc.compiler.ir.source import InputError

MAX_INSTRUCTIONS = 250_000
"""A conditional branch reaches one megabyte."""


@dataclass(frozen=True, slots=True)
class Compiled:
    listing: Listing
    map: FunctionMap


def compile_function(function: ir.Function, shared: Shared) -> Compiled:
    """The frame's size is known only after allocation. So this guesses how much of the buffers an
    offset from sp will reach beyond the spill slots, and starts again if that was too much. If even
    slots are out of reach, or a clear finds no register to work with, one is set aside."""
    hardened, local = shared.options.hardened, place_locals(function, shared.options)
    isa = shared.isa
    slack, size = (isa.reach + 4) // 16, sum(1 for _ in walk.statements(function.body))
    reach, scratch = max(isa.reach - 2 * slack - size // 6, 2 * slack), not isa.rich
    while True:
        lowered = lower(function, shared, local, reach)
        prune(lowered)
        if shared.backend.combine:
            shared.backend.combine(lowered.blocks, lowered.constant, shared.places)
        schedule(lowered.blocks, shared.places)
        live, frame = allocate(lowered, local, shared.places, scratch, function.sealed)
        if reach >= 0 and not frame.in_reach(lowered.blocks):
            reach = min(reach, isa.reach - frame.buffers) - slack
            scratch |= reach < 0
            continue
        try:
            if hardened:
                harden(function, shared, lowered.blocks, frame, local)
        except NoFreeRegister:
            assert not scratch
            scratch = True
        else:
            return _write(function, shared, local, lowered, live, frame)


def _write(
    function: ir.Function,
    shared: Shared,
    local: Locals,
    lowered: Lowered,
    live: Liveness,
    frame: Frame,
) -> Compiled:
    symbol = shared.symbols[function]
    listing, starts = write(symbol, lowered.blocks, frame, shared, lowered.context)
    lines = listing.lines
    if len(lines) > MAX_INSTRUCTIONS:
        message = f"`{function.name}` needs more than {MAX_INSTRUCTIONS} instructions"
        raise InputError(message, function.at, "keep its loops rolled, or split it into functions")
    buffers = {buffer: frame.buffers + offset for buffer, offset in local.offsets.items()}
    joins = join_hints(lowered.blocks, live, frame, starts, shared.isa.core.registers)
    hints = FunctionMap(symbol, lines, frame.size, buffers, frozenset(local.promoted), joins)
    return Compiled(listing, hints)
