"""Runs generated C on the host."""

import ctypes
import random
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jinja2

from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Status
from maskc.verify.execution.runner import Entry, Fill, Outcome, Runner
from maskc.verify.execution.toolchain import Library, Toolchain, support_file

_STACK_BYTES = 1 << 29
"""Generated code keeps everything on the stack, so it runs in a thread that has plenty."""
_FILL = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class _Generator(ctypes.Structure):
    _fields_ = (
        ("state", ctypes.c_uint64 * 16),
        ("calls", ctypes.c_uint64),
        ("words", ctypes.c_uint64),
        ("fail_at", ctypes.c_int64),
    )


class NativeRunner(Runner):
    def __init__(
        self,
        files: Mapping[str, str],
        exports: Iterable[Entry],
        shares: int,
        toolchain: Toolchain | None = None,
        seed: int | None = 0,
    ) -> None:
        if sys.platform == "win32":
            raise InputError(
                "maskc cannot run C natively on Windows",
                hint="use WSL, or another --target, which is interpreted or emulated",
            )
        super().__init__(exports, shares, seed)
        template = jinja2.Template(support_file("host.c.j2"), trim_blocks=True)
        host = template.render(exports=[(e.symbol, e.c_types) for e in self.entries.values()])
        self._build = Library({**files, "support/host.c": host + "\n"}, toolchain)
        self.library = ctypes.CDLL(str(self._build.path))

    def nanoseconds(self, name: str, *values: Any, seconds: float = 0.3) -> float:
        """Processor time for one call, `fill` included: the best of five batches."""
        entry = self.entry(name)
        buffers = list(self.buffers(entry, values).values())

        def batch(times: int) -> float:
            return self._repeat(entry, buffers, Fill(), Outcome(entry, self.shares), times)

        times = 1
        while (spent := batch(times)) < seconds * 1e9 / 10 and times < 1 << 24:
            times *= 4
        return min(spent, *(batch(times) for _ in range(4))) / times

    def _invoke(
        self, entry: Entry, buffers: Sequence[bytearray], fill: Fill, outcome: Outcome
    ) -> None:
        self._repeat(entry, buffers, fill, outcome, 1)

    def _repeat(
        self, entry: Entry, buffers: Sequence[bytearray], fill: Fill, outcome: Outcome, times: int
    ) -> int:
        """Returns the nanoseconds spent."""
        views = [(ctypes.c_char * len(data)).from_buffer(data) for data in buffers]
        generator = _Generator(fail_at=-1 if fill.fail_at is None else fill.fail_at)
        generator.state[:] = [self.generator.getrandbits(64) for _ in range(16)]
        callback = self._callback(fill)
        function = self.library[f"maskc_host_{list(self.entries).index(entry.name)}"]
        spent = []

        def run() -> None:
            # The thread outlives a Ctrl-C, so it holds on to all the memory that it uses.
            numbers = entry.c_arguments(buffers, list(map(ctypes.addressof, views)), self.shares)
            args = (ctypes.c_uint64 * len(numbers))(*numbers)
            fill_address = ctypes.cast(callback, ctypes.c_void_p)
            rng = (ctypes.c_void_p * 2)(fill_address, ctypes.addressof(generator))
            start = time.thread_time_ns()
            status = function(args, rng, ctypes.c_size_t(times))
            spent.append(time.thread_time_ns() - start)
            outcome.status = Status(status)

        _on_large_stack(run)
        outcome.fills, outcome.random_bytes = generator.calls, 4 * generator.words
        return spent[0]

    def _callback(self, fill: Fill) -> Any:
        builtin, source = _FILL(("maskc_host_fill", self.library)), fill.source
        if source is None and isinstance(self.generator, random.SystemRandom):
            source = self.generator.randbytes  # The built-in generator is not fit for keys.
        if source is None:
            return builtin

        def replaced(context: int, words: int, count: int) -> int:
            status: int = builtin(context, words, count)
            ctypes.memmove(words, source(4 * count), 4 * count)
            return status

        return _FILL(replaced)


def _on_large_stack(function: Callable[[], None]) -> None:
    previous = threading.stack_size(_STACK_BYTES)
    try:
        thread = threading.Thread(target=function, daemon=True)
        thread.start()
    finally:
        threading.stack_size(previous)
    thread.join()
