"""Where to refresh in one region: a greedy answer, and the smallest one if z3 finds it in time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations, count
from typing import Any

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import smt
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Claim
from maskc.compiler.passes.analysis import tuning
from maskc.compiler.passes.refreshes.regions import Node, Plan, Region, Role, Wire

Sources = int
"""A set, as bits. The lowest ones stand for the arguments."""


class Greedy:
    """One walk forwards. A refresh is placed only where the claim would fail without it.

    `prefers_sni(node, needs_refresh)` chooses the leaf for each product.
    """

    def __init__(self, region: Region, prefers_sni: Callable[[Node, bool], bool]) -> None:
        self.plan = Plan()
        self.reach: dict[Wire, Sources] = defaultdict(int)
        self._region, self._rules = region, region.rules
        arguments = max(region.arguments.values(), default=0) + 1
        self.inputs: Sources = (1 << arguments) - 1
        self.claimed: Sources = 0
        """What the results so far reach."""
        self._fresh = count(arguments)
        self._copies: dict[Wire, list[Sources]] = defaultdict(list)
        self.reach.update((wire, 1 << argument) for wire, argument in region.arguments.items())
        for node in region.nodes:
            role = node.role
            if role is Role.PRODUCT:
                collides = self._collide(*(self.reach[wire] for wire in node.inputs))
                role = Role.STOPS if prefers_sni(node, collides) else Role.PASSES
                self.plan.sni |= {node} if role is Role.STOPS else set()
            self._visit(node, role)

    def _collide(self, a: Sources, b: Sources) -> bool:
        together = self._rules.inputs_count_together and a & self.inputs and b & self.inputs
        return bool(a & b or together)

    def exposes(self, result: Sources) -> bool:
        """Whether a result that reaches these sources needs a refresh."""
        if self._rules.claim is Claim.MIMO_SNI:
            return bool(result & (self.inputs | self.claimed))
        return self._rules.claim is Claim.SNI and bool(result & self.inputs)

    def _visit(self, node: Node, role: Role) -> None:
        joint = 0
        for position, wire in enumerate(node.inputs):
            reach = self.reach[wire]
            if self._region.refreshable(node, wire) and self._fails(role, joint, reach):
                reach = self._refreshed(node, position, lambda r, j=joint: self._fails(role, j, r))
            joint |= reach
        if role is Role.RESULT:
            self.claimed |= joint
        if len(node.outputs) > 1 or not joint:
            joint |= 1 << next(self._fresh)  # Demands meet here, whatever lies behind.
        for wire in node.outputs:
            stops = role in (Role.STOPS, Role.JOINS)
            self.reach[wire] = 1 << next(self._fresh) if stops else joint

    def _fails(self, role: Role, joint: Sources, reach: Sources) -> bool:
        if role is Role.RESULT:
            return self.exposes(reach)
        if role is Role.STOPS:
            return self._collide(joint, reach)
        meeting = ((joint | reach) & self.inputs).bit_count() > 1
        return meeting and self._rules.claim is Claim.MIMO_SNI

    def _refreshed(self, node: Node, position: int, fails: Callable[..., bool]) -> Sources:
        wire = node.inputs[position]
        copies = self._copies[wire]
        number = next((n for n, reach in enumerate(copies) if not fails(reach)), len(copies))
        if number == len(copies):
            copies.append(1 << next(self._fresh))
        self.plan.copies[node, wire, position] = number
        return copies[number]


def refresh_count(plan: Plan) -> int:
    return len({(wire, number) for (_, wire, _), number in plan.copies.items()})


def smallest(region: Region, greedy: Plan) -> Plan:
    """A plan with the same leaves and fewer refreshes, as long as the budget lasts."""
    if not greedy.copies or len(region.nodes) ** 2 > 16 * tuning.REFRESH_UNKNOWNS:
        return greedy
    if any(_reads_shares(node.statement) for node in region.nodes):
        return greedy
    return _searched(region, greedy)


@smt.deferred_interrupt()
def _searched(region: Region, greedy: Plan) -> Plan:
    import z3  # Takes a tenth of a second, and only this strategy needs it.

    problem, most = _Problem(z3, region, greedy.sni), refresh_count(greedy)
    while problem.unknowns <= tuning.REFRESH_UNKNOWNS and most and problem.allows(most - 1):
        most -= 1
    if most == refresh_count(greedy):
        return greedy
    return _Problem(z3, region, greedy.sni).first_plan(most) or greedy


def _reads_shares(s: ir.Statement) -> bool:
    """What feeds these must keep its very shares. The greedy plan refreshes only before gates."""
    return isinstance(s, ir.Compute) and s.op in (Op.SHARE, Op.RELABEL)


_Reach = dict[object, Any]
"""For each source that may be reached, the condition under which it is."""


class _Problem:
    def __init__(self, z3: Any, region: Region, sni: set[Node]) -> None:
        self.unknowns = 0
        self._z3, self._region, self._sni = z3, region, sni
        self._context = z3.Context()
        self._solver = smt.solver("QF_FD", tuning.REFRESH_SOLVER_STEPS, self._context)
        self._edges: dict[tuple[Node, Wire, int], Any] = {}
        self._refreshes: dict[Wire, Any] = {}
        self._true = z3.BoolVal(True, self._context)
        self._reach: dict[Wire, _Reach] = defaultdict(dict)
        for wire, argument in region.arguments.items():
            self._reach[wire] = {argument: self._true}
        self._results: list[_Reach] = []
        for node in region.nodes:
            if self.unknowns <= tuning.REFRESH_UNKNOWNS:
                self._constrain(node)

    def allows(self, refreshes: int) -> bool:
        """From now on there are at most that many."""
        self._solver.add(self._z3.AtMost(*self._refreshes.values(), refreshes))
        return bool(self._solver.check() == self._z3.sat)

    def first_plan(self, refreshes: int) -> Plan | None:
        """Of all with that many, the one that refreshes last."""
        variables = [*self._refreshes.values(), *self._edges.values()]
        values = smt.least_model(self._solver, variables) if self.allows(refreshes) else None
        if values is None:
            return None
        used = zip(self._edges, values[len(self._refreshes) :], strict=True)
        return Plan({edge: 0 for edge, chosen in used if chosen}, self._sni)

    def _variable(self) -> Any:
        self.unknowns += 1
        return self._z3.Bool(f"v{self.unknowns}", self._context)

    def _operand(self, node: Node, position: int) -> _Reach:
        z3, wire = self._z3, node.inputs[position]
        if not self._region.refreshable(node, wire):
            return self._reach[wire]
        self._edges[node, wire, position] = used = self._variable()
        if wire not in self._refreshes:
            self._refreshes[wire] = self._variable()
        self._solver.add(z3.Implies(used, self._refreshes[wire]))
        raw = {source: z3.And(z3.Not(used), c) for source, c in self._reach[wire].items()}
        return raw | {("refresh", wire): used}

    def _constrain(self, node: Node) -> None:
        z3, rules = self._z3, self._region.rules
        operands = [self._operand(node, position) for position in range(len(node.inputs))]
        sni = node.role is Role.STOPS or node in self._sni
        joint: _Reach = {}
        for operand in operands:
            for source, condition in operand.items():
                if source not in joint:
                    joint[source] = self._variable()
                self._solver.add(z3.Implies(condition, joint[source]))
        if rules.claim is Claim.MIMO_SNI:
            for a, b in combinations(_arguments(joint), 2):
                self._solver.add(z3.Not(z3.And(a, b)))
        if sni:
            for a, b in combinations(operands, 2):
                self._separate(a, b, rules.inputs_count_together)
        if node.role is Role.RESULT and rules.claim in (Claim.SNI, Claim.MIMO_SNI):
            self._solver.add([z3.Not(condition) for condition in _arguments(joint)])
            for earlier in self._results if rules.claim is Claim.MIMO_SNI else ():
                self._separate(earlier, joint, together=False)
            self._results.append(joint)
        if len(node.outputs) > 1 or not joint:
            joint = joint | {("node", node): self._true}
        for wire in node.outputs:
            stops = sni or node.role is Role.JOINS
            self._reach[wire] = {("output", wire): self._true} if stops else joint

    def _separate(self, a: _Reach, b: _Reach, together: bool) -> None:
        pairs = [(a[source], b[source]) for source in a if source in b]
        if together:
            pairs += [(x, y) for x in _arguments(a) for y in _arguments(b)]
        self._solver.add([self._z3.Not(self._z3.And(x, y)) for x, y in pairs])


def _arguments(reach: _Reach) -> Iterator[Any]:
    return (condition for source, condition in reach.items() if isinstance(source, int))
