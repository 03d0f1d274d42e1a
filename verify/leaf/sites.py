"""Where a probe can be put, and what it sees there."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit
from maskc.compiler.ir.ops import BITWISE, Op
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.types import Claim, Kind, Private, Share
from maskc.verify.leaf.encodings import by_constant
from maskc.verify.leaf.model import Model
from maskc.verify.leaf.rules import distinct
from maskc.verify.leaf.terms import Rows, Term
from maskc.verify.leaf.verdict import Probe, ProbeModel

_SINGLE_STEP = BITWISE | {Op.COPY, Op.RANDOM}
"""Operations that are never legalised into steps that show an operand."""


@dataclass(frozen=True, slots=True)
class Leakage:
    probe: ProbeModel
    groups: bool
    operands: bool
    hidden: frozenset[ir.Value] = frozenset()
    in_place: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    probe: Probe
    values: tuple[ir.Value, ...]
    output: int | None = None
    """The output of which this is one share."""
    index: int | None = None
    """The share index that this probe grants the simulator, instead of one of its choice."""
    rows: Rows = ()

    @property
    def internal(self) -> bool:
        return self.output is None and self.index is None


def sites(model: Model, claim: Claim, leakage: Leakage) -> list[Site]:
    """The probes that matter: one that sees part of another, at no lower cost, is left out."""
    circuit = model.circuit
    made_by = {s.result: s for s in circuit.body}
    places = [*_outputs(circuit, claim, made_by), *_internals(circuit, claim, leakage, made_by)]
    found = [view for place in places for view in _views(model, place, leakage, made_by)]
    kept: list[Site] = []
    covers: dict[Term, list[set[Term]]] = defaultdict(list)
    for site in sorted(found, key=lambda site: (site.internal, -len(site.rows))):
        seen = set(site.rows)
        if not seen or (site.internal and any(seen <= cover for cover in covers[site.rows[0]])):
            continue
        kept.append(site)
        # A granted index covers every input, which is more than MIMO-SNI allows for a probe.
        if site.index is None or claim is not Claim.MIMO_SNI:
            for row in site.rows:
                covers[row].append(seen)
    return kept


def _outputs(circuit: Circuit, claim: Claim, made_by: dict[ir.Value, ir.Compute]) -> Iterator[Site]:
    shared = [sharing for sharing in circuit.outputs if sharing.port.kind is not Kind.PUBLIC]
    for i in range(circuit.shares if shared else 0):
        values = tuple(sharing.values[i] for sharing in shared)
        names = [f"{sharing.port.name or 'result'}[{i}]" for sharing in shared]
        if claim is Claim.PINI:
            yield Site(Probe(" and ".join(names), _at(values[0], made_by), True), values, 0, i)
            continue
        for output, (name, value) in enumerate(zip(names, values, strict=True)):
            yield Site(Probe(name, _at(value, made_by), True), (value,), output)


def _internals(
    circuit: Circuit, claim: Claim, leakage: Leakage, made_by: dict[ir.Value, ir.Compute]
) -> Iterator[Site]:
    labelled: dict[Share | Private, list[ir.Value]] = defaultdict(list)
    for value in [*(v for sharing in circuit.inputs for v in sharing.values), *made_by]:
        if value in leakage.hidden:
            continue
        if leakage.groups and value.label is not None:
            labelled[value.label].append(value)
            if claim is not Claim.MIMO_SNI:
                continue
        yield Site(Probe(_name(value, made_by), _at(value, made_by)), (value,))
    for label, values in labelled.items():
        last = values[-1]
        # To the compiler too, an `at` with no such share is a `together`.
        if isinstance(label, Share) and label.index in range(circuit.shares):
            probe = Probe(f"all of share {label.index}", _at(last, made_by))
            yield Site(probe, tuple(values), index=label.index)
        else:
            name = ("the group of " if len(values) > 1 else "") + _name(last, made_by)
            yield Site(Probe(name, _at(last, made_by)), tuple(values))


def _views(
    model: Model, site: Site, leakage: Leakage, made_by: dict[ir.Value, ir.Compute]
) -> Iterator[Site]:
    if leakage.probe is ProbeModel.BIT:
        words = [model.encoding.bits(model.terms(value)) for value in site.values]
        for i, bits in enumerate(zip_longest(*words)):
            probe = replace(site.probe, name=f"bit {i} of {site.probe.name}")
            yield replace(site, probe=probe, rows=distinct(bit for bit in bits if bit is not None))
        return
    seen = dict.fromkeys(site.values)
    steps = [made_by[value] for value in site.values if value in made_by]
    if leakage.operands and site.output is None:
        for s in steps:
            if leakage.in_place or shows_operands(s, leakage.groups):
                seen |= dict.fromkeys(s.args)
    derived = {
        s.result
        for s in steps
        if s.op is not Op.RANDOM and all(a in seen or isinstance(a, ir.Const) for a in s.args)
    }
    rows = (term for value in seen if value not in derived for term in model.terms(value))
    operands = [_name(v, made_by) for v in seen if v not in site.values and v.secret]
    name = site.probe.name + f" with its operands {' and '.join(operands)}" * bool(operands)
    yield replace(site, probe=replace(site.probe, name=name), rows=distinct(rows))


def shows_operands(s: ir.Compute, groups: bool) -> bool:
    """A narrow shift or a resize may hold bits of its operand before it clears them. Alone, that is
    no more than a probe on the operand; in a group, it adds those bits to the group."""
    if s.op is Op.RESIZE or by_constant(s):
        return groups
    return s.op not in _SINGLE_STEP


def _name(value: ir.Value, made_by: dict[ir.Value, ir.Compute]) -> str:
    if value.name or value not in made_by:
        return value.name
    s = made_by[value]
    operands = (str(a.bits) if isinstance(a, ir.Const) else a.name or "_" for a in s.args)
    return f"{s.op.value}({', '.join(operands)})"


def _at(value: ir.Value, made_by: dict[ir.Value, ir.Compute]) -> Location:
    return made_by[value].at if value in made_by else NOWHERE
