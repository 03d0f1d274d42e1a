"""The findings about link 1, from the spec to the gadget graph."""

from collections.abc import Iterator

from maskc.compiler.ir import nodes as ir
from maskc.verify.masking.order import misplaced
from maskc.verify.masking.symbolic import untested_places
from maskc.verify.masking.trials import Difference, Trials
from maskc.verify.proof.findings import COMPILER_BUG, Finding, Status, Topic


def prove_reveals(plain: ir.Program, graph: ir.Program) -> Iterator[Finding]:
    claim = "reveals only where the spec does, and no earlier"
    for ours, theirs in zip(plain.exports, graph.exports, strict=True):
        if wrong := list(misplaced(ours.function, theirs.function)):
            (at, basis), *notes = wrong
            status, hint = Status.REJECTED, COMPILER_BUG
            yield Finding(Topic.MASKING, ours.name, claim, status, basis, at, (*notes,), hint)
        else:
            basis = "the order of its reveals, branches and checks"
            yield Finding(Topic.MASKING, ours.name, claim, Status.CHECKED, basis, ours.function.at)


def prove_results(
    plain: ir.Program, graph: ir.Program, machine: ir.Program, steps: int
) -> Iterator[Finding]:
    trials, claim = Trials(plain, graph, machine, steps), "computes what the spec does"
    for ours, theirs in zip(plain.exports, graph.exports, strict=True):
        name, at = ours.name, ours.function.at
        places = untested_places(ours.function, theirs.function)
        if places == []:
            yield Finding(Topic.RESULTS, name, claim, Status.CHECKED, "equal terms", at)
            continue
        try:
            calls, on_shares = trials.export(theirs), trials.on_shares(theirs)
            callees = trials.callees(theirs)
        except Difference as difference:
            status = Status.REFUTED
            yield Finding(Topic.RESULTS, name, claim, status, str(difference), at, (), COMPILER_BUG)
            continue
        basis = f"{calls} seeded calls, and {on_shares} on shares"
        basis = basis if calls or on_shares else "no whole call, since none ended within the budget"
        if places:
            basis += f"; equal terms but for {len(places)} place{'s' * (len(places) > 1)}"
            notes = tuple((place, "this is compared on samples") for place in places)
        else:
            basis += f"; {len(callees)} of its functions alone" if callees else ""
            notes = tuple((f.at, f"`{f.name}` is also tested alone") for f in callees)
        yield Finding(Topic.RESULTS, name, claim, Status.TESTED, basis, at, notes)
