"""What an export costs. This needs the `run` extra."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

from maskc.cli import api, execution, values
from maskc.cli.saved import Structs
from maskc.compiler.ir.codemap import AsmLine, CodeMap
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.types import Status
from maskc.verify.execution.emulated import EmulatedRunner
from maskc.verify.execution.examples import Examples, Given
from maskc.verify.execution.image import Image
from maskc.verify.execution.native import NativeRunner
from maskc.verify.execution.toolchain import Toolchain
from maskc.verify.isa.decode import decode


@dataclass(frozen=True)
class Cost:
    """Of one call; the mean, if there were several. The emulator gives no `nanoseconds`, and the
    host no `cycles` or `code_size`."""

    name: str
    status: Status
    random_bytes: int
    stack: int
    """Measured in the emulator; on the host, the header's estimate."""
    cycles: int | None = None
    """By the model, without the caller's `fill`."""
    code_size: int | None = None
    with_generator: int | None = None
    """Cycles, if `fill` is the built-in generator."""
    clears: float | None = None
    """For assembly: the share of the cycles that clear a place which leaks."""
    interrupts_off: int | None = None
    """With `mask_interrupts`: the most cycles for which an interrupt had to wait."""
    nanoseconds: float | None = None
    """With a fast generator that is not cryptographic."""
    profile: dict[Location, int] = field(default_factory=dict)
    """For assembly: cycles by place in the spec. The runtime's are at NOWHERE."""


class Bench:
    """Builds the executable once, to measure any of its exports."""

    def __init__(self, build: api.Build, toolchain: Toolchain | None = None, seed: int = 0) -> None:
        self.build, self._seed = build, seed
        self.runner = execution.runner_of(build, toolchain, seed)
        if isinstance(self.runner, EmulatedRunner):
            self.runner.stretches = build.options.mask_interrupts
        self.structs = Structs(build.spec, build.options, self.runner.shares)

    def measure(self, name: str, given: Given = lambda _: None, runs: int = 1) -> Cost:
        """Several `runs` suit an export with a rejection loop."""
        runner = self.runner
        runner.generator.seed(self._seed)
        examples = Examples(runner, values.with_stored(given, self.structs))
        arguments, first = examples.call(runner.entry(name))
        outcomes = [first, *(runner.call(name, *arguments) for _ in range(runs - 1))]
        status = min(outcome.status for outcome in outcomes)
        random_bytes = round(fmean(outcome.random_bytes for outcome in outcomes))
        if isinstance(runner, NativeRunner):
            time = None if status else runner.nanoseconds(name, *arguments)
            return Cost(name, status, random_bytes, self.build.output.stack[name], nanoseconds=time)
        assert isinstance(runner, EmulatedRunner)
        cycles = fmean(outcome.cycles for outcome in outcomes)
        requests = sum((outcome.requests for outcome in outcomes), Counter[int]())
        codemap, profile, clears = self.build.output.codemap, Counter[Location](), 0
        lines = dict(lines_by_address(runner.image, codemap)) if codemap else {}
        for outcome in outcomes if codemap else ():
            for address, count in outcome.profile.items():
                line = lines.get(address, AsmLine("", NOWHERE))
                profile[line.at] += count
                clears += count * line.clear
        return Cost(
            name,
            status,
            random_bytes,
            max(outcome.stack for outcome in outcomes),
            round(cycles),
            runner.code_size(name),
            round(cycles + runner.generator_cycles(requests) / runs),
            round(clears / runs / cycles, 4) if codemap else None,
            max(outcome.stretch for outcome in outcomes) if runner.stretches else None,
            profile={at: round(count / runs) for at, count in profile.items()},
        )


def measure(build: api.Build, name: str, runs: int = 1) -> Cost:
    """With the default compiler and arguments."""
    return Bench(build).measure(name, runs=runs)


def lines_by_address(image: Image, codemap: CodeMap) -> Iterator[tuple[int, AsmLine]]:
    for function in codemap.functions.values():
        if function.symbol in image.symbols:
            start = image.symbols[function.symbol]
            code = decode(image.read(start, image.sizes[function.symbol]), start, image.core)
            yield from ((i.address, line) for i, line in zip(code, function.lines, strict=True))
