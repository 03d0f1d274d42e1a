"""Orders each straight line so that few values are spilled and labels seldom change on the bus.

No one rule suits bitsliced circuits, permutations and chains of gadgets alike, so several orders
are made and the one with the least estimated traffic is kept.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator

from maskc.compiler.backends.m4asm.code import BARRIERS, Block, Instruction, Virtual
from maskc.compiler.backends.m4asm.dependences import Node, graph
from maskc.compiler.backends.m4asm.traffic import traffic

_MIN_CHOICE = 12
"""Nodes. A shorter line fits in the registers in any order."""


def schedule(blocks: list[Block]) -> None:
    uses = Counter(v for block in blocks for i in block.body for v in i.ins)
    uses.update(arg for block in blocks for arg in block.args.values())
    for block in blocks:
        block.body = [i for line in _lines(block.body) for i in _best_order(line, uses)]


def _lines(body: list[Instruction]) -> Iterator[list[Instruction]]:
    start = 0
    for position, instruction in enumerate(body):
        if instruction.op in BARRIERS:
            yield body[start:position]
            if instruction.op != "fence":
                yield [instruction]
            start = position + 1
    yield body[start:]


def _best_order(line: list[Instruction], uses: Counter[Virtual]) -> list[Instruction]:
    if len(line) < 3:
        return line
    nodes = graph(line)
    users: dict[Virtual, list[Node]] = {}
    for node in nodes:
        for virtual in node.ins:
            users.setdefault(virtual, []).append(node)
    inside = Counter(v for instruction in line for v in instruction.ins)
    made = {v for node in nodes for v in node.outs}
    outlive = {v for v in (*made, *users) if uses[v] > inside[v] or v not in made}
    plans = (_as_written, _by_demand, _by_dataflow) if len(nodes) >= _MIN_CHOICE else (_as_written,)
    best, *others = (_Run(nodes, users, outlive).order(roots) for roots in plans)
    if others := [order for order in others if order != best]:
        best = min(best, *others, key=lambda order: traffic(order, outlive))
    return [instruction for node in best for instruction in node.instructions]


class _Run:
    """Takes some roots in turn, each after what it needs, and whatever then comes for free."""

    def __init__(
        self, nodes: list[Node], users: dict[Virtual, list[Node]], outlive: set[Virtual]
    ) -> None:
        self.nodes, self.users = nodes, users
        self.done = [False] * len(nodes)
        self.taken: list[Node] = []
        self._left = {v: len(nodes) + (v in outlive) for v, nodes in users.items()}

    def order(self, roots: Callable[["_Run"], Iterator[Node]]) -> list[Node]:
        for root in roots(self):
            self._demand(root)
        for node in self.nodes if len(self.taken) < len(self.nodes) else ():
            self._demand(node)
        return self.taken

    def _demand(self, root: Node) -> None:
        done, stack = self.done, [root]
        while stack:
            node = stack.pop()
            if done[node.position]:
                continue
            missing = [n for n in node.before if not done[n.position] and not n.is_leaf]
            if missing:
                missing.sort(key=lambda n: (n.is_load, n.position), reverse=True)
                stack += [node, *missing]
                continue
            candidates = self._take(node)
            while candidates:
                if self._free(node := candidates.pop()):
                    candidates += self._take(node)

    def _take(self, node: Node) -> list[Node]:
        """With its loads. Returns the nodes that may have become free."""
        done, left, candidates = self.done, self._left, []
        for each in (*node.before, node):
            if not done[each.position]:
                done[each.position] = True
                self.taken.append(each)
                for virtual in each.ins:
                    left[virtual] -= 1
                    if left[virtual] == 1:
                        candidates += self.users[virtual]
        return candidates if node.is_load else candidates + node.after[::-1]

    def _free(self, node: Node) -> bool:
        """Ready but for loads, and leaves no more values live than it finds."""
        done, left = self.done, self._left
        if done[node.position] or node.is_load:
            return False
        growth = len(node.outs)
        for earlier in node.before:
            if not done[earlier.position]:
                if not earlier.is_load or not all(done[n.position] for n in earlier.before):
                    return False
                growth += 1
        for virtual in node.ins:
            growth -= left[virtual] == 1
        return growth <= 0


def _as_written(run: _Run) -> Iterator[Node]:
    return (node for node in run.nodes if not node.is_load)


def _by_demand(run: _Run) -> Iterator[Node]:
    return (node for node in run.nodes if node.is_store or not (node.after or node.is_load))


def _by_dataflow(run: _Run) -> Iterator[Node]:
    """As written, but what uses a value that is already there comes before any fresh start."""
    tagged = any(node.tag for node in run.nodes)
    waiting: list[int] = []
    seen = 0
    for fresh in _as_written(run):
        while True:
            for node in run.taken[seen:]:
                for virtual in node.outs if node.tag or not tagged else ():
                    for user in run.users.get(virtual, ()):
                        heapq.heappush(waiting, user.position)
            seen = len(run.taken)
            if not waiting:
                break
            if not run.done[position := heapq.heappop(waiting)]:
                yield run.nodes[position]
        yield fresh
