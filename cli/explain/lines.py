"""What each line of a spec became, and what it costs in one call of an export."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Kind
from maskc.verify.composition.nodes import wires

LineKey = tuple[str, int]
ELSEWHERE: LineKey = ("", 0)
"""The runtime, and whatever else no line of the spec accounts for."""


@dataclass
class LineFacts:
    sharings: set[str] = field(default_factory=set)
    gadgets: Counter[str] = field(default_factory=Counter)
    """How often each leaf runs."""
    refreshes: int = 0
    """Inserted by the compiler."""
    random_bytes: int = 0
    cycles: float = 0


def line_facts(
    graph: ir.Function,
    machine: ir.Function,
    profile: Mapping[Location, int],
    is_shown: Callable[[Location], bool],
) -> dict[LineKey, LineFacts]:
    """Library code, which is not shown, is charged to the lines that call it.

    `profile` was measured. The other counts take both sides of an `if`, and one round of a loop
    whose bounds are not constants.
    """
    facts: defaultdict[LineKey, LineFacts] = defaultdict(LineFacts)
    for s, owners in _executions(graph, is_shown):
        if is_shown(s.at):
            facts[s.at.path, s.at.line].sharings.update(_sharings(s))
        if isinstance(s, ir.Apply | ir.RefreshArray):
            length = s.length if isinstance(s, ir.RefreshArray) else None
            elements = length.bits if isinstance(length, ir.Const) else 1
            for line, count in owners.items():
                facts[line].gadgets[s.gadget.name.partition("<")[0]] += count * elements
                facts[line].refreshes += bool(s.reason)
    weights: defaultdict[Location, Counter[LineKey]] = defaultdict(Counter)
    for s, owners in _executions(machine, is_shown):
        weights[s.at].update(owners)
        if isinstance(s, ir.Draw):
            for line, count in owners.items():
                facts[line].random_bytes += count * s.size
    for at, cycles in profile.items():
        own = Counter([(at.path, at.line) if is_shown(at) else ELSEWHERE])
        owners = (+weights[at] if at.line else None) or own
        for line, count in owners.items():
            facts[line].cycles += cycles * count / owners.total()
    return dict(facts)


def _executions(
    root: ir.Function, is_shown: Callable[[Location], bool]
) -> Iterator[tuple[ir.Statement, Counter[LineKey]]]:
    """Each statement, and how often it runs on behalf of which line."""
    calls: defaultdict[ir.Function, Counter[LineKey]] = defaultdict(Counter)
    calls[root][ELSEWHERE] = 1
    for function in reversed(walk.reachable([root])):
        callers, total = calls[function], calls[function].total()
        for s, times in _repeats(function.body, 1):
            if is_shown(s.at):
                owners = Counter({(s.at.path, s.at.line): times * total})
            else:
                owners = Counter({line: times * count for line, count in callers.items()})
            if isinstance(s, ir.Call):
                calls[s.function].update(owners)
            yield s, owners


def _repeats(block: ir.Block, times: int) -> Iterator[tuple[ir.Statement, int]]:
    for s in block:
        yield s, times
        rounds = s.trips if isinstance(s, ir.For) else None
        for child in walk.children(s):
            yield from _repeats(child, times if rounds is None else times * rounds)


def _sharings(s: ir.Statement) -> Iterator[str]:
    for wire in wires([*walk.defined(s), *(buffer for buffer, _ in walk.accesses(s))]):
        if wire.kind is Kind.BOOLEAN:
            yield "Boolean"
        elif wire.kind is Kind.ARITH:
            modulus = wire.type.modulus
            power = modulus.bit_count() == 1
            yield f"mod 2^{modulus.bit_length() - 1}" if power else f"mod {modulus}"
