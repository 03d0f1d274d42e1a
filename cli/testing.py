"""Runs the `test` blocks of specs."""

import random
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from maskc.cli import api, execution
from maskc.compiler.frontend.debugging import Debugger, Unmet
from maskc.compiler.frontend.diagnostics import Collector, render
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.interpreter import Failure
from maskc.compiler.ir.source import InputError
from maskc.compiler.options import Options
from maskc.verify.execution.marshal import flatten
from maskc.verify.execution.runner import Runner
from maskc.verify.execution.toolchain import Toolchain


class Verdict(Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    ERROR = "error"


@dataclass(frozen=True)
class Case:
    path: str
    name: str
    verdict: Verdict
    reason: str = ""
    printed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Setup:
    options: Options
    plain: bool
    cc: str | None = None
    seed: int = 0


class _Returned(Exception):
    """Generated code returned an error."""


class Suite:
    """The tests of one spec. Its code is generated when a test first calls an export."""

    def __init__(self, path: str, setup: Setup) -> None:
        self._path, self._setup = path, setup
        self._debugger = Debugger(path, setup.options, None if setup.plain else self._call)
        errors = Collector()
        if self._debugger.has_tests:
            with errors.catching():
                self._build = api.build(path, setup.options)
        with errors.catching():
            self.tests = self._debugger.tests()
        errors.finish()

    @cached_property
    def _runner(self) -> Runner:
        return execution.runner_of(self._build, Toolchain.find(self._setup.cc), self._setup.seed)

    def run(self, test: ir.Function) -> Case:
        printed: list[str] = []
        if not test.body:
            return Case(self._path, test.name, Verdict.SKIPPED, "it is empty with these options")
        interpreter = self._debugger.interpreter(
            random.Random(self._setup.seed).randrange,
            lambda at, text: printed.append(f"{at.path}:{at.line}: {text}"),
        )
        try:
            interpreter.run(test, [])
        except Unmet as unmet:
            reason = render(unmet)
        except Failure as failure:
            cause = execution.cause(failure.status, self._debugger.failures)
            reason = render(InputError(cause, failure.at))
        except _Returned as returned:
            reason = render(InputError(str(returned), test.at))
        else:
            return Case(self._path, test.name, Verdict.PASSED, "", printed)
        return Case(self._path, test.name, Verdict.FAILED, reason, printed)

    def _call(self, name: str, columns: list[list[int]]) -> None:
        arguments, rest = self._runner.entry(name).arguments, iter(columns)
        members = [{".".join(f.path): next(rest) for f in a.fields} for a in arguments]
        pairs = list(zip(arguments, members, strict=True))
        given = (m if a.struct else m[""] for a, m in pairs if a.access is not Access.OUT)
        outcome = self._runner.call(name, *given)
        if outcome.status:
            raise _Returned(execution.failure(name, outcome.status, self._debugger.failures))
        for argument, fields in pairs:
            if argument.access is not Access.IN:
                value = outcome[argument.name]
                for (path, column), layout in zip(fields.items(), argument.fields, strict=True):
                    numbers = flatten(path, value[path] if argument.struct else value)
                    column[:] = [number % layout.type.modulus for number in numbers]
