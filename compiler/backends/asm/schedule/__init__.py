"""Orders each straight line so that few values are spilled and labels seldom change on the bus.

No one rule suits bitsliced circuits, permutations and chains of gadgets alike, so several orders
are made and the one with the least estimated traffic is kept.
"""

from collections import Counter
from collections.abc import Iterator

from maskc.compiler.backends.asm.code import BARRIERS, Block, Instruction, Virtual
from maskc.compiler.backends.asm.places import Places
from maskc.compiler.backends.asm.schedule.dependences import Node, graph
from maskc.compiler.backends.asm.schedule.orders import (
    Run,
    as_written,
    by_dataflow,
    by_demand,
    by_operand,
)
from maskc.compiler.backends.asm.schedule.traffic import traffic

_MIN_CHOICE = 12
"""A segment of fewer nodes fits in the registers in any order."""
_LONG = 2000
"""With more nodes, `by_dataflow` is so close to `as_written` that trying both is a waste."""


def schedule(blocks: list[Block], places: Places) -> None:
    uses = Counter(v for block in blocks for i in block.body for v in i.ins)
    uses.update(arg for block in blocks for arg in block.args.values())
    for block in blocks:
        block.body = [i for segment in _segments(block.body) for i in _best_order(segment, uses)]


def _segments(body: list[Instruction]) -> Iterator[list[Instruction]]:
    start = 0
    for position, instruction in enumerate(body):
        if instruction.op in BARRIERS:
            yield body[start:position]
            if instruction.op != "fence":
                yield [instruction]
            start = position + 1
    yield body[start:]


def _best_order(segment: list[Instruction], uses: Counter[Virtual]) -> list[Instruction]:
    if len(segment) < 3:
        return segment
    nodes = graph(segment)
    users: dict[Virtual, list[Node]] = {}
    for node in nodes:
        for virtual in node.ins:
            users.setdefault(virtual, []).append(node)
    inside = Counter(v for instruction in segment for v in instruction.ins)
    made = {v for node in nodes for v in node.outs}
    live_out = {v for v in (*made, *users) if uses[v] > inside[v] or v not in made}
    plans = [as_written] if len(nodes) <= _LONG else []
    plans += [by_demand, by_dataflow] if len(nodes) >= _MIN_CHOICE else []
    plans += [by_operand] if _MIN_CHOICE <= len(nodes) <= _LONG else []
    best, *others = (Run(nodes, users, live_out).order(roots) for roots in plans)
    if others := [order for order in others if order != best]:
        best = min(best, *others, key=lambda order: traffic(order, live_out))
    return [instruction for node in best for instruction in node.instructions]
