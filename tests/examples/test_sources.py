"""The random sources of examples/firmware. The STM32F4's runs on mock registers."""

import ctypes
from pathlib import Path

import pytest

from maskc.verify.execution.toolchain import Library

FILL = Path(__file__).parents[2] / "examples" / "firmware" / "fill"
CECS, SECS, CEIS, SEIS = 2, 4, 32, 64
MOCK = """
#include <stdint.h>
uint32_t control, clocks, errors, increment, last, reads, restarts, silent, error_at, error;

static uint32_t mock_read(uint32_t address)
{
    int running = clocks & 64 && control & 4 && !silent;
    switch (address) {
    case 0x40023834: return clocks;
    case 0x50060800: return control;
    case 0x50060804: return errors | running;
    case 0x50060808:
        if (++reads == error_at)
            errors |= error;
        return last += increment;
    }
    __builtin_trap();
}

static void mock_write(uint32_t address, uint32_t value)
{
    switch (address) {
    case 0x40023834: clocks = value; return;
    case 0x50060800: restarts += value & ~control & 4 ? 1 : 0; control = value; return;
    case 0x50060804: errors &= value | ~0x60u; return;
    }
    __builtin_trap();
}

#define READ mock_read
#define WRITE mock_write
#include "stm32f4.inc"
"""


@pytest.fixture(scope="module")
def library():
    files = {"fill.h": "fill.h", "stm32f4.inc": "stm32f4.c"}
    build = Library({"mock.c": MOCK} | {k: (FILL / v).read_text() for k, v in files.items()})
    return ctypes.CDLL(str(build.path))


class Chip:
    def __init__(self, library):
        self._library = library
        self.set(control=0, clocks=0, errors=0, increment=1, last=0, reads=0, silent=0, error_at=0)
        library.stm32f4_rng_start()
        self.set(restarts=0)

    def cell(self, name):
        return ctypes.c_uint32.in_dll(self._library, name)

    def set(self, **values):
        for name, value in values.items():
            self.cell(name).value = value

    def fill(self, count):
        words = (ctypes.c_uint32 * count)()
        failed = self._library.fill_stm32f4(None, words, ctypes.c_size_t(count))
        return None if failed else list(words)


@pytest.fixture
def chip(library):
    return Chip(library)


def test_the_first_word_is_dropped(chip):
    assert chip.fill(3) == [2, 3, 4]


@pytest.mark.parametrize("error", [CEIS, SEIS])
@pytest.mark.parametrize("read", [1, 2, 5])
def test_a_latched_error_fails_one_call_and_restarts(chip, error, read):
    chip.set(error=error, error_at=read)
    assert chip.fill(4) is None
    assert chip.cell("restarts").value == 1
    assert chip.fill(2) == [read + 2, read + 3]


@pytest.mark.parametrize(
    "fault",
    [
        {"errors": CECS},
        {"errors": SECS},
        {"increment": 0},
        {"increment": 0, "last": 7},
        {"silent": 1},
    ],
)
@pytest.mark.parametrize("count", [1, 8])
def test_a_broken_generator_fails_every_call(chip, fault, count):
    chip.set(**fault)
    assert [chip.fill(count), chip.fill(count)] == [None, None]
