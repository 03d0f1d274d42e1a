"""Looks inside a spec: runs any function or expression in the interpreter, with its `print`s."""

import random
import sys
from dataclasses import replace
from functools import partial

from maskc.cli import execution
from maskc.cli.status import ExitStatus
from maskc.compiler.frontend.debugging import EXPRESSION, Debugger
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.interpreter import Failure
from maskc.compiler.ir.source import Location
from maskc.verify.execution.plain import PlainRunner


def runner(debugger: Debugger, program: ir.Program, function: str, seed: int | None) -> PlainRunner:
    """Has `function` beside the exports, which may have to provide its arguments."""
    exports = {export.name: export for export in program.exports}
    if function not in exports or debugger.prints():
        exports[function] = debugger.function(function)
    machine = partial(debugger.interpreter, write=_write)
    return PlainRunner(replace(program, exports=list(exports.values())), seed, machine)


def evaluate(debugger: Debugger, expression: str, seed: int | None) -> ExitStatus:
    function = debugger.expression(expression)
    try:
        debugger.interpreter(random.Random(seed).randrange, _write).run(function, [])
    except Failure as failure:
        cause = execution.cause(failure.status, debugger.failures)
        print(f"{failure.at}: error: {cause}", file=sys.stderr)
        return ExitStatus.FAILED
    return ExitStatus.OK


def _write(at: Location, text: str) -> None:
    """Standard output holds results alone."""
    if at.path == EXPRESSION:
        print(text)
    else:
        print(f"{at.path}:{at.line}: {text}", file=sys.stderr)
