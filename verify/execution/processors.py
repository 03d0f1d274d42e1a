"""Each core as unicorn has it, and what its C calling convention asks."""

from dataclasses import dataclass

import unicorn
from unicorn import arm_const as arm
from unicorn import riscv_const as riscv

from maskc.compiler.ir.targets import Core, Family


@dataclass(frozen=True)
class Processor:
    """Registers go by unicorn's numbers."""

    cpu: unicorn.Uc
    returns: bytes
    """The instruction that does."""
    arguments: list[int]
    preserved: list[int]
    lost: list[int]
    """By a C function, beside its result."""
    sp: int
    link: int
    pc: int


def processor(core: Core) -> Processor:
    if not core.thumb:
        x = [getattr(riscv, f"UC_RISCV_REG_X{i}") for i in range(32)]
        cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        kept, lost = x[3:5] + x[8:10] + x[18:28], x[5:8] + x[11:18] + x[28:]
        return Processor(
            cpu, b"\x67\x80\0\0", x[10:18], kept, lost, x[2], x[1], riscv.UC_RISCV_REG_PC
        )
    r = [getattr(arm, f"UC_ARM_REG_R{i}") for i in range(13)]
    s = [getattr(arm, f"UC_ARM_REG_S{i}") for i in range(32 * core.dsp)]
    cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    model = "M0" if core.family is Family.THUMB1 else "M4" if core.dsp else "M3"
    cpu.ctl_set_cpu_model(getattr(arm, f"UC_CPU_ARM_CORTEX_{model}"))
    kept, lost = r[4:12] + s[16:], [*r[1:4], r[12], *s[:16]]
    return Processor(
        cpu, b"\x70\x47", r[:4], kept, lost, arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR, arm.UC_ARM_REG_PC
    )
