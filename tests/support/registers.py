"""Finds the registers that depend on two shares, in what a real C compiler emits."""

import random
import subprocess
from io import BytesIO

import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm64_const as a64
from unicorn import x86_const as x86

_DATA, _STACK, _STOP = 0x1000_0000, 0x2000_0000, 0x3000_0000
_X86 = [
    getattr(x86, f"UC_X86_REG_{name}")
    for name in (
        *("RAX", "RBX", "RCX", "RDX", "RSI", "RDI", "RBP"),
        *(f"R{n}" for n in range(8, 16)),
        *(f"XMM{n}" for n in range(16)),
    )
]
_A64 = [getattr(a64, f"UC_ARM64_REG_{bank}{n}") for bank in "XQ" for n in range(31)]
_SUPPORT = """
void *memset(void *to, int byte, size_t size)
{
    volatile char *at = to;
    for (; size >= 8; size -= 8, at += 8)
        *(volatile maskc_any_u64 *)at = (uint8_t)byte * 0x0101010101010101u;
    while (size--)
        *at++ = byte;
    return to;
}

static int fill(void *context, uint32_t *words, size_t count)
{
    while (count--)
        *(volatile uint32_t *)words++ = 0x9e3779b9u * count;
    return 0;
}

void start(void)
{
    maskc_rng rng = {fill, 0};
    void *secret = (void *)0x10000000;
"""
_SCRATCH = ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11")
_MARKED = "state->low = here;"
_DIRTYING = "".join(
    f'\n#ifdef __x86_64__\n__asm__ volatile("mov {_DATA + 12}, %%{r}" : : : "{r}");\n#endif\n'
    for r in _SCRATCH
)
"""Whatever ran before may have left share 1 in each scratch register. Here it always has."""


def linked(folder, files, cc, call):
    """`call` is C statements, in which `secret` points at share 0, and share 1 follows."""
    (stem,) = (name[:-2] for name in files if name.endswith(".c") and name != "maskc.c")
    main = f'#include "{stem}.h"\n#include "maskc_internal.h"\n{_SUPPORT}{call}\n}}\n'
    for name, text in {**files, "main.c": main}.items():
        (folder / name).write_text(text.replace(_MARKED, _MARKED + _DIRTYING))
    flags = ["-static", "-nostdlib", "-fno-pic", "-fno-stack-protector", "-Wl,--entry=start"]
    flags += ["-ffreestanding"]
    subprocess.run([*cc.split(), *flags, "main.c", f"{stem}.c"], cwd=folder, check=True)
    return ELFFile(BytesIO((folder / "a.out").read_bytes()))


def _trace(elf, data):
    on_x86 = elf.get_machine_arch() == "x64"
    if on_x86:
        cpu, registers = unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64), _X86
    else:
        cpu, registers = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM), _A64
    for start, size in ((0, 1 << 23), (_DATA, 1 << 12), (_STACK, 1 << 16), (_STOP, 1 << 12)):
        cpu.mem_map(start, size)
    for segment in elf.iter_segments("PT_LOAD"):
        cpu.mem_write(segment["p_vaddr"], segment.data())
    cpu.mem_write(_DATA, data)
    if on_x86:
        cpu.reg_write(x86.UC_X86_REG_RSP, _STACK + 0xFFF8)
        cpu.mem_write(_STACK + 0xFFF8, _STOP.to_bytes(8, "little"))
    else:
        cpu.reg_write(a64.UC_ARM64_REG_SP, _STACK + 0xFFF0)
        cpu.reg_write(a64.UC_ARM64_REG_LR, _STOP)
    steps = []

    def record(cpu, address, size, _):
        steps.append((address, cpu.reg_read_batch(registers)))

    cpu.hook_add(unicorn.UC_HOOK_CODE, record)
    cpu.emu_start(elf["e_entry"], _STOP)
    return steps


def mixing(elf, size):
    """The addresses at which some register changes with either share, of `size` bytes each."""
    a, b, other_a, other_b = (random.Random(seed).randbytes(size) for seed in range(4))
    traces = [_trace(elf, data) for data in (a + b, other_a + b, a + other_b)]
    assert traces[0] != traces[1], "the secret was never read"
    return {
        address
        for (address, base), (_, first), (_, second) in zip(*traces, strict=True)
        if any(x != y and x != z for x, y, z in zip(base, first, second, strict=True))
    }
