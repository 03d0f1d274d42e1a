"""`maskc evidence`: one page with all that an evaluator needs."""

import argparse
from pathlib import Path

from maskc.cli import api, files, flags
from maskc.cli.driver import chain
from maskc.cli.lab.evidence import page
from maskc.cli.lab.record import Record
from maskc.cli.reports import formats
from maskc.cli.status import ExitStatus
from maskc.compiler.options import DEFAULT_CORE
from maskc.verify.proof.prover import Prover

EXAMPLES = """
    maskc evidence falcon.fpr --out evidence.html
    maskc evidence cipher.mask --elf firmware.elf --leak simulated.json --leak board.json
"""


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_spec(parser)
    add = parser.add_argument
    add("--out", "-o", type=Path, metavar="FILE", help="(default: SPEC.evidence.html)")
    add("--prefix", metavar="P", help="the one given to `compile`")
    add("--elf", type=Path, metavar="FILE", help="for assembly: firmware that holds the code")
    add(
        "--leak",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a test that `leak --record` wrote",
    )
    flags.add_options(parser, default=DEFAULT_CORE)


def execute(args: argparse.Namespace) -> ExitStatus:
    options = flags.options(args)
    if not options.order:
        raise api.InputError("order 0 is unmasked, so there is nothing to show")
    if args.elf and not options.target.core:
        raise api.InputError("--elf checks assembly", hint=f"add --target {DEFAULT_CORE.value}")
    build = api.build(args.spec, options)
    tests = [Record.load(path, build) for path in args.leak]
    inspection = chain.Inspection(Prover(options), firmware=args.elf)
    proof = chain.check(build, inspection) if args.elf else build.proof
    path = args.out or Path(f"{build.stem}.evidence.html")
    files.write(path, page(build, proof, args.elf, tests))
    print(f"claims: {formats.tally(proof.findings)}\nwrote {path}")
    return formats.exit_status(proof.status)
