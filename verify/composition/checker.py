"""Applies the calculus to exports, proving each callee and each loop once on the way."""

from collections.abc import Iterable
from itertools import islice

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.types import Claim, Kind
from maskc.verify.composition import form, nodes, uniform
from maskc.verify.composition.calculus import Port, Region, jumps
from maskc.verify.composition.demand import Rejection
from maskc.verify.composition.nodes import Node, Wire, wires


class NotComposable(Rejection):
    """The graph uses a leaf about whose composition the calculus says nothing."""


class Checker:
    """Its methods raise Rejection where the rules give no proof."""

    def __init__(self, shares: int, hardened: bool = False) -> None:
        self.shares = shares
        self.hardened = hardened
        self._rows: dict[ir.Function, Claim] = {}
        self._one_share: set[ir.Function] = set()
        self._loops: dict[ir.Statement, Node] = {}

    def export(self, export: ir.Export, claim: Claim) -> None:
        function = export.function
        form.check_graph(function, self.shares, self.hardened)
        region = Region(function.body, *_export_ports(export, claim), function.at)
        if lone_leaf(export, claim, self.shares, self.hardened):
            return
        _require_composable(function)
        # NI implies probing security.
        self._prove(region, Claim.NI if claim is Claim.PROBING else claim, self.hardened)

    def stated(self, function: ir.Function) -> None:
        """The claim that the spec makes for a called function, for probes on values."""
        self._callee(function)
        if function.claim is not None:
            claim = Claim.NI if function.claim is Claim.PROBING else function.claim
            self._prove(_function_region(function), claim, transitions=False)

    def is_mimo_sni(self, loop: ir.Statement) -> bool:
        """For a loop of an export that has been proved."""
        return loop in self._loops and self._loops[loop].row is Claim.MIMO_SNI

    def _prove(self, region: Region, claim: Claim, transitions: bool) -> None:
        region.prove(claim, self.shares, transitions, self._summarise)

    def _summarise(self, s: ir.Call | ir.For | ir.Loop) -> Node:
        if isinstance(s, ir.Call):
            return nodes.call(s, self._callee(s.function))
        if s not in self._loops:
            self._loops[s] = self._loop(s)
        return self._loops[s]

    def _callee(self, function: ir.Function) -> Claim:
        if function.sharewise:
            if function not in self._one_share:
                for reached in walk.reachable([function]):
                    form.check_one_share(reached)
                self._one_share.add(function)
            return Claim.PINI
        if function.uniform and function not in self._rows:
            uniform.check(function, self.shares, self.hardened)
            self._rows[function] = Claim.PINI
        if function not in self._rows:
            form.check_graph(function, self.shares, self.hardened)
            _require_composable(function)
            what = f"`{function.name}` is called, so it"
            self._rows[function] = self._row(_function_region(function), what, True)
        return self._rows[function]

    def _loop(self, s: ir.For | ir.Loop) -> Node:
        read, written = _outer_wires(s.body)
        region = Region(s.body, _ports(dict.fromkeys(read + written)), _ports(written), s.at)
        row = self._row(region, "the body of this loop", _surely_runs(s))
        # A MIMO-SNI body has rewritten all that it carries, or its outputs would reach its inputs.
        return Node(row, "this loop", read, written, written if row is Claim.PINI else ())

    def _row(self, region: Region, what: str, surely_runs: bool) -> Claim:
        """PINI is required of the region, and MIMO-SNI is used if it holds too.

        Budgets never affect each other, so the transitions of the PINI walk need no second look.
        """
        try:
            self._prove(region, Claim.PINI, self.hardened)
        except Rejection as rejection:
            notes = (*rejection.notes, (region.at, f"{what} must be PINI"))
            raise type(rejection)(rejection.message, rejection.at, notes) from None
        if not (surely_runs and region.outputs and self._stops_demands(region.body)):
            return Claim.PINI
        try:
            self._prove(region, Claim.MIMO_SNI, transitions=False)
        except Rejection:
            return Claim.PINI
        return Claim.MIMO_SNI

    def _stops_demands(self, block: ir.Block) -> bool:
        return any(
            isinstance(s, ir.RefreshArray)
            or (isinstance(s, ir.Apply) and s.gadget.claim in (Claim.SNI, Claim.MIMO_SNI))
            or (isinstance(s, ir.Call) and self._rows.get(s.function) is Claim.MIMO_SNI)
            for s in walk.statements(block)
        )


