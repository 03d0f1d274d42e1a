"""Chooses Boolean or additive shares for every secret, and converts where the two meet.

The choice is a minimum cut. Each value and buffer is a node on the Boolean or the additive side,
and an edge is what an adder or a conversion costs, times how often it runs.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace

import networkx as nx

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Residue, Word
from maskc.compiler.passes import costs, facts
from maskc.compiler.passes.dead_code import remove_dead_code
from maskc.compiler.passes.demand import absorbed_sums, demanded_bits
from maskc.compiler.passes.emitter import index
from maskc.compiler.passes.entries import masked_functions
from maskc.compiler.passes.rewriter import Rewriter

Node = ir.Value | ir.Buffer | Kind
"""A Kind stands for everything that is bound to that side."""


def choose_sharings(program: ir.Program) -> None:
    functions = masked_functions(program)
    problem = _Problem(program.shares)
    runs = Counter(export.function for export in program.exports)
    for function in reversed(functions):
        problem.add(function, runs)
    kinds = problem.solve()
    everywhere = range(program.shares)
    for function in functions:
        declared = (s.buffer for s in walk.statements(function.body) if isinstance(s, ir.Declare))
        for item in (*function.params, *declared):
            if item.secret:
                item.kind = kinds(item)
                if isinstance(item, ir.Value):
                    item.shares = everywhere
    for function in functions:
        _Placer(function, kinds, problem.users, everywhere).rewrite(function)
        remove_dead_code(function)


def _is_flexible(s: ir.Compute) -> bool:
    """Whether the operation exists on both sides, with its operands on the side of its result."""
    if s.op is Op.RESIZE:
        return s.result.type.width < s.args[0].type.width
    if s.op is Op.SHL:
        return not s.args[1].secret
    return s.op in (Op.ADD, Op.SUB, Op.NEG, Op.NOT, Op.SELECT, Op.COPY, Op.REFRESH, Op.RANDOM)


def _operand_sides(s: ir.Compute) -> list[Node]:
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


class _Kinds:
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


class _Problem:
    def __init__(self, shares: int) -> None:
        self.users: dict[ir.Value, list[Node]] = defaultdict(list)
        self._shares = shares
        self._kinds = _Kinds()
        self._runs: dict[ir.Value, int] = {}
        self._boolean_costs: dict[ir.Value, int] = {}
        self._additive_costs: dict[ir.Value, int] = {}
        self._absorbed: set[ir.Value] = set()

    def add(self, function: ir.Function, runs: Counter[ir.Function]) -> None:
        self._absorbed = absorbed_sums(function.body)
        self._runs.update((p, runs[function]) for p in function.params if isinstance(p, ir.Value))
        self._block(function.body, runs[function], runs)

    def _block(self, block: ir.Block, times: int, runs: Counter[ir.Function]) -> None:
        for s in block:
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
            repeats = 1 if isinstance(s, ir.If) else costs.UNKNOWN_TRIPS
            if isinstance(s, ir.For):
                repeats = costs.trips(s) or repeats
            for child in walk.children(s):
                self._block(child, times * repeats, runs)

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
        for arg, side in zip(s.args, _operand_sides(s), strict=True):
            self._use(arg, side)
        result, shares = s.result, self._shares
        if not result.secret or isinstance(result.type, Residue):
            return
        gates = costs.limbs(result.type.width) * costs.gate(shares)
        if not _is_flexible(s):
            self._kinds.unite(result, Kind.ARITH if s.op is Op.MUL else Kind.BOOLEAN)
        elif s.op in (Op.ADD, Op.SUB, Op.NEG):
            adder = gates if result in self._absorbed else costs.adder(shares, result.type.width)
            self._boolean_costs[result] = times * adder
        elif s.op is Op.SELECT and s.args[0].secret:
            self._additive_costs[result] = times * 2 * gates

    def solve(self) -> _Kinds:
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
        root, shares = self._kinds.root, self._shares
        paid: Counter[tuple[Hashable, Hashable]] = Counter()
        bound: list[tuple[Hashable, Hashable]] = []
        for value, cost in self._boolean_costs.items():
            paid[root(value), Kind.ARITH] += cost
        for value, cost in self._additive_costs.items():
            paid[Kind.BOOLEAN, root(value)] += cost
        for value, users in self.users.items():
            own, width, times = root(value), value.type.width, self._runs[value]
            others = {root(user) for user in users} - {own}
            if own is not Kind.ARITH and others - {Kind.BOOLEAN}:
                paid[own, (value, Kind.ARITH)] += times * costs.word_to_arith(shares, width)
                bound += [((value, Kind.ARITH), user) for user in others - {Kind.BOOLEAN}]
            if own is not Kind.BOOLEAN and others - {Kind.ARITH}:
                paid[(value, Kind.BOOLEAN), own] += times * costs.to_boolean(shares, width)
                bound += [(user, (value, Kind.BOOLEAN)) for user in others - {Kind.ARITH}]
        graph: nx.DiGraph[Hashable] = nx.DiGraph(bound)
        graph.add_nodes_from((Kind.BOOLEAN, Kind.ARITH))
        graph.add_edges_from(
            (a, b, {"capacity": cost}) for (a, b), cost in paid.items() if a is not b
        )
        return graph


class _Placer(Rewriter):
    """A value is converted once, where it is defined."""

    def __init__(
        self, function: ir.Function, kinds: _Kinds, users: dict[ir.Value, list[Node]], shares: range
    ) -> None:
        super().__init__(shares)
        self._kinds, self._users = kinds, users
        self._demand = demanded_bits(function.body)
        self._converted: dict[ir.Value, ir.Value] = {}
        self.out.at = function.at
        for param in function.params:
            if isinstance(param, ir.Value):
                self._convert_if_needed(param)

    def statement(self, s: ir.Statement) -> None:
        super().statement(s)
        for value in walk.defined(s):
            self._convert_if_needed(value)

    def _convert_if_needed(self, old: ir.Value) -> None:
        new = self.value(old)
        wanted = {self._kinds(user) for user in self._users.get(old, ())} - {new.kind}
        if new.secret and wanted:
            self._converted[old] = self._convert(new, wanted.pop(), self._demand.get(old, 0))

    def _convert(self, value: ir.Value, kind: Kind, used: int) -> ir.Value:
        out, width, known = self.out, value.type.width, self.out.facts(value)
        if kind is Kind.ARITH:
            return out.op(Op.CONVERT, value.type, value, kind=kind)
        narrow, signed = facts.narrowest(known, used)
        converted = out.op(Op.CONVERT, Word(narrow), out.resize(value, narrow), kind=kind)
        return (out.extend if signed else out.resize)(converted, width)

    def _held(self, old: ir.Value, side: Node) -> ir.Value:
        new = self.value(old)
        return self._converted[old] if new.secret and new.kind is not self._kinds(side) else new

    def compute(self, s: ir.Compute) -> None:
        args = [self._held(arg, side) for arg, side in zip(s.args, _operand_sides(s), strict=True)]
        result = replace(s.result, kind=self._kinds(s.result)) if s.result.secret else s.result
        self.values[s.result] = self.operation(replace(s, results=(result,)), args)

    def store(self, s: ir.Store) -> None:
        self.out.store(self.place(s.place), self._held(s.value, s.place.buffer))

    def apply(self, s: ir.Apply) -> None:
        args = [
            self._held(arg, port.kind) for arg, port in zip(s.args, s.gadget.inputs, strict=True)
        ]
        results = tuple(
            self.out.fresh(port.type, port.kind, port.name) for port in s.gadget.outputs
        )
        self.values.update(zip(s.results, results, strict=True))
        self.out.emit(ir.Apply(s.gadget, results, tuple(args)))

    def call(self, s: ir.Call) -> None:
        args: list[ir.Value | ir.Place] = []
        returns: list[tuple[ir.Place, ir.Place, ir.Value]] = []
        for position, (param, arg) in enumerate(zip(s.function.params, s.args, strict=True)):
            args.append(self._held(arg, param) if isinstance(arg, ir.Value) else self.place(arg))
            place = args[-1]
            if isinstance(place, ir.Place) and isinstance(param, ir.Buffer):
                if place.buffer.kind is param.kind:
                    continue
                local, length = self._stand_in(param, place, s, position)
                args[-1] = local
                if param.access is not Access.OUT:
                    self._transfer(local, place, length)
                if param.access is not Access.IN:
                    returns.append((place, local, length))
        self.out.emit(ir.Call(s.function, tuple(args)))
        for target, source, length in returns:
            self._transfer(target, source, length)

    def _stand_in(
        self, param: ir.Buffer, place: ir.Place, s: ir.Call, position: int
    ) -> tuple[ir.Place, ir.Value]:
        """A local in the callee's sharing, for an argument that is bound to the other one."""
        length = s.args[position + 1] if param.length is None else index(param.length)
        capacity = place.buffer.length if param.length is None else param.length
        if capacity is None or not isinstance(length, ir.Value):
            raise InputError(
                f"`{place.buffer.name}` has no fixed length and is needed in both sharings",
                s.at,
                "give it a fixed length, or the sharing of the function's other arguments",
            )
        local = self.out.declare(ir.Buffer(param.name, param.type, capacity, param.kind))
        return ir.Place(local), self.value(length)

    def _transfer(self, target: ir.Place, source: ir.Place, length: ir.Value) -> None:
        out, scalar = self.out, source.buffer.type
        with out.counting(index(0), length) as i:
            element = out.load(out.place(source, position=i), scalar)
            converted = out.op(Op.CONVERT, scalar, element, kind=target.buffer.kind)
            out.store(out.place(target, position=i), converted)
