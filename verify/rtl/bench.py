"""Builds Ibex's simulator with Verilator, and runs batches of traces on it."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np
import pythondata_cpu_ibex
from numpy.typing import NDArray

from maskc.compiler.ir.ops import signed
from maskc.compiler.ir.source import InputError

SIGNALS = (
    *("read port a", "read port b", "ALU operand a", "ALU operand b", "ALU result"),
    *("read bus", "write bus"),
)
TEMPLATES = resources.files(__package__).joinpath("templates")

_FOLDERS = ("rtl", "dv/uvm/core_ibex/common/prim", "vendor/lowrisc_ip/dv/sv/dv_utils")
_PRIMITIVES = "vendor/lowrisc_ip/ip/prim"
_PACKAGES = ("util", "mubi", "ram_1p", "secded", "cipher", "count")

Words = NDArray[np.uint32]


@dataclass(frozen=True)
class Job:
    simulator: Path
    flash: Mapping[int, bytes]
    boot: int
    places: list[int]
    """The addresses of the words that each trace starts with."""
    rows: Words
    """For the pilot and then each trace: its class, and those words."""
    cycles: int
    """The most cycles that a trace may take."""
    masked: bool
    seed: int


@dataclass(frozen=True)
class Sums:
    path: Words
    """The address of the pilot's instruction in each cycle."""
    status: int | None
    counts: Words
    """Of the traces in each class that took the same path."""
    powers: Words
    """By class, cycle and signal: the sums of the first four powers of its flips."""


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="maskc-")


@cache
def simulator() -> Path:
    if not shutil.which("verilator"):
        hint = "install it, with a C++ compiler (Debian: `apt install verilator g++ make`)"
        raise InputError("`verilator` was not found", hint=hint)
    ibex, folder = Path(pythondata_cpu_ibex.data_location), Path(_folder().name)
    # Verilator's makefile cannot take a path with a space, so it gets none of the user's.
    (folder / "ibex").symlink_to(ibex)
    for name in ("bench.sv", "bench.cpp"):
        (folder / name).write_bytes(TEMPLATES.joinpath(name).read_bytes())
    searched = (*_FOLDERS, f"{_PRIMITIVES}/rtl", f"{_PRIMITIVES}_generic/rtl")
    packages = [f"{_FOLDERS[1]}/prim", *(f"{_PRIMITIVES}/rtl/prim_{name}" for name in _PACKAGES)]
    command = ["verilator", "--cc", "--exe", "--build", "-O3", "-j", str(os.cpu_count() or 1)]
    command += ["-Wno-fatal", "-Wno-lint", "-Wno-style", "-DSYNTHESIS", "--top-module", "bench"]
    command += ["-MAKEFLAGS", "OPT_FAST=-O2"]
    command += [part for name in searched for part in ("-y", f"ibex/{name}")]
    command += [
        *(f"ibex/{name}_pkg.sv" for name in (*packages, "rtl/ibex")),
        "bench.sv",
        "bench.cpp",
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        lines = "\n".join(done.stderr.splitlines()[-20:])
        raise InputError(f"Verilator failed:\n{lines}", hint="it needs version 5, g++ and make")
    return folder / "obj_dir" / "Vbench"


def run(job: Job) -> Sums:
    image = [
        (address + 4 * index, word)
        for address, data in job.flash.items()
        for index, word in enumerate(np.frombuffer(data + bytes(-len(data) % 4), "<u4"))
    ]
    head = [len(job.rows) - 1, job.cycles, job.masked, job.seed, job.boot]
    parts = ([*head, len(image), len(job.places)], image, job.places, job.rows)
    given = b"".join(np.array(part, np.uint32).tobytes() for part in parts)
    output = subprocess.run([job.simulator], input=given, capture_output=True, check=True).stdout
    (cycles, done, status), counts, rest = np.split(np.frombuffer(output, np.uint32), [3, 5])
    powers = rest[cycles:].reshape(2, cycles, len(SIGNALS), 4)
    return Sums(rest[:cycles], signed(int(status), 32) if done else None, counts, powers)
