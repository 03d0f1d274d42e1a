"""The operators on scalars, and on the bits of a word."""

import operator
from collections.abc import Callable
from dataclasses import replace

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.draft import conversions, fields
from maskc.compiler.frontend.draft.conversions import OPS, SHIFTS, constant_bits, value_of
from maskc.compiler.frontend.draft.emitter import Emitter
from maskc.compiler.frontend.draft.operands import (
    Deferred,
    Exact,
    Number,
    Single,
    constant,
    inputs,
    known,
)
from maskc.compiler.frontend.draft.types import INT, TRUTH, U32, ScalarType, shown, unify
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import HELPERS, Op
from maskc.compiler.ir.types import BIT, Status, Word

COMPARISONS = {
    "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_divide: Callable[[int, int], int] = HELPERS["divide"]  # type: ignore[assignment]
_EXACTLY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": operator.lshift, ">>": operator.rshift,
    "/": _divide, "%": lambda a, b: a - b * _divide(a, b),
}  # fmt: skip
_ON_RESIDUES = ("+", "-", "*", "==", "!=")


def unary(emit: Emitter, symbol: str, number: Single) -> Single:
    type = number.type
    if isinstance(number, Exact):
        return Exact(-number.number) if symbol == "-" else Exact(~number.number, complement=True)
    if type.untyped:
        return binary(emit, "-", Exact(0 if symbol == "-" else -1), number)
    if symbol != "-":
        require_word(emit, f"`{symbol}`", type)
    if type.polynomial:
        return number
    op = Op.NEG if symbol == "-" else Op.NOT
    return Number(type, emit.compute(op, type.scalar, value_of(emit, number)))


def require_word(emit: Emitter, what: str, type: ScalarType) -> None:
    if type.is_residue:
        hint = f"residues have `+ - * == !=`; take the representative with `as u{type.width}`"
        raise emit.error(f"{what} does not work on `{type}`", hint)
    if type.polynomial:
        hint = f"fields have `+ - * == !=` and `inverse`; take the bits with `as u{type.width}`"
        raise emit.error(f"{what} does not work on `{type}`", hint)


def binary(emit: Emitter, symbol: str, left: Single, right: Single) -> Single:
    if symbol in SHIFTS:
        return _shift(emit, symbol, left, right)
    type = unify(left.type, right.type)
    if not isinstance(type, ScalarType):
        raise emit.error(
            f"`{symbol}` needs operands of one type, not `{left.type}` and `{right.type}`",
            "convert one of them with `as`; there is no implicit conversion",
        )
    if symbol not in _ON_RESIDUES and not (type.polynomial and symbol == "^"):
        require_word(emit, f"`{symbol}`", type)
    left, right = conversions.adapt(emit, left, type), conversions.adapt(emit, right, type)
    if symbol in COMPARISONS:
        return _compare(emit, symbol, left, right)
    if type.polynomial:
        a, b = value_of(emit, left), value_of(emit, right)
        if symbol == "*":
            return Number(type, fields.product(emit, type, a, b))
        return Number(type, emit.compute(Op.XOR, type.scalar, a, b))
    if symbol in ("/", "%"):
        _check_divisor(emit, right)
    if isinstance(left, Exact) and isinstance(right, Exact):
        return _exactly(emit, symbol, left, right)
    late = any(isinstance(n, Deferred) or constant_bits(n) > 32 for n in (left, right))
    if late and not emit.exact:
        return conversions.defer(emit, symbol, left, right)
    values = value_of(emit, left), value_of(emit, right)
    return Number(type, emit.compute(OPS[symbol][type.signed], emit.scalar(type), *values))


def _check_divisor(emit: Emitter, divisor: Single) -> None:
    if known(divisor) == 0:
        raise emit.error("this divides by zero", "check the divisor")
    if known(divisor) is None:
        if not divisor.type.untyped:  # A secret dividend needs a constant.
            emit.wish(inputs(divisor))
        emit.check(value_of(emit, binary(emit, "!=", divisor, Exact(0))), Status.FAIL)


