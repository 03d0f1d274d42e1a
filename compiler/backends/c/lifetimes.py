"""When values die. One that a nested block uses lives throughout that block."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Scalar


def _deaths(block: ir.Block) -> Iterator[tuple[ir.Statement, list[ir.Value]]]:
    """Each statement, with the block's own values that nothing after it needs."""
    last_use = {
        value: position
        for position, statement in enumerate(block)
        for inner in walk.statements([statement])
        for value in walk.used(inner)
    }
    dying: defaultdict[int, list[ir.Value]] = defaultdict(list)
    for position, statement in enumerate(block):
        for value in walk.defined(statement):
            dying[last_use.get(value, position)].append(value)
        yield statement, dying.pop(position, [])


def peak(block: ir.Block, size: Callable[[ir.Value], int]) -> int:
    """The largest total size of the values that are live at once."""
    live = most = 0
    for statement, dying in _deaths(block):
        live += sum(map(size, walk.defined(statement)))
        nested = (peak(child, size) for child in walk.children(statement))
        most = max(most, live + max(nested, default=0))
        live -= sum(map(size, dying))
    return most


def slots(body: ir.Block, wanted: Callable[[Scalar], bool]) -> dict[ir.Value, int]:
    """Numbers the values of the wanted types so that no two live ones of a type have one number."""
    numbers: dict[ir.Value, int] = {}
    free: defaultdict[Scalar, list[int]] = defaultdict(list)
    counts: defaultdict[Scalar, int] = defaultdict(int)

    def visit(block: ir.Block) -> None:
        for statement, dying in _deaths(block):
            for value in walk.defined(statement):
                if wanted(value.type):
                    numbers[value] = (
                        free[value.type].pop() if free[value.type] else counts[value.type]
                    )
                    counts[value.type] = max(counts[value.type], numbers[value] + 1)
            for child in walk.children(statement):
                visit(child)
            for value in dying:
                if value in numbers:
                    free[value.type].append(numbers[value])

    visit(body)
    return numbers
