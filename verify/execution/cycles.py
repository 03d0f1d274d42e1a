"""The Cortex-M4 cycle model: zero wait states, no IT folding, no address or fetch stalls.

The load and store rules follow the Cortex-M3 Technical Reference Manual (Arm DDI 0337I).
An instruction that an IT block skips is charged in full.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import capstone
from capstone import arm

TAKEN_BRANCH = 2
SINGLE_LOAD = 2
PIPELINED_LOAD = 1
"""Directly after a single load whose result is not part of this one's address."""


def _ids(names: str) -> list[int]:
    return [getattr(arm, f"ARM_INS_{name}") for name in names.upper().split()]


_SINGLE_LOADS = frozenset(_ids("ldr ldrb ldrh ldrsb ldrsh vldr"))
_FIXED = {
    **dict.fromkeys(_ids("ldrd strd"), 3),
    **dict.fromkeys(_ids("tbb tbh"), 2),
    **dict.fromkeys(_ids("udiv sdiv"), 12),
}
_LISTS = {
    **dict.fromkeys(_ids("push pop vpush vpop"), 0),
    **dict.fromkeys(_ids("ldm ldmdb stm stmdb vldmia vldmdb vstmia vstmdb"), 1),
}
"""These cost 1 + words. The number says at which operand the register list starts."""
_BRANCHES = frozenset(_ids("b bl bx blx"))

Span = tuple[int, int]
"""The address and size of a run of instructions that is entered at its start only."""


@dataclass(frozen=True, slots=True)
class _Timing:
    address: int
    cycles: int
    loads: int | None = None
    """The register that a single load writes."""
    address_registers: tuple[int, ...] = ()
    always_branches: bool = False

    def after(self, previous: "_Timing | None") -> int:
        if previous is None or previous.loads is None or self.loads is None:
            return self.cycles
        return self.cycles if previous.loads in self.address_registers else PIPELINED_LOAD


def _words(operand: Any) -> int:
    return 2 if arm.ARM_REG_D0 <= operand.reg <= arm.ARM_REG_D31 else 1


def _timing(instruction: Any) -> _Timing:
    address, kind = instruction.address, instruction.id
    if kind in _SINGLE_LOADS or kind in _LISTS or kind == arm.ARM_INS_VMOV:
        operands = instruction.operands
        if kind in _LISTS:
            return _Timing(address, 1 + sum(map(_words, operands[_LISTS[kind] :])))
        if kind == arm.ARM_INS_VMOV:
            return _Timing(address, 2 if len(operands) > 2 else 1)
        if _words(operands[0]) == 2:
            return _Timing(address, _FIXED[arm.ARM_INS_LDRD])
        memory = operands[1].mem
        return _Timing(address, SINGLE_LOAD, operands[0].reg, (memory.base, memory.index))
    always = kind in _BRANCHES and instruction.cc == arm.ARM_CC_AL
    return _Timing(address, _FIXED.get(kind, 1), always_branches=always)


class CycleModel:
    """`read(address, size)` gives code bytes."""

    def __init__(self, read: Callable[[int, int], bytes]) -> None:
        self._read = read
        self._decoder = capstone.Cs(
            capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS
        )
        self._decoder.detail = True
        self._decoded: dict[Span, list[_Timing]] = {}

    def _timings(self, span: Span) -> list[_Timing]:
        if span not in self._decoded:
            decoded = list(self._decoder.disasm(self._read(*span), span[0]))
            if sum(instruction.size for instruction in decoded) != span[1]:
                raise ValueError(f"cannot decode the code at {span[0]:#x}")
            self._decoded[span] = [_timing(instruction) for instruction in decoded]
        return self._decoded[span]

    def profile(self, edges: Mapping[tuple[Span | None, Span | None], int]) -> dict[int, int]:
        """Cycles by address, from how often each span followed another. None is foreign code."""
        cycles: Counter[int] = Counter()
        runs: Counter[Span] = Counter()
        for (source, target), count in edges.items():
            last = None
            if source is not None:
                last = self._timings(source)[-1]
                if target is None or target[0] != sum(source) or last.always_branches:
                    cycles[last.address] += TAKEN_BRANCH * count
                    last = None
            if target is not None:
                runs[target] += count
                cycles[target[0]] += self._timings(target)[0].after(last) * count
        for span, count in runs.items():
            for previous, timing in pairwise(self._timings(span)):
                cycles[timing.address] += timing.after(previous) * count
        return dict(sorted(cycles.items()))
