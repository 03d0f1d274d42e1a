"""`maskc leak`: fixed-versus-random tests on simulated traces."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from maskc.cli import api, files, flags
from maskc.cli.status import ExitStatus
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Claim
from maskc.compiler.options import DEFAULT_CORE

if TYPE_CHECKING:
    from maskc.verify.leakage.batch import Plan

EXAMPLES = """\
maskc leak falcon.fpr mul --traces 100000 --plot mul.png
maskc leak arx.ksa add --order 2
maskc leak arx.ksa add --zero-randomness
maskc leak falcon.fpr add --target c --cc "arm-none-eabi-gcc -O3 -flto"
maskc leak cipher.mask encrypt --test stored-key --arg 'block=[0, 0]'
maskc leak kem.mlkem decaps --traces 500 --instructions 200000
"""
_PLOT_FORMATS = ("png", "svg", "pdf")
_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_spec(parser)
    parser.add_argument("function", metavar="FUNCTION", help="the export to test")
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
    add("--cc", metavar="COMMAND", help="an ARM compiler and its flags (default: ziglang)")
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
    add = parser.add_argument_group("output").add_argument
    add("--plot", type=Path, metavar="FILE", help="draw t against time, as .png, .svg or .pdf")
    add("--export", type=Path, metavar="DIR", help="write the first run's traces there, as .npy")
    add("--all", action="store_true", help=f"list every leak, not just the first {_SHOWN}")
    flags.add_executor(parser)


def execute(args: argparse.Namespace) -> ExitStatus:
    from maskc.cli import leakage
    from maskc.cli.reports import leakage as report
    from maskc.verify.execution.toolchain import Toolchain
    from maskc.verify.leakage import artifacts, search
    from maskc.verify.leakage.assessment import assess
    from maskc.verify.leakage.inputs import Scenario
    from maskc.verify.leakage.survey import Survey, Verdict

    if args.plot:
        _check_plot(args.plot)
    toolchain, executor = Toolchain.find(args.cc), flags.executor(args)
    build = api.build(args.spec, flags.options(args))
    designs = _designs(args, api.export(build.spec.program, args.function))
    known, given = leakage.known_values(build, args.function, args.arg, args.seed)
    subject, atlas = leakage.subject_of(build, args.function, toolchain)
    plan = replace(_plan(args), scenario=Scenario(known))
    constants = leakage.steering_constants(api.export(build.machine, args.function))
    # A stored share beside a public input would count as a leaking pair.
    first, *others = [
        replace(plan, scenario=scenario, stored_key=stored, pairs=plan.pairs and not stored)
        for scenario in search.scenarios(subject, atlas, plan, constants, given)
        for stored in designs
    ]
    if args.export:
        with artifacts.TraceFiles(args.export, plan.traces) as traces:
            runs = [assess(subject, atlas, replace(first, keep_samples=True), executor, traces.add)]
    else:
        runs = [assess(subject, atlas, first, executor)]
    survey = Survey.of([*runs, *(assess(subject, atlas, p, executor) for p in others)], atlas)
    title = (
        f"{build.machine.name}.{args.function}: order {args.order}, target {args.target}, "
        f"{plan.leakage.value} leakage"
    )
    unit = "instruction" if build.options.target.core else "C line"
    print(title, *report.text(survey, unit, None if args.all else _SHOWN), sep="\n")
    if args.plot:
        files.write(args.plot, artifacts.plot(survey.runs, title, args.plot.suffix[1:].lower()))
    statuses = {Verdict.LEAKS: ExitStatus.FAILED, Verdict.UNDECIDED: ExitStatus.UNDECIDED}
    return statuses.get(survey.verdict, ExitStatus.OK)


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
