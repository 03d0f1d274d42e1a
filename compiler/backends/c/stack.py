"""An estimate from above of the stack that an optimising C compiler gives each export."""

from collections import Counter

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import storage_bytes

_FRAME = 256
"""Saved registers, outgoing arguments and alignment."""
_ENTRY = 2048
"""The wrapper, a refill, and the gap and margin of the wipe."""
_SLOTS_A_VALUE = 3
"""Compilers share spill slots imperfectly, and keep addresses and constants besides."""


def stack_estimates(program: ir.Program) -> dict[str, int]:
    depth: dict[ir.Function, int] = {}
    for function in walk.functions(program):
        statements = list(walk.statements(function.body))
        buffers = (s.buffer for s in statements if isinstance(s, ir.Declare))
        callees = {s.function for s in statements if isinstance(s, ir.Call)}
        below = [depth[callee] for callee in callees]
        depth[function] = (
            _FRAME
            + sum(_aligned((b.length or 0) * storage_bytes(b.type)) for b in buffers)
            + _SLOTS_A_VALUE * (8 * len(function.params) + _peak_live_bytes(function.body))
            + max(below, default=0)
        )
    return {
        export.name: _aligned(_ENTRY + depth[export.function] + sum(export.pools.values()))
        for export in program.exports
    }


def _aligned(size: int) -> int:
    return size + -size % 32


def _peak_live_bytes(block: ir.Block) -> int:
    """A value that a nested block uses is live throughout that block."""
    last_use = {
        value: position
        for position, statement in enumerate(block)
        for inner in walk.statements([statement])
        for value in walk.used(inner)
    }
    freed: Counter[int] = Counter()
    live = peak = 0
    for position, statement in enumerate(block):
        for value in walk.defined(statement):
            size = max(8, value.type.width // 8)
            live += size
            freed[last_use.get(value, position)] += size
        peak = max(peak, live + max(map(_peak_live_bytes, walk.children(statement)), default=0))
        live -= freed[position]
    return peak
