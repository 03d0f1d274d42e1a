"""The order that a straight line's instructions must keep, as a graph."""

from __future__ import annotations

from dataclasses import dataclass, field

from maskc.compiler.backends.asm.code import Instruction, Touch, Virtual

MAX_KEYS = 8
"""With more base addresses into one space, a store is simply ordered after all accesses to it."""


@dataclass(eq=False, slots=True)
class Node:
    """Instructions that stay together."""

    position: int
    instructions: list[Instruction]
    ins: list[Virtual] = field(default_factory=list)
    outs: list[Virtual] = field(default_factory=list)
    before: list[Node] = field(default_factory=list)
    after: list[Node] = field(default_factory=list)
    tag: int = 0
    is_load: bool = False
    is_store: bool = False
    is_leaf: bool = False
    """A load that waits for nothing."""


@dataclass(slots=True)
class _History:
    """Of the accesses under one key: by byte, the last store and then the loads since."""

    stores: dict[int, Node] = field(default_factory=dict)
    loads: dict[int, list[Node]] = field(default_factory=dict)
    unordered_stores: list[Node] = field(default_factory=list)
    unordered_loads: list[Node] = field(default_factory=list)


class _Space:
    def __init__(self) -> None:
        self._histories: dict[object, _History] = {}
        self._fence: Node | None = None
        self._stored = False

    def access(self, node: Node, touch: Touch) -> list[Node]:
        """Records the access, and returns the earlier ones that it depends on."""
        earlier = [self._fence] if self._fence else []
        own = self._histories.setdefault(touch.key, _History())
        crowded = node.is_store and len(self._histories) > MAX_KEYS
        for history in self._histories.values() if node.is_store or self._stored else ():
            if history is not own or crowded:
                earlier += history.unordered_stores
                earlier += history.unordered_loads if node.is_store else ()
        if crowded or (node.is_store and len(earlier) > 4 * MAX_KEYS):
            earlier += own.unordered_stores + own.unordered_loads
            self._histories, self._fence, self._stored = {}, node, False
            return earlier
        self._stored |= node.is_store
        (own.unordered_stores if node.is_store else own.unordered_loads).append(node)
        for byte in range(touch.offset, touch.offset + touch.size):
            if byte in own.stores:
                earlier.append(own.stores[byte])
            if node.is_store:
                earlier += own.loads.pop(byte, ())
                own.stores[byte] = node
            else:
                own.loads.setdefault(byte, []).append(node)
        return earlier


def graph(segment: list[Instruction]) -> list[Node]:
    """The nodes, in their given order."""
    nodes: list[Node] = []
    makers: dict[Virtual, Node] = {}
    spaces: dict[object, _Space] = {}
    for instruction in segment:
        if instruction.after:
            nodes[-1].instructions.append(instruction)
        else:
            nodes.append(Node(len(nodes), [instruction]))
        node = nodes[-1]
        for virtual in instruction.ins:
            if virtual not in node.ins and makers.get(virtual) is not node:
                node.ins.append(virtual)
                if virtual in makers:
                    node.before.append(makers[virtual])
        for virtual in instruction.outs:
            node.outs.append(virtual)
            makers[virtual] = node
        if instruction.outs or instruction.touch:
            node.tag = (instruction.outs or instruction.ins)[0].tag
        if (touch := instruction.touch) and not instruction.clear:
            node.is_load, node.is_store = bool(instruction.outs), not instruction.outs
            if touch.space not in spaces:
                spaces[touch.space] = _Space()
            node.before += spaces[touch.space].access(node, touch)
    _order_last_users(nodes)
    for node in nodes:
        node.is_leaf = node.is_load and not node.before
        if len(node.before) > 1:
            node.before = list(dict.fromkeys(node.before))
        for earlier in node.before:
            earlier.after.append(node)
    return nodes


def _order_last_users(nodes: list[Node]) -> None:
    """A result can take a private operand's register with no clear, if it has the same label and
    the operand dies there. So such an instruction is ordered after the operand's other users."""
    users: dict[Virtual, list[Node]] = {}
    for node in nodes:
        for virtual in node.ins:
            if virtual.tag < 0:
                users.setdefault(virtual, []).append(node)
    for virtual, (*others, last) in users.items():
        if last.outs and last.tag == virtual.tag:
            last.before += others
