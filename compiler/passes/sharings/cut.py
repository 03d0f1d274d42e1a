"""The choice of sharings as a minimum cut.

Each value and buffer is a node on the Boolean or the additive side, and an edge is what an adder
or a conversion costs, times how often it runs.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable

import networkx as nx

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Residue, Word
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis import costs, facts
from maskc.compiler.passes.analysis.known import Known
from maskc.compiler.passes.analysis.sums import absorbed_sums, signed_sums

Node = ir.Value | ir.Buffer | Kind
"""A Kind stands for everything that is bound to that side."""


def _is_flexible(s: ir.Compute) -> bool:
    """Whether the operation exists on both sides, with its operands on the side of its result."""
    if s.op is Op.RESIZE:
        return s.result.type.width < s.args[0].type.width
    if s.op is Op.SHL:
        return not s.args[1].secret
    return s.op in (Op.ADD, Op.SUB, Op.NEG, Op.NOT, Op.SELECT, Op.COPY, Op.REFRESH, Op.RANDOM)


def operand_sides(s: ir.Compute) -> list[Node]:
    """Where each operand has to be."""
    if s.op is Op.REVEAL:
        return [s.args[0]]
    flexible = _is_flexible(s) or s.op is Op.MUL
    sides: list[Node] = [s.result if flexible else Kind.BOOLEAN] * len(s.args)
    if s.op is Op.SELECT:
        sides[0] = Kind.BOOLEAN
    return [
        Kind.ARITH if isinstance(a.type, Residue) else x for a, x in zip(s.args, sides, strict=True)
    ]


def _likely_sliced(loop: ir.For) -> set[ir.Value]:
    """The values of a loop's body that do not depend on an earlier iteration."""
    body = list(walk.statements(loop.body))
    written = walk.written(body) - {s.buffer for s in body if isinstance(s, ir.Declare)}
    carried: set[ir.Value] = set()
    for s in body:
        looks_back = isinstance(s, ir.Load) and s.place.index is None and s.place.buffer in written
        if looks_back or not carried.isdisjoint(walk.used(s)):
            carried.update(walk.defined(s))
    return {value for s in body for value in walk.defined(s)} - carried


class Kinds:
    """Sets of nodes that must agree, each perhaps bound to a side."""

    def __init__(self) -> None:
        self._parents: dict[Node, Node] = {}
        self.additive: set[Hashable] = {Kind.ARITH}

    def root(self, node: Node) -> Node:
        while node in self._parents:
            node = self._parents[node]
        if isinstance(node, Kind):
            return node
        if isinstance(node.type, Residue):
            return Kind.ARITH
        return node.kind if node.kind in (Kind.BOOLEAN, Kind.ARITH) else node

    def unite(self, a: Node, b: Node) -> None:
        """Does nothing if they are bound to different sides."""
        a, b = self.root(a), self.root(b)
        if not isinstance(a, Kind) and a is not b:
            self._parents[a] = b
        elif not isinstance(b, Kind) and a is not b:
            self._parents[b] = a

    def __call__(self, node: Node) -> Kind:
        return Kind.ARITH if self.root(node) in self.additive else Kind.BOOLEAN


