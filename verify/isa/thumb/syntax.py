"""From the disassembler's text to an Effect."""

import re
from dataclasses import replace
from functools import lru_cache

from maskc.verify.isa.model import (
    LOADED,
    LR,
    MASK,
    NUMBERS,
    PC,
    WORD,
    C,
    Effect,
    Expression,
    Literal,
    Primitive,
    Register,
    Transfer,
    apply,
    extend,
    registers,
)
from maskc.verify.isa.thumb import table

_ADDRESS = re.compile(r"(?P<data>.*), \[(?P<inside>.*)\](?:(?P<back>!)|, (?P<after>.*))?")
_BLOCK = re.compile(r"(?P<base>\w+)(?P<back>!)?, \{(?P<data>.*)\}")
_FLAG_SETTERS = {*table.ARITHMETIC, *table.LOGIC, *table.SHIFTS}


def effect_of(mnemonic: str, operands: str, address: int, in_block: bool) -> Effect | None:
    """`in_block` is set for a 16-bit instruction under IT, which then leaves the flags alone."""
    name = mnemonic.removesuffix(".w")
    if in_block and name[-1] == "s" and name[:-1] in _FLAG_SETTERS:
        name = name[:-1]
    if name == "adr":
        name, operands = "add", operands.replace(", ", ", pc, ")
    if name in ("tbb", "tbh"):
        return _table_branch(operands, address + 4, 1 if name == "tbb" else 2)
    if name in ("bl", "blx"):
        link = LR, Literal(address + (5 if name == "bl" else 3))
        return Effect(((PC, _operand(operands)), link), calls=True)
    if "pc" in operands.partition(", ")[2] and "{" not in operands:
        # Literals and `adr` count from the word that holds the PC; `add r0, pc` does not.
        operands = operands.replace("pc", f"#{(address + 4) & (~3 if '#' in operands else ~0)}")
    try:
        return _effect(name, operands)
    except KeyError:  # It names a register that this processor lacks, or may not use there.
        return None


@lru_cache(maxsize=1 << 16)
def _effect(name: str, text: str) -> Effect | None:
    name = table.ALIASES.get(name, name)
    if name in table.STACK:
        name, text = table.STACK[name], f"sp!, {text}"
    if name in table.SINGLE:
        return _single(name, text)
    if name in table.MULTIPLE:
        return _multiple(name, text)
    if name == "nop":
        return Effect()
    parts = text.split(", ")
    if (name, text) == ("cpsid", "i"):
        return Effect(((NUMBERS[MASK], Literal(1)),))
    if name in ("mrs", "msr") and MASK in parts:
        return Effect(((NUMBERS[parts[0]], _operand(parts[1])),))
    if name in ("vmov", "vmov.f32", "vmov.f64", "vmov.32"):
        return _float_move(parts)
    return _branch(name, parts) or _data_processing(name, parts) or _special(name, parts)


def _operand(text: str) -> Expression:
    return Literal(int(text[1:], 0) & WORD) if text[0] == "#" else Register(NUMBERS[text])


def _words(text: str) -> list[int]:
    """The 32-bit registers in a list; a double is two."""
    numbers: list[int] = []
    for name in text.split(", "):
        if name[0] == "d":
            index, _, half = name[1:].rstrip("]").partition("[")
            numbers += [NUMBERS[f"s{2 * int(index) + int(i)}"] for i in half or "01"]
        else:
            numbers.append(NUMBERS[name])
    return numbers


def _shifted(parts: list[str]) -> tuple[list[Expression], Expression | None]:
    """The operands, with a trailing shift applied to the last one, and the shifter's carry."""
    kind, _, amount = parts[-1].partition(" ")
    if kind not in table.SHIFTS:
        return [_operand(part) for part in parts], None
    *others, last = (_operand(part) for part in parts[:-1])
    value, carry = table.SHIFTS[kind](last, _operand(amount or "#1"))
    return [*others, value], carry


def _inputs(operands: list[Expression]) -> tuple[int | None, ...]:
    return tuple(next(iter(registers(operand)), None) for operand in operands)


def _without_immediates(operands: list[Expression]) -> tuple[int | None, ...]:
    """An amount or a field's position steers the operation, and is no operand of it."""
    return tuple(number for number in _inputs(operands) if number is not None) or (None,)


def _branch(name: str, parts: list[str]) -> Effect | None:
    condition = table.CONDITIONS.get(name[1:]) if name[0] == "b" else None
    if name in ("cbz", "cbnz"):
        condition = apply(Primitive.EQ, _operand(parts[0]), 0) ^ int(name == "cbnz")
    if condition is None and name not in ("b", "bx"):
        return None
    return Effect(((PC, _operand(parts[-1])),), condition=condition)


