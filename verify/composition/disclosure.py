"""What a function reveals, and whether that depends on how its secrets happen to be shared.

A claim holds given the revealed values. That means something only if they are functions of the
secrets. After an inexact gadget they are functions of the shares, which is outside the calculus.
"""

from collections.abc import Callable, Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.verify.composition import nodes
from maskc.verify.composition.demand import Rejection
from maskc.verify.composition.nodes import Wire, wires


def statements(root: ir.Function) -> Iterator[ir.Statement]:
    """All that `root` may run, callees first."""
    return (s for function in walk.reachable([root]) for s in walk.statements(function.body))


def revealed(s: ir.Statement) -> tuple[ir.Value, ...]:
    """The values that a statement makes public, in plain IR or in the gadget graph."""
    if isinstance(s, ir.Apply) or (isinstance(s, ir.Compute) and s.op is Op.REVEAL):
        return tuple(result for result in s.results if not result.secret and wires(s.args))
    return ()


def gadget_of(s: ir.Statement) -> tuple[str, ir.Origin] | None:
    """The leaf or share-wise gadget that a statement runs."""
    if isinstance(s, ir.Apply | ir.RefreshArray):
        return s.gadget.name, s.gadget.origin
    if isinstance(s, ir.Call) and s.function.origin is not None:
        return s.function.name, s.function.origin
    return None


def is_inexact(s: ir.Statement) -> bool:
    gadget = gadget_of(s)
    return gadget is not None and gadget[1].plain is None


def require_fresh_operands(root: ir.Function, shares: int) -> None:
    """The arguments for inexact gadgets assume that their operands are freshly shared."""
    fresh: set[Wire] = set()
    for s in statements(root):
        if is_inexact(s) and not fresh.issuperset(wires(walk.used(s))):
            raise Rejection("an inexact gadget's operand must come straight from a refresh", s.at)
        if isinstance(s, ir.Apply) and nodes.is_refresh(s.gadget) and len(nodes.span(s)) == shares:
            fresh.update(s.results)


def reveals_after(
    root: ir.Function, is_source: Callable[[ir.Statement], bool]
) -> list[tuple[ir.Statement, ir.Statement]]:
    """Each pair of a source and a reveal that its result may reach, in any order of statements."""
    sources = [s for s in statements(root) if is_source(s)]
    reveals = [s for s in statements(root) if revealed(s)] if sources else []
    if not reveals:
        return []
    import networkx  # Slow to import, and few specs get here.

    flow: networkx.DiGraph[object] = networkx.DiGraph()
    flow.add_nodes_from(sources)
    flow.add_edges_from(edge for s in statements(root) for edge in _edges(s, is_source(s)))
    reached = {source: networkx.descendants(flow, source) | {source} for source in sources}
    return [(source, s) for source in sources for s in reveals if s in reached[source]]


def _edges(s: ir.Statement, is_source: bool) -> Iterator[tuple[object, object]]:
    if isinstance(s, ir.Call):
        for param, arg in zip(s.function.params, s.args, strict=True):
            wire = arg.buffer if isinstance(arg, ir.Place) else arg
            if wire.secret:
                yield wire, param
                if isinstance(param, ir.Buffer) and param.access is not Access.IN:
                    yield param, wire
                    if is_source:
                        yield s, wire
        return
    yield from ((wire, s) for wire in wires(walk.used(s)))
    yield from ((s, wire) for wire in wires(walk.defined(s)))
    for buffer, access in walk.accesses(s):
        if buffer.secret:
            yield (buffer, s) if access is Access.IN else (s, buffer)
