"""`maskc leak`: fixed-versus-random tests on simulated traces, or on a board's."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from maskc.cli import api, files, flags
from maskc.cli.status import ExitStatus
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Claim
from maskc.compiler.options import DEFAULT_CORE

if TYPE_CHECKING:
    from maskc.verify.leakage.batch import Plan
    from maskc.verify.leakage.survey import Verdict

EXAMPLES = """\
maskc leak falcon.fpr mul --traces 100000 --plot mul.png
maskc leak arx.ksa add --order 2
maskc leak arx.ksa add --zero-randomness
maskc leak falcon.fpr add --target c --cc "arm-none-eabi-gcc -O3 -flto"
maskc leak arx.ksa add --target rv32 --rtl
maskc leak cipher.mask encrypt --test stored-key --arg 'block=[0, 0]'
maskc leak kem.mlkem decaps --traces 500 --instructions 200000
maskc leak arx.ksa add --measured traces --samples-per-cycle 4 --plot add.png
maskc leak --measured traces.npy --classes classes.npy
"""
_PLOT_FORMATS = ("png", "svg", "pdf")
_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "spec", nargs="?", metavar="SPEC", help="a path, or a shipped module's name"
    )
    parser.add_argument("function", nargs="?", metavar="FUNCTION", help="the export to test")
    flags.add_options(parser, default=DEFAULT_CORE)
    add = parser.add_argument_group("the test").add_argument
    add(
        "--test",
        choices=("secrets", "stored-key"),
        help="vary the secrets, or the public inputs against one stored sharing of the secrets "
        "(default: each that the export's claim covers)",
    )
    add(
        "--arg",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="the fixed value of a parameter, written as for `run`",
    )
    add("--traces", type=flags.integer(100), default=10_000, metavar="N", help="(default: 10000)")
    add(
        "--instructions",
        type=flags.integer(1, 2**32 - 1),
        default=10_000_000,
        metavar="N",
        help="end each trace after N instructions (default: 10000000)",
    )
    add("--cc", metavar="COMMAND", help="a compiler for the core, and its flags (default: ziglang)")
    add("--seed", type=flags.integer(0), default=0, metavar="N", help="(default: 0)")
    add(
        "--fixed",
        choices=("zero", "random"),
        help="the secrets of the fixed class (default: a valid key or the --arg, and else zero)",
    )
    add(
        "--pairs",
        action=argparse.BooleanOptionalAction,
        help="test pairs of samples in a short function (default: from order 2)",
    )
    add("--in-place", action="store_true", help="write each result over a parameter of its type")
    add("--zero-randomness", action="store_true", help="make every mask zero, to see it fail")
    add("--rtl", action="store_true", help="run RV32 code on Ibex's RTL, under Verilator")
    add("--prefix", metavar="P", help="for --record: the one given to `compile`")
    add = parser.add_argument_group("a board's traces").add_argument
    add("--measured", type=Path, metavar="PATH", help="a .npy, a .trs, or a campaign's folder")
    add("--classes", type=Path, metavar="FILE", help="a .npy, with 0 for fixed and 1 for random")
    add("--samples-per-cycle", type=_positive, metavar="X", help="name the code near each peak")
    add("--first-sample", type=int, default=0, metavar="N", help="of the call (default: 0)")
    add = parser.add_argument_group("output").add_argument
    add("--record", type=Path, metavar="FILE", help="keep the outcome for `maskc evidence`")
    add("--plot", type=Path, metavar="FILE", help="draw t against time, as .png, .svg or .pdf")
    add("--export", type=Path, metavar="DIR", help="write the first run's traces there, as .npy")
    add("--all", action="store_true", help=f"list every leak, not just the first {_SHOWN}")
    flags.add_executor(parser)


class _Outcome(NamedTuple):
    verdict: Verdict
    lines: list[str]
    plot: Callable[[str], bytes]
    """In that format."""


def execute(args: argparse.Namespace) -> ExitStatus:
    from maskc.cli.lab.record import Record
    from maskc.verify.leakage.survey import Verdict

    if args.plot:
        _check_plot(args.plot)
    if args.classes and not args.measured:
        raise InputError("--classes is for a board's traces", hint="name them with --measured")
    if args.rtl and (args.measured or args.export or args.pairs):
        raise InputError(
            "--rtl makes its own traces, and tests each sample alone",
            hint="leave out --measured, --export and --pairs",
        )
    if not args.function and (
        args.spec or args.record or args.samples_per_cycle or not args.measured
    ):
        raise InputError("name a spec and one of its exports", hint="maskc leak SPEC FUNCTION")
    build = api.build(args.spec, flags.options(args)) if args.spec else None
    if build and not args.measured:
        outcome = (_on_rtl if args.rtl else _simulated)(args, build)
    else:
        outcome = _measured(args, build)
    print(*outcome.lines, sep="\n")
    if args.plot:
        files.write(args.plot, outcome.plot(args.plot.suffix[1:].lower()))
    if args.record and build:
        record = Record.of(
            build, args.typed, outcome.verdict.name, outcome.lines, outcome.plot("png")
        )
        files.write(args.record, record.dump())
    statuses = {Verdict.LEAKS: ExitStatus.FAILED, Verdict.UNDECIDED: ExitStatus.UNDECIDED}
    return statuses.get(outcome.verdict, ExitStatus.OK)


def _measured(args: argparse.Namespace, build: api.Build | None) -> _Outcome:
    from maskc.cli import leakage
    from maskc.cli.lab import measured
    from maskc.cli.lab.record import code_digest
    from maskc.verify.leakage import artifacts
    from maskc.verify.measured import sources, test

    source, clock = sources.open_source(args.measured, args.classes), None
    title = f"measured traces, {args.measured.name}"
    title += "" if source.settings.get("masked", True) else ", with the masks off"
    if build:
        title = f"{build.stem}.{api.export(build.spec.program, args.function).name}: {title}"
        if source.settings.get("code") not in (None, code_digest(build)):
            hint = "give the spec and the flags that `campaign` had"
            raise InputError(f"{args.measured} holds traces of other code", hint=hint)
    if build and (rate := args.samples_per_cycle):
        if not build.options.target.core:
            raise InputError("only assembly has cycles", hint="leave out --samples-per-cycle")
        known, _ = leakage.known_values(build, args.function, args.arg, args.seed)
        cycles = max(round((source.samples - args.first_sample) / rate), 0) + 1
        lines = measured.timeline(build, args.function, known, args.seed, cycles)
        clock = measured.Clock(rate, args.first_sample, lines)
    result = test.run(source)
    text = [title, *measured.text(result, clock, None if args.all else _SHOWN)]
    return _Outcome(measured.verdict(result), text, partial(artifacts.plot_measured, result, title))


def _simulated(args: argparse.Namespace, build: api.Build) -> _Outcome:
    from maskc.cli import leakage
    from maskc.cli.reports import leakage as report
    from maskc.verify.execution.toolchain import Toolchain
    from maskc.verify.leakage import artifacts, search
    from maskc.verify.leakage.assessment import assess
    from maskc.verify.leakage.inputs import Scenario
    from maskc.verify.leakage.survey import Survey

    toolchain, executor = Toolchain.find(args.cc), flags.executor(args)
    designs = _designs(args, api.export(build.spec.program, args.function))
    known, given = leakage.known_values(build, args.function, args.arg, args.seed)
    subject, source_map = leakage.subject_of(build, args.function, toolchain)
    plan = replace(_plan(args), scenario=Scenario(known))
    constants = leakage.steering_constants(api.export(build.machine, args.function))
    # A stored share beside a public input would count as a leaking pair.
    first, *others = [
        replace(plan, scenario=scenario, stored_key=stored, pairs=plan.pairs and not stored)
        for scenario in search.scenarios(subject, source_map, plan, constants, given)
        for stored in designs
    ]
    if args.export:
        with artifacts.TraceFiles(args.export, plan.traces) as traces:
            runs = [
                assess(subject, source_map, replace(first, keep_samples=True), executor, traces.add)
            ]
    else:
        runs = [assess(subject, source_map, first, executor)]
    survey = Survey.of(
        [*runs, *(assess(subject, source_map, p, executor) for p in others)], source_map
    )
    title = (
        f"{build.machine.name}.{args.function}: order {args.order}, target {args.target}, "
        f"{plan.leakage.value} leakage"
    )
    unit = "instruction" if build.options.target.core else "C line"
    text = [title, *report.text(survey, unit, None if args.all else _SHOWN)]
    return _Outcome(survey.verdict, text, partial(artifacts.plot, survey.runs, title))


def _on_rtl(args: argparse.Namespace, build: api.Build) -> _Outcome:
    from maskc.cli import leakage
    from maskc.cli.reports import rtl as report
    from maskc.verify.execution.toolchain import Toolchain
    from maskc.verify.leakage.inputs import Scenario
    from maskc.verify.rtl import test

    toolchain, export = Toolchain.find(args.cc), api.export(build.spec.program, args.function)
    if (core := build.options.target.core or toolchain.core) is None or core.thumb:
        raise InputError(
            "the RTL is that of a RISC-V core",
            hint="add --target rv32, or name a RISC-V compiler with --cc",
        )
    caller = test.caller(build.output.symbols[export.name])
    subject, source_map = leakage.subject_of(build, args.function, toolchain, caller)
    known, _ = leakage.known_values(build, args.function, args.arg, args.seed)
    plan = replace(_plan(args), scenario=Scenario(known), stored_key=_designs(args, export)[0])
    result = test.run(
        subject, source_map.image, plan, flags.executor(args), source_map.revealing(subject)
    )
    title = f"{build.machine.name}.{args.function}: order {args.order}, on Ibex's RTL"
    lines = report.text(result, source_map, None if args.all else _SHOWN)
    return _Outcome(report.verdict(result), [title, *lines], partial(report.plot, result, title))


def _positive(text: str) -> float:
    if not 0.001 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"expected a positive number, not {text!r}")
    return float(text)


def _designs(args: argparse.Namespace, export: ir.Export) -> list[bool]:
    """For each test, whether it is the one with a stored key."""
    from maskc.verify.leakage.inputs import is_public_input

    inputs = [is_public_input(a) for a in export.arguments if a.access is not Access.OUT]
    possible = any(inputs) and not all(inputs)
    if args.test == "stored-key" and not possible:
        raise InputError(
            f"`{export.name}` needs a secret and a public parameter for the stored-key test",
            hint="use --test secrets",
        )
    if args.test:
        return [args.test == "stored-key"]
    return [False, True] if possible and export.claim is Claim.MIMO_SNI else [False]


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
        zero_fixed=args.fixed and args.fixed == "zero",
        in_place=args.in_place,
    )
