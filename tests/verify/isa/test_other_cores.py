"""The instructions of RV32, the Cortex-M3 and the Cortex-M0+ against unicorn's model of each."""

import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest
import unicorn
from unicorn import arm_const as arm
from unicorn import riscv_const as riscv

from maskc.compiler.ir.targets import M0, M3, M4, RV32
from maskc.verify.execution.processors import processor
from maskc.verify.isa.decode import decode_block
from maskc.verify.isa.model import NAMES, SP, X0
from maskc.verify.leakage.memory import Memory
from maskc.verify.leakage.simulator import Simulator
from tests.verify.isa import test_semantics as thumb
from tests.verify.isa.test_semantics import CODE, DATA, EDGES, RAM

OPCODES = [0x03, 0x13, 0x17, 0x23, 0x33, 0x33, 0x33, 0x37, 0x63, 0x67, 0x6F]
NUMBERS = [SP if i == 2 else X0 + i for i in range(32)]


def test_rv32_does_what_unicorn_does():
    rng, seen, cpu = random.Random(2), Counter(), processor(RV32).cpu
    cpu.mem_map(0, 0x200000)
    code_at = 0x100000
    for _ in range(6000):
        opcode = rng.choice(OPCODES)
        word = rng.getrandbits(25) << 7 | opcode
        if opcode == 0x33 or rng.random() < 0.2:
            word = word & 0x01FF_FFFF | rng.choice([0, 1, 32]) << 25
        code = word.to_bytes(4, "little")
        (instruction,) = decode_block(code, code_at, RV32)
        name, first = instruction.text.split()[0], word >> 15 & 31
        state = [0, *(rng.choice([rng.getrandbits(32), rng.choice(EDGES)]) for _ in range(31))]
        if opcode in (0x03, 0x23, 0x67):
            state[first] = DATA + 0x8000 + (opcode == 0x67) * (word >> 20 & 1)
        by_zero = name.startswith("div") and not state[word >> 20 & 31]
        if not instruction.effect or seen[name] >= 25 or by_zero or state[0]:
            continue
        cpu.mem_write(DATA, RAM)
        cpu.mem_write(code_at, code)
        cpu.ctl_remove_cache(code_at, code_at + 4)
        for number, value in enumerate(state):
            cpu.reg_write(riscv.UC_RISCV_REG_X0 + number, value)
        try:
            cpu.emu_start(code_at, 1 << 31, count=1)
        except unicorn.UcError:
            continue
        expected = [cpu.reg_read(riscv.UC_RISCV_REG_X0 + number) for number in range(32)]
        for lanes in (int, lambda value: np.full(2, value, np.uint32)):
            idle = (0x13).to_bytes(4, "little")
            simulator = Simulator(Memory([(code_at, code + idle), (DATA, RAM)]), RV32)
            for number, value in zip(NUMBERS[1:], state[1:], strict=True):
                simulator.registers[number] = lanes(value)
            simulator.pc = code_at
            simulator.step()
            found = [simulator.uniform(simulator.read(number), "") for number in NUMBERS]
            assert found == expected, instruction.text
            assert simulator.pc == cpu.reg_read(riscv.UC_RISCV_REG_PC), instruction.text
        for address in (
            range(DATA + 0x8000 - 2048, DATA + 0x8000 + 2052, 4) if opcode == 0x23 else ()
        ):
            stored = simulator.uniform(simulator.memory.read(address), "")
            assert stored.to_bytes(4, "little") == cpu.mem_read(address, 4), instruction.text
        seen[name] += 1
    assert len(seen) == 45  # RV32IM without `fence`, `ecall` and `ebreak`.


def test_an_immediate_selects_a_register():
    load_five, upper = (0x00500593).to_bytes(4, "little"), (0x000405B7).to_bytes(4, "little")
    strays = [decode_block(code, 0, RV32)[0].effect.strays for code in (load_five, upper)]
    assert [[n and NAMES[n] for n in ports] for ports in strays] == [[None, "x5"], ["x8", "x0"]]


def runs(core, code):
    cpu = processor(core).cpu
    cpu.mem_map(0, 0x40000)
    cpu.mem_write(CODE, code)
    with suppress(unicorn.UcError):
        cpu.emu_start(CODE | 1, CODE + len(code))
    return cpu.reg_read(arm.UC_ARM_REG_PC) == CODE + len(code)


@pytest.mark.parametrize("core", [M3, M0], ids=["m3", "m0"])
def test_a_thumb_core_runs_all_that_it_is_said_to_have(core):
    rng, ran = random.Random(3), set()
    for _ in range(4000):
        code = thumb.encoding(rng)
        (known, *_), (general, *_) = (decode_block(code, CODE, c) for c in (core, M4))
        name = known.text.split()[0]
        if not known.effect or known.size != len(code) or name in ran or name.startswith("it"):
            continue
        assert known.effect.writes == general.effect.writes
        if known.effect.target or known.effect.transfers or not thumb.predictable(known):
            continue
        if runs(M4, code):  # The disassembler overlooks some reserved bits.
            assert runs(core, code), known.text
            ran.add(name)
    assert len(ran) > 20


@pytest.mark.parametrize(
    ("core", "code"),
    [(M3, "e2fb6301"), (M0, "81ea0200"), (M0, "08b1"), (M0, "08bf"), (RV32, "2e85")],
    ids=["umaal", "eor.w", "cbz", "it", "c.mv"],
)
def test_what_a_core_lacks_is_unknown(core, code):
    assert decode_block(bytes.fromhex(code), 0, core)[0].effect is None
