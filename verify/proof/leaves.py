"""The security obligations of leaf gadgets."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, trace
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Claim
from maskc.verify.executor import Executor
from maskc.verify.leaf import DEFAULT_BUDGET, Outcome, ProbeModel, Verdict, check
from maskc.verify.leaf.encodings import Lanes
from maskc.verify.proof.effort import Effort, citable, expired
from maskc.verify.proof.findings import Finding, Status, Topic, security_claim

_MOST_UNCITED = 6
"""On more shares than this, the shipped products exhaust any budget."""


@dataclass(frozen=True, slots=True)
class Leaf:
    """A gadget on some number of shares, and what is asked of it."""

    gadget: ir.Gadget
    shares: int
    claim: Claim
    probe: ProbeModel = ProbeModel.WORD
    groups: bool = False
    """Also try the stronger claim, in which a probe sees a whole `at` or `together` block."""
    in_place: bool = False
    """A probe on any operation sees its operands."""


@dataclass(frozen=True, slots=True)
class _Task:
    """Two tasks are equal if their circuits have the same shape."""

    circuit: Circuit = field(compare=False)
    shape: Hashable
    claim: Claim
    probe: ProbeModel
    groups: bool
    in_place: bool
    budget: int
    effort: Effort


@dataclass(frozen=True, slots=True)
class _Answer:
    verdict: Verdict
    grouped: bool = False
    timed_out: bool = False


_answers: dict[_Task, _Answer] = {}
"""Specs mostly use the same few leaves, so a process decides each once."""


def prove_leaves(leaves: Iterable[Leaf], effort: Effort, executor: Executor) -> dict[Leaf, Finding]:
    answers = _answered(leaves, effort, executor)
    return {leaf: _finding(leaf, answer) for leaf, answer in answers.items()}


def groups_proved(gadget: ir.Gadget, shares: int, effort: Effort, in_place: bool) -> bool:
    leaf = Leaf(gadget, shares, gadget.claim, groups=True, in_place=in_place)
    return _answered([leaf], effort, Executor())[leaf].grouped


def instance_name(gadget: ir.Gadget) -> str:
    types = dict.fromkeys(str(port.type) for port in (*gadget.inputs, *gadget.outputs))
    return gadget.name if "<" in gadget.name else f"{gadget.name}<{', '.join(types)}>"


def _answered(leaves: Iterable[Leaf], effort: Effort, executor: Executor) -> dict[Leaf, _Answer]:
    tasks = {leaf: _task(leaf, effort) for leaf in leaves}
    missing = [task for task in dict.fromkeys(tasks.values()) if task and task not in _answers]
    _answers.update(zip(missing, executor.map(_decide, missing, "gadgets"), strict=True))
    untried = _Answer(Verdict(Outcome.UNDECIDED, reason="too many shares to check"))
    return {leaf: _answers[task] if task else untried for leaf, task in tasks.items()}


def _citable(leaf: Leaf) -> bool:
    """Published proofs give a probe one value, and not an operation's operands with it."""
    return citable(leaf.gadget.origin) and not leaf.in_place


def _task(leaf: Leaf, effort: Effort) -> _Task | None:
    budget = effort.budget(leaf.gadget.origin, leaf.shares)
    if leaf.in_place:
        budget = DEFAULT_BUDGET * (leaf.shares <= _MOST_UNCITED)
    if not budget:
        return None
    circuit = trace(leaf.gadget, leaf.shares)
    return _Task(
        circuit, _shape(circuit), leaf.claim, leaf.probe, leaf.groups, leaf.in_place, budget, effort
    )


def _shape(circuit: Circuit) -> Hashable:
    """All that a verdict depends on. Bitwise code is checked on one bit, whatever its width."""
    ports, lanes = (*circuit.inputs, *circuit.outputs), Lanes.suits(circuit)
    numbers: dict[ir.Value, int] = {}

    def name(value: ir.Value) -> Hashable:
        if isinstance(value, ir.Const):
            return bool(value.bits) if lanes else value.bits, None if lanes else value.type
        number = numbers.setdefault(value, len(numbers))
        return number, value.name, value.label, None if lanes else value.type

    return (
        len(circuit.inputs),
        tuple((sharing.port.kind, *map(name, sharing.values)) for sharing in ports),
        tuple((s.op, s.at, name(s.result), *map(name, s.args)) for s in circuit.body),
    )


def _decide(task: _Task) -> _Answer:
    deadline = task.effort.deadline()

    def attempt(groups: bool) -> Verdict:
        return check(
            task.circuit,
            task.claim,
            task.circuit.shares - 1,
            probe=task.probe,
            groups=groups,
            in_place=task.in_place,
            # The groups of a leaf that does not compose serve only where its results are isolated.
            hidden=task.circuit.results if groups and task.claim is Claim.PROBING else frozenset(),
            budget=task.budget,
            deadline=deadline,
        )

    if task.groups and (verdict := attempt(groups=True)).proved:
        return _Answer(verdict, grouped=True)
    return _Answer(attempt(groups=False), timed_out=expired(deadline))


def _finding(leaf: Leaf, answer: _Answer) -> Finding:
    gadget, verdict = leaf.gadget, answer.verdict
    subject = instance_name(gadget)
    claim = security_claim(leaf.claim, leaf.shares - 1, leaf.probe)
    # A citation speaks for the claim that the gadget states, and for the weaker ones below it.
    covered = leaf.claim in (gadget.claim, Claim.PROBING) or (
        leaf.claim is Claim.NI and gadget.claim is not Claim.PROBING
    )
    open_question = verdict.outcome is Outcome.UNDECIDED and verdict.witness is None
    if open_question and covered and _citable(leaf) and not answer.timed_out:
        return Finding(Topic.LEAF, subject, claim, Status.CITED, gadget.origin.cites, gadget.at)
    return leaf_finding(subject, claim, verdict, gadget.at, answer.grouped)


def leaf_finding(
    subject: str, claim: str, verdict: Verdict, at: Location, grouped: bool = False
) -> Finding:
    if verdict.proved:
        basis = "every set of probes" + (", each on a whole group" if grouped else "")
        return Finding(Topic.LEAF, subject, claim, Status.CHECKED, basis, at)
    notes = tuple(
        (probe.at, f"a probe on {'output ' if probe.output else ''}{probe.name}")
        for probe in (verdict.witness.probes if verdict.witness else ())
    )
    basis = ": ".join(str(part) for part in (verdict.reason, verdict.witness) if part)
    if verdict.outcome is Outcome.REFUTED:
        hint = "add a random or reorder the operations on these lines, or state a weaker claim"
        at = notes[-1][0] if notes and notes[-1][0].line else at
        return Finding(Topic.LEAF, subject, claim, Status.REFUTED, basis, at, notes, hint)
    hint = "split the gadget into smaller ones, and let the composition checker join them"
    return Finding(Topic.LEAF, subject, claim, Status.UNPROVEN, basis, at, notes, hint)
