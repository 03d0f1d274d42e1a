"""Joins the compiler to a runner."""

from collections.abc import Sequence

from maskc.cli import api
from maskc.compiler import frontend
from maskc.compiler.ir.types import Status
from maskc.compiler.options import Options
from maskc.verify.execution.plain import PlainRunner
from maskc.verify.execution.runner import Runner, entries
from maskc.verify.execution.toolchain import Toolchain

_CAUSES = {
    Status.RNG: "the random source failed",
    Status.INDEX: "an index was out of range",
    Status.FAIL: "the spec reached `fail`",
}


def cause(status: Status, failures: Sequence[str] = ()) -> str:
    """`failures` are those of the program."""
    named = {Status.named(i): f"the spec reached `fail {name}`" for i, name in enumerate(failures)}
    return (_CAUSES | named).get(status, _CAUSES[Status.FAIL])


def failure(name: str, status: Status, failures: Sequence[str] = ()) -> str:
    return f"`{name}` returned {status.value}: {cause(status, failures)}"


def runner(
    spec: str, options: Options | None = None, cc: str | None = None, seed: int = 0
) -> Runner:
    """Compiles a spec, ready to be called. Without options it is interpreted."""
    if options is None:
        return plain_runner(spec, Options(order=0), seed)
    toolchain = Toolchain.find(cc)
    return runner_of(api.build(spec, options), toolchain, seed)


def plain_runner(spec: str, options: Options, seed: int = 0) -> PlainRunner:
    return PlainRunner(frontend.load(spec, options).program, seed)


def runner_of(build: api.Build, toolchain: Toolchain | None = None, seed: int | None = 0) -> Runner:
    """Assembly runs in the emulator, and so does C if the compiler is for firmware."""
    toolchain = toolchain or Toolchain.find()
    files, exports = build.output.files, entries(build.machine, build.output.symbols)
    if core := build.options.target.core or toolchain.core:
        from maskc.verify.execution.emulated import EmulatedRunner

        return EmulatedRunner(files, exports, build.options.shares, toolchain, seed, core=core)
    from maskc.verify.execution.native import NativeRunner

    return NativeRunner(files, exports, build.options.shares, toolchain, seed)
