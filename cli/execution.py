"""Joins the compiler to a runner."""

from maskc.cli import api
from maskc.compiler import frontend
from maskc.compiler.options import Options, Target
from maskc.verify.execution.plain import PlainRunner
from maskc.verify.execution.runner import Runner, entries
from maskc.verify.execution.toolchain import Toolchain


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


def runner_of(build: api.Build, toolchain: Toolchain | None = None, seed: int = 0) -> Runner:
    """C runs on the host, and assembly in the emulator."""
    files, exports = build.output.files, entries(build.machine, build.output.symbols)
    if build.options.target is Target.M4:
        from maskc.verify.execution.emulated import EmulatedRunner

        return EmulatedRunner(files, exports, build.options.shares, toolchain, seed)
    from maskc.verify.execution.native import NativeRunner

    return NativeRunner(files, exports, build.options.shares, toolchain, seed)
