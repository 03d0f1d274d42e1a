"""An estimate from above of the stack that an optimising C compiler gives each export."""

from maskc.compiler.backends.c import lifetimes
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import storage_bytes

_FRAME = 256
"""Saved registers, outgoing arguments and alignment."""
_ENTRY = 2560
"""The wrapper, a refill, and the gap and margin of the wipe."""
_SLOTS_A_VALUE = 3
"""Compilers share spill slots imperfectly, and keep addresses and constants besides."""
_BYTES_A_STATEMENT = 4
"""GCC on 32-bit Arm reuses few slots for 64-bit values, so its frames grow with the code."""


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
            + _SLOTS_A_VALUE
            * (8 * len(function.params) + lifetimes.peak(function.body, _spill_size))
            + _BYTES_A_STATEMENT * len(statements)
            + max(below, default=0)
        )
    return {
        export.name: _aligned(_ENTRY + depth[export.function] + sum(export.pools.values()))
        for export in program.exports
    }


def _aligned(size: int) -> int:
    return size + -size % 32


def _spill_size(value: ir.Value) -> int:
    return max(8, value.type.width // 8)
