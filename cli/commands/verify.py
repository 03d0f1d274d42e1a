"""`maskc verify`."""

import argparse
import sys
from pathlib import Path

from maskc.cli import api, files, flags
from maskc.cli.reports import formats
from maskc.cli.status import ExitStatus
from maskc.compiler.frontend.diagnostics import render
from maskc.compiler.options import DEFAULT_CORE

EXAMPLES = """
    maskc verify cipher.mask --order 2
    maskc verify specs/ --format sarif --out maskc.sarif
    maskc verify gadget.mv --property pini
    maskc verify falcon.fpr --target m4 --elf firmware.elf
"""

_PROPERTIES = {claim.value.replace("_", "-"): claim for claim in api.Claim}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a .mask file, a shipped module, a maskVerif .mv file, or a folder of them",
    )
    parser.add_argument(
        "--property", choices=_PROPERTIES, help="prove this, instead of what each file states"
    )
    parser.add_argument(
        "--probe",
        choices=[model.value for model in api.ProbeModel],
        default=api.ProbeModel.WORD.value,
        help="how much of a value one probe sees (default: word)",
    )
    parser.add_argument("--format", choices=formats.FORMATS, default="text", help="(default: text)")
    parser.add_argument(
        "--out", "-o", type=Path, metavar="FILE", help="write the report here, and print text"
    )
    parser.add_argument(
        "--timeout", type=_seconds, metavar="SECONDS", help="leave a claim unproven after this long"
    )
    parser.add_argument(
        "--with", dest="peer", choices=["maskverif"], help="ask this installed verifier too"
    )
    parser.add_argument(
        "--elf", type=Path, metavar="FILE", help="for assembly: firmware that holds the code"
    )
    parser.add_argument("--prefix", metavar="P", help="with --elf: the one given to `compile`")
    flags.add_options(parser)
    flags.add_executor(parser)
    parser.set_defaults(order=None)  # A .mv file has an order of its own.


def execute(args: argparse.Namespace) -> ExitStatus:
    given_order = args.order
    args.order = api.Options().order if given_order is None else given_order
    options = flags.options(args)
    if args.elf and not options.target.core:
        raise api.InputError("--elf checks assembly", hint=f"add --target {DEFAULT_CORE.value}")
    request = api.Request(
        options,
        claim=_PROPERTIES.get(args.property),
        probe=api.ProbeModel(args.probe),
        timeout=args.timeout,
        maskverif=args.peer == "maskverif",
        mv_order=given_order,
        elf=args.elf,
    )
    results = api.verify(args.paths, request, flags.executor(args))
    for result in results:
        if result.error:
            print(render(result.error), file=sys.stderr)
    if args.out:
        files.write(args.out, formats.FORMATS[args.format](results))
    print(formats.FORMATS["text" if args.out else args.format](results), end="")
    if all(result.skipped for result in results):
        raise api.InputError("every file was skipped", hint="name one to see its verdict")
    return formats.overall(results)


def _seconds(text: str) -> float:
    if not (text.replace(".", "", 1).isdecimal() and float(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a positive number of seconds, not {text!r}")
    return float(text)
