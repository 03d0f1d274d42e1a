"""The findings about a gadget graph: its composition, and what it discloses."""

from collections.abc import Callable, Iterator
from functools import partial

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Claim
from maskc.verify.composition import boundary, disclosure
from maskc.verify.composition.checker import Checker, NotComposable, lone_leaf
from maskc.verify.composition.demand import Rejection
from maskc.verify.leaf import ProbeModel
from maskc.verify.proof.effort import citable
from maskc.verify.proof.findings import Finding, Refresh, Reveal, Status, Topic, security_claim

_EXACT = "what it reveals does not depend on the shares"


def composition(
    checker: Checker, export: ir.Export, claim: Claim, probe: ProbeModel
) -> Iterator[Finding]:
    """For the export's claim, and for each claim that the spec makes for a function it calls.

    `probe` is the model in which the export's leaves are proved.
    """
    order = checker.shares - 1

    def prove_export() -> None:
        checker.export(export, claim)
        disclosure.require_fresh_operands(export.function, checker.shares)
        boundary.require_masked_stored_shares(export, checker.shares, checker.hardened)
        if not lone_leaf(export, claim, checker.shares, checker.hardened):
            boundary.require_fresh_results(export, checker.shares)

    conditions = _conditions(export, claim, checker.hardened)
    text = ", ".join([security_claim(claim, order, probe), *conditions])
    yield _composed(checker, export.name, text, export.function, prove_export)
    for callee in walk.reachable([export.function])[:-1]:
        if callee.claim is not None and not callee.sharewise:
            text = security_claim(callee.claim, order)
            yield _composed(checker, callee.name, text, callee, partial(checker.stated, callee))


def _conditions(export: ir.Export, claim: Claim, hardened: bool) -> Iterator[str]:
    if joint := export.joint_inputs(claim):
        yield f"with {' and '.join(joint)} as one sharing"
    if hardened:
        yield "with transitions"
    if reveals(export.function):
        yield "given what it reveals"


def _composed(
    checker: Checker, subject: str, claim: str, function: ir.Function, prove: Callable[[], None]
) -> Finding:
    try:
        prove()
    except Rejection as rejection:
        status, hint = Status.REJECTED, "refresh one of the operands, or state a weaker claim"
        if isinstance(rejection, NotComposable):
            status, hint = Status.UNPROVEN, "use a gadget that is `ni`, `sni` or `pini`"
        at = rejection.at if rejection.at.line else function.at
        notes = tuple(note for note in rejection.notes if note[0].line)
        return Finding(
            Topic.COMPOSITION, subject, claim, status, rejection.message, at, notes, hint
        )
    loops = (s for s in walk.statements(function.body) if checker.is_mimo_sni(s))
    notes = tuple((loop.at, "this loop is MIMO-SNI") for loop in loops)
    basis = "the composition rules, from the claims of its gadgets"
    return Finding(Topic.COMPOSITION, subject, claim, Status.CHECKED, basis, function.at, notes)


def inexact_reveals(export: ir.Export, plain: ir.Export) -> Iterator[Finding]:
    """The calculus cannot say that these are harmless. A paper says so for one operation of its
    own scheme, which bears its title, and for no other use of the gadget."""
    pairs = disclosure.reveals_after(export.function, disclosure.is_inexact)
    papers = _papers(plain.function) if pairs else {}
    for source, reveal in pairs:
        gadget = disclosure.gadget_of(source)
        assert gadget is not None
        name, origin = gadget
        claim = f"what it reveals after the inexact `{name}` is harmless"
        notes = ((source.at, f"the result of `{name}` depends on how its operand is shared"),)
        status, basis, hint = Status.CITED, papers.get(_position(reveal.at), ""), ""
        if not (basis and papers.get(_position(source.at)) and citable(origin)):
            status, basis = Status.UNPROVEN, "the revealed value depends on the shares"
            hint = "state what the gadget `computes`, or keep its result secret"
        yield Finding(Topic.DISCLOSURE, export.name, claim, status, basis, reveal.at, notes, hint)


def _papers(root: ir.Function) -> dict[tuple[str, int, int], str]:
    """For each place, the citation that it runs under. It has none if one call of it has none."""
    papers: dict[tuple[str, int, int], str] = {}
    under = {root: ""}
    for function in reversed(walk.reachable([root])):
        paper = function.cites or under[function]
        for s in walk.statements(function.body):
            papers[_position(s.at)] = papers.get(_position(s.at), paper) and paper
            if isinstance(s, ir.Call):
                under[s.function] = under.get(s.function, paper) and paper
    return papers


def _is(op: Op) -> Callable[[ir.Statement], bool]:
    return lambda s: isinstance(s, ir.Compute) and s.op is op


def revealed_shares(plain: ir.Export) -> Iterator[Finding]:
    """On plain IR, where a `share` is still the author's and not part of a conversion."""
    for source, reveal in disclosure.reveals_after(plain.function, _is(Op.SHARE)):
        yield Finding(
            Topic.DISCLOSURE,
            plain.name,
            _EXACT,
            Status.UNPROVEN,
            "the revealed value is computed from single shares",
            reveal.at,
            ((source.at, "a share is taken here"),),
            "write this step as a gadget that states what it `computes`",
        )


def reveals(root: ir.Function) -> tuple[Reveal, ...]:
    found = (
        Reveal(s.at, str(value.type))
        for s in disclosure.statements(root)
        for value in disclosure.revealed(s)
    )
    return tuple(sorted(dict.fromkeys(found), key=lambda reveal: _position(reveal.at)))


def refreshes(root: ir.Function) -> tuple[Refresh, ...]:
    return tuple(
        Refresh(s.at, function.name, s.gadget.name, s.reason)
        for function in walk.reachable([root])
        for s in walk.statements(function.body)
        if isinstance(s, ir.Apply | ir.RefreshArray) and s.reason
    )


def _position(at: Location) -> tuple[str, int, int]:
    return at.path, at.line, at.column
