"""The findings about a .mv file, and maskVerif's second opinions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from maskc.compiler.ir.circuit import trace
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import Claim
from maskc.verify.executor import Executor
from maskc.verify.leaf import DEFAULT_BUDGET, Outcome, ProbeModel, Verdict, check
from maskc.verify.leaf.meter import Meter
from maskc.verify.maskverif import writer
from maskc.verify.maskverif.inliner import Inlined, inline
from maskc.verify.maskverif.opaque import check_opaque
from maskc.verify.maskverif.peer import Peer
from maskc.verify.maskverif.reader import Command, File
from maskc.verify.proof.effort import Effort
from maskc.verify.proof.findings import Finding, Status, Topic, security_claim
from maskc.verify.proof.leaves import Leaf, instance_name, leaf_finding


@dataclass(frozen=True)
class _Task:
    inlined: Inlined
    claim: Claim
    order: int


def commands(file: File, claim: Claim | None) -> list[Command]:
    """The file's own; or `claim` on values, for each proc that they name, or else for the last."""
    if claim is None:
        return list(dict.fromkeys(file.commands))
    named = [command.procedure for command in file.commands] or list(file.procedures.values())[-1:]
    return [Command(procedure, claim, procedure.at) for procedure in dict.fromkeys(named)]


def prove_commands(
    file: File,
    asked: list[Command],
    order: int | None,
    probe: ProbeModel,
    effort: Effort,
    executor: Executor,
    peer: Peer | None,
) -> Iterator[Finding]:
    """`order` replaces the file's, which is one below the shares unless a command says."""
    tasks = {command: _task(file, command, order) for command in asked}
    possible = [task for task in tasks.values() if isinstance(task, _Task)]
    verdicts = iter(executor.map(partial(_decide, probe, effort), possible, "checks"))
    for command, task in tasks.items():
        if isinstance(task, Finding):
            yield task
            continue
        verdict = next(verdicts)
        yield _finding(command, security_claim(task.claim, task.order, probe), verdict)
        if peer:
            name, keyword = command.procedure.name, writer.KEYWORDS[task.claim]
            options = f"noglitch {'transition ' * command.transitions}order {task.order}"
            text = "\n".join(
                [*file.definitions[: command.procedure.context], f"{options} {keyword} {name}", ""]
            )
            yield _opinion(
                name, keyword, task.order, command.at, peer.objection(text, name, keyword)
            )


def second_opinion(peer: Peer, leaf: Leaf) -> list[Finding]:
    """Nothing for a gadget that maskVerif cannot express."""
    try:
        script = writer.script(trace(leaf.gadget, leaf.shares), leaf.claim)
    except writer.Inexpressible:
        return []
    objection = peer.objection(writer.document([script]), script.name, script.keyword)
    subject = instance_name(leaf.gadget)
    return [_opinion(subject, script.keyword, leaf.shares - 1, leaf.gadget.at, objection)]


def _task(file: File, command: Command, order: int | None) -> _Task | Finding:
    """A finding, if the command cannot hold whatever the proc computes."""
    inlined = inline(file, command.procedure, command.transitions)
    circuit, name = inlined.circuit, command.procedure.name
    if order == 0:
        raise InputError("order 0 claims nothing", hint="give --order 1 or more")
    order = order or command.order or max(circuit.shares - 1, 1)
    impossible = partial(Finding, Topic.LEAF, name, security_claim(command.claim, order))
    if order >= circuit.shares:
        basis = f"a probe on each share of an input sees all {circuit.shares}"
        hint = "the order must be below the number of shares"
        return impossible(Status.REFUTED, basis, command.at, (), hint)
    if any(len(output.values) != circuit.shares for output in circuit.outputs):
        if command.claim not in (Claim.PROBING, Claim.NI):
            basis = "its outputs have another number of shares than its inputs"
            hint = "only probing security and NI allow that"
            return impossible(Status.UNPROVEN, basis, command.at, (), hint)
        # For these two, an output is a probe like any other.
        hidden = inlined.hidden.difference(*(output.values for output in circuit.outputs))
        inlined = replace(inlined, circuit=replace(circuit, outputs=()), hidden=hidden)
    return _Task(inlined, command.claim, order)


def _decide(probe: ProbeModel, effort: Effort, task: _Task) -> Verdict:
    inlined, deadline = task.inlined, effort.deadline()
    if inlined.opaque:
        return check_opaque(inlined, task.claim, task.order, Meter(DEFAULT_BUDGET, deadline))
    return check(
        inlined.circuit,
        task.claim,
        task.order,
        probe=probe,
        groups=any(s.result.label for s in inlined.circuit.body),
        operands=False,
        hidden=inlined.hidden,
        deadline=deadline,
    )


def _finding(command: Command, claim: str, verdict: Verdict) -> Finding:
    """Glitches only add to what a probe sees, so an attack on values stands under them."""
    claim += ", with glitches" * command.glitches + ", with transitions" * command.transitions
    finding = leaf_finding(command.procedure.name, claim, verdict, command.at)
    if verdict.proved and command.glitches:
        basis = "it holds for values, but maskc has no model of glitches"
        hint = "write `noglitch` before the command, or give --property"
        return replace(finding, status=Status.UNPROVEN, basis=basis, hint=hint)
    if verdict.outcome is Outcome.REFUTED and verdict.witness and command.internal is not None:
        internal = sum(not probe.output for probe in verdict.witness.probes)
        if internal not in command.internal:
            basis = f"maskc checks every number of internal probes, and {finding.basis}"
            return replace(finding, status=Status.UNPROVEN, basis=basis)
    if finding.status is Status.UNPROVEN:
        return replace(finding, hint="")
    return finding


def _opinion(
    subject: str, keyword: str, order: int, at: Location, objection: str | None
) -> Finding:
    claim = f"maskVerif proves {keyword} at order {order}"
    if objection is None:
        return Finding(Topic.MASKVERIF, subject, claim, Status.CHECKED, "its printed verdict", at)
    hint = "that is no attack: maskVerif also rejects some secure gadgets"
    return Finding(Topic.MASKVERIF, subject, claim, Status.UNPROVEN, objection, at, (), hint)
