"""Runs generated code on an emulated core, and counts what it costs."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import unicorn

from maskc.compiler.ir.abi import call_words
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.targets import M4, Core
from maskc.compiler.ir.types import Status
from maskc.verify.execution.cycles import CycleModel, Span
from maskc.verify.execution.processors import processor
from maskc.verify.execution.runner import Entry, Fill, Outcome, Runner
from maskc.verify.execution.toolchain import Firmware, Toolchain

_PAGE = 0x1000
_FILL, _RETURN = 0x1000, 0x1010
"""A page of returns stands for the caller and its `fill`."""
_STACK, _STACK_BYTES = 0x2000_0000, 1 << 24
_ARGUMENTS = 0x6000_0000
_GUARD = b"\xee" * 16
_PAINT = 0xC5C5_C5C5
_CONTEXT = 0xC0DE_C0DE
_GENERATOR = "maskc_generator_fill"


class Fault(Exception):
    """The code crashed, or broke the calling convention: a bug in the compiler."""


def _pages(size: int) -> int:
    return size + -size % _PAGE


class EmulatedRunner(Runner):
    """`image` is the linked executable. After a call, `residue` is the stack that it used.

    With `count_cycles` off, outcomes have no cycles and calls are faster. With `stretches`, they
    have a `stretch`, and calls are slower.
    """

    def __init__(
        self,
        files: Mapping[str, str],
        exports: Iterable[Entry],
        shares: int,
        toolchain: Toolchain | None = None,
        seed: int | None = 0,
        count_cycles: bool = True,
        core: Core = M4,
    ) -> None:
        super().__init__(exports, shares, seed)
        if not self.entries:
            raise InputError("the spec exports nothing", hint="mark a function with `export fn`")
        self._firmware, self._core, self._p = (
            Firmware(files, toolchain, core),
            core,
            processor(core),
        )
        symbols = [entry.symbol for entry in self.entries.values()]
        self.image = self._firmware.link([*symbols, _GENERATOR])
        self.residue, self.stretches = b"", False
        self._stack = np.full(_STACK_BYTES // 4, _PAINT, np.uint32)
        self.cpu = self._boot()
        self._model = CycleModel(
            lambda address, size: bytes(self.cpu.mem_read(address, size)), core
        )
        self._edges: defaultdict[tuple[Span, Span], int] = defaultdict(int)
        self._previous = (_RETURN, 2)
        self._hook_fill()
        if count_cycles:
            self.cpu.hook_add(unicorn.UC_HOOK_BLOCK, self._on_block)

    def code_size(self, name: str) -> int:
        """Bytes of code and tables that a firmware with this export alone would hold."""
        return self._firmware.link([self.entry(name).symbol]).size

    def generator_cycles(self, requests: Mapping[int, int]) -> int:
        """What the built-in generator takes for an Outcome's requests, without its true source."""
        state = bytearray(struct.pack("<32xIII", 1 << 31, _FILL | self._core.thumb, _CONTEXT))
        cycles = 0
        for count, times in requests.items():
            outcome = Outcome(Entry(_GENERATOR, _GENERATOR, ()), self.shares)
            with self._mapped([state, bytearray(4 * count)], outcome.entry) as addresses:
                self._outcome = outcome
                self._run(outcome.entry, [*addresses, count])
            cycles += times * outcome.cycles
        return cycles

    def timeline(self, name: str, values: Sequence[Any], cycles: int) -> list[int]:
        """The instruction's address in each of a call's first cycles; 0 in the generator."""
        path: list[Span | int] = []

        def note(cpu: unicorn.Uc, address: int, size: int, _: None) -> None:
            if len(path) < cycles:
                path.append(
                    cpu.reg_read(self._p.arguments[2]) if address == _FILL else (address, size)
                )

        # Before the hook that stands for `fill`, which changes the registers.
        self.cpu.hook_del(self._fill_hook)
        hook = self.cpu.hook_add(unicorn.UC_HOOK_BLOCK, note)
        self._hook_fill()
        self.call(name, *values)
        self.cpu.hook_del(hook)
        addresses: list[int] = []
        for before, step in pairwise([0, *path]):
            source = None if isinstance(before, int) else before
            target = None if isinstance(step, int) else _ours(step)
            alone = self._model.profile({(None, target): 1})
            joined = sum(self._model.profile({(source, target): 1}).values())
            extra = joined - sum(alone.values())  # A taken branch, or a load after a load.
            addresses[len(addresses) + min(extra, 0) :] = addresses[-1:] * extra
            addresses += (address for address, count in alone.items() for _ in range(count))
            addresses += [0] * self.generator_cycles({step: 1}) if isinstance(step, int) else []
            if len(addresses) >= cycles:
                break
        return addresses[:cycles]

    def _hook_fill(self) -> None:
        event = unicorn.UC_HOOK_BLOCK
        self._fill_hook = self.cpu.hook_add(event, self._on_fill, begin=_FILL, end=_FILL)

    def _boot(self) -> unicorn.Uc:
        cpu = self._p.cpu
        code = unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
        start = min(self.image.sections) & -_PAGE
        end = max(address + len(data) for address, data in self.image.sections.items())
        cpu.mem_map(start, _pages(end - start + 4), code)
        cpu.mem_map(_FILL, _PAGE, code)
        for address, data in {_FILL: self._p.returns * 16, **self.image.sections}.items():
            cpu.mem_write(address, data)
        ram = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        cpu.mem_map_ptr(_STACK, _STACK_BYTES, ram, self._stack.ctypes.data)
        return cpu

    def _on_block(self, cpu: unicorn.Uc, address: int, size: int, _: None) -> None:
        span = address, size
        self._edges[self._previous, span] += 1
        self._previous = span

    def _on_fill(self, cpu: unicorn.Uc, address: int, size: int, _: None) -> None:
        context, words, count = (cpu.reg_read(register) for register in self._p.arguments[:3])
        if context != _CONTEXT or words % 4 or cpu.reg_read(self._p.sp) % self._core.alignment:
            raise Fault("`fill` was called with a wrong context, or a misaligned buffer or stack")
        failed = self._outcome.fills == self._fill.fail_at
        self._outcome.fills += 1
        self._outcome.requests[count] += 1
        if self.stretches:
            self._account()
        if not failed:
            cpu.mem_write(words, (self._fill.source or self.generator.randbytes)(4 * count))
            self._outcome.random_bytes += 4 * count
        cpu.reg_write(self._p.arguments[0], int(failed))
        for register in self._p.lost:
            cpu.reg_write(register, 0xDEAD_BEEF)

    def _invoke(
        self, entry: Entry, buffers: Sequence[bytearray], fill: Fill, outcome: Outcome
    ) -> None:
        self._fill, self._outcome = fill, outcome
        with self._mapped(buffers, entry) as addresses:
            numbers = entry.c_arguments(buffers, addresses, self.shares)
            self._run(entry, call_words(entry.arguments, numbers, _ARGUMENTS, self._core))

    @contextmanager
    def _mapped(self, buffers: Sequence[bytearray], entry: Entry) -> Iterator[list[int]]:
        """Puts a maskc_rng and these in the core's memory, and copies them back afterwards."""
        memory = bytearray(struct.pack("<II", _FILL | self._core.thumb, _CONTEXT) + _GUARD)
        starts: dict[int, int] = {}
        for data in buffers:
            if id(data) not in starts:
                starts[id(data)] = len(memory)
                memory += data + _GUARD + _GUARD[: -len(data) % 8]
        size = _pages(len(memory))
        self.cpu.mem_map(_ARGUMENTS, size, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        try:
            self.cpu.mem_write(_ARGUMENTS, bytes(memory))
            yield [_ARGUMENTS + starts[id(data)] for data in buffers]
            after = self.cpu.mem_read(_ARGUMENTS, len(memory))
        finally:
            self.cpu.mem_unmap(_ARGUMENTS, size)
        for data in buffers:
            where = slice(starts[id(data)], starts[id(data)] + len(data))
            memory[where] = data[:] = after[where]
        if memory != after:
            raise Fault(f"{entry.symbol} wrote outside its arguments")

    def _run(self, entry: Entry, words: list[int]) -> None:
        cpu, outcome, stacked = self.cpu, self._outcome, words[len(self._p.arguments) :]
        top = (len(self._stack) - len(stacked) - 1) & -4
        self._stack[top : top + len(stacked)] = stacked
        preserved = {register: 0x5A5A_0000 + register for register in self._p.preserved}
        preserved[self._p.sp] = _STACK + 4 * top
        for register, word in (*zip(self._p.arguments, words, strict=False), *preserved.items()):
            cpu.reg_write(register, word)
        cpu.reg_write(self._p.link, _RETURN | self._core.thumb)
        self._edges.clear()
        self._previous = (_RETURN, 2)
        try:
            cpu.emu_start(self.image.symbols[entry.symbol] | self._core.thumb, _RETURN)
        except unicorn.UcError as error:
            if cpu.reg_read(self._p.sp) < _STACK:
                raise InputError(
                    f"`{entry.name}` needs more than {_STACK_BYTES >> 20} MB of stack"
                ) from None
            raise Fault(f"{error} near {cpu.reg_read(self._p.pc):#x}") from None
        finally:
            touched = self._stack[: top + 1] != _PAINT
            touched[top] = True
            lowest = int(touched.argmax())
            self.residue = self._stack[lowest:top].tobytes()
            self._stack[lowest:] = _PAINT
        if any(cpu.reg_read(register) != word for register, word in preserved.items()):
            raise Fault(f"{entry.symbol} changed a register that it must preserve")
        outcome.status = Status(
            struct.unpack("<i", struct.pack("<I", cpu.reg_read(self._p.arguments[0])))[0]
        )
        outcome.stack = len(self.residue)
        self._edges[self._previous, (_RETURN, 2)] += 1
        self._account()

    def _account(self) -> None:
        """Adds the cycles since it last did so."""
        edges: defaultdict[tuple[Span | None, Span | None], int] = defaultdict(int)
        for (source, target), count in self._edges.items():
            edges[_ours(source), _ours(target)] += count
        self._edges.clear()
        outcome, profile = self._outcome, self._model.profile(edges)
        outcome.profile.update(profile)
        outcome.cycles += (cycles := sum(profile.values()))
        outcome.stretch = max(outcome.stretch, cycles)


def _ours(span: Span) -> Span | None:
    return None if span[0] < _FILL + _PAGE else span
