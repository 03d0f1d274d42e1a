"""What an export costs. This needs the `run` extra."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from maskc.cli import api, execution, values
from maskc.cli.saved import Structs
from maskc.compiler.ir.codemap import CodeMap, Line
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.types import Status
from maskc.verify.execution.emulated import EmulatedRunner
from maskc.verify.execution.examples import Examples, Given
from maskc.verify.execution.image import Image
from maskc.verify.execution.native import NativeRunner
from maskc.verify.execution.runner import Outcome
from maskc.verify.execution.toolchain import Toolchain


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
    nanoseconds: float | None = None
    """With a fast generator that is not cryptographic."""
    profile: dict[Location, int] = field(default_factory=dict)
    """For assembly: cycles by place in the spec. The runtime's are at NOWHERE."""


class Bench:
    """Builds the executable once, to measure any of its exports."""

    def __init__(self, build: api.Build, toolchain: Toolchain | None = None, seed: int = 0) -> None:
        self.build, self._seed = build, seed
        self.runner = execution.runner_of(build, toolchain, seed)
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
        return Cost(
            name,
            status,
            random_bytes,
            max(outcome.stack for outcome in outcomes),
            round(fmean(outcome.cycles for outcome in outcomes)),
            runner.code_size(name),
            profile=self._profile(runner.image, outcomes),
        )

    def _profile(self, image: Image, outcomes: Sequence[Outcome]) -> dict[Location, int]:
        if self.build.output.codemap is None:
            return {}
        lines = dict(_lines(image, self.build.output.codemap))
        cycles: Counter[Location] = Counter()
        for outcome in outcomes:
            for address, count in outcome.profile.items():
                cycles[lines[address].at if address in lines else NOWHERE] += count
        return {at: round(count / len(outcomes)) for at, count in cycles.items()}


def measure(build: api.Build, name: str, runs: int = 1) -> Cost:
    """With the default compiler and arguments."""
    return Bench(build).measure(name, runs=runs)


def _lines(image: Image, codemap: CodeMap) -> Iterator[tuple[int, Line]]:
    for function in codemap.functions.values():
        if function.symbol in image.symbols:
            yield from zip(image.instructions(function.symbol), function.lines, strict=False)
