"""The meaning of each known mnemonic, after the ARMv7-M Architecture Reference Manual."""

from collections.abc import Callable
from functools import reduce
from operator import or_

from maskc.verify.isa.model import (
    WORD,
    C,
    Expression,
    Literal,
    N,
    Operand,
    Primitive,
    Register,
    V,
    Z,
    apply,
    extend,
    sar,
    signed_high,
)

E = Expression
Flags = dict[int, Expression]
_N, _Z, _C, _V = (Register(flag) for flag in (N, Z, C, V))

CONDITIONS: dict[str, Expression] = {
    "eq": _Z, "ne": _Z ^ 1,
    "hs": _C, "lo": _C ^ 1,
    "mi": _N, "pl": _N ^ 1,
    "vs": _V, "vc": _V ^ 1,
    "hi": _C & (_Z ^ 1), "ls": (_C & (_Z ^ 1)) ^ 1,
    "ge": _N ^ _V ^ 1, "lt": _N ^ _V,
    "gt": (_N ^ _V ^ 1) & (_Z ^ 1), "le": ((_N ^ _V ^ 1) & (_Z ^ 1)) ^ 1,
}  # fmt: skip
"""In the order of their encodings."""


def _field(a: E, low: int, width: int) -> E:
    return (a >> low) & ((1 << width) - 1)


def _insert(old: E, a: E, low: int, width: int) -> E:
    mask = ((1 << width) - 1) << low
    return (old & (WORD ^ mask)) | ((a << low) & mask)


