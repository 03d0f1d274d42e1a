"""The findings about generated C."""

from collections.abc import Iterator, Mapping

from maskc.compiler.ir import nodes as ir
from maskc.verify.c.syntax import Mismatch
from maskc.verify.c.unit import check_c
from maskc.verify.proof.findings import Finding, Status, Topic

_CLAIM = "its C is the machine IR, with every barrier"


def prove_c(
    machine: ir.Program, files: Mapping[str, str], symbols: Mapping[str, str]
) -> Iterator[Finding]:
    """The exports share one file, so a mismatch anywhere fails them all."""
    try:
        check_c(machine, files, symbols)
        status, basis, hint = Status.CHECKED, "parsed back and compared, statement by statement", ""
    except Mismatch as error:
        status, basis, hint = (
            Status.REJECTED,
            str(error),
            "this is a bug in maskc; do not use the code",
        )
    for export in machine.exports:
        yield Finding(
            Topic.SOURCE, export.name, _CLAIM, status, basis, export.function.at, (), hint
        )
