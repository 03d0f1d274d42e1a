"""The candidate orders of a straight line. They differ in which roots they take first."""

import heapq
from collections.abc import Callable, Iterator

from maskc.compiler.backends.asm.code import Virtual
from maskc.compiler.backends.asm.schedule.dependences import Node

_MANY_USERS = 4


class Run:
    """Takes some roots in turn, each after what it needs, and whatever then comes for free."""

    def __init__(
        self, nodes: list[Node], users: dict[Virtual, list[Node]], live_out: set[Virtual]
    ) -> None:
        self.nodes, self.users = nodes, users
        self.done = [False] * len(nodes)
        self.taken: list[Node] = []
        self._left = {v: len(nodes) + (v in live_out) for v, nodes in users.items()}

    def order(self, roots: Callable[["Run"], Iterator[Node]]) -> list[Node]:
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
        """Schedules the node, after its loads. Returns the nodes that may have become free."""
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
        """Whether the node waits for nothing but loads, and does not raise the register
        pressure."""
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


def as_written(run: Run) -> Iterator[Node]:
    return (node for node in run.nodes if not node.is_load)


def by_demand(run: Run) -> Iterator[Node]:
    return (node for node in run.nodes if node.is_store or not (node.after or node.is_load))


def by_dataflow(run: Run) -> Iterator[Node]:
    """Source order, except that users of values already in registers go before a new root."""
    tagged = any(node.tag for node in run.nodes)
    waiting: list[int] = []
    seen = 0
    for fresh in as_written(run):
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


def by_operand(run: Run) -> Iterator[Node]:
    """Store by store, with the stores that depend on one computed value next to each other."""
    shared: dict[Node, int] = {}
    for node in as_written(run):
        if any(len(run.users.get(virtual, ())) >= _MANY_USERS for virtual in node.outs):
            shared[node] = node.position
        elif earlier := [shared[n] for n in node.before if n in shared]:
            shared[node] = max(earlier)
    return iter(sorted(by_demand(run), key=lambda node: shared.get(node, -1)))