def lone_leaf(export: ir.Export, claim: Claim, shares: int, hardened: bool) -> ir.Apply | None:
    """The leaf whose probing security is the export's, with no composition.

    The export only loads its operands, applies it and stores its results. Each secret port gets
    an argument of its own, since the leaf's proof assumes uniform and independent sharings.
    """
    if claim is not Claim.PROBING or hardened:
        return None
    body = [s for s in export.function.body if any(map(_has_wires, walk.statements([s])))]
    loads = [s for s in body if isinstance(s, ir.Load)]
    rest = iter(body[len(loads) :])
    leaf = next(rest, None)
    if not isinstance(leaf, ir.Apply) or not all(isinstance(s, ir.Store) for s in rest):
        return None
    argument = {
        wire: port.name for port in _export_ports(export, Claim.PROBING)[0] for wire in port.wires
    }
    source: dict[Wire, str | None] = {s.result: argument.get(s.place.buffer) for s in loads}
    ports = zip(leaf.gadget.inputs, leaf.args, strict=True)
    operands = [source.get(arg) for port, arg in ports if port.kind is not Kind.PUBLIC]
    distinct = None not in operands and len(set(operands)) == len(operands)
    return leaf if distinct and len(nodes.span(leaf)) == shares else None


def _has_wires(s: ir.Statement) -> bool:
    buffers = (buffer for buffer, _ in walk.accesses(s))
    return isinstance(s, ir.Call) or bool(wires((*walk.used(s), *walk.defined(s), *buffers)))


def _require_composable(function: ir.Function) -> None:
    for s in walk.statements(function.body):
        if isinstance(s, ir.Apply) and s.gadget.claim is Claim.PROBING:
            raise NotComposable(
                f"`{s.gadget.name}` claims probing security only, which does not compose", s.at
            )


def _surely_runs(loop: ir.For | ir.Loop) -> bool:
    """Whether the loop runs at least once, and always to the end of its body."""
    return isinstance(loop, ir.For) and bool(loop.trips) and not jumps(loop.body, *ir.Exit)


def _outer_wires(block: ir.Block) -> tuple[tuple[Wire, ...], tuple[Wire, ...]]:
    """The wires from outside the block that it reads, and those that it writes."""
    read: dict[Wire, None] = {}
    written: dict[Wire, None] = {}
    local: set[Wire] = set()
    for s in walk.statements(block):
        local.update([s.buffer] if isinstance(s, ir.Declare) else walk.defined(s))
        read.update(dict.fromkeys(walk.used(s)))
        for buffer, access in walk.accesses(s):
            if access is not Access.OUT:
                read[buffer] = None
            if access is not Access.IN:
                written[buffer] = None
    return wires(w for w in read if w not in local), wires(w for w in written if w not in local)


def _ports(items: Iterable[Wire]) -> list[Port]:
    return [Port(wire.name, (wire,)) for wire in wires(items)]


def _function_region(function: ir.Function) -> Region:
    def access(param: Wire) -> Access:
        return param.access if isinstance(param, ir.Buffer) else Access.IN

    inputs = _ports(param for param in function.params if access(param) is not Access.OUT)
    outputs = _ports(param for param in function.params if access(param) is not Access.IN)
    return Region(function.body, inputs, outputs, function.at)


def _export_ports(export: ir.Export, claim: Claim) -> tuple[list[Port], list[Port]]:
    inputs, outputs = [], []
    params = iter(export.function.params)
    for argument in export.arguments:
        count = sum(1 + field.unsized for field in argument.fields)
        port = Port(argument.name, wires(islice(params, count)))
        if port.wires and argument.access is not Access.OUT:
            inputs.append(port)
        if port.wires and argument.access is not Access.IN:
            outputs.append(port)
    if wires(params):
        raise Rejection("a secret parameter belongs to no argument", export.function.at)
    if joint := export.joint_inputs(claim):
        together = tuple(wire for port in inputs if port.name in joint for wire in port.wires)
        inputs = [port for port in inputs if port.name not in joint]
        inputs.append(Port(" and ".join(joint), together))
    return inputs, outputs
