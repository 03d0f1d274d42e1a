"""Small gains on allocated code: loads side by side, and pointers that step as they are used."""

from maskc.compiler.backends.m4asm.code import (
    COMMUTATIVE,
    LOADS,
    MAX_OFFSET,
    MIN_OFFSET,
    SP,
    STORES,
    Block,
    Placed,
    Virtual,
)

_WINDOW = 12
_OPAQUE = frozenset({"call", "reserve", "check"})


def polish(block: Block) -> None:
    block.code = _pair_loads(block.code)
    if block.depth:
        _fold_steps(block.code)
    for placed in block.code:
        # The assembler would exchange these for a short encoding, and so also the two latches.
        commutes = placed.op in COMMUTATIVE and len(placed.ins) == 2 and not placed.suffix
        if commutes and placed.outs[0] == placed.ins[placed.op != "mul"]:
            placed.ins = placed.ins[::-1]


def _pair_loads(code: list[Placed]) -> list[Placed]:
    """A load right after another costs one cycle, not two."""
    paired: list[Placed] = []
    for placed in code:
        position = _partner(paired, placed) if placed.op in LOADS else None
        paired.insert(len(paired) if position is None else position, placed)
    return paired


def _partner(code: list[Placed], load: Placed) -> int | None:
    (target,) = load.outs
    for position in range(len(code), max(len(code) - _WINDOW, 0), -1):
        other = code[position - 1]
        if other.op in _OPAQUE or any(out in load.ins for out in other.outs):
            return None
        if other.op in LOADS:
            return position
        if target in other.ins or target in other.outs:
            return None
        if other.op in STORES and _may_overlap(load, other):
            return None
    return None


def _may_overlap(load: Placed, store: Placed) -> bool:
    if load.touch and store.touch:
        return load.touch.overlaps(store.touch)
    return isinstance(load.base, Virtual) and load.base is store.base


def _fold_steps(code: list[Placed]) -> None:
    for position in reversed(range(len(code))):
        step = code[position]
        if step.op in ("add", "sub") and step.outs == step.ins and not step.suffix and step.imm:
            amount = step.imm if step.op == "add" else -step.imm
            if abs(amount) <= -MIN_OFFSET and not step.tag and _fold(code, position, amount):
                del code[position]


def _fold(code: list[Placed], position: int, amount: int) -> bool:
    """Into the last access at offset zero, if only accesses use the pointer after that."""
    (pointer,) = code[position].outs
    later: list[tuple[Placed, int]] = []
    for placed in reversed(code[max(position - 16 * _WINDOW, 0) : position]):
        if placed.op in _OPAQUE or pointer in placed.outs:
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
