"""The calculus: one backward walk that carries a demand on each wire.

Let p(g) be the number of probes in gadget g. Each input of a node is asked for:

    share-wise, PINI   the union of the demands on its outputs, and one set of size p(g)
    NI                 a set of its own, of size p(g) plus the sum of the demands on its outputs
    SNI                a set of its own, of size p(g)
    MIMO-SNI           one set of size p(g)

No budget may be counted twice on a wire, in that union, or in the sum over the outputs of an NI or
SNI node. What reaches the inputs then decides the claim; see `Region.prove`.

Against transitions there is one more share-wise node. It touches each wire wherever a statement
reads or writes it, unless the wire is isolated there.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Claim
from maskc.verify.composition import nodes
from maskc.verify.composition.demand import NOTHING, Demand, Ledger
from maskc.verify.composition.nodes import Node, Wire, wires

Summarise = Callable[[ir.Call | ir.For | ir.Loop], Node]
"""Proves a callee or a loop's body, and gives the node that stands for it."""


@dataclass(frozen=True, slots=True)
class Port:
    """Wires that are one sharing, such as the fields of a struct."""

    name: str
    wires: tuple[Wire, ...]


@dataclass(frozen=True, slots=True)
class Region:
    """A function's body or a loop's. Its end and each of its jumps is an exit."""

    body: ir.Block
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    at: Location

    def prove(self, claim: Claim, shares: int, transitions: bool, summarise: Summarise) -> None:
        """Raises Rejection if the rules do not give the claim."""
        ledger = Ledger()
        asked = self._ask_outputs(claim, ledger)
        transition = NOTHING
        if transitions:
            # A transition may join a value in a PINI region to one outside it, on the same index.
            # So it must reach the inputs as that very index, as the set on the outputs must.
            transition = asked[0] if claim is Claim.PINI else ledger.probes(self.at, "a transition")
        exits = {w: d for port, d in zip(self.outputs, asked, strict=False) for w in port.wires}
        state = _Walk(ledger, exits, transition, shares, summarise)
        state.run(self.body)
        needs = [
            state.united(map(state.on, port.wires), f"`{port.name}`", self.at)
            for port in self.inputs
        ]
        if claim is Claim.PINI:
            state.united([asked[0], *needs], "the inputs together", self.at)
        if claim in (Claim.SNI, Claim.MIMO_SNI):
            self._require_stopped(ledger, asked, needs)
        if claim is Claim.MIMO_SNI:
            state.summed(needs, "the inputs together", self.at)

    def _ask_outputs(self, claim: Claim, ledger: Ledger) -> list[Demand]:
        if claim is Claim.PINI:
            return [ledger.probes(self.at, "a probe on the outputs")] * max(len(self.outputs), 1)
        if claim is Claim.MIMO_SNI:
            budget = ledger.budget(self.at, "a probe on each output")
            needs = (f"a probe on output `{port.name}` needs a share" for port in self.outputs)
            return [ledger.named(budget, self.at, need) for need in needs]
        return [ledger.probes(self.at, f"a probe on output `{p.name}`") for p in self.outputs]

    def _require_stopped(self, ledger: Ledger, asked: list[Demand], needs: list[Demand]) -> None:
        for port, need in zip(self.inputs, needs, strict=True):
            for output, demand in zip(self.outputs, asked, strict=True):
                if need.budgets & demand.budgets:
                    message = f"no SNI gadget separates the outputs from input `{port.name}`"
                    at = self.at if len(self.outputs) > 1 else _last_write(self.body, output)
                    raise ledger.reached(message, at or self.at, need, demand.budgets)


def _last_write(body: ir.Block, port: Port) -> Location | None:
    writes = (s.at for s in reversed(body) if not walk.written([s]).isdisjoint(port.wires))
    return next(writes, None)


