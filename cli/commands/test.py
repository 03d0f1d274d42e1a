"""`maskc test`."""

import argparse
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

from maskc.cli import files, flags
from maskc.cli.reports import junit
from maskc.cli.sources import files_in
from maskc.cli.status import ExitStatus
from maskc.cli.testing import Case, Setup, Suite, Verdict
from maskc.compiler.frontend.diagnostics import render
from maskc.compiler.frontend.sources import SUFFIX
from maskc.compiler.ir.source import InputError

EXAMPLES = """
    maskc test cipher.mask --target plain
    maskc test hash.keccak --target m4 --order 2
    maskc test specs/ --format junit --out tests.xml
"""

_JUNIT_TAGS = {Verdict.FAILED: "failure", Verdict.ERROR: "error", Verdict.SKIPPED: "skipped"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a .mask file, a shipped module, or a folder"
    )
    parser.add_argument("-k", dest="word", default="", help="run the tests with this in their name")
    parser.add_argument(
        "--format", choices=("text", "junit"), default="text", help="(default: text)"
    )
    parser.add_argument(
        "--out", "-o", type=Path, metavar="FILE", help="write the report here, and print text"
    )
    parser.add_argument("--cc", metavar="COMMAND", help="a C compiler and flags (default: ziglang)")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="for masks and `random` (default: 0)"
    )
    flags.add_options(parser, plain=True)


def execute(args: argparse.Namespace) -> ExitStatus:
    setup = Setup(flags.options(args), args.target == flags.PLAIN, args.cc, args.seed)
    paths = [
        file
        for path in args.paths
        for file in (files_in(path, (SUFFIX,)) if os.path.isdir(path) else [path])
    ]
    as_text, cases = bool(args.out) or args.format == "text", []
    for path in paths:
        for case in _cases(path, setup, args.word):
            cases.append(case)
            print(_lines(case) if as_text else "", end="", flush=True)
    counts = Counter(case.verdict for case in cases)
    summary = "tests: " + ", ".join(f"{counts[v]} {v.value}" for v in Verdict if counts[v]) + "\n"
    if counts.keys() <= {Verdict.SKIPPED}:
        raise InputError("no test ran", hint="write `test name { assert f(1) == 2; }` in the spec")
    report = _junit(cases) if args.format == "junit" else "".join(map(_lines, cases)) + summary
    if args.out:
        files.write(args.out, report)
    print(summary if as_text else report, end="")
    if counts[Verdict.ERROR]:
        return ExitStatus.USAGE
    return ExitStatus.FAILED if counts[Verdict.FAILED] else ExitStatus.OK


def _cases(path: str, setup: Setup, word: str) -> Iterator[Case]:
    try:
        suite = Suite(path, setup)
        yield from (suite.run(test) for test in suite.tests if word in test.name)
    except InputError as error:
        yield Case(path, "the whole file", Verdict.ERROR, render(error))


def _lines(case: Case) -> str:
    head = f"{case.verdict.value:<8}{case.path}: {case.name}"
    if case.verdict is Verdict.SKIPPED:
        return f"{head} ({case.reason})\n"
    return "".join(f"{line}\n" for line in (head, *case.printed, case.reason) if line)


def _junit(cases: Sequence[Case]) -> str:
    root = ElementTree.Element("testsuites", name="maskc test")
    for path, group in groupby(cases, lambda case: case.path):
        suite = junit.element(root, "testsuite", name=path)
        for case in group:
            element = junit.element(suite, "testcase", classname=path, name=case.name)
            if tag := _JUNIT_TAGS.get(case.verdict):
                junit.element(element, tag, case.reason, message=case.reason.partition("\n")[0])
            if case.printed:
                junit.element(element, "system-out", "\n".join(case.printed))
    return junit.document(root)
