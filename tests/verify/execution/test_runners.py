import random

import pytest

from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Residue, Status, Word
from maskc.verify.execution import marshal
from maskc.verify.execution.emulated import EmulatedRunner, Fault
from maskc.verify.execution.native import NativeRunner
from maskc.verify.execution.runner import Entry, Fill
from maskc.verify.execution.toolchain import Toolchain


def argument(name, access, scalar, kind, shape=(), signed=False, unsized=False):
    return Argument(name, access, (Field((), scalar, signed, shape, kind, unsized),))


HANDWRITTEN = """
#include <stddef.h>
#include <stdint.h>
typedef struct { int (*fill)(void *, uint32_t *, size_t); void *context; } rng;
int mix(uint32_t *out, uint64_t k, const uint32_t *x, const uint8_t *m, size_t n, uint8_t s, rng *g)
{
    uint32_t r, sum = (uint32_t)(k >> 32) + s;
    if (g->fill(g->context, &r, 1)) return -1;
    while (n--) sum += m[n];
    out[0] = x[0] ^ r ^ sum;
    out[1] = x[1] ^ r;
    return 0;
}
"""
MIX = Entry(
    "mix",
    "mix",
    (
        argument("out", Access.OUT, Word(32), Kind.BOOLEAN),
        argument("k", Access.IN, Word(64), Kind.PUBLIC),
        argument("x", Access.IN, Word(32), Kind.BOOLEAN),
        argument("m", Access.IN, Word(8), Kind.PUBLIC, unsized=True),
        argument("s", Access.IN, Word(8), Kind.PUBLIC, signed=True),
    ),
)


@pytest.mark.parametrize("kind", [NativeRunner, EmulatedRunner])
def test_calling_convention(kind):
    runner = kind({"mix.c": HANDWRITTEN}, [MIX], 2)
    outcome = runner.call("mix", 7 << 32, 0x1000, b"\1\2\3", -1)
    assert (outcome.value, outcome.random_bytes, outcome.fills) == (0x1000 ^ 268, 4, 1)
    assert runner.call("mix", 0, 5, b"", 0, alias={"out": "x"})["x"] == 5
    assert runner.call("mix", 0, 5, b"", 0, fill=Fill(fail_at=0)).status is Status.RNG
    fixed = runner.call("mix", 0, marshal.Shares([1, 2]), b"", 0, fill=Fill(source=bytes))
    assert fixed.raw["out"].data == bytes([1, 0, 0, 0, 2, 0, 0, 0])


def assembled(body):
    text = f".syntax unified\n.thumb\n.fpu fpv4-sp-d16\n.global f\n.thumb_func\nf:\n{body}\nbx lr\n"
    entry = Entry("f", "f", (argument("x", Access.INOUT, Word(32), Kind.PUBLIC, (4,)),))
    return EmulatedRunner({"f.S": text.replace("bx lr\n", "movs r0, #0\nbx lr\n")}, [entry], 1)


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("umull r2, r3, r1, r1; str r1, [r0]", 2),
        ("ldr r1, [r0]; ldrb r2, [r0, #4]; ldrh r3, [r0, #8]", 4),
        ("ldr r1, [r0]; ldr r2, [r0, r1]", 4),
        ("push {r4-r6}; pop {r4-r6}; ldm r0, {r1, r2}; ldrd r1, r2, [r0]", 14),
        ("vpush {d8}; vpop {s16-s17}; vmov s0, r0; vmov r1, r2, s0, s1", 9),
        ("movs r1, #3; 1: subs r1, #1; bne 1b", 11),
        ("cmp r0, r0; ite ne; ldrne r1, [r0]; moveq r1, #1; udiv r1, r1, r1", 17),
        ("b 1f; 1:", 3),
        (".rept 3000; ldr r1, [r0]; .endr", 3001),
        ("push {r4, lr}; ldm r1, {r3, r4}; mov r1, r0; mov r0, r4; movs r2, #1; blx r3;"
         "pop {r4, lr}", 15),
    ],
)  # fmt: skip
def test_cycle_model(body, cycles):
    assert assembled(body).call("f", [0] * 4).cycles == cycles + 4


def test_stack_and_code_size():
    runner = assembled("sub sp, #40; str r0, [sp]; add sp, #40")
    assert (runner.call("f", [0] * 4).stack, runner.code_size("f")) == (40, 10)


@pytest.mark.parametrize("body", ["movs r4, #0", "str r0, [r0, #16]", "movs r1, #0; ldr r1, [r1]"])
def test_misbehaviour_is_a_fault(body):
    with pytest.raises(Fault):
        assembled(body).call("f", [0] * 4)


def test_struct_round_trip():
    fields = (
        Field(("tag",), Word(3), True, (), Kind.PUBLIC),
        Field(("s", "wide"), Word(100), False, (2,), Kind.ARITH),
        Field(("poly",), Residue(3329), False, (2, 2), Kind.ARITH),
        Field(("empty",), Word(8), False, (2, 0), Kind.BOOLEAN),
    )
    key = Argument("key", Access.IN, fields, "Key")
    value = {"tag": -4, "s.wide": [1 << 99, 5], "poly": [[1, 2], [3, 3328]], "empty": [[], []]}
    data = marshal.encode(key, value, 3, random.Random(0))
    assert len(data) == 4 + 3 * 2 * 16 + 3 * 4 * 2
    assert marshal.decode(key, data, 3) == value


@pytest.mark.parametrize(("value", "message"), [([1], "takes 2 elements"), ([1, 256], "not fit")])
def test_bad_values(value, message):
    pair = argument("x", Access.IN, Word(8), Kind.BOOLEAN, (2,))
    with pytest.raises(InputError, match=message):
        marshal.encode(pair, value, 2, random.Random(0))


def test_missing_compiler():
    with pytest.raises(InputError, match="`no-such-cc` was not found"):
        Toolchain.find("no-such-cc -O2")
