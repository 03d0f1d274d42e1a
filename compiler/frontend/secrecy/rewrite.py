"""Rewrites the statements of a draft as plain IR.

Secrecy follows the flow of control. Where paths meet, a buffer that is secret on one is promoted
on the others. Under a secret condition both sides run: a scalar is selected once, afterwards,
and each store to an array selects between the new element and the old.
"""

from collections.abc import Callable
from dataclasses import dataclass

from maskc.compiler.frontend.draft.emitter import FALSE, Apart, MustBePublic, Overwrite, TableCheck
from maskc.compiler.frontend.secrecy.flow import Flow, Guard, new_value
from maskc.compiler.frontend.secrecy.lookups import Lookups
from maskc.compiler.frontend.secrecy.refusals import Cause, refusal
from maskc.compiler.frontend.secrecy.twins import State
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Kind, Status

_DIVISIONS = (Op.DIVU, Op.DIVS, Op.REMU, Op.REMS)


@dataclass(frozen=True)
class Edge:
    """Control leaves the end of this block in this state."""

    block: ir.Block
    state: State


class Rewriter:
    def __init__(self, flow: Flow, call: Callable[["Rewriter", ir.Call], None]) -> None:
        self.flow = flow
        self.edges: dict[ir.Exit, list[Edge]] = {exit: [] for exit in ir.Exit}
        """The jumps out of the function, and out of the innermost loop."""
        self._call = call
        self._lookups = Lookups(flow)
        self._heads: dict[ir.Statement, State] = {}

    def run(self, block: ir.Block) -> bool:
        """Says whether control reaches the end."""
        return all(self._statement(s) for s in block)

    def _statement(self, s: ir.Statement) -> bool:
        flow = self.flow
        self._lookups.note(s)
        match s:
            case ir.Compute():
                flow.values[s.result] = self._compute(s)
            case TableCheck() if flow.get(s.condition).secret:
                self._lookups.require_covered(s)
            case ir.Load(place=ir.Place(table, _, ir.Value() as i)) if (
                table.table and flow.get(i).secret
            ):
                flow.values[s.result] = self._lookups.entry(s)
            case ir.Load():
                flow.values[s.result] = flow.load(flow.place(s.place, s.at), s.at, s.result.name)
            case ir.Store():
                flow.store(flow.place(s.place, s.at), flow.get(s.value), s.at)
            case ir.Declare():
                flow.declare(s.buffer, s.at)
            case Overwrite():
                flow.forget(s.buffer)
            case ir.Call():
                self._call(self, s)
            case ir.Apply():
                self._apply(s)
            case MustBePublic():
                flow.public(s.value, s.refusal, s.at)
            case Apart():
                value = flow.get(s.value)
                fresh = value.secret and flow.compute(Op.REFRESH, value, (value,), s.at)
                flow.values[s.result] = fresh or flow.get(s.hidden)
            case ir.Check():
                return self._check(s)
            case ir.If():
                return self._if(s)
            case ir.For():
                self._for(s)
            case ir.Loop():
                return self._while(s)
            case ir.Group():
                return self._group(s)
            case ir.Jump():
                flow.require_unguarded(s.exit.value, s.at)
                flow.block.append(ir.Jump(s.exit, at=s.at))
                self.edges[s.exit].append(Edge(flow.block, flow.state))
                return False
        return True

    def _compute(self, s: ir.Compute) -> ir.Value:
        flow = self.flow
        args = tuple(map(flow.get, s.args))
        if s.op in _DIVISIONS:
            flow.public(s.args[1], "divisor", s.at)
            if args[0].secret and not isinstance(args[1], ir.Const):
                raise refusal("dividend", s.at, flow.causes.get(args[0]))
        elif s.op is Op.REVEAL and not args[0].secret:
            flow.require_unguarded("reveal", s.at)
            return args[0]
        result = flow.compute(s.op, s.result, args, s.at)
        if s.op is Op.REVEAL:
            flow.observe("reveal", s.at)
            result.kind = Kind.PUBLIC
        elif s.op in (Op.RANDOM, Op.REFRESH, Op.SHARE) and not result.secret:
            result.kind = Kind.SECRET
            flow.causes[result] = Cause(s.at, f"`{s.op.value}` gives a secret")
        return result

    def _apply(self, s: ir.Apply) -> None:
        flow = self.flow
        args = tuple(
            flow.public(arg, "public port", s.at) if port.kind is Kind.PUBLIC else flow.get(arg)
            for port, arg in zip(s.gadget.inputs, s.args, strict=True)
        )
        for port, result in zip(s.gadget.outputs, s.results, strict=True):
            value = new_value(port.type, port.kind is not Kind.PUBLIC, result.name)
            flow.values[result] = value
            flow.causes[value] = Cause(s.at, f"`{s.gadget.name}` gives a secret")
            if not value.secret:
                flow.observe("reveal", s.at)
        flow.block.append(ir.Apply(s.gadget, tuple(map(flow.get, s.results)), args, at=s.at))

    def _check(self, s: ir.Check) -> bool:
        flow, what = self.flow, "index" if s.status is Status.INDEX else "divisor"
        flow.block.append(ir.Check(flow.public(s.condition, what, s.at), s.status, at=s.at))
        fails = s.condition is FALSE and s.status.is_fail
        if fails:
            flow.observe("fail", s.at)
        return not fails

    def _join(self, edges: list[Edge], at: Location, least: State) -> bool:
        flow = self.flow
        flow.state = _union(edges, least).within(flow.live)
        for edge in edges:
            flow.twins.promote(edge.block, edge.state, flow.state.secret, at)
        return bool(edges)

    def _if(self, s: ir.If) -> bool:
        flow = self.flow
        condition = flow.get(s.condition)
        if condition.secret:
            self._select(s, condition)
            return True
        before, blocks, edges = flow.state, [], []
        for side in (s.then, s.otherwise):
            with flow.nested(before) as block:
                blocks.append(block)
                if self.run(side):
                    edges.append(Edge(block, flow.state))
        flow.block.append(ir.If(condition, *blocks, at=s.at))
        return self._join(edges, s.at, State())

    def _select(self, s: ir.If, condition: ir.Value) -> None:
        flow, at, live = self.flow, s.at, self.flow.live
        cause = Cause(at, "this condition is secret", flow.causes.get(condition))
        accesses = (access for inner in walk.statements([s]) for access in walk.accesses(inner))
        changed = dict.fromkeys(buffer for buffer, access in accesses if access is not Access.IN)
        scalars = [ir.Place(b) for b in changed if b.length == 1 and flow.twins.bit(b) & live]
        before = {place: flow.load(place, at) for place in scalars if flow.is_filled(place.buffer)}

        def outcome(side: ir.Block, expected: bool) -> list[ir.Value]:
            flow.guards.append(Guard(condition, expected, flow.state.filled & live, cause))
            self.run(side)
            flow.guards.pop()
            return [flow.load(place, at, place.buffer.name) for place in scalars]

        taken = outcome(s.then, True)
        for place, value in before.items():
            flow.store(place, value, at)
        for place, first, second in zip(scalars, taken, outcome(s.otherwise, False), strict=True):
            chosen = flow.compute(Op.SELECT, first, (condition, first, second), at)
            flow.causes[chosen] = cause
            flow.store(place, chosen, at)
        flow.live, flow.state = live, flow.state.within(live)

    def _for(self, s: ir.For) -> None:
        flow = self.flow
        start, stop = flow.public(s.start, "bound", s.at), flow.public(s.stop, "bound", s.at)
        counter = flow.values[s.counter] = ir.Value(s.counter.type, name=s.counter.name)
        body, _ = self._loop(s)
        flow.block.append(ir.For(counter, start, stop, body, at=s.at))

    def _while(self, s: ir.Loop) -> bool:
        self.flow.require_unguarded("while", s.at)
        body, breaks = self._loop(s)
        self.flow.block.append(ir.Loop(body, at=s.at))
        return self._join(breaks, s.at, State())

    def _loop(self, s: ir.For | ir.Loop) -> tuple[ir.Block, list[Edge]]:
        """The body and its `break`s. Leaves the state as it is at the loop's head."""
        flow, outer = self.flow, self.edges
        entry = Edge(flow.block, flow.state)
        # Starting from what an earlier visit found keeps nested loops from taking exponential time.
        head = (flow.state | self._heads.get(s, State())).within(flow.live)
        while True:
            self.edges = {exit: [] for exit in ir.Exit}
            edges = self.edges
            with flow.nested(head) as body:
                if self.run(s.body):
                    edges[ir.Exit.CONTINUE].append(Edge(body, flow.state))
            # A `for` also ends at its head, so all of its exits have the head's state.
            back = edges[ir.Exit.CONTINUE] + (edges[ir.Exit.BREAK] if isinstance(s, ir.For) else [])
            if (grown := _union(back, head).within(flow.live)) == head:
                break
            head = grown
        self._heads[s], self.edges = head, outer
        outer[ir.Exit.RETURN] += edges[ir.Exit.RETURN]
        self._join([entry, *back], s.at, head)
        return body, edges[ir.Exit.BREAK]

    def _group(self, s: ir.Group) -> bool:
        """A group opens no scope, so its buffers are declared before it."""
        flow = self.flow
        index = flow.public(s.index, "index", s.at) if s.index else None
        outer, body = flow.block, ir.Block()
        flow.block = body
        reached = self.run(s.body)
        flow.block = outer
        outer += [inner for inner in body if isinstance(inner, ir.Declare)]
        body[:] = [inner for inner in body if not isinstance(inner, ir.Declare)]
        outer.append(ir.Group(index, body, at=s.at))
        return reached


def _union(edges: list[Edge], state: State) -> State:
    for edge in edges:
        state |= edge.state
    return state
