"""`maskc leak`: simulated traces of fixed secrets against random ones."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from maskc.cli import api, files, flags
from maskc.cli.status import ExitStatus
from maskc.compiler.ir.source import NOWHERE, InputError
from maskc.compiler.ir.types import Status
from maskc.compiler.options import DEFAULT_CORE

if TYPE_CHECKING:
    from maskc.verify.leakage.assessment import Assessment, Leak, Spot
    from maskc.verify.leakage.batch import Plan

EXAMPLES = """\
maskc leak falcon.fpr mul --traces 100000 --plot mul.png
maskc leak arx.ksa add --order 2
maskc leak arx.ksa add --zero-randomness
maskc leak falcon.fpr add --target c --cc "arm-none-eabi-gcc -O3 -flto"
maskc leak kem.mlkem decaps --traces 500 --instructions 200000
"""
_PLOT_FORMATS = ("png", "svg", "pdf")
_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_spec(parser)
    parser.add_argument("function", metavar="FUNCTION", help="the export to test")
    flags.add_options(parser, default=DEFAULT_CORE)
    add = parser.add_argument_group("the test").add_argument
    add("--traces", type=flags.integer(100), default=10_000, metavar="N", help="(default: 10000)")
    add(
        "--instructions",
        type=flags.integer(1, 2**32 - 1),
        default=10_000_000,
        metavar="N",
        help="end each trace after N instructions (default: 10000000)",
    )
    add("--cc", metavar="COMMAND", help="an ARM compiler and its flags (default: ziglang)")
    add("--seed", type=flags.integer(0), default=0, metavar="N", help="(default: 0)")
    add(
        "--fixed",
        choices=("zero", "random"),
        default="zero",
        help="the secrets of the fixed class (default: zero)",
    )
    add(
        "--pairs",
        action=argparse.BooleanOptionalAction,
        help="test pairs of samples in a short function (default: from order 2)",
    )
    add("--in-place", action="store_true", help="write each result over a parameter of its type")
    add("--zero-randomness", action="store_true", help="make every mask zero, to see it fail")
    add = parser.add_argument_group("output").add_argument
    add("--plot", type=Path, metavar="FILE", help="draw t against time, as .png, .svg or .pdf")
    add("--export", type=Path, metavar="DIR", help="write the traces there, as .npy files")
    add("--all", action="store_true", help=f"list every leak, not just the first {_SHOWN}")
    flags.add_executor(parser)


def execute(args: argparse.Namespace) -> ExitStatus:
    from maskc.cli.leakage import subject_of
    from maskc.verify.execution.toolchain import Toolchain
    from maskc.verify.leakage import artifacts
    from maskc.verify.leakage.assessment import assess

    if args.plot:
        _check_plot(args.plot)
    toolchain, plan, executor = Toolchain.find(args.cc), _plan(args), flags.executor(args)
    build = api.build(args.spec, flags.options(args))
    subject, atlas = subject_of(build, args.function, toolchain)
    if args.export:
        args.export.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=args.export) as scratch:
            traces = artifacts.TraceFiles(Path(scratch), plan.traces)
            result = assess(subject, atlas, plan, executor, traces.add)
            for name in traces.NAMES:
                Path(scratch, name).replace(args.export / name)
    else:
        result = assess(subject, atlas, plan, executor)
    title = (
        f"{build.machine.name}.{args.function}: order {args.order}, target {args.target}, "
        f"{plan.leakage.value} leakage"
    )
    print(title, *_report(result, None if args.all else _SHOWN), sep="\n")
    if args.plot:
        files.write(args.plot, artifacts.plot(result, title, args.plot.suffix[1:].lower()))
    if result.leaky:
        return ExitStatus.FAILED
    return ExitStatus.UNDECIDED if result.status or result.premature else ExitStatus.OK


def _check_plot(path: Path) -> None:
    if path.suffix[1:].lower() not in _PLOT_FORMATS:
        raise InputError(f"cannot plot to {path}", hint="name a .png, .svg or .pdf file")
    if not path.parent.is_dir():
        raise InputError(f"cannot plot to {path}", hint=f"create the folder {path.parent} first")


def _plan(args: argparse.Namespace) -> Plan:
    from maskc.verify.leakage.batch import Plan

    return Plan(
        flags.options(args).leakage,
        traces=args.traces,
        instructions=args.instructions,
        seed=args.seed,
        pairs=args.order >= 2 if args.pairs is None else args.pairs,
        masked=not args.zero_randomness,
        zero_fixed=args.fixed == "zero",
        in_place=args.in_place,
        keep_samples=args.export is not None,
    )


def _report(result: Assessment, shown: int | None) -> Iterator[str]:
    samples, pairs = result.scores.shape[1], result.pair_scores.size
    yield f"{result.traces:,} traces of {result.instructions:,} instructions"
    tested = f"the mean and the variance of {samples:,} samples"
    if result.plan.pairs:
        tested += f", and {pairs:,} pairs" if pairs or not samples else "; too many to test pairs"
    yield f"tested {tested}"
    yield f"largest |t| {result.peak:.2f}, threshold {result.threshold:.2f}"
    yield from map(_describe, result.leaks[:shown])
    if hidden := len(result.leaks) - len(result.leaks[:shown]):
        yield f"... and {hidden:,} more; --all lists them"
    if result.divergence:
        spot, what = result.divergence
        yield f"{_line(spot)}leak: the {what} of {spot} differs between traces, which end there"
    if result.leaky:
        count = len({leak.spot for leak in result.leaks}) + bool(result.divergence)
        yield f"LEAKS at {count:,} instruction{'s' * (count > 1)}"
    elif result.status:
        yield (
            f"undecided: the call fails with status {Status(result.status).name} on these inputs, "
            "so the code after that point was not tested"
        )
    elif result.premature:
        yield "undecided: the part that ran uses no secret yet; raise --instructions"
    elif result.status is None:
        yield "no leak found in the part that ran; raise --instructions to test the rest"
    else:
        yield "no leak found"


def _describe(leak: Leak) -> str:
    where = f"{leak.spot}, with {leak.partner}" if leak.partner else leak.spot
    what = f"{leak.resource.value} {leak.model.value}"
    return f"{_line(leak.spot)}leak: {what} at {where}: t = {leak.t:.1f} ({leak.test})"


def _line(spot: Spot) -> str:
    if spot.at == NOWHERE:
        return ""
    return f"{spot.at}: " + (f"in {spot.at.gadget}: " if spot.at.gadget else "")
