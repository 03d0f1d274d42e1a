"""Large frames and tables, long branches, and other people's toolchains."""

import random
import shutil

import pytest

from maskc.compiler.backends import assembly_of
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Private, Share
from maskc.compiler.options import Leakage
from maskc.verify.execution.toolchain import Firmware, Toolchain
from tests.support.machine_programs import (
    U32,
    Text,
    agrees,
    assemble,
    export_of,
    number,
    options,
    random_export,
    value,
)


def check(export, leakage=Leakage.TRANSITION, toolchain=None):
    assembly, runner = assemble([export], leakage, toolchain)
    agrees(export, assembly, runner, random.Random(0))
    return assembly


@pytest.mark.parametrize("live", [450, 1300])
def test_more_spills_than_an_offset_reaches(live):
    state, small = ir.Buffer("state", U32, 4, Kind.SECRET), ir.Buffer("small", U32, 600)
    counter, body = value(), Text()
    chain = [body.load(ir.Place(state), Share(0))]
    for i in range(live):
        label = [Share(0), Share(1), Private(i)][i % 3]
        chain.append(body.compute(Op.ADD, chain[-1], i + 1, label=label))
    body.store(ir.Place(small, 599), counter)
    body.block.append(ir.Reserve(0, 4))
    total = body.load(ir.Place(small, 599))
    for link in reversed(chain):
        total = body.compute(
            Op.MUL, body.compute(Op.OR, total, 1, label=Share(0)), link, label=Share(0)
        )
        total = body.compute(Op.XOR, total, link, label=Share(0))
    body.store(ir.Place(state), total)
    block = [ir.Declare(small), ir.For(counter, number(0), number(2), body.block)]
    assembly = check(export_of(ir.Function("f", [state], block), {0: 4}))
    assert assembly.stack["f"] > 4 * (live + 580)


def test_large_buffers_and_tables_and_shared_space():
    out, text = ir.Buffer("out", U32, 6), Text()
    table = ir.Buffer("table", U32, 12_000, access=Access.IN, table=tuple(range(12_000)))
    for turn in range(3):
        big, counter, body = ir.Buffer("big", U32, 50_000), value(), Text()
        body.store(
            ir.Place(big, 49_000, counter), body.load(ir.Place(table, 10_990 + turn, counter))
        )
        text.block += [ir.Declare(big), ir.For(counter, number(0), number(1000), body.block)]
        text.store(ir.Place(out, turn), text.load(ir.Place(big, 49_999)))
        text.store(ir.Place(out, 3 + turn), text.load(ir.Place(table, 11_111 + turn)))
    assembly = check(export_of(ir.Function("f", [out], text.block)))
    assert 200_000 < assembly.stack["f"] < 200_300


@pytest.mark.slow
def test_a_loop_of_fifty_thousand_statements():
    state, generator = ir.Buffer("state", U32, 64, Kind.SECRET), random.Random(2)
    body = Text()
    words = [body.load(ir.Place(state, i), Share(0)) for i in range(32)]
    for _ in range(50_000):
        op, position = generator.choice([Op.ADD, Op.XOR, Op.SUB]), generator.randrange(32)
        words[position] = body.compute(op, words[position], words[position - 1], label=Share(0))
    for i, word in enumerate(words):
        body.store(ir.Place(state, i), word)
    trips = Text()
    loop = ir.For(value(), number(0), trips.compute(Op.OR, 0, 2), body.block)
    check(export_of(ir.Function("f", [state], [*trips.block, loop])))


@pytest.mark.parametrize(
    "command",
    [
        "arm-none-eabi-gcc -Wa,--fatal-warnings",
        "arm-none-eabi-gcc -mfloat-abi=hard -mfpu=fpv4-sp-d16",
        "clang -Werror -mfloat-abi=hard -mfpu=fpv4-sp-d16",
    ],
)
def test_other_assemblers(command):
    if not shutil.which(command.split()[0]):
        pytest.skip("not installed")
    export = random_export(5)
    export.pools |= {3329: 8, 251: 4, 8380417: 8, 2**49 - 1: 8}
    check(export, toolchain=Toolchain.find(command))


def text_of(name):
    program = ir.Program(name, 1, [random_export(6)])
    return assembly_of(program, options(), {"f6": name}).text


def test_two_outputs_link_together():
    firmware = Firmware({f"{name}.S": text_of(name) for name in ("one", "two")})
    assert firmware.link(["one", "two"]).elf.startswith(b"\x7fELF")


def test_the_same_program_gives_the_same_text():
    assert text_of("one") == text_of("one")
