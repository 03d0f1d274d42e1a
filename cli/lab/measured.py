"""The report on a board's traces, with the instructions near each peak."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from maskc.cli import api, execution
from maskc.cli.lab.campaign import Known, buffers
from maskc.cli.measure import lines_by_address
from maskc.cli.reports.leakage import where
from maskc.cli.sources import line_at
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.codemap import AsmLine
from maskc.verify.execution import marshal
from maskc.verify.execution.emulated import EmulatedRunner
from maskc.verify.leakage.assessment import MOMENTS
from maskc.verify.leakage.inputs import named_fields
from maskc.verify.leakage.survey import Verdict
from maskc.verify.measured.test import Result

_NEAR = 3
"""Cycles on each side of a peak: a pipeline handles an instruction for about that long."""


@dataclass(frozen=True)
class Clock:
    """From samples to instructions."""

    samples_per_cycle: float
    first_sample: int
    """Where the export's first instruction starts."""
    lines: Sequence[AsmLine | None]
    """For each cycle; None in the generator and the shims."""

    def near(self, sample: int) -> Iterator[str]:
        cycle = int((sample - self.first_sample) // self.samples_per_cycle)
        if not -_NEAR <= cycle < len(self.lines) + _NEAR:
            yield "    outside the call, by the cycle model"
            return
        for number in range(max(cycle - _NEAR, 0), min(cycle + _NEAR + 1, len(self.lines))):
            line = self.lines[number]
            if (
                number == cycle
                or number == max(cycle - _NEAR, 0)
                or line is not self.lines[number - 1]
            ):
                text = line.text if line else "(the random source, or entering and leaving)"
                place = f"  {where(line.at)}{line_at(line.at)}" if line and line.at.line else ""
                mark = ">" if number == cycle else " "
                yield f"  {mark} cycle {number}: {text:28}{place}".rstrip()


def timeline(
    build: api.Build, name: str, known: Known, seed: int, cycles: int
) -> list[AsmLine | None]:
    """Of a call as a campaign makes it, for up to that many cycles."""
    runner, codemap = execution.runner_of(build, seed=seed), build.output.codemap
    assert isinstance(runner, EmulatedRunner) and codemap
    entry = runner.entry(name)
    contents = zip(entry.arguments, buffers(entry, runner.shares, known, seed), strict=True)
    values = []
    for argument, data in contents:
        if argument.access is not Access.OUT:
            plain = marshal.decode(argument, data, runner.shares)
            members = plain if argument.struct else {"": plain}
            for field_name, field in named_fields(argument):
                members |= {".".join(field.path): known[field_name]} if field_name in known else {}
            values.append(members if argument.struct else members[""])
    lines = dict(lines_by_address(runner.image, codemap))
    return [lines.get(address) for address in runner.timeline(name, values, cycles)]


def verdict(result: Result) -> Verdict:
    if result.flat:
        return Verdict.UNDECIDED
    return Verdict.LEAKS if result.peaks(0) else Verdict.CLEAN


def text(result: Result, clock: Clock | None, shown: int | None) -> Iterator[str]:
    fixed, others = result.counts
    yield f"  {fixed:,} fixed and {others:,} random traces of {result.scores.shape[1]:,} samples"
    highest = (
        f"{abs(row).max():.1f} for the {m}" for m, row in zip(MOMENTS, result.scores, strict=True)
    )
    yield f"  highest |t|: {', '.join(highest)}; the threshold is {result.threshold:.1f}"
    peaks = result.peaks(round(_NEAR * clock.samples_per_cycle) if clock else _NEAR)
    for peak in peaks[:shown]:
        yield f"sample {peak.sample}: t of the {MOMENTS[peak.moment]} is {peak.t:.1f}"
        yield from clock.near(peak.sample) if clock else ()
    if shown is not None and len(peaks) > shown:
        yield f"... and {len(peaks) - shown} more; --all lists them"
    yield {
        Verdict.UNDECIDED: "undecided: all the traces are the same",
        Verdict.LEAKS: f"LEAKS at {len(peaks)} peak{'s' * (len(peaks) != 1)}",
        Verdict.CLEAN: "no leak found",
    }[verdict(result)]
