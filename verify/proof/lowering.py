"""The findings about link 2, from the gadget graph to the machine IR."""

from collections.abc import Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.options import Options
from maskc.verify.lowering.context import Grouped
from maskc.verify.lowering.functions import check_lowering
from maskc.verify.proof.findings import COMPILER_BUG, Finding, Status, Topic

_CLAIM = "its machine IR is the gadget graph, with true labels and a draw for each random"


def prove_lowering(
    graph: ir.Program, machine: ir.Program, options: Options, grouped: Grouped
) -> Iterator[Finding]:
    verdicts = check_lowering(graph, machine, options, grouped)
    for export in machine.exports:
        name, at = export.name, export.function.at
        own = [verdicts[f] for f in walk.reachable([export.function]) if f in verdicts]
        if wrong := next((verdict.mismatch for verdict in own if verdict.mismatch), None):
            basis, at = wrong.message, wrong.at if wrong.at.line else at
            yield Finding(
                Topic.LOWERING, name, _CLAIM, Status.REJECTED, basis, at, (), COMPILER_BUG
            )
            continue
        yield Finding(Topic.LOWERING, name, _CLAIM, Status.CHECKED, "both run on terms", at)
        if places := dict.fromkeys(place for verdict in own for place in verdict.tested):
            claim = "its arithmetic within one share is the graph's"
            basis = f"samples at {len(places)} place{'s' * (len(places) > 1)}"
            notes = tuple((place, "this is compared on samples") for place in places)
            yield Finding(Topic.RESULTS, name, claim, Status.TESTED, basis, at, notes)
