"""Turns generated files into a shared library for the host, or an executable for a core."""

import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources, util
from pathlib import Path

from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.targets import M0, M3, M4, RV32, Core, Family
from maskc.verify.execution.image import Image

_COMMON = (
    *("-O2", "-fno-stack-protector", "-ffunction-sections", "-fdata-sections"),
    "-DMASKC_ACCEPT_VALUE_LEAKAGE",  # These builds are run and measured, and never shipped.
)


def support_file(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text()


@dataclass(frozen=True)
class Toolchain:
    """A C compiler. The user's `flags` come last, so that they override ours."""

    command: tuple[str, ...]
    flags: tuple[str, ...] = ()

    @staticmethod
    def find(cc: str | None = None) -> "Toolchain":
        """`cc` is a command line such as "clang -Os"; the default is the ziglang package."""
        if cc is None:
            package = util.find_spec("ziglang")
            if package is None or package.origin is None:
                raise InputError(
                    "no C compiler: the ziglang package is not installed",
                    hint="install maskc again, with its dependencies, or name a compiler with --cc",
                )
            return Toolchain((str(Path(package.origin).with_name("zig")), "cc"))
        try:
            program, *flags = shlex.split(cc)
        except ValueError:
            raise InputError(f"--cc {cc!r} is not a command line") from None
        found = shutil.which(program)
        if found is None:
            raise InputError(
                f"the C compiler `{program}` was not found",
                hint="install it (Debian: `apt install gcc clang lld gcc-arm-none-eabi`), "
                "or leave out --cc to use ziglang",
            )
        command = (str(Path(found).absolute()),)
        if flags[:1] == ["cc"]:
            return Toolchain((*command, "cc"), tuple(flags[1:]))
        return Toolchain(command, tuple(flags))

    @property
    def is_zig(self) -> bool:
        return self.command[-1] == "cc" and len(self.command) == 2

    @property
    def core(self) -> Core | None:
        """The one that it compiles for, if that is bare metal."""
        if self.is_zig:
            return None
        machine = _run([*self.command, *self.flags, "-dumpmachine"], Path.cwd())
        if not re.match(r"(arm|thumb).*-none-|riscv.*-elf", machine):
            return None
        cpus = re.findall(r"-mcpu=cortex-(m\d+)", " ".join(self.flags)) or ["m4"]
        return RV32 if machine.startswith("riscv") else {"m0": M0, "m3": M3}.get(cpus[-1], M4)

    def host_flags(self) -> list[str]:
        flags = [*_COMMON, "-O3", "-fPIC", "-shared"]
        if self.is_zig:  # It targets this very processor, and would build a libc to link with.
            flags += ["-g0", "-nostdlib"]
        elif platform.machine() == "x86_64":
            flags.append("-march=native")
        lookup = "-Wl,-undefined,dynamic_lookup" if sys.platform == "darwin" else "-Wl,-z,now"
        return [*flags, lookup]

    def core_flags(self, core: Core) -> list[str]:
        if self.is_zig:
            target = "thumb-freestanding-eabi" if core.thumb else "riscv32-freestanding-none"
            cpu = core.cpu.replace("-", "_") if core.thumb else "generic_rv32+m"
            return [*_COMMON, "-g0", "-target", target, f"-mcpu={cpu}"]
        arm, riscv = [f"-mcpu={core.cpu}", "-mthumb"], [f"-march={core.cpu}", "-mabi=ilp32"]
        flags = [*_COMMON, *(arm if core.thumb else [*riscv, "-mno-relax"]), "-ffreestanding"]
        if "clang" in _run([*self.command, "--version"], Path.cwd()):
            target = "arm-none-eabi" if core.thumb else "riscv32-unknown-elf"
            return [*flags, f"--target={target}", "-fuse-ld=lld", "-Qunused-arguments"]
        return flags

    def libraries(self) -> list[str]:
        """gcc's helpers, for C that multiplies or divides on a core that cannot."""
        return [] if "clang" in _run([*self.command, "--version"], Path.cwd()) else ["-lgcc"]


def _run(command: Sequence[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        lines = "\n".join(done.stderr.splitlines()[:20])
        raise InputError(
            f"the C compiler failed: {shlex.join(command)}\n{lines}",
            hint="check that the compiler and flags given with --cc suit the target",
        )
    return done.stdout


class _Build:
    """A scratch folder of sources, which lives as long as this object."""

    def __init__(self, files: Mapping[str, str], toolchain: Toolchain | None) -> None:
        self.toolchain = toolchain or Toolchain.find()
        self._scratch = tempfile.TemporaryDirectory(prefix="maskc-")
        self.folder = Path(self._scratch.name)
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text, encoding="utf-8")
        self.sources = [f"./{name}" for name in files if name.endswith((".c", ".S"))]

    def cc(self, flags: Sequence[str], rest: Sequence[str]) -> None:
        _run([*self.toolchain.command, *flags, *self.toolchain.flags, *rest], self.folder)


class Library(_Build):
    """A shared library for the host, at `path`."""

    def __init__(self, files: Mapping[str, str], toolchain: Toolchain | None = None) -> None:
        super().__init__(files, toolchain)
        self.path = self.folder / "library.so"
        self.cc(self.toolchain.host_flags(), [*self.sources, "-o", self.path.name])


class Firmware(_Build):
    """Objects for a core. They link with memcpy and memset, and no libc."""

    def __init__(
        self, files: Mapping[str, str], toolchain: Toolchain | None = None, core: Core = M4
    ) -> None:
        names = ("memory.S" if core.family is Family.THUMB2 else "memory.c", "flash.ld")
        super().__init__({**files, **{f"support/{n}": support_file(n) for n in names}}, toolchain)
        self._core, self._flags = core, self.toolchain.core_flags(core)
        self._objects = [f"{source}.o" for source in self.sources]
        for source, target in zip(self.sources, self._objects, strict=True):
            self.cc(self._flags, ["-c", source, "-o", target])

    def link(self, symbols: Sequence[str]) -> Image:
        """An ELF executable with these symbols and all that they reach."""
        options = ["--gc-sections", f"--entry={symbols[0]}", *(f"--undefined={s}" for s in symbols)]
        rest = ["-T", "support/flash.ld", *self._objects, "-o", "firmware.elf"]
        if self.toolchain.is_zig:  # Its driver would first build a compiler runtime.
            _run([self.toolchain.command[0], "ld.lld", *options, *rest], self.folder)
        else:
            rest += self.toolchain.libraries()
            self.cc(self._flags, ["-nostdlib", *(f"-Wl,{option}" for option in options), *rest])
        return Image((self.folder / "firmware.elf").read_bytes(), self._core)