def _permute(a: E, width: int, flip: int) -> E:
    """Moves field i of `width` bits to position i ^ flip."""
    return reduce(
        or_, (_field(a, width * i, width) << width * (i ^ flip) for i in range(32 // width))
    )


def _half(a: E, which: str) -> E:
    return extend(a, 16, 16 * (which == "t"))


SHIFTS: dict[str, Callable[[E, E], tuple[E, E]]] = {
    "lsl": lambda a, n: (a << n, (a << (n - 1)) >> 31),
    "lsr": lambda a, n: (a >> n, (a >> (n - 1)) & 1),
    "asr": lambda a, n: (sar(a, n), sar(a, n - 1) & 1),
    "ror": lambda a, n: (apply(Primitive.ROR, a, n), apply(Primitive.ROR, a, n) >> 31),
    "rrx": lambda a, n: ((a >> 1) | (_C << 31), a & 1),
}
"""The result, and the carry if the amount is not zero."""


def sign_and_zero(result: E) -> Flags:
    return {N: result >> 31, Z: apply(Primitive.EQ, result, 0)}


def _add(a: E, b: E, carry: Operand) -> tuple[E, Flags]:
    result = a + b + carry if carry else a + b
    overflow = ((a ^ result) & (b ^ result)) >> 31
    return result, sign_and_zero(result) | {C: apply(Primitive.CARRY, a, b, carry), V: overflow}


def _subtract(a: E, b: E) -> tuple[E, Flags]:
    sign = (a - b) >> 31
    return a - b, {
        N: sign,
        Z: apply(Primitive.EQ, a, b),
        C: apply(Primitive.LTU, a, b) ^ 1,
        V: sign ^ apply(Primitive.LTS, a, b),
    }


def _subtract_borrow(a: E, b: E) -> tuple[E, Flags]:
    result, flags = _add(a, ~b, _C)
    return Literal(0) - (_C ^ 1) if a == b else result, flags


ARITHMETIC: dict[str, Callable[[E, E], tuple[E, Flags]]] = {
    "add": lambda a, b: _add(a, b, 0),
    "adc": lambda a, b: _add(a, b, _C),
    "sub": _subtract,
    "sbc": _subtract_borrow,
    "rsb": lambda a, b: _subtract(b, a),
}

LOGIC: dict[str, Callable[[E, E], E]] = {
    "and": lambda a, b: a & b,
    "bic": lambda a, b: a & ~b,
    "orr": lambda a, b: a | b,
    "orn": lambda a, b: a | ~b,
    "eor": lambda a, b: a ^ b,
    "mul": lambda a, b: a * b,
    "mov": lambda a, b: b,
    "mvn": lambda a, b: ~b,
}
"""These take their carry from the shifter."""

COMPARISONS = {"cmp": "sub", "cmn": "add", "tst": "and", "teq": "eor"}
ALIASES = {"addw": "add", "subw": "sub", "movw": "mov"}

PLAIN: dict[str, Callable[..., E]] = {
    "mla": lambda a, b, c: a * b + c,
    "mls": lambda a, b, c: c - a * b,
    "smmul": signed_high,
    "smmla": lambda a, b, c: signed_high(a, b) + c,
    "udiv": lambda a, b: apply(Primitive.DIVU, a, b),
    "sdiv": lambda a, b: apply(Primitive.DIVS, a, b),
    "clz": lambda a: apply(Primitive.CLZ, a),
    "uxtb": lambda a: a & 0xFF,
    "uxth": lambda a: a & 0xFFFF,
    "uxtb16": lambda a: a & 0x00FF00FF,
    "sxtb": lambda a: extend(a, 8),
    "sxth": lambda a: extend(a, 16),
    "uxtab": lambda a, b: a + (b & 0xFF),
    "uxtah": lambda a, b: a + (b & 0xFFFF),
    "sxtab": lambda a, b: a + extend(b, 8),
    "sxtah": lambda a, b: a + extend(b, 16),
    "ubfx": lambda a, low, width: _field(a, low.bits, width.bits),
    "sbfx": lambda a, low, width: extend(a, width.bits, low.bits),
    "pkhbt": lambda a, b: (a & 0xFFFF) | (b & 0xFFFF0000),
    "pkhtb": lambda a, b: (a & 0xFFFF0000) | (b & 0xFFFF),
    "rev": lambda a: _permute(a, 8, 3),
    "rev16": lambda a: _permute(a, 8, 1),
    "revsh": lambda a: extend(_permute(a, 8, 1), 16),
    "rbit": lambda a: _permute(a, 1, 31),
    **{
        name + x + y: lambda a, b, c=0, x=x, y=y: _half(a, x) * _half(b, y) + c
        for name in ("smul", "smla")
        for x in "bt"
        for y in "bt"
    },
}
"""One result, from the operands after it; no flags."""

UPDATES: dict[str, Callable[..., E]] = {
    "movt": lambda old, a: (old & 0xFFFF) | (a << 16),
    "bfi": lambda old, a, low, width: _insert(old, a, low.bits, width.bits),
    "bfc": lambda old, low, width: _insert(old, Literal(0), low.bits, width.bits),
}
"""One result, from its old value too."""

LONG: dict[str, Callable[[E, E, E, E], tuple[E, E]]] = {
    "umull": lambda low, high, a, b: (a * b, apply(Primitive.HIGH, a, b, 0, 0)),
    "umlal": lambda low, high, a, b: (a * b + low, apply(Primitive.HIGH, a, b, low, 0) + high),
    "umaal": lambda low, high, a, b: (a * b + low + high, apply(Primitive.HIGH, a, b, low, high)),
    "smull": lambda low, high, a, b: (a * b, signed_high(a, b)),
    "smlal": lambda low, high, a, b: (a * b + low, signed_high(a, b, low) + high),
}

SINGLE = {
    "ldr": (4, False), "ldrh": (2, False), "ldrb": (1, False), "ldrsh": (2, True),
    "ldrsb": (1, True), "ldrd": (4, False), "vldr": (4, False),
    "str": (4, False), "strh": (2, False), "strb": (1, False), "strd": (4, False),
    "vstr": (4, False),
}  # fmt: skip
"""The bytes moved for each register, and whether they are signed."""

MULTIPLE = {
    "ldm": False, "stm": False, "vldmia": False, "vstmia": False,
    "ldmdb": True, "stmdb": True, "vldmdb": True, "vstmdb": True,
}  # fmt: skip
"""Whether the block lies below its base register."""

STACK = {"push": "stmdb", "pop": "ldm", "vpush": "vstmdb", "vpop": "vldmia"}
