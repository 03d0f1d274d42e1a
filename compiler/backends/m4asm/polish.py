"""Small gains on allocated code: pointers that step as they are used, and short encodings."""

from maskc.compiler.backends.asm.code import (
    COMMUTATIVE,
    OPAQUE,
    SP,
    STORES,
    Placed,
)

MAX_OFFSET, MIN_OFFSET = 4095, -255
"""The reach of a Thumb-2 load or store."""
_WINDOW = 200


def commute(code: list[Placed]) -> None:
    """The assembler would exchange these for a short encoding, and so also the two latches."""
    for placed in code:
        commutes = placed.op in COMMUTATIVE and len(placed.ins) == 2 and not placed.suffix
        if commutes and placed.outs[0] == placed.ins[placed.op != "mul"]:
            placed.ins = placed.ins[::-1]


def fold_steps(code: list[Placed]) -> None:
    for position in reversed(range(len(code))):
        step = code[position]
        if step.op in ("add", "sub") and step.outs == step.ins and not step.suffix and step.imm:
            amount = step.imm if step.op == "add" else -step.imm
            if abs(amount) <= -MIN_OFFSET and not step.tag and _fold(code, position, amount):
                del code[position]


def _fold(code: list[Placed], position: int, amount: int) -> bool:
    """Folds a pointer's step into its last access at offset zero, if only accesses use the pointer
    after that."""
    (pointer,) = code[position].outs
    later: list[tuple[Placed, int]] = []
    for placed in reversed(code[max(position - _WINDOW, 0) : position]):
        if placed.op in OPAQUE or pointer in placed.outs:
            return False
        if pointer not in placed.ins:
            continue
        if not placed.touch or placed.imm is None or placed.step or pointer == SP:
            return False
        if placed.op in STORES and placed.ins[0] == pointer:
            return False
        if placed.imm == 0:
            placed.step = amount
            for access, offset in later:
                access.imm = offset
            return True
        if not MIN_OFFSET <= placed.imm - amount <= MAX_OFFSET:
            return False
        later.append((placed, placed.imm - amount))
    return False
