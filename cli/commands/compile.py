"""`maskc compile`."""

import argparse
import sys
from pathlib import Path

from maskc.cli import api, flags
from maskc.cli.depfile import write_depfile
from maskc.cli.driver.folder import install
from maskc.cli.reports import formats
from maskc.cli.status import ExitStatus
from maskc.compiler.frontend.diagnostics import counted
from maskc.verify.proof.findings import claim_name

EXAMPLES = """
    maskc compile cipher.mask --out build
    maskc compile falcon.fpr --order 2 --target m4 --out build
    maskc compile kem.mlkem -D K=4 --prefix mlkem1024_ --out build
    maskc compile cipher.mask --out generated --check
"""


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_spec(parser)
    parser.add_argument(
        "--out", "-o", type=Path, default=Path(), metavar="DIR", help="(default: this folder)"
    )
    parser.add_argument("--prefix", metavar="P", help="of each symbol (default: masked_<spec>_)")
    parser.add_argument(
        "--allow-unproven",
        action="store_true",
        help="write the code even if the proof fails; its header and report then say so",
    )
    parser.add_argument(
        "--check", action="store_true", help="write nothing; fail if DIR is stale or was edited"
    )
    parser.add_argument(
        "--depfile", type=Path, metavar="FILE", help="list the sources here, as a rule for Make"
    )
    parser.add_argument("--quiet", "-q", action="store_true", help="print problems only")
    flags.add_options(parser)


def execute(args: argparse.Namespace) -> ExitStatus:
    build = api.build(args.spec, flags.options(args))
    try:
        if args.check:
            return _check(build.differences(args.out, allow_unproven=args.allow_unproven), args)
        output = build.files(allow_unproven=args.allow_unproven)
    except api.Unproven as refusal:
        advice = "nothing was written; --allow-unproven writes code that is marked as unproven"
        return refuse(refusal.proof, advice)
    if args.depfile:  # First, so that no new header is ever left with an old list of sources.
        write_depfile(args.depfile, args.out / f"{build.stem}.h", build.spec.sources)
    install(args.out, build.stem, output)
    if failures := formats.rows(build.proof.failures):
        print("warning: the code is UNPROVEN", *failures, sep="\n", file=sys.stderr)
    if not args.quiet:
        print(*_summary(build), f"wrote {', '.join(output)} to {args.out}", sep="\n")
    return ExitStatus.OK


def refuse(proof: api.Proof, advice: str) -> ExitStatus:
    print(*map(formats.diagnostic, proof.failures), advice, sep="\n\n", file=sys.stderr)
    return formats.exit_status(proof.status)


def _check(differences: list[str], args: argparse.Namespace) -> ExitStatus:
    if differences:
        lines = [f"error: {difference}" for difference in differences]
        print(*lines, "  help: run the same command without --check", sep="\n", file=sys.stderr)
        return ExitStatus.FAILED
    if not args.quiet:
        print(f"{args.out} is up to date")
    return ExitStatus.OK


def _summary(build: api.Build) -> list[str]:
    if build.options.order == 0:
        return ["order 0: unmasked, with no protection"]
    return [
        f"{export.name}: {claim_name(export.claim)} at order {build.options.order} "
        f"({counted(len(export.findings), 'claim')}: {formats.tally(export.findings)})"
        + (f"; reveals at {counted(len(export.reveals), 'place')}" if export.reveals else "")
        for export in build.proof.exports
    ]
