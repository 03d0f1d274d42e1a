"""Tells the machine-code check where each value is when paths meet."""

from maskc.compiler.backends.asm.allocate import Frame, Liveness
from maskc.compiler.backends.asm.code import Block, Virtual
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.codemap import Home, Join, Point


def join_hints(
    blocks: list[Block],
    live: Liveness,
    frame: Frame,
    starts: dict[Block, int],
    names: tuple[str, ...],
) -> dict[tuple[ir.Statement, Point], Join]:
    order = {block: number for number, block in enumerate(blocks)}

    def homes(block: Block, virtual: Virtual) -> list[Home]:
        if virtual in block.entry and virtual in block.params:
            return [names[block.entry[virtual]]]
        found: list[Home] = [names[block.entry[virtual]]] if virtual in block.entry else []
        if virtual in frame.slots:
            first, last = frame.spans[virtual]
            if order[first] < order[block] <= order[last]:
                found.append(frame.slots[virtual])
        return found

    joins = {}
    for block in blocks:
        if block.point:
            others = dict.fromkeys([*live.entry[block], *frame.pinned])
            kept = [h for v in others if v not in block.params for h in homes(block, v)]
            params = [(home, v) for v in block.params for home in homes(block, v)]
            cells = [(home, *block.cells[v]) for home, v in params if v in block.cells]
            steps = [(home, block.steps[v]) for home, v in params if v in block.steps]
            joins[block.point] = Join(starts[block], tuple(kept), tuple(cells), tuple(steps))
    return joins
