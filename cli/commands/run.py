"""`maskc run`: one call of one export, from plain arguments to plain results."""

import argparse
import json
import sys
from pathlib import Path

from maskc.cli import api, execution, files, flags, inspection, values
from maskc.cli.saved import Structs
from maskc.cli.status import ExitStatus
from maskc.compiler import frontend
from maskc.compiler.frontend.debugging import Debugger
from maskc.compiler.ir.abi import Access, Argument
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Status, Word
from maskc.verify.execution.examples import Examples, Given
from maskc.verify.execution.plain import PlainRunner
from maskc.verify.execution.runner import Entry, Outcome, Runner
from maskc.verify.execution.toolchain import Toolchain

EXAMPLES = """
    maskc run arx.ksa add 1 0xff --order 3
    maskc run falcon.fpr mul 1.5 -2.25 --target m4
    maskc run hash.keccak permute '[0; 25]' --target plain
    maskc run kem.mlkem 'compress<4>(1000)' --target plain
    maskc run kem.mlkem keygen _ --save 0=pk.bin --save 1=key.bin
    maskc run kem.mlkem encaps @pk.bin _ --save 0=ct.bin
    maskc run kem.mlkem decaps @key.bin @ct.bin
"""

_FUNCTION = "an export; with --target plain also any function, constant or expression"


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_spec(parser)
    parser.add_argument("function", metavar="FUNCTION", help=_FUNCTION)
    parser.add_argument(
        "arguments",
        nargs="*",
        metavar="ARG",
        help=f"{values.SYNTAX}; {values.AUTOMATIC} is a random value, or a key from another export",
    )
    flags.add_options(parser, plain=True)
    values.add_argument_flags(parser, seed=None)
    parser.add_argument(
        "--save",
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="write a result (by name or number) or an inout for @FILE; a struct stays in shares",
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")


def execute(args: argparse.Namespace) -> ExitStatus:
    debugger = Debugger(args.spec, flags.options(args)) if args.target == flags.PLAIN else None
    if debugger and not args.arguments and debugger.is_value(args.function):
        return inspection.evaluate(debugger, args.function, args.seed)
    runner, spec = _runner(args, debugger)
    structs = Structs(spec, flags.options(args), runner.shares)
    entry = runner.entry(args.function)
    outputs = [argument for argument in entry.arguments if argument.access is not Access.IN]
    saves = [_destination(assignment, outputs) for assignment in args.save]
    given = values.with_stored(_given(runner, entry, args, structs), structs)
    _, outcome = Examples(runner, given).call(entry)
    if outcome.status is not Status.OK:
        at = runner.failed_at if isinstance(runner, PlainRunner) else None
        where = f"{at}: " if at else ""
        failure = execution.failure(entry.name, outcome.status, spec.program.failures)
        print(f"{where}error: {failure}", file=sys.stderr)
        return ExitStatus.FAILED
    files.write_all(
        files.Change(path, values.saved(argument, outcome, structs), _is_secret(argument))
        for argument, path in saves
    )
    if args.format == "json":
        print(json.dumps({argument.name: outcome[argument.name] for argument in outputs}))
    else:
        _print(outputs, outcome, _wrote_floats(entry, args.arguments))
    return ExitStatus.OK


def _runner(args: argparse.Namespace, debugger: Debugger | None) -> tuple[Runner, frontend.Spec]:
    options = flags.options(args)
    if debugger:
        spec = frontend.load(args.spec, options)
        return inspection.runner(debugger, spec.program, args.function, args.seed), spec
    toolchain, build = Toolchain.find(args.cc), api.build(args.spec, options)
    api.export(build.graph, args.function)  # A mistyped name should not wait for the C compiler.
    return execution.runner_of(build, toolchain, args.seed), build.spec


def _given(runner: Runner, entry: Entry, args: argparse.Namespace, structs: Structs) -> Given:
    by_name = values.named(args.arg, runner.entries.values(), structs)
    positional = [parameter for parameter in entry.parameters if by_name(parameter) is None]
    if len(args.arguments) != len(positional):
        usage = " ".join(parameter.name.upper() for parameter in positional)
        raise InputError(
            f"`{entry.name}` takes {len(positional)} argument{'s' * (len(positional) != 1)}, "
            f"not {len(args.arguments)}",
            hint=f"maskc run {args.spec} {entry.name} {usage}".rstrip(),
        )
    written = {
        id(parameter): values.parse(parameter, text, structs)
        for parameter, text in zip(positional, args.arguments, strict=True)
        if text != values.AUTOMATIC
    }
    return lambda p: written[id(p)] if id(p) in written else by_name(p)


def _is_secret(argument: Argument) -> bool:
    return any(field.kind is not Kind.PUBLIC for field in argument.fields)


def _wrote_floats(entry: Entry, texts: list[str]) -> bool:
    return any(
        parameter.fields[0].type != Word(8) and values.has_float(text)
        for parameter, text in zip(entry.parameters, texts, strict=False)
    )


def _destination(assignment: str, outputs: list[Argument]) -> tuple[Argument, Path]:
    name, _, path = assignment.partition("=")
    for number, argument in enumerate(outputs):
        if path and name in (argument.name, str(number)):
            return argument, Path(path)
    raise InputError(
        f"--save {assignment} names no result",
        hint=f"write NAME=FILE, with one of: {', '.join(a.name for a in outputs)}",
    )


def _print(outputs: list[Argument], outcome: Outcome, floats: bool) -> None:
    for argument in outputs:
        text = values.show(argument, outcome[argument.name], floats)
        if argument.struct and len(text) > 2000:
            text = f"{argument.struct} of {argument.size(outcome.shares)} bytes (see --save)"
        print(text if len(outputs) == 1 else f"{argument.name} = {text}")
