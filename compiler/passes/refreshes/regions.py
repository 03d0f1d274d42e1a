"""A block as the refresh search sees it: wires, and the nodes between them.

Going backwards, a probe's demand stops at a *source*: an input, a random or an SNI output. So a
claim holds if the wires that must be independent reach no common source.
"""

from dataclasses import dataclass, field
from enum import Enum

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Claim
from maskc.compiler.passes.analysis.wires import is_product

Wire = int


class Role(Enum):
    PASSES = "share-wise or PINI"
    PRODUCT = "PINI or SNI, as the search likes"
    STOPS = "SNI"
    JOINS = "MIMO-SNI"
    RESULT = "a scalar result"


_LEAF_ROLES = {
    Claim.PROBING: Role.PASSES,  # No refresh would make it compose, so none is spent on it.
    Claim.NI: Role.STOPS,  # With the refresh that follows it.
    Claim.SNI: Role.STOPS,
    Claim.PINI: Role.PASSES,
    Claim.MIMO_SNI: Role.JOINS,
}


@dataclass(eq=False)
class Node:
    statement: ir.Statement
    role: Role
    inputs: list[Wire]
    outputs: list[Wire]


@dataclass
class Rules:
    """What the claim asks of a region. By default it is PINI."""

    inputs: dict[ir.Value | ir.Buffer, int] | None = None
    """The argument of each input. If None, all that comes from outside is one argument."""
    results: dict[ir.Statement, int] = field(default_factory=dict)
    """The stores that alone write a scalar result, and its argument."""
    claim: Claim = Claim.PINI
    also_pini: bool = True

    @property
    def inputs_count_together(self) -> bool:
        return self.also_pini or self.claim is Claim.MIMO_SNI


@dataclass
class Plan:
    """Which operands are refreshed, and which products are SNI."""

    copies: dict[tuple[Node, Wire, int], int] = field(default_factory=dict)
    """(node, wire, position among its inputs) -> which refreshed copy of the wire it takes."""
    sni: set[Node] = field(default_factory=set)


class Region:
    """Each write to a buffer starts a new wire."""

    def __init__(self, block: ir.Block, rules: Rules, shares: range) -> None:
        self.rules = rules
        self.nodes: list[Node] = []
        self.carriers: list[ir.Value | ir.Buffer] = []
        self.arguments: dict[Wire, int] = {}
        """The argument of each wire that comes from outside."""
        self.current: dict[ir.Value | ir.Buffer, Wire] = {}
        self._shares = shares
        for s in block:
            self._add(s)

    def refreshable(self, node: Node, wire: Wire) -> bool:
        """A refreshed wire is on every index, which only a node that is so already can take."""
        s = node.statement
        partial = isinstance(s, ir.Compute) and s.result.shares != self._shares
        return not partial and not walk.children(s) and isinstance(self.carriers[wire], ir.Value)

    def _start(self, carrier: ir.Value | ir.Buffer) -> Wire:
        self.current[carrier] = len(self.carriers)
        self.carriers.append(carrier)
        return self.current[carrier]

    def _wire(self, carrier: ir.Value | ir.Buffer) -> Wire:
        if carrier not in self.current:
            wire, inputs = self._start(carrier), self.rules.inputs
            if inputs is None or carrier in inputs:
                self.arguments[wire] = inputs[carrier] if inputs else 0
        return self.current[carrier]

    def _add(self, s: ir.Statement) -> None:
        if isinstance(s, ir.Declare):
            self._start(s.buffer)
            return
        inner = list(walk.statements([s]))
        local: set[object] = {value for t in inner[1:] for value in walk.defined(t)}
        local |= {t.buffer for t in inner if isinstance(t, ir.Declare)}
        values = [v for t in inner for v in walk.used(t) if v.secret and v not in local]
        accesses = [
            (b, a) for t in inner for b, a in walk.accesses(t) if b.secret and b not in local
        ]
        written = walk.written([s]) if accesses else set()
        role = self._role(s)
        replaced = _replaced(s)
        buffers = [b for b in dict.fromkeys(b for b, _ in accesses) if b not in replaced]
        inputs = [*map(self._wire, values), *map(self._wire, buffers)]
        targets = dict.fromkeys(b for b, _ in accesses if b in written)
        results = [value for value in walk.defined(s) if value.secret]
        if inputs or targets or results:
            outputs = [*map(self._start, results), *map(self._start, targets)]
            self.nodes.append(Node(s, role, inputs, outputs))

    def _role(self, s: ir.Statement) -> Role:
        if s in self.rules.results:
            return Role.RESULT
        if isinstance(s, ir.Compute):
            if is_product(s):
                return Role.PRODUCT if s.result.shares == self._shares else Role.PASSES
            return Role.STOPS if s.op is Op.RANDOM else Role.PASSES
        if isinstance(s, ir.Apply):
            return _LEAF_ROLES[s.gadget.claim]
        sealed = isinstance(s, ir.Call) and s.function.sealed
        return Role.STOPS if sealed or isinstance(s, ir.RefreshArray) else Role.PASSES


def _replaced(s: ir.Statement) -> set[ir.Buffer]:
    """The buffers whose old content plays no part."""
    if isinstance(s, ir.Store) and s.place.buffer.length == 1:
        return {s.place.buffer}
    if isinstance(s, ir.Call) and s.function.sealed:
        return {buffer for buffer, access in walk.accesses(s) if access is Access.OUT}
    return {s.target} - {s.source} if isinstance(s, ir.RefreshArray) else set()
