"""Each core's cycle model: zero wait states, and no stalls for an address or a fetch.

The Cortex-M3 and M4 follow the former's Technical Reference Manual (Arm DDI 0337I), with no IT
folding: a skipped instruction is charged in full, and so is a product that may end early. The M0+
follows its own (Arm DDI 0484C), with the fast multiplier. RV32 is Ibex's "small" configuration.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import capstone
from capstone import arm

from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.targets import Core, Family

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
_WITHOUT_DSP = {
    **dict.fromkeys(_ids("mla mls"), 2),
    **dict.fromkeys(_ids("umull smull"), 5),
    **dict.fromkeys(_ids("umlal smlal"), 7),
}
_IN_THUMB1 = dict.fromkeys(_ids("ldr ldrb ldrh ldrsb ldrsh str strb strh bl"), 2) | dict.fromkeys(
    _ids("mrs msr"), 3
)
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
    taken: int = 2
    """More cycles, if it branches."""

    def after(self, previous: "_Timing | None") -> int:
        if previous is None or previous.loads is None or self.loads is None:
            return self.cycles
        return self.cycles if previous.loads in self.address_registers else PIPELINED_LOAD


def _words(operand: Any) -> int:
    return 2 if arm.ARM_REG_D0 <= operand.reg <= arm.ARM_REG_D31 else 1


def _thumb(code: bytes, address: int, core: Core) -> Iterator[tuple[int, _Timing]]:
    """With the size of each instruction."""
    decoder = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
    decoder.detail = True
    for instruction in decoder.disasm(code, address):
        kind = instruction.id
        always = kind in _BRANCHES and instruction.cc == arm.ARM_CC_AL
        if core.family is Family.THUMB2:
            cycles = _FIXED.get(kind, 1) if core.dsp else (_FIXED | _WITHOUT_DSP).get(kind, 1)
            timing = _transfer(instruction) or _Timing(
                instruction.address, cycles, always_branches=always
            )
        elif kind in _LISTS and (listed := _transfer(instruction)):
            timing = replace(listed, taken=1)
        else:
            timing = _Timing(instruction.address, _IN_THUMB1.get(kind, 1), None, (), always, 1)
        yield instruction.size, timing


def _riscv(code: bytes, address: int, core: Core) -> Iterator[tuple[int, _Timing]]:
    for offset in range(0, len(code), 4):
        word = int.from_bytes(code[offset : offset + 4], "little")
        opcode, jumps = word & 0x7F, word & 0x7F in (0x67, 0x6F)
        cycles = 2 if opcode in (0x03, 0x23) else 1
        if opcode == 0x33 and word >> 25 == 1:
            cycles = (3, 4, 4, 4, 37, 37, 37, 37)[word >> 12 & 7]
        if word & 3 == 3:
            yield 4, _Timing(address + offset, cycles, None, (), jumps, 1 if jumps else 2)


def _transfer(instruction: Any) -> _Timing | None:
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
    return None


class CycleModel:
    """`read(address, size)` gives code bytes."""

    def __init__(self, read: Callable[[int, int], bytes], core: Core) -> None:
        self._read, self._core = read, core
        self._decoded: dict[Span, list[_Timing]] = {}

    def _timings(self, span: Span) -> list[_Timing]:
        if span not in self._decoded:
            decode = _thumb if self._core.thumb else _riscv
            decoded = list(decode(self._read(*span), span[0], self._core))
            if sum(size for size, _ in decoded) != span[1]:
                raise InputError(
                    f"cannot decode the code at {span[0]:#x}",
                    hint="on RISC-V, compile without compressed instructions",
                )
            self._decoded[span] = [timing for _, timing in decoded]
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
                    cycles[last.address] += last.taken * count
                    last = None
            if target is not None:
                runs[target] += count
                cycles[target[0]] += self._timings(target)[0].after(last) * count
        for span, count in runs.items():
            for previous, timing in pairwise(self._timings(span)):
                cycles[timing.address] += timing.after(previous) * count
        return dict(sorted(cycles.items()))