def _table_branch(text: str, pc: int, size: int) -> Effect:
    (base, index), _ = _shifted(text.strip("[]").replace("pc", f"#{pc}").split(", "))
    return Effect(transfers=(Transfer(False, PC, base + index, size, Register(LOADED) * 2 + pc),))


def _data_processing(name: str, parts: list[str]) -> Effect | None:
    compares = name in table.COMPARISONS
    sets_flags = compares or (name[-1] == "s" and name[:-1] in _FLAG_SETTERS)
    name = table.COMPARISONS[name] if compares else name[:-1] if sets_flags else name
    if name not in _FLAG_SETTERS:
        return None
    operands, carry = _shifted([*parts, "rrx"] if name == "rrx" else parts)
    a, b = operands[-2:]
    inputs = _inputs([a, b])
    if name in table.ARITHMETIC:
        result, flags = table.ARITHMETIC[name](a, b)
    else:
        if name in ("mov", "mvn", "rrx"):
            result, inputs = table.LOGIC.get(name, table.LOGIC["mov"])(a, b), _inputs([b])
        elif name in table.SHIFTS:
            result, carry = _shift(name, a, b)
            inputs = _without_immediates([a, b])
        else:
            result = table.LOGIC[name](a, b)
        if name not in table.SHIFTS and isinstance(b, Literal) and _is_rotated(b.bits):
            carry = Literal(b.bits >> 31)
        flags = table.sign_and_zero(result) | ({} if carry is None else {C: carry})
    writes = [] if compares else [(NUMBERS[parts[0]], result)]
    writes += flags.items() if sets_flags else ()
    return Effect(tuple(writes), operands=inputs, compared=result if compares else None)


def _shift(name: str, a: Expression, amount: Expression) -> tuple[Expression, Expression]:
    if isinstance(amount, Literal):
        return table.SHIFTS[name](a, amount)
    result, carry = table.SHIFTS[name](a, amount & 0xFF)
    return result, apply(
        Primitive.SELECT, apply(Primitive.EQ, amount & 0xFF, 0), Register(C), carry
    )


def _is_rotated(bits: int) -> bool:
    """Whether a modified immediate is a rotated byte, and so sets the carry, or a repeated one."""
    low, high = bits & 0xFF, bits >> 24
    return bits not in (low, low * 0x00010001, high * 0x01000100, low * 0x01010101)


def _special(name: str, parts: list[str]) -> Effect | None:
    if name not in table.PLAIN and name not in table.UPDATES and name not in table.LONG:
        return None
    operands, _ = _shifted(parts)
    target = NUMBERS[parts[0]]
    if "bf" in name and sum(o.bits for o in operands if isinstance(o, Literal)) > 32:
        return None
    inputs = _without_immediates(operands[1:])
    if name in table.PLAIN:
        return Effect(((target, table.PLAIN[name](*operands[1:])),), operands=inputs)
    if name in table.UPDATES:
        return Effect(((target, table.UPDATES[name](*operands)),), operands=inputs)
    low, high = table.LONG[name](*operands)
    return Effect(((target, low), (NUMBERS[parts[1]], high)), operands=_inputs(operands[2:]))


def _float_move(parts: list[str]) -> Effect | None:
    if parts[-1][0] == "#":
        return None
    words = _words(", ".join(parts))
    half = len(words) // 2
    return Effect(tuple(zip(words[:half], map(Register, words[half:]), strict=True)))


def _single(name: str, text: str) -> Effect | None:
    if not (match := _ADDRESS.fullmatch(text)):
        return None
    size, signed = table.SINGLE[name]
    base, *offset = _shifted(match["inside"].split(", "))[0]
    address = base + offset[0] if offset else base
    effect = _transfers("str" in name, _words(match["data"]), address, size, signed)
    if not match["back"] and not match["after"]:
        return effect
    moved = base + _operand(match["after"]) if match["after"] else address
    return replace(effect, writes=((base.number, moved),)) if isinstance(base, Register) else None


def _multiple(name: str, text: str) -> Effect | None:
    if not (match := _BLOCK.fullmatch(text)) or match["base"] == "pc":
        return None
    base, words = Register(NUMBERS[match["base"]]), _words(match["data"])
    below, above = base - 4 * len(words), base + 4 * len(words)
    start, moved = (below, below) if table.MULTIPLE[name] else (base, above)
    effect = _transfers("stm" in name, words, start, 4, False)
    return replace(effect, writes=((base.number, moved),)) if match["back"] else effect


def _transfers(store: bool, words: list[int], start: Expression, size: int, signed: bool) -> Effect:
    result = extend(Register(LOADED), 8 * size) if signed else Register(LOADED)
    addresses = (start + 4 * i if i else start for i in range(len(words)))
    pairs = zip(words, addresses, strict=True)
    return Effect(transfers=tuple(Transfer(store, r, at, size, result) for r, at in pairs))
