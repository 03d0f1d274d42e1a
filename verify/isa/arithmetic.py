"""The primitives on numbers: on ints, on arrays with one word for each trace, or on a mix."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskc.verify.isa.model import (
    WORD,
    Apply,
    Expression,
    Literal,
    Operand,
    Primitive,
    Register,
    registers,
)

Words = NDArray[Any]
"""Of uint32. numpy's stubs lose that type in arithmetic with an int."""
Lanes = int | Words
"""An int is the same in every trace."""
P = Primitive


def _widened(function: Callable[..., Any], dtype: type[np.integer[Any]]) -> Callable[..., Lanes]:
    def on_lanes(*operands: Lanes) -> Lanes:
        result = function(*(np.asanyarray(operand, dtype) for operand in operands))
        return result.astype(np.uint32) if result.ndim else int(result) & WORD

    return on_lanes


def _signed(a: Any) -> Any:
    return (a ^ 0x80000000) - 0x80000000


def _divide(a: Any, b: Any) -> Any:
    return np.sign(a) * np.sign(b) * (abs(a) // np.maximum(abs(b), 1))


def _bit(truth: Any) -> Any:
    return int(truth) if isinstance(truth, bool) else truth.astype(np.uint32)


def _sar(a: Any, amount: Any) -> Any:
    fill = -(a >> 31) & WORD
    return (a ^ fill) >> amount ^ fill


def _high(a: Any, b: Any, c: Any, d: Any) -> Any:
    return a * b + c + d >> 32


_wide_high = _widened(_high, np.uint64)

FUNCTIONS: dict[Primitive, Callable[..., Any]] = {
    P.ADD: lambda a, b: (a + b) & WORD,
    P.SUB: lambda a, b: (a - b) & WORD,
    P.MUL: lambda a, b: (a * b) & WORD,
    P.AND: lambda a, b: a & b,
    P.OR: lambda a, b: a | b,
    P.XOR: lambda a, b: a ^ b,
    P.SHL: lambda a, b: (a << (min(b, 32) if isinstance(b, int) else b)) & WORD,
    P.SHR: lambda a, b: a >> b,
    P.SAR: _sar,
    P.ROR: lambda a, b: (a >> (b & 31) | a << (-b & 31)) & WORD,
    P.EQ: lambda a, b: _bit(a == b),
    P.LTU: lambda a, b: _bit(a < b),
    P.LTS: lambda a, b: _bit((a ^ 0x80000000) < (b ^ 0x80000000)),
    P.SELECT: lambda c, a, b: b ^ (a ^ b) * c,
    P.CLZ: _widened(lambda a: 32 - np.frexp(a)[1], np.int64),
    P.DIVU: _widened(_divide, np.int64),
    P.DIVS: _widened(lambda a, b: _divide(_signed(a), _signed(b)), np.int64),
    P.CARRY: lambda a, b, c: (a & b | (a | b) & ((((a + b) & WORD) + c) & WORD ^ WORD)) >> 31,
    P.HIGH: lambda *all4: (_high if all(type(x) is int for x in all4) else _wide_high)(*all4),
}
_SCOPE = {primitive.name: function for primitive, function in FUNCTIONS.items()}


def _source(operand: Operand) -> str:
    if isinstance(operand, Apply):
        return f"{operand.primitive.name}({', '.join(map(_source, operand.operands))})"
    if isinstance(operand, Register):
        return f"r{operand.number}"
    return str(operand.bits if isinstance(operand, Literal) else operand)


@cache
def compiled(expression: Expression) -> tuple[Callable[..., Lanes], tuple[int, ...]]:
    """A function that evaluates the expression, and the registers that it takes."""
    inputs = registers(expression)
    names = ", ".join(f"r{number}" for number in inputs)
    return eval(f"lambda {names}: {_source(expression)}", _SCOPE), inputs
