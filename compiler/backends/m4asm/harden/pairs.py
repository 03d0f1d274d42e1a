"""Joins clears: a long multiplication of public values clears two registers in one cycle."""

from maskc.compiler.backends.m4asm.code import (
    LR,
    MIXED,
    OPAQUE,
    PUBLIC,
    Placed,
)
from maskc.compiler.backends.m4asm.harden.carriers import CARRIERS, Tags, step

_MAX_SINGLES = 4


def in_pairs(code: list[Placed], tags: Tags, latches: bool) -> list[Placed]:
    """`tags` are those at the start of the code."""
    paired: list[Placed] = []
    touched = [-1] * len(CARRIERS)
    singles: list[tuple[int, int]] = []
    """Clears that can take a second register: the position, and a register that is public there."""
    for placed in code:
        if placed.clear and placed.op == "mov":
            (register,) = placed.outs
            single = next((s for s in singles if s[0] > touched[register]), None)
            if single:
                singles.remove(single)
                position, public = single
                first = paired[position]
                outs = (*first.outs, register)
                paired[position] = Placed("umull", outs, (public, public), first.at, clear=True)
                touched[register], tags[register] = len(paired) - 1, MIXED
                continue
            if PUBLIC in tags[: LR + 1]:
                singles = [*singles[-_MAX_SINGLES:], (len(paired), tags.index(PUBLIC))]
        elif placed.op in OPAQUE:
            singles = []
        for register in (*placed.ins, *placed.outs):
            touched[register] = len(paired)
        step(placed, tags, latches)
        paired.append(placed)
    return paired
