"""Exchanges the operands of bitwise instructions wherever that saves clearing the latches."""

from maskc.compiler.backends.m4asm.code import ACCESSES, OPAQUE, PUBLIC, Block, Placed, clash

_EXCHANGEABLE = frozenset({"and", "orr", "eor"})
"""The assembler would exchange the operands of an `add` or a `mul` back, for a short encoding."""

_Latches = tuple[int, ...]
_Exchanges = tuple[Placed, "_Exchanges"] | None
"""A linked list."""
_CLEAN = (PUBLIC, PUBLIC)


def orient_operands(block: Block) -> None:
    """Follows all the choices that have needed the fewest clears so far. No other can overtake
    them, since one clear empties both latches."""
    tags = {register: virtual.tag for virtual, register in block.entry.items()}
    best: dict[_Latches, _Exchanges] = {_CLEAN: None}
    for placed in block.code:
        if placed.op in OPAQUE:
            best = {_CLEAN: next(iter(best.values()))}
        elif placed.ins and placed.op not in ACCESSES:
            operands = tuple(tags.get(register, PUBLIC) for register in placed.ins[:2])
            best = _extended(best, placed, operands)
        tags.update(dict.fromkeys(placed.outs, placed.tag))
    exchanges = next(iter(best.values()))
    while exchanges:
        placed, exchanges = exchanges
        placed.ins = placed.ins[::-1]


def _extended(
    best: dict[_Latches, _Exchanges], placed: Placed, operands: _Latches
) -> dict[_Latches, _Exchanges]:
    exchangeable = placed.op in _EXCHANGEABLE and len(operands) == 2 and not placed.suffix
    free: dict[_Latches, _Exchanges] = {}
    cleared: dict[_Latches, _Exchanges] = {}
    for latches, exchanges in best.items():
        choices = [(operands, exchanges)]
        choices += [(operands[::-1], (placed, exchanges))] if exchangeable else []
        for order, chosen in choices:
            if any(map(clash, latches, order)):
                cleared.setdefault(order + _CLEAN[len(order) :], chosen)
            else:
                free.setdefault(order + latches[len(order) :], chosen)
    return free or cleared