def _exactly(emit: Emitter, symbol: str, left: Exact, right: Exact) -> Exact:
    if symbol != "<<" or right.number <= limits.INT_BITS:
        number = _EXACTLY[symbol](left.number, right.number)
        if number.bit_length() <= limits.INT_BITS:
            bitwise = symbol in ("&", "|", "^", "<<")
            return Exact(number, bitwise and (left.complement or right.complement))
    message = f"this constant has more than {limits.INT_BITS:,} bits"
    raise emit.error(message, "reduce it along the way")


def _compare(emit: Emitter, symbol: str, left: Single, right: Single) -> Single:
    if isinstance(left, Exact) and isinstance(right, Exact):
        return constant(TRUTH, COMPARISONS[symbol](left.number, right.number))
    if (bits := max(constant_bits(left), constant_bits(right))) > 32 and not emit.exact:
        wide = ScalarType(Word(min(max(64, bits), limits.WORD_BITS)), signed=True)
        left, right = conversions.adapt(emit, left, wide), conversions.adapt(emit, right, wide)
    values = [value_of(emit, left), value_of(emit, right)]
    if symbol in (">", "<="):
        values.reverse()
    op = Op.EQ if symbol in ("==", "!=") else Op.LTS if left.type.signed else Op.LTU
    result = emit.compute(op, BIT, *values)
    return Number(
        TRUTH, emit.compute(Op.NOT, BIT, result) if symbol in ("!=", "<=", ">=") else result
    )


def _shift(emit: Emitter, symbol: str, left: Single, right: Single) -> Single:
    require_word(emit, f"`{symbol}`", left.type)
    require_word(emit, "shifting by an amount", right.type)
    type, fixed = left.type, known(right)
    if fixed is not None and fixed < 0 and right.type.untyped:
        raise emit.error(f"cannot shift by {shown(fixed)}", "shift the other way")
    if fixed is not None:
        fixed = min(fixed if fixed >= 0 else fixed % right.type.scalar.modulus, 1 << 30)
        if isinstance(left, Exact):
            return _exactly(emit, symbol, left, Exact(fixed))
        right = constant(U32, fixed)
    by = Number(U32, amount(emit, right)) if right.type.untyped else right
    wide = isinstance(left, Deferred) or constant_bits(left) > 32
    if type.untyped and not emit.exact and (wide or symbol == "<<"):
        return conversions.defer(emit, symbol, left, by)
    values = value_of(emit, left), value_of(emit, by)
    return Number(type, emit.compute(OPS[symbol][type.signed], emit.scalar(type), *values))


def amount(emit: Emitter, number: Single) -> ir.Value:
    """The amount of a shift or a rotation, as an unsigned word."""
    return value_of(emit, conversions.cast(emit, number, U32) if number.type.untyped else number)


def extract(emit: Emitter, number: Single, low: ir.Value, type: ScalarType) -> Single:
    """The bits of `number` from `low` up."""
    if not (isinstance(low, ir.Const) and low.bits == 0):
        offset = Exact(low.bits) if isinstance(low, ir.Const) else Number(INT, low)
        if not number.type.untyped:
            number = conversions.cast(emit, number, replace(number.type, signed=False))
        number = _shift(emit, ">>", number, offset)
    return conversions.cast(emit, number, type)


def insert(emit: Emitter, word: Single, low: ir.Value, bits: Single) -> Single:
    """`word` with `bits` in place from `low` up."""
    offset = Exact(low.bits) if isinstance(low, ir.Const) else Number(INT, low)
    ones = _shift(emit, "<<", constant(word.type, bits.type.scalar.modulus - 1), offset)
    kept = binary(emit, "&", word, unary(emit, "~", ones))
    return binary(
        emit, "^", kept, _shift(emit, "<<", conversions.cast(emit, bits, word.type), offset)
    )
