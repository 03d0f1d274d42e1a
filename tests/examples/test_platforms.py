"""The assembly on a real toolchain and a booted core: guards, veneers, interrupts, debuggers."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from tests.support.commands import maskc, save

BOARD = Path(__file__).parents[2] / "examples" / "firmware" / "board"
TOOLS = ("clang", "ld.lld", "arm-none-eabi-gcc", "qemu-system-arm", "gdb-multiarch")
pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {TOOLS}")

SPEC = """const TABLE: [u32; 4] = [3, 5, 7, 9];
fn inner(x: u32, y: u32) -> u32 {
    return x + y;
}
export fn f(x: secret u32, n: public u8) -> secret u32 {
    var y = x;
    for i in 0..n {
        y = inner(y, x) ^ TABLE[i & 3];
    }
    return inner(y, y & x);
}
"""
MAIN = """#include "board.h"
#include "s.h"
static int faults;
static int fill(void *context, uint32_t *words, size_t count)
{
    uint32_t masked;
    __asm__ volatile("mrs %0, primask" : "=r"(masked));
    faults += masked;
    while (count--)
        *words++ = *(uint32_t *)context += 0x9e3779b9;
    return 0;
}
int main(void)
{
    uint32_t state = 0, x[2] = {7, 7 ^ 5}, y[2];
    maskc_rng rng = {fill, &state};
    *(volatile uint32_t *)0xe000ed14 |= 8; /* trap on an unaligned access */
    faults += masked_s_f(y, x, 2, &rng) || (y[0] ^ y[1]) != 12;
    fill(&state, y, 0);
    board_print(faults ? "FAILED\\n" : "ok\\n");
    return faults;
}
"""
GCC = ["arm-none-eabi-gcc", "-mthumb", "-mcpu=cortex-m4"]
CLANG = ["clang", "--target=thumbv7em-none-eabi", "-mcpu=cortex-m4", "-fuse-ld=lld"]
QEMU = "qemu-system-arm -M mps2-an386 -display none -semihosting -kernel f.elf"


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout + done.stderr


def compiled(folder, *flags):
    spec = save(folder / "s.mask", SPEC)
    assert maskc("compile", spec, "--target", "m4", "--out", folder, *flags).status == 0
    return spec


def link(folder, compiler, script=BOARD / "mps2.ld"):
    sources = [save(folder / "main.c", MAIN), BOARD / "startup.c", "s.S"]
    flags = ["-O2", "-g", "-ffreestanding", "-nostdlib", f"-I{BOARD}", "-T", script]
    assert run(folder, *compiler, *flags, *sources, "-o", "f.elf") == (0, "")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([*GCC, "-mcpu=cortex-m3"], "Check -mcpu"),
        ([*GCC, "-mbig-endian"], "Check -mcpu"),
        ([*GCC, "-fPIC"], "position-independent"),
        ([*CLANG, "-fropi"], "position-independent"),
        ([*CLANG, "-frwpi"], "r9"),
    ],
)
def test_a_build_that_would_be_wrong_stops(tmp_path, command, message):
    compiled(tmp_path)
    status, text = run(tmp_path, *command, "-c", "s.S")
    assert status and message in text


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_the_code_may_be_execute_only(tmp_path, compiler):
    compiled(tmp_path)
    assert run(tmp_path, *compiler, "-c", "s.S")[0] == 0
    with (tmp_path / "s.o").open("rb") as file:
        code = [s for s in ELFFile(file).iter_sections() if s["sh_flags"] & 4 and s["sh_size"]]
    assert code and all(section["sh_flags"] & 0x20000000 for section in code)


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_far_calls_go_through_veneers(tmp_path, compiler):
    """Half of the functions run from RAM. Interrupts are on whenever other code runs."""
    spec = compiled(tmp_path, "--mask-interrupts")
    far = ".far : { *(.text.f0.* .text.maskc_pool* .text.maskc_fill .text.maskc_wipe) } > RAM\n"
    script = (BOARD / "mps2.ld").read_text().replace("    .text :", f"{far}.text :")
    link(tmp_path, [*compiler, "-Wl,-z,max-page-size=4"], save(tmp_path / "far.ld", script))
    assert run(tmp_path, *QEMU.split()) == (0, "ok\n")
    flags = ("--target", "m4", "--mask-interrupts", "--elf", tmp_path / "f.elf")
    assert maskc("verify", spec, *flags).status == 0


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_a_debugger_finds_the_spec_and_the_caller(tmp_path, compiler):
    compiled(tmp_path)
    assert str(tmp_path) not in (tmp_path / "s.S").read_text()
    link(tmp_path, compiler)
    steps = [f"target remote | {QEMU} -S -gdb stdio -serial none -monitor none"]
    steps += ["break fill", "continue", "backtrace", "delete", "break s.mask:3", "continue"]
    steps += ["backtrace", "kill"]
    _, text = run(tmp_path, "gdb-multiarch", "-batch", *(f"-ex={step}" for step in steps), "f.elf")
    in_fill, in_spec = text.split("\n#0 ")[1:]
    assert "masked_s_f" in in_fill and "in main" in in_fill
    assert "s.mask:3" in in_spec.split("\n")[0] and "in main" in in_spec
    address = re.search(r"Breakpoint 2 at (0x\w+)", text)[1]
    assert "s.mask:3" in run(tmp_path, "arm-none-eabi-addr2line", "-e", "f.elf", address)[1]
