"""`maskc explain`."""

import argparse
from pathlib import Path

from maskc.cli import api, files, flags
from maskc.cli.explain.diagram import diagrams
from maskc.cli.explain.drawing import dot
from maskc.cli.explain.explanation import Explanation, Measurement
from maskc.cli.extras import missing_extra
from maskc.cli.status import ExitStatus
from maskc.compiler.backends.names import file_stem
from maskc.compiler.frontend.diagnostics import suggestion
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.printer import show_function
from maskc.compiler.options import DEFAULT_CORE

EXAMPLES = """
    maskc explain falcon.fpr mul --order 2
    maskc explain cipher.mask encrypt --format text
    maskc explain cipher.mask encrypt --format dot | dot -Tsvg > encrypt.svg
    maskc explain cipher.mask encrypt --ir graph
"""


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_spec(parser)
    parser.add_argument("function", metavar="FUNCTION", help="one of its exports")
    form = parser.add_mutually_exclusive_group()
    form.add_argument(
        "--format",
        choices=("html", "text", "dot"),
        default="html",
        help="a page and the summary, the summary alone, or the gadget graph (default: html)",
    )
    form.add_argument(
        "--ir",
        metavar="STAGE",
        help="print the IR: plain, graph, machine, or after a pass; `list` names them all",
    )
    parser.add_argument(
        "--out", "-o", type=Path, metavar="FILE", help="(default for html: SPEC.FUNCTION.html)"
    )
    flags.add_options(parser, default=DEFAULT_CORE)


def execute(args: argparse.Namespace) -> ExitStatus:
    text = _stage(args) if args.ir else _explain(args)
    if args.out and (args.ir or args.format != "html"):
        files.write(args.out, text)
    else:
        print(text, end="")
    return ExitStatus.OK


def _explain(args: argparse.Namespace) -> str:
    build = api.build(args.spec, flags.options(args))
    api.export(build.spec.program, args.function)
    if args.format == "dot":
        return dot(args.function, diagrams(api.export(build.graph, args.function).function))
    explanation = Explanation(build, args.function, _measure(build, args.function))
    if args.format == "text":
        return explanation.summary()
    page = args.out or Path(f"{file_stem(explanation.title)}.html")
    files.write(page, explanation.page())
    return f"{explanation.summary()}\nwrote {page}\n"


def _measure(build: api.Build, name: str) -> Measurement:
    if not build.options.target.core:
        return Measurement(caveat=f"Cycles need assembly, as with --target {DEFAULT_CORE.value}.")
    try:
        from maskc.cli.measure import measure

        cost = measure(build, name)
    except ModuleNotFoundError as error:
        if (install := missing_extra(error)) is None:
            raise
        return Measurement(caveat=f"Cycles need the emulator: {install}")
    caveat = f"The measured call ended early, with status {cost.status.name}." * bool(cost.status)
    return Measurement(cost.cycles, cost.profile, cost.random_bytes, caveat)


def _stage(args: argparse.Namespace) -> str:
    stages: dict[str, str] = {}

    def observe(name: str, program: ir.Program) -> None:
        stages[name] = ""
        if name == args.ir:  # Now, as the next pass changes the program in place.
            root = api.export(program, args.function).function
            stages[name] = "\n".join(map(show_function, walk.reachable([root])))

    build = api.build(args.spec, flags.options(args), observe=observe)
    api.export(build.spec.program, args.function)
    observe("plain", build.spec.program)
    if args.ir not in stages:
        observe("graph", build.graph)
    if args.ir not in stages:
        observe("machine", build.machine)
    if args.ir == "list":
        return "".join(f"{name}\n" for name in stages)
    if args.ir not in stages:
        hint = suggestion(args.ir, stages, f"the stages are {', '.join(stages)}")
        raise api.InputError(f"there is no stage `{args.ir}`", hint=hint)
    return stages[args.ir]