class _Walk:
    def __init__(
        self,
        ledger: Ledger,
        exits: dict[Wire, Demand],
        transition: Demand,
        shares: int,
        summarise: Summarise,
    ) -> None:
        self._ledger = ledger
        self._exits = exits
        self._transition = transition
        self._shares = shares
        self._summarise = summarise
        self._demands = dict(exits)

    def on(self, wire: Wire) -> Demand:
        return self._demands.get(wire, NOTHING)

    def united(self, demands: Iterable[Demand], what: str, at: Location) -> Demand:
        union = NOTHING
        for demand in demands:
            if union is NOTHING:
                union = demand
            elif demand is not union and demand is not NOTHING:
                union = union.union(demand)
                if union.counts_twice:
                    raise self._ledger.collision(_two_shares(what), at, union)
        return union

    def summed(self, demands: Sequence[Demand], what: str, at: Location) -> int:
        budgets = 0
        for demand in demands:
            if budgets & demand.budgets:
                raise self._ledger.collision(_two_shares(what), at, *demands)
            budgets |= demand.budgets
        return budgets

    def run(self, block: ir.Block) -> None:
        for s in reversed(block):
            match s:
                case ir.Compute():
                    # This covers `random` and constants: with no input, they absorb the demand.
                    self._pass(Node(Claim.PINI, "this line", wires(s.args), wires(s.results)), s)
                case ir.Load():
                    node = Node(Claim.PINI, "this load", wires([s.place.buffer]), wires([s.result]))
                    self._pass(node, s, s.place.buffer if s.result.isolated else None)
                case ir.Store():
                    self._pass(nodes.store(s), s)
                case ir.Apply():
                    self._pass(nodes.leaf(s, self._shares), s)
                case ir.RefreshArray():
                    node = Node(Claim.SNI, f"`{s.gadget.name}`", (s.source,), (s.target,))
                    self._pass(node, s, s.source if s.isolated else None)
                case ir.Call() if s.function.sealed:
                    target, source = nodes.sealed_buffers(s)
                    self._pass(Node(Claim.SNI, "this refresh", (source,), (target,)), s, source)
                case ir.Call():
                    self._pass(self._summarise(s), s)
                case ir.For() | ir.Loop():
                    if jumps(s.body, ir.Exit.RETURN):
                        self._join(self._exits, s)
                    self._pass(self._summarise(s), s)
                case ir.If():
                    self._branch(s)
                case ir.Jump():
                    self._demands = dict(self._exits)
                case ir.Declare():
                    self._demands.pop(s.buffer, None)

    def _branch(self, s: ir.If) -> None:
        """The condition is public, so each run is a straight line through one side."""
        after = dict(self._demands)
        self.run(s.then)
        taken, self._demands = self._demands, after
        self.run(s.otherwise)
        self._join(taken, s)

    def _join(self, demands: dict[Wire, Demand], s: ir.Statement) -> None:
        for wire, demand in demands.items():
            self._ask(wire, demand, s)

    def _ask(self, wire: Wire, demand: Demand, s: ir.Statement) -> None:
        """Adds a demand to a wire. One with several users gets the union of their demands."""
        known = self._demands.setdefault(wire, demand)
        if known is not demand:
            name = f"`{wire.name}`" if wire.name else "an operand"
            self._demands[wire] = self.united((known, demand), name, s.at)

    def _touch(self, touched: Iterable[Wire], s: ir.Statement, spared: Wire | None) -> None:
        if self._transition is not NOTHING:
            for wire in touched:
                if wire is not spared and not (isinstance(wire, ir.Value) and wire.isolated):
                    self._ask(wire, self._transition, s)

    def _pass(self, node: Node, s: ir.Statement, spared: Wire | None = None) -> None:
        """Moves the demands from after a node to before it. No transition touches `spared`."""
        if not node.inputs and not node.outputs:
            return
        self._touch(node.outputs, s, None)
        after = [self.on(wire) for wire in node.outputs]
        for wire in node.outputs:
            if wire not in node.kept:
                self._demands.pop(wire, None)
        for wire, demand in zip(node.inputs, self._row(node, after, s.at), strict=True):
            self._ask(wire, demand, s)
        overwritten = (wire for wire in node.outputs if isinstance(wire, ir.Buffer))
        self._touch((*node.inputs, *overwritten), s, spared)

    def _row(self, node: Node, after: list[Demand], at: Location) -> list[Demand]:
        ledger, count = self._ledger, len(node.inputs)
        if node.row is Claim.PINI:
            union = self.united(after, f"the outputs of {node.name}", at)
            # The node's own set would go exactly where the union goes, so it can collide only where
            # the union does. Leaving it out keeps demands small.
            if union is NOTHING and count:
                union = ledger.probes(at, f"a probe in {node.name}")
            return [union] * count
        probe = f"a probe in {node.name}"
        if node.row is Claim.MIMO_SNI:
            return [ledger.probes(at, probe)] * count
        passed = self.summed(after, f"the outputs of {node.name}", at)
        bound = ledger.budget(at, probe)
        if node.row is Claim.NI:
            bound, probe = bound | passed, f"a probe in or after {node.name}"
        return [
            ledger.named(bound, at, f"{probe} needs any share of its operand {position + 1}")
            for position in range(count)
        ]


def jumps(block: ir.Block, *exits: ir.Exit) -> bool:
    return any(isinstance(s, ir.Jump) and s.exit in exits for s in walk.statements(block))


def _two_shares(what: str) -> str:
    return f"one probe may need two shares of {what}"
