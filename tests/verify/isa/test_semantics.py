"""The instruction table against unicorn, on random encodings and random states."""

import random
from collections import Counter

import numpy as np
import pytest
import unicorn
from unicorn import arm_const as arm

from maskc.compiler.ir.targets import M4
from maskc.verify.isa.decode import decode, decode_block
from maskc.verify.isa.model import FLAGS, LR, PC, S0, SP, registers
from maskc.verify.isa.thumb import table
from maskc.verify.leakage.memory import Memory
from maskc.verify.leakage.simulator import Simulator

CODE, DATA = 0x10000, 0x20000
CORE = [
    *(getattr(arm, f"UC_ARM_REG_R{i}") for i in range(13)),
    arm.UC_ARM_REG_SP,
    arm.UC_ARM_REG_LR,
]
FLOAT = [getattr(arm, f"UC_ARM_REG_S{i}") for i in range(32)]
EDGES = [0, 1, 31, 32, 33, 255, 256, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
RAM = random.Random(0).randbytes(0x10000)
# (fixed bits, free bits) of families that uniform encodings seldom reach.
FAMILIES = [
    (0xE800_0000, 0x17FF_FFFF), (0xEA00_0000, 0x01FF_7FFF), (0xF000_0000, 0x07FF_7FFF),
    (0xFA00_F000, 0x00FF_0FBF), (0xFB00_0000, 0x00FF_FF7F), (0xFB00_F000, 0x00FF_0FF3),
    (0xFB80_0000, 0x007F_FF60), (0xF800_0000, 0x017F_FFFF), (0xE800_0000, 0x01FF_FFFF),
    (0xEC00_0A00, 0x01FF_F107), (0xEE00_0A10, 0x001F_F080), (0xF36F_0000, 0x0000_7FDF),
    (0xEA0F_0030, 0x007F_0F00), (0xFA0F_F080, 0x0070_0F3F), (0xFA90_F080, 0x002F_0F30),
    (0xFB90_F0F0, 0x002F_0F0F), (0xF340_0000, 0x008F_1FCF), (0xFB00_0000, 0x001F_FF3F),
    (0xFB00_F000, 0x001F_0F3F),
]  # fmt: skip


def encoding(rng):
    if rng.random() < 0.25:
        return rng.randrange(0xE800).to_bytes(2, "little")
    fixed, free = rng.choice(FAMILIES)
    word = fixed | free & rng.getrandbits(32)
    if word & 0xFFC0_F0C0 == 0xFA80_F080:  # These name their operand twice.
        word = word & ~0xF | word >> 16 & 0xF
    return (word >> 16 | word << 16 & 0xFFFF0000).to_bytes(4, "little")


def predictable(instruction):
    """The manual leaves the others open, and no compiler emits them."""
    effect = instruction.effect
    targets = [n for n, _ in effect.writes] + [t.register for t in effect.transfers]
    if effect.transfers:
        return len(set(targets)) == len(targets) and not {PC, SP} & set(
            targets[len(effect.writes) :]
        )
    odd = {"pc", "sp"} & set(instruction.text.replace(",", "").split())
    return len(set(targets)) == len(targets) and (
        not odd or (instruction.size == 2 and PC not in targets)
    )


def random_state(rng, effect):
    state = [rng.choice([rng.getrandbits(32), rng.choice(EDGES)]) for _ in range(S0 + 32)]
    state[SP] = DATA + 0x8000
    for flag in FLAGS:
        state[flag] = rng.getrandbits(1)
    for transfer in effect.transfers[:1]:
        for number, value in zip(registers(transfer.address), (DATA + 0x8000, 12), strict=False):
            state[number] = value
    return state


def on_unicorn(cpu, code, state, count):
    cpu.mem_write(CODE, code.ljust(0x1000, b"\0"))
    cpu.ctl_remove_cache(CODE, CODE + 0x1000)
    for register, word in zip(CORE + FLOAT, state[: LR + 1] + state[S0 : S0 + 32], strict=True):
        cpu.reg_write(register, word)
    cpu.reg_write(
        arm.UC_ARM_REG_XPSR, 1 << 24 | sum(state[f] << 31 - i for i, f in enumerate(FLAGS))
    )
    cpu.emu_start(CODE | 1, CODE + len(code), count=count)
    flags = [cpu.reg_read(arm.UC_ARM_REG_XPSR) >> 31 - i & 1 for i in range(4)]
    return [cpu.reg_read(r) for r in CORE + FLOAT] + flags + [cpu.reg_read(arm.UC_ARM_REG_PC)]


def on_lanes(code, state, count, as_arrays):
    simulator = Simulator(Memory([(CODE, code), (DATA, RAM)]))
    simulator.registers = [np.full(2, w, np.uint32) if as_arrays(w) else w for w in state]
    simulator.pc = CODE
    for _ in range(count):
        simulator.step()
    numbers = [*range(LR + 1), *range(S0, S0 + 32), *FLAGS]
    return [simulator.uniform(simulator.read(n), "") for n in numbers] + [simulator.pc], simulator


def test_every_known_instruction_does_what_unicorn_does():
    rng, seen = random.Random(1), Counter()
    cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    cpu.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M4)
    cpu.mem_map(0, 0x40000)
    for _ in range(25_000):
        code = encoding(rng)
        if conditional := rng.random() < 0.15:
            code = bytes([rng.randrange(14) << 4 | 8, 0xBF]) + code
        block = decode_block(code, CODE, M4)
        last = block[-1]
        if not last.effect or last.end != CODE + len(code) or not predictable(last):
            continue
        if last.effect.target and (conditional or "#" not in last.text or last.size == 4):
            continue
        if seen[name := last.text.split()[0]] >= 25:
            continue
        state = random_state(rng, last.effect)
        cpu.mem_write(DATA, RAM)
        try:
            expected = on_unicorn(cpu, code, state, len(block))
        except unicorn.UcError:
            continue
        for as_arrays in (lambda _: False, lambda _: True, lambda word: word % 3 == 0):
            found, simulator = on_lanes(code, state, len(block), as_arrays)
            assert found == expected, (last.text, code.hex())
        for address in range(DATA + 0x8000 - 64, DATA + 0x8000 + 64, 4):
            word = simulator.uniform(simulator.memory.read(address), "")
            assert word.to_bytes(4, "little") == cpu.mem_read(address, 4), last.text
        seen[name] += 1
    families = (table.ARITHMETIC, table.LOGIC, table.SHIFTS, table.PLAIN, table.UPDATES, table.LONG)
    assert {name for family in (*families, table.SINGLE) for name in family} <= set(seen)


def test_an_it_block_conditions_what_it_governs_and_nothing_after():
    # itte eq; addeq r0, r0, r1; moveq r0, #1; lslne r0, r1, #2; adds r0, r0, r1
    block = list(decode(bytes.fromhex("06bf 4018 0120 8800 4018"), 0, M4))
    assert [i.effect.condition for i in block] == [
        None, table.CONDITIONS["eq"], table.CONDITIONS["eq"], table.CONDITIONS["ne"], None,
    ]  # fmt: skip
    assert [len(i.effect.writes) for i in block[1:]] == [1, 1, 1, 5]


@pytest.mark.parametrize("code", ["00df", "30ee000a", "81fa42f0", "ffffffff", "00f0"])
def test_what_is_not_in_the_table_has_no_effect_to_offer(code):
    # svc, vadd.f32, uadd8, an undefined encoding, and half an instruction
    assert next(decode(bytes.fromhex(code), 0, M4)).effect is None
