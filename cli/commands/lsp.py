"""`maskc lsp`."""

import argparse

from maskc.cli import flags
from maskc.cli.status import ExitStatus

EXAMPLES = """
    maskc lsp
    maskc lsp -I modules --target m4
"""


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_options(parser)
    parser.add_argument(
        "--stdio", action="store_true", help="what it always uses; editors pass this"
    )


def execute(args: argparse.Namespace) -> ExitStatus:
    from maskc.cli.language_server import serve

    serve(flags.options(args))
    return ExitStatus.OK
