"""`maskc campaign`: firmware and a capture script for measuring one export on a board."""

import argparse
from pathlib import Path

from maskc.cli import api, files, flags, leakage
from maskc.cli.commands import compile as compile_command
from maskc.cli.lab import campaign
from maskc.cli.status import ExitStatus
from maskc.compiler.options import DEFAULT_CORE

EXAMPLES = """
    maskc campaign arx.ksa add --out campaign
    maskc campaign cipher.mask encrypt --arg 'block=[0, 0]' --out campaign
"""


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_spec(parser)
    add = parser.add_argument
    add("function", metavar="FUNCTION", help="the export to measure")
    add(
        "--out",
        "-o",
        type=Path,
        default=Path("campaign"),
        metavar="DIR",
        help="(default: campaign)",
    )
    add("--prefix", metavar="P", help="of each symbol (default: masked_<spec>_)")
    add(
        "--arg",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="the fixed value of a parameter, written as for `run`",
    )
    add("--seed", type=flags.integer(0), default=0, metavar="N", help="for the other fixed values")
    flags.add_options(parser, default=DEFAULT_CORE)


def execute(args: argparse.Namespace) -> ExitStatus:
    build = api.build(args.spec, flags.options(args))
    if build.stem.lower() in ("campaign", "target"):
        raise api.InputError(f"a spec named `{build.stem}` would replace a file of the campaign")
    api.export(build.spec.program, args.function)
    known, _ = leakage.known_values(build, args.function, args.arg, args.seed)
    try:
        written = build.files() | campaign.files(build, args.function, known, args.seed)
    except api.Unproven as refusal:
        return compile_command.refuse(refusal.proof, "nothing was written")
    files.write_all(files.Change(args.out / name, text) for name, text in written.items())
    print(f"wrote {', '.join(written)} to {args.out}\nno board has run this firmware or script")
    return ExitStatus.OK
