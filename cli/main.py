"""The `maskc` program: picks a command, runs it, and turns every failure into a message.

A command is a module of `maskc.cli.commands` with
    EXAMPLES: str
    configure(parser: argparse.ArgumentParser) -> None
    execute(args: argparse.Namespace) -> ExitStatus
Only the chosen one is imported.
"""

import argparse
import gc
import os
import shlex
import sys
import traceback
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from importlib import import_module
from io import TextIOWrapper
from textwrap import dedent, indent

from maskc.cli.extras import missing_extra
from maskc.cli.status import ExitStatus
from maskc.cli.version import VERSION
from maskc.compiler.ir.source import InputError

COMMANDS = {
    "compile": "prove a spec and write masked C or assembly",
    "run": "mask the arguments, run one function and recombine its results",
    "test": "run the tests in specs, in the interpreter or on the generated code",
    "verify": "prove specs, gadgets and maskVerif files, with reports for CI",
    "leak": "run a leakage test (TVLA) on simulated traces of the assembled code, or on a board's",
    "campaign": "write firmware and a capture script for measuring an export on a board",
    "evidence": "write one page with the model, the claims and the tests, for an evaluator",
    "bench": "measure cycles, randomness, stack and code size",
    "explain": "show how a function was masked, what it costs and what its proof rests on",
    "export": "write gadgets or functions in another verifier's language",
    "lsp": "serve an editor with errors, definitions, completion and hovers",
}

_EXAMPLES = """
    maskc compile falcon.fpr --order 2 --target m4 --out build
    maskc run arx.ksa add 1 2
    maskc verify specs/ --order 2 --format sarif
    maskc explain cipher.mask encrypt
"""

_STATUSES = "exit status: 0 success; 1 insecure, wrong or stale; 2 bad input or usage; 3 undecided"

_OBJECTS_BETWEEN_COLLECTIONS = 500_000
"""The IR has few cycles, and looking for them at the default pace takes a third of the time."""
_RECURSION_LIMIT = 20_000
"""Passes recurse over nested blocks and chains of calls, whose depth the frontend limits."""


def main(argv: Sequence[str] | None = None) -> int:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, TextIOWrapper):  # A file's name need not be in the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return status
    except SystemExit as stop:  # From argparse, after its help or its complaint.
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return _fail("interrupted", ExitStatus.INTERRUPTED)
    except BrokenPipeError:
        # Otherwise Python complains when it flushes stdout on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.BROKEN_PIPE
    except Exception as error:
        return _report(error)


def _dispatch(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="maskc",
        description="A masking compiler: plain cryptographic specs in, proved masked code out.",
        epilog=_epilog(_EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"maskc {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    # The command's name is the first argument; all that follows is for its own parser.
    name = parser.parse_args(argv[:1]).command
    command = import_module(f"maskc.cli.commands.{name}")
    own = argparse.ArgumentParser(
        prog=f"maskc {name}",
        description=f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}.",
        epilog=_epilog(command.EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.configure(own)
    own.set_defaults(typed=shlex.join(["maskc", *argv]))
    return int(command.execute(own.parse_intermixed_args(argv[1:])))


def _epilog(examples: str) -> str:
    return f"examples:\n{indent(dedent(examples).strip(), '  ')}\n\n{_STATUSES}"


def _report(error: Exception) -> int:
    if isinstance(error, InputError):
        from maskc.compiler.frontend.diagnostics import render

        return _fail(render(error).rstrip(), ExitStatus.USAGE)
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return _fail(f"error: {where}{error.strerror or error}", ExitStatus.USAGE)
    if isinstance(error, MemoryError | BrokenExecutor):
        cause = "out of memory" if isinstance(error, MemoryError) else "a worker process was killed"
        return _fail(f"error: {cause}\n  help: try a lower --order or --jobs", ExitStatus.UNDECIDED)
    if isinstance(error, ModuleNotFoundError) and (install := missing_extra(error)):
        message = f"error: this needs `{error.name}`, which is not installed\n  help: {install}"
        return _fail(message, ExitStatus.USAGE)
    if os.environ.get("MASKC_TRACEBACK"):
        traceback.print_exception(error)
    origin = traceback.extract_tb(error.__traceback__)[-1]
    return _fail(
        f"internal error: {type(error).__name__}: {error} "
        f"({os.path.basename(origin.filename)}:{origin.lineno})\n"
        "  help: this is a bug in maskc; MASKC_TRACEBACK=1 gives the details for a report",
        ExitStatus.INTERNAL,
    )


def _fail(message: str, status: ExitStatus) -> int:
    print(message, file=sys.stderr)
    return status
