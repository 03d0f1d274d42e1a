"""Circuits with declared operators, whose meaning the leaf verifier cannot know.

One rule holds whatever they compute: a bijection of a random that nothing else uses is itself a
fresh random. So a claim is proved for every meaning, or left undecided, and never refuted.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import NOWHERE
from maskc.compiler.ir.types import Claim, Kind
from maskc.verify.leaf import Outcome, Probe, Verdict
from maskc.verify.leaf.claims import affordable
from maskc.verify.leaf.meter import Exhausted, Meter
from maskc.verify.leaf.verdict import describe
from maskc.verify.maskverif.inliner import Inlined

_Users = dict[ir.Value, list[ir.Value | None]]
"""For each value, the result of each step that reads it; None is a probe."""


class _Site(NamedTuple):
    values: tuple[ir.Value, ...]
    share: int | None = None
    """The index, for a probe on the outputs."""


def check_opaque(inlined: Inlined, claim: Claim, order: int, meter: Meter) -> Verdict:
    if claim is Claim.MIMO_SNI and len(inlined.circuit.outputs) > 1:
        return Verdict(Outcome.UNDECIDED, reason="no rule covers MIMO-SNI with declared operators")
    graph, sites = _Graph(inlined, meter), list(_sites(inlined, claim))
    try:
        for size in range(1, order + 1):
            for probes in combinations(sites, size):
                if not _allowed(claim, probes, graph.needs(probes), inlined.circuit.shares):
                    named = tuple(graph.probe(site) for site in probes)
                    reason = f"with declared operators, no rule simulates {describe(named)}"
                    return Verdict(Outcome.UNDECIDED, reason=reason)
    except Exhausted as error:
        return Verdict(Outcome.UNDECIDED, reason=str(error))
    return Verdict(Outcome.PROVED)


def _sites(inlined: Inlined, claim: Claim) -> Iterator[_Site]:
    circuit, joint = inlined.circuit, defaultdict(list)
    inputs = (value for sharing in circuit.inputs for value in sharing.values)
    for value in (*inputs, *(s.result for s in circuit.body)):
        if value.label is not None:
            joint[value.label].append(value)
        elif value not in inlined.hidden:
            yield _Site((value,))
    yield from (_Site(tuple(values)) for values in joint.values())
    for index, values in enumerate(zip(*(s.values for s in circuit.outputs), strict=True)):
        groups = [values] if claim is Claim.PINI else [(value,) for value in values]
        yield from (_Site(group, index) for group in groups)


def _allowed(claim: Claim, probes: Sequence[_Site], needs: list[set[int]], shares: int) -> bool:
    choices = sum(site.share is None or claim is Claim.NI for site in probes)
    granted = {site.share for site in probes} if claim is Claim.PINI else set()
    return affordable(claim, [indices - granted for indices in needs], choices, shares)


class _Graph:
    def __init__(self, inlined: Inlined, meter: Meter) -> None:
        circuit, opaque = inlined.circuit, inlined.opaque
        self._meter = meter
        self._steps = {s.result: s for s in circuit.body}
        self._inputs = [s.values for s in circuit.inputs if s.port.kind is not Kind.PUBLIC]
        self._randoms = {s.result for s in circuit.body if s.op is Op.RANDOM}
        self._bijections = {
            s.result
            for s in circuit.body
            if (opaque[s.result].bijective if s.result in opaque else s.op is not Op.AND)
        }

    def probe(self, site: _Site) -> Probe:
        value = site.values[-1]
        return Probe(
            value.name or "a subterm", self._steps[value].at if value in self._steps else NOWHERE
        )

    def needs(self, probes: Sequence[_Site]) -> list[set[int]]:
        """The indices of each input that are left once the rule no longer applies."""
        roots = list(dict.fromkeys(value for site in probes for value in site.values))
        fresh: set[ir.Value] = set()
        while True:
            users = self._users(roots, fresh)
            masked = {
                user
                for value, (user, *others) in users.items()
                if user is not None and not others and self._masks(value, user, fresh)
            }
            if not masked:
                return [
                    {i for i, share in enumerate(shares) if share in users}
                    for shares in self._inputs
                ]
            fresh |= masked

    def _users(self, roots: list[ir.Value], fresh: set[ir.Value]) -> _Users:
        """Of all that the roots are made from. A `fresh` value is made from nothing."""
        users: _Users = {root: [None] for root in roots}
        pending = list(roots)
        while pending:
            value = pending.pop()
            if value in self._steps and value not in fresh:
                for arg in self._steps[value].args:
                    if arg not in users:
                        pending.append(arg)
                    users.setdefault(arg, []).append(value)
        self._meter.spend(len(users))
        return users

    def _masks(self, value: ir.Value, user: ir.Value, fresh: set[ir.Value]) -> bool:
        uniform = value in fresh or value in self._randoms
        return uniform and user in self._bijections and user.type == value.type