class Problem:
    def __init__(self, options: Options) -> None:
        self.users: dict[ir.Value, list[Node]] = defaultdict(list)
        self._costs, self._bitslice = costs.Costs.of(options), options.bitslice
        self._kinds = Kinds()
        self._runs: dict[ir.Value, int] = {}
        self._boolean_costs: dict[ir.Value, int] = {}
        self._additive_costs: dict[ir.Value, int] = {}
        self._absorbed: set[ir.Value] = set()
        self._known = Known([])
        self._sliced: set[ir.Value] = set()

    def add(self, function: ir.Function, runs: Counter[ir.Function]) -> None:
        self._absorbed, self._known = absorbed_sums(function.body), Known(function.body)
        self._absorbed |= {each.spare for each in signed_sums(function.body).values() if each.spare}
        self._runs.update((p, runs[function]) for p in function.params if isinstance(p, ir.Value))
        for s, times in costs.repeats(function.body, runs[function]):
            self._runs.update((value, times) for value in walk.defined(s))
            match s:
                case ir.Compute():
                    self._compute(s, times)
                case ir.Load() if s.result.secret:
                    self._kinds.unite(s.result, s.place.buffer)
                case ir.Store():
                    self._use(s.value, s.place.buffer)
                case ir.Apply():
                    for arg, port in zip(s.args, s.gadget.inputs, strict=True):
                        self._use(arg, port.kind)
                    for result, port in zip(s.results, s.gadget.outputs, strict=True):
                        if result.secret:
                            self._kinds.unite(result, port.kind)
                case ir.Call():
                    runs[s.function] += times
                    self._call(s)
                case ir.For() if self._bitslice and costs.may_be_sliced(s):
                    self._sliced |= _likely_sliced(s)

    def _call(self, s: ir.Call) -> None:
        for param, arg in zip(s.function.params, s.args, strict=True):
            if isinstance(arg, ir.Value):
                self._use(arg, param)
            elif param.secret:
                self._kinds.unite(arg.buffer, param)

    def _use(self, value: ir.Value, side: Node) -> None:
        if value.secret and isinstance(value.type, Word):
            self.users[value].append(side)

    def _compute(self, s: ir.Compute, times: int) -> None:
        for arg, side in zip(s.args, operand_sides(s), strict=True):
            self._use(arg, side)
        result, shares = s.result, self._costs.shares
        if not result.secret or isinstance(result.type, Residue):
            return
        gates = costs.limbs(result.type.width) * self._costs.gate
        if not _is_flexible(s):
            self._kinds.unite(result, Kind.ARITH if s.op is Op.MUL else Kind.BOOLEAN)
        elif s.op in (Op.ADD, Op.SUB, Op.NEG):
            width, _ = facts.narrowest(self._known(result), result.type.modulus - 1)
            if result in self._sliced:
                self._boolean_costs[result] = times * self._costs.sliced_adder(width)
                self._additive_costs[result] = times * 2 * shares
            else:
                adder = gates if result in self._absorbed else self._costs.adder(width)
                self._boolean_costs[result] = times * adder
        elif s.op is Op.SELECT and s.args[0].secret:
            self._additive_costs[result] = times * 2 * gates

    def solve(self) -> Kinds:
        graph = self._graph()
        sides = {Kind.BOOLEAN, Kind.ARITH}
        free = graph.subgraph(graph.nodes - sides).copy()
        for component in nx.weakly_connected_components(free):
            if any(graph.has_edge(node, Kind.ARITH) for node in component):
                part = graph.subgraph(component | sides).copy()
                _, (_, additive) = nx.minimum_cut(part, Kind.BOOLEAN, Kind.ARITH)
                self._kinds.additive |= additive
        return self._kinds

    def _graph(self) -> "nx.DiGraph[Hashable]":
        """An edge is paid if it leads from the Boolean side to the additive one."""
        root = self._kinds.root
        paid: Counter[tuple[Hashable, Hashable]] = Counter()
        bound: list[tuple[Hashable, Hashable]] = []
        for value, cost in self._boolean_costs.items():
            paid[root(value), Kind.ARITH] += cost
        for value, cost in self._additive_costs.items():
            paid[Kind.BOOLEAN, root(value)] += cost
        for value, users in self.users.items():
            own, width, times = root(value), value.type.width, self._runs[value]
            others = {root(user) for user in users} - {own}
            to_arith = self._costs.word_to_arith(width)
            to_boolean = self._costs.to_boolean(width)
            if value in self._sliced:
                to_arith = to_boolean = self._costs.sliced_conversion(width)
            if own is not Kind.ARITH and others - {Kind.BOOLEAN}:
                paid[own, (value, Kind.ARITH)] += times * to_arith
                bound += [((value, Kind.ARITH), user) for user in others - {Kind.BOOLEAN}]
            if own is not Kind.BOOLEAN and others - {Kind.ARITH}:
                paid[(value, Kind.BOOLEAN), own] += times * to_boolean
                bound += [(user, (value, Kind.BOOLEAN)) for user in others - {Kind.ARITH}]
        graph: nx.DiGraph[Hashable] = nx.DiGraph(bound)
        graph.add_nodes_from((Kind.BOOLEAN, Kind.ARITH))
        graph.add_edges_from(
            (a, b, {"capacity": cost}) for (a, b), cost in paid.items() if a is not b
        )
        return graph
