"""One function of the gadget graph, with share-wise operations folded into the edges."""

from dataclasses import dataclass, field
from enum import Enum

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.verify.composition.disclosure import revealed
from maskc.verify.composition.nodes import Wire, wires
from maskc.verify.proof.findings import claim_name


class Role(Enum):
    PORT = "port"
    LEAF = "leaf"
    REFRESH = "refresh"
    """Inserted by the compiler."""
    REVEAL = "reveal"
    CALL = "call"
    LOOP = "loop"


@dataclass(frozen=True, slots=True)
class Box:
    role: Role
    title: str
    detail: str
    at: Location
    reason: str = ""
    opens: str = ""
    """The name of the diagram that shows its inside."""


@dataclass
class Diagram:
    """An edge joins two positions in `boxes`. Only one that closes a loop goes backwards."""

    name: str
    boxes: list[Box] = field(default_factory=list)
    edges: set[tuple[int, int]] = field(default_factory=set)


def diagram(function: ir.Function) -> Diagram:
    tracer = _Tracer(Diagram(function.name))
    params = wires(function.params)
    access = {p: p.access if isinstance(p, ir.Buffer) else Access.IN for p in params}
    for param in params:
        if access[param] is not Access.OUT:
            tracer.add(Box(Role.PORT, param.name, "input", function.at), (), (param,))
    tracer.run(function.body)
    for param in params:
        if access[param] is not Access.IN:
            tracer.add(Box(Role.PORT, param.name, "output", function.at), (param,), ())
    return tracer.diagram


def diagrams(root: ir.Function) -> list[Diagram]:
    """Of `root` and each function on wires that it calls, callers first."""
    return [diagram(f) for f in reversed(_on_wires(root))]


def _on_wires(root: ir.Function) -> list[ir.Function]:
    functions = walk.reachable([root])
    per_share = set(walk.reachable(f for f in functions if f.sharewise))
    return [f for f in functions if f is root or (f not in per_share and wires(f.params))]


class _Tracer:
    def __init__(self, diagram: Diagram) -> None:
        self.diagram = diagram
        self._origins: dict[Wire, frozenset[int]] = {}

    def add(self, box: Box, inputs: tuple[Wire, ...], outputs: tuple[Wire, ...]) -> int:
        number = len(self.diagram.boxes)
        self.diagram.boxes.append(box)
        self._connect(inputs, number)
        self._origins.update(dict.fromkeys(outputs, frozenset([number])))
        return number

    def run(self, block: ir.Block) -> None:
        for s in block:
            accesses = list(walk.accesses(s))
            inputs = wires([*walk.used(s), *(b for b, how in accesses if how is not Access.OUT)])
            outputs = wires([*walk.defined(s), *(b for b, how in accesses if how is not Access.IN)])
            if isinstance(s, ir.For | ir.Loop):
                self._loop(s)
            elif isinstance(s, ir.If):
                self.run(s.then + s.otherwise)
            elif (inputs or outputs) and (box := _box(s)):
                self.add(box, inputs, outputs)
            elif outputs:
                partial = isinstance(s, ir.Store) and s.place.buffer.length != s.span
                origins = self._sources(inputs + outputs if partial else inputs)
                self._origins.update(dict.fromkeys(outputs, origins))

    def _loop(self, s: ir.For | ir.Loop) -> None:
        changed = walk.written(s.body) & walk.read(s.body)
        carried = tuple(wire for wire in changed if wire in self._origins)
        if not carried or not any(map(_box, walk.statements(s.body))):
            self.run(s.body)
            return
        rounds = s.trips if isinstance(s, ir.For) else None
        box = Box(Role.LOOP, "loop", "" if rounds is None else f"{rounds} rounds", s.at)
        head = self.add(box, carried, carried)
        self.run(s.body)
        self._connect(carried, head)

    def _sources(self, inputs: tuple[Wire, ...]) -> frozenset[int]:
        return frozenset().union(*(self._origins.get(wire, ()) for wire in inputs))

    def _connect(self, inputs: tuple[Wire, ...], target: int) -> None:
        self.diagram.edges.update((source, target) for source in self._sources(inputs) - {target})


def _box(s: ir.Statement) -> Box | None:
    if isinstance(s, ir.Apply | ir.RefreshArray):
        role = Role.REFRESH if s.reason else Role.REVEAL if revealed(s) else Role.LEAF
        return Box(role, s.gadget.name, claim_name(s.gadget.claim), s.at, s.reason)
    if isinstance(s, ir.Call):
        name, detail = s.function.name, "share-wise" if s.function.sharewise else "call"
        return Box(Role.CALL, name, detail, s.at, opens=name)
    if isinstance(s, ir.Compute) and s.op is Op.RANDOM:
        return Box(Role.PORT, "random", str(s.result.type), s.at)
    return None
