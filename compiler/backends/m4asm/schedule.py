"""Orders each straight line so that few values are live and labels seldom change."""

from collections import Counter
from collections.abc import Iterator

from maskc.compiler.backends.m4asm.code import BARRIERS, Block, Instruction, Virtual
from maskc.compiler.backends.m4asm.dependences import Node, graph


def schedule(blocks: list[Block]) -> None:
    uses = Counter(v for block in blocks for i in block.body for v in i.ins)
    uses.update(arg for block in blocks for arg in block.args.values())
    for block in blocks:
        block.body = [i for line in _lines(block.body) for i in _order(line, uses)]


def _lines(body: list[Instruction]) -> Iterator[list[Instruction]]:
    start = 0
    for position, instruction in enumerate(body):
        if instruction.op in BARRIERS:
            yield body[start:position]
            if instruction.op != "fence":
                yield [instruction]
            start = position + 1
    yield body[start:]


def _order(line: list[Instruction], uses: Counter[Virtual]) -> list[Instruction]:
    if len(line) < 3:
        return line
    nodes = graph(line)
    roots = [n for n in nodes if not n.is_load]
    return [i for node in _Run(nodes, uses).order(roots + nodes) for i in node.instructions]


class _Run:
    """Takes the roots in turn, each after what it needs, and whatever then comes for free."""

    def __init__(self, nodes: list[Node], uses: Counter[Virtual]) -> None:
        self._done = [False] * len(nodes)
        self._order: list[Node] = []
        self._users: dict[Virtual, list[Node]] = {}
        self._left: dict[Virtual, int] = {}
        inside = Counter(v for node in nodes for i in node.instructions for v in i.ins)
        made = {v for node in nodes for v in node.outs}
        for node in nodes:
            for virtual in node.ins:
                self._users.setdefault(virtual, []).append(node)
        for virtual, users in self._users.items():
            self._left[virtual] = len(users) + (
                uses[virtual] > inside[virtual] or virtual not in made
            )

    def order(self, roots: list[Node]) -> list[Node]:
        done = self._done
        for root in roots:
            stack = [root]
            while stack:
                node = stack.pop()
                if done[node.position]:
                    continue
                missing = [n for n in node.before if not done[n.position]]
                if missing:
                    missing.sort(key=lambda n: (n.is_load, n.position), reverse=True)
                    stack += [node, *missing]
                else:
                    self._take(node)
        return self._order

    def _take(self, first: Node) -> None:
        done, left = self._done, self._left
        candidates = [first]
        while candidates:
            node = candidates.pop()
            if done[first.position] and not self._free(node):
                continue
            for each in (*node.before, node):
                if not done[each.position]:
                    done[each.position] = True
                    self._order.append(each)
                    for virtual in each.ins:
                        left[virtual] -= 1
                        if left[virtual] == 1:
                            candidates += self._users[virtual]
            if not node.is_load:
                candidates += reversed(node.after)

    def _free(self, node: Node) -> bool:
        """Ready but for loads, and leaves no more values live than it finds."""
        done, left = self._done, self._left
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
