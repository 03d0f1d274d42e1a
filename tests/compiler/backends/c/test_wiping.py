"""What a call leaves on the stack does not depend on its secrets."""

import ctypes
import random
import sys

import pytest

from maskc.compiler import backends
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Kind
from maskc.compiler.options import Options
from maskc.verify.execution import marshal
from maskc.verify.execution.emulated import EmulatedRunner
from maskc.verify.execution.runner import Fill, entries
from maskc.verify.execution.toolchain import Library, Toolchain
from tests.support.c_programs import U32, compilers, random_program

ON_OWN_STACK = """
#include <string.h>
#include <ucontext.h>
#include "random.h"
static ucontext_t caller, callee;
static uint64_t data[4][48];
static int failing, calls;
uint8_t stack[1 << 16];

static int fill(void *context, uint32_t *words, size_t count)
{
    memcpy(words, context, 4 * count);
    return calls++ == failing;
}

static void run(void)
{
    maskc_rng rng = {fill, data};
    masked_random_f0((void *)data[0], (void *)data[1], (void *)data[2], data[3], 1, 2, &rng);
}

void call(const void *secrets, int fail_at)
{
    memcpy(data, secrets, sizeof data);
    memset(stack, 0, sizeof stack);
    failing = fail_at, calls = 0;
    getcontext(&callee);
    callee.uc_stack.ss_sp = stack, callee.uc_stack.ss_size = sizeof stack;
    callee.uc_link = &caller;
    makecontext(&callee, run, 0);
    swapcontext(&caller, &callee);
}
"""


def spilling_program():
    """It spills, calls, and refills its pool while secrets are live."""
    program = random_program(3, exports=1, size=120)
    (export,) = program.exports
    body, export.pools = export.function.body, {0: 64}
    for function in walk.functions(program):
        for block in walk.blocks(function.body):
            block[:] = [s for s in block if not isinstance(s, ir.Check)]
    for position in (len(body) // 2, len(body) // 4):
        reserve, value = ir.Reserve(0, 64), ir.Value(U32, Kind.SECRET)
        store = ir.Store(ir.Place(export.function.params[2], 1), value)
        body[position:position] = [reserve, ir.Draw(value, reserve, 8, 4), store]
    return program


def residues(cc, arm, removed=""):
    """Pairs of stacks after calls with different secrets: one succeeds, and one fails midway."""
    program = spilling_program()
    output = backends.emit(program, Options())
    files = {name: text.replace(removed, "") for name, text in output.files.items()}
    generator, toolchain = random.Random(0), Toolchain.find(cc)
    if arm:
        runner = EmulatedRunner(files, entries(program, output.symbols), 2, toolchain)

        def call(fail_at):
            secrets = [marshal.sample(p, generator) for p in runner.entry("f0").parameters[:4]]
            runner.call("f0", *secrets, 1, 2, fill=Fill(fail_at))
            return runner.residue
    else:
        if sys.platform != "linux":
            pytest.skip("needs makecontext")
        build = Library({**files, "caller.c": ON_OWN_STACK}, toolchain)
        library = ctypes.CDLL(str(build.path))

        def call(fail_at):
            library.call(generator.randbytes(4 * 48 * 8), fail_at)
            return bytes((ctypes.c_char * (1 << 16)).in_dll(library, "stack"))

    return [(call(fail_at), call(fail_at)) for fail_at in (-1, 1)]


@compilers(
    ("gcc -O2", False),
    ("arm-none-eabi-gcc -O2", True),
    slow=[
        (None, True),
        ("gcc -O0", False),
        ("gcc -O3 -flto", False),
        ("clang -Os", False),
        ("clang -O3", False),
        ("clang -O0", True),
        ("clang -Os -flto", True),
        ("arm-none-eabi-gcc -O0", True),
        ("arm-none-eabi-gcc -Os -flto", True),
    ],
)
def test_nothing_secret_stays_on_the_stack(cc, arm):
    for first, second in residues(cc, arm):
        assert first == second


@compilers(("gcc -O2", False), ("arm-none-eabi-gcc -O2", True))
@pytest.mark.parametrize(
    "removed",
    ["maskc_wipe_stack((state)->low);", "maskc_wipe(random_words, sizeof random_words);"],
)
def test_a_missing_wipe_shows(cc, arm, removed):
    for first, second in residues(cc, arm, removed):
        assert first != second
