"""Exchanges the operands of bitwise instructions wherever that saves clearing the latches."""

from maskc.compiler.backends.asm.code import OPAQUE, PUBLIC, SP, Block, Placed, clash
from maskc.compiler.backends.asm.places import LATCHES, Passage, Places

_EXCHANGEABLE = frozenset({"and", "orr", "eor"})
"""The assembler would exchange the operands of an `add` or a `mul` back, for a short encoding."""

_Latches = tuple[int, ...]
_Exchanges = tuple[Placed, "_Exchanges"] | None
"""A linked list."""
_CLEAN = (PUBLIC,) * len(LATCHES)
_POSITIONS = {latch: position for position, latch in enumerate(LATCHES)}


def orient_operands(block: Block, places: Places) -> None:
    """Picks the operand orders that need the fewest clears. Only the best choices so far are kept:
    one clear empties all the latches, so no worse choice can catch up."""
    tags = [PUBLIC] * (SP + 1)
    for virtual, register in block.entry.items():
        tags[register] = virtual.tag
    best: dict[_Latches, _Exchanges] = {_CLEAN: None}
    for placed in block.code:
        if placed.op in OPAQUE:
            best = {_CLEAN: next(iter(best.values()))}
        elif passages := [p for p in places.passages(placed, tags) if p[0] in _POSITIONS]:
            best = _extended(best, placed, passages)
        for register in placed.outs:
            tags[register] = placed.tag
    exchanges = next(iter(best.values()))
    while exchanges:
        placed, exchanges = exchanges
        placed.ins = placed.ins[::-1]


def _extended(
    best: dict[_Latches, _Exchanges], placed: Placed, passages: list[Passage]
) -> dict[_Latches, _Exchanges]:
    orders = [passages]
    if placed.op in _EXCHANGEABLE and len(placed.ins) == 2 and not placed.suffix:
        (a, first, _), (b, second, _), *rest = passages
        orders += [[(a, second, True), (b, first, True), *rest]] if first != second else []
    free: dict[_Latches, _Exchanges] = {}
    cleared: dict[_Latches, _Exchanges] = {}
    for latches, exchanges in best.items():
        for order in orders:
            clashes = any(clash(latches[_POSITIONS[latch]], tag) for latch, tag, _ in order)
            after = list(_CLEAN if clashes else latches)
            for latch, tag, sure in order:
                if sure or tag:
                    after[_POSITIONS[latch]] = tag
            chosen = exchanges if order is passages else (placed, exchanges)
            (cleared if clashes else free).setdefault(tuple(after), chosen)
    return free or cleared
