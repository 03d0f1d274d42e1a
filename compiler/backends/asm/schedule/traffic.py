"""A quick estimate of what an order of a straight line costs in spills and in clears of the bus."""

from maskc.compiler.backends.asm.code import PUBLIC, Virtual
from maskc.compiler.backends.asm.schedule.dependences import Node

_REGISTERS = 12
"""Two fewer than the core has, since a result cannot reuse an operand of another label."""
_LOAD, _STORE, _SWITCH = 3, 3, 2
"""In half cycles."""


def traffic(order: list[Node], live_out: set[Virtual]) -> int:
    """`live_out` are the values that are needed afterwards."""
    end = len(order)
    upcoming = dict.fromkeys(live_out, end)
    """Going backwards: where each value is used next."""
    steps = []
    for position in reversed(range(end)):
        node = order[position]
        steps.append([upcoming.get(v) for v in (*node.ins, *node.outs)])
        for virtual in node.ins:
            upcoming[virtual] = position
    held: dict[Virtual, int] = {}
    unstored: set[Virtual] = set()
    cost, bus = 0, PUBLIC
    for node in order:
        moved = []
        for virtual in node.ins:
            if virtual not in held:
                cost += _LOAD
                moved.append(virtual.tag)
        if node.is_load or node.is_store:
            moved.append(node.tag)
            unstored.difference_update(node.ins)
        else:
            unstored.update(node.outs)
        for virtual, use in zip((*node.ins, *node.outs), steps.pop(), strict=True):
            if use is None:
                held.pop(virtual, None)
            else:
                held[virtual] = use
        while len(held) > _REGISTERS:
            victim = max(held, key=held.__getitem__)
            del held[victim]
            if victim in unstored:
                unstored.remove(victim)
                cost += _STORE
                moved.append(victim.tag)
        for tag in moved:
            if tag != bus:
                cost += _SWITCH if tag and bus else 0
                bus = tag
    return cost
