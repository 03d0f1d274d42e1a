"""Conversions and operators on scalars."""

import operator
from collections.abc import Callable
from dataclasses import replace

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.emitter import EXACT, MISFIT, Emitter
from maskc.compiler.frontend.operands import Deferred, Exact, Number, Single, constant, known
from maskc.compiler.frontend.types import INT, TRUTH, U32, ScalarType, shown, unify
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import HELPERS, Op
from maskc.compiler.ir.types import BIT, Status, Word

COMPARISONS = {
    "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
SHIFTS = ("<<", ">>")
_divide: Callable[[int, int], int] = HELPERS["divide"]  # type: ignore[assignment]
_EXACTLY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": operator.lshift, ">>": operator.rshift,
    "/": _divide, "%": lambda a, b: a - b * _divide(a, b),
}  # fmt: skip
# Each operator on unsigned and on signed operands.
_OPS = {
    "+": (Op.ADD, Op.ADD), "-": (Op.SUB, Op.SUB), "*": (Op.MUL, Op.MUL),
    "&": (Op.AND, Op.AND), "|": (Op.OR, Op.OR), "^": (Op.XOR, Op.XOR),
    "<<": (Op.SHL, Op.SHL), ">>": (Op.SHR, Op.SAR),
    "/": (Op.DIVU, Op.DIVS), "%": (Op.REMU, Op.REMS),
}  # fmt: skip
_ON_RESIDUES = ("+", "-", "*", "==", "!=")
_READ_HIGH_BITS = (">>", "/", "%")
_MAX_DEFERRED = 64


def fits(number: Exact, type: ScalarType) -> bool:
    negative = number.complement or type.is_residue
    return (
        type.untyped
        or number.number in type.range
        or (negative and int(type.is_residue) - type.scalar.modulus <= number.number < 0)
    )


def require_fit(emit: Emitter, number: Exact, type: ScalarType) -> None:
    if not fits(number, type):
        hint = f"`{type}` holds {shown(type.range.start)} to {shown(type.range.stop - 1)}; "
        hint += f"write `as {type}` to {'reduce' if type.is_residue else 'truncate'} it"
        raise emit.error(f"{shown(number.number)} does not fit in `{type}`", hint)


def adapt(emit: Emitter, number: Single, type: ScalarType) -> Single:
    """Gives an `int` the type that its context needs."""
    if number.type == type:
        return number
    if isinstance(number, Exact):
        require_fit(emit, number, type)
    elif isinstance(number, Deferred) and number.operator == "if":
        condition, *arms = number.args
        return select(emit, value_of(emit, condition), *(adapt(emit, a, type) for a in arms))
    elif emit.exact and type.is_word:
        bound = emit.index(type.scalar.modulus)
        shifted = emit.plus(value_of(emit, number), bound)
        emit.check(emit.compute(Op.LTU, BIT, shifted, emit.times(bound, 2)), MISFIT)
    return cast(emit, number, type)


def value_of(emit: Emitter, number: Single) -> ir.Value:
    if isinstance(number, Number):
        return number.value
    if emit.exact and isinstance(number, Exact):
        return emit.index(number.number)
    if isinstance(number, Exact) and number.number not in INT.range:
        hint = "give it a word type that holds it, such as `u64`"
        raise emit.error(
            f"{shown(number.number)} does not fit in the 32 bits of a run-time `int`", hint
        )
    if isinstance(number, Deferred) and number.bits > 32 and number.operator in ("if", "table"):
        hint = "give it a word type that holds it, such as `u64`"
        raise emit.error("this does not fit in the 32 bits of a run-time `int`", hint)
    return _as(emit, number, INT)


def inputs(number: Single) -> list[ir.Value]:
    """The run-time values that it is made of."""
    if isinstance(number, Deferred):
        index = [number.place.index] if number.place and number.place.index else []
        return index + [value for arg in number.args for value in inputs(arg)]
    return [number.value] if isinstance(number, Number) else []


def cast(emit: Emitter, number: Single, type: ScalarType) -> Single:
    if number.type == type:
        return number
    if (fixed := known(number)) is not None:
        return constant(type, fixed)
    return Number(type, _as(emit, number, type))


def _as(emit: Emitter, number: Single, type: ScalarType) -> ir.Value:
    target = emit.scalar(type)
    if (fixed := known(number)) is not None:
        return emit.const(target, fixed)
    if isinstance(number, Deferred):
        return _resolve(emit, number, type)
    assert isinstance(number, Number)
    value, signed = number.value, number.type.signed
    if value.type == target:
        return value
    if number.type.is_residue:
        value = emit.compute(Op.LIFT, Word(value.type.width), value)
    if type.is_residue:
        return emit.compute(Op.REDUCE_SIGNED if signed else Op.REDUCE, target, value)
    if value.type == target:
        return value
    extends = signed and (target == EXACT or target.width > value.type.width)
    return emit.compute(Op.EXTEND if extends else Op.RESIZE, target, value)


def _resolve(emit: Emitter, number: Deferred, type: ScalarType) -> ir.Value:
    scalar, args = type.scalar, number.args
    if number.computed is not None and number.computed.type == scalar:
        return number.computed
    if number.place is not None:
        return emit.load(
            replace(number.place, buffer=emit.tables.retyped(number.place.buffer, scalar))
        )
    if number.operator == "if":
        arms = (_as(emit, arm, type) for arm in args[1:])
        return emit.compute(Op.SELECT, scalar, value_of(emit, args[0]), *arms)
    inner = _working_type(number, type)
    left = _as(emit, args[0], inner)
    right = value_of(emit, args[1]) if number.operator in SHIFTS else _as(emit, args[1], inner)
    value = emit.compute(_OPS[number.operator][inner.signed], inner.scalar, left, right)
    return _as(emit, Number(inner, value), type)


def _working_type(number: Deferred, type: ScalarType) -> ScalarType:
    """The type in which to compute it, so that its value is right as a `type`."""
    if not type.is_residue and number.operator not in _READ_HIGH_BITS:
        return type
    if number.bits <= 32 and type.width <= 32:
        return INT
    first = known(number.args[0])
    if number.operator == ">>" and first is not None and first >= 0:
        return ScalarType(Word(max(first.bit_length(), 1)))
    return ScalarType(Word(max(64, number.bits, type.width + 1)), signed=True)


def signed_bits(number: int) -> int:
    return (~number if number < 0 else number).bit_length() + 1


def _bits(number: Single) -> int:
    if isinstance(number, Exact):
        return signed_bits(number.number)
    return number.bits if isinstance(number, Deferred) else 0


def _defer(emit: Emitter, symbol: str, *args: Single) -> Single:
    size = 1 + sum(arg.size for arg in args if isinstance(arg, Deferred))
    number = Deferred(symbol, args, max(map(_bits, args)), size)
    if number.bits > limits.WORD_BITS:
        hint = f"a word has at most {limits.WORD_BITS} bits"
        raise emit.error("this constant is too large for run time", hint)
    return number if size <= _MAX_DEFERRED else Number(INT, value_of(emit, number))


def named(emit: Emitter, number: Single, name: str) -> Single:
    """What a `let` holds. An `int` is computed here, not at each of its uses."""
    if isinstance(number, Deferred) and number.bits <= 32:
        number = replace(number, computed=value_of(emit, number))
    value = number.value if isinstance(number, Number) else getattr(number, "computed", None)
    if value is not None and not isinstance(value, ir.Const):
        value.name = value.name or name
    return number


def select(emit: Emitter, condition: ir.Value, *arms: Single) -> Single:
    type = arms[0].type
    if type.untyped and not emit.exact:
        return _defer(emit, "if", Number(TRUTH, condition), *arms)
    values = [value_of(emit, arm) for arm in arms]
    return Number(type, emit.compute(Op.SELECT, emit.scalar(type), condition, *values))


def unary(emit: Emitter, symbol: str, number: Single) -> Single:
    type = number.type
    if isinstance(number, Exact):
        return Exact(-number.number) if symbol == "-" else Exact(~number.number, complement=True)
    if type.untyped:
        return binary(emit, "-", Exact(0 if symbol == "-" else -1), number)
    if symbol != "-":
        require_word(emit, f"`{symbol}`", type)
    op = Op.NEG if symbol == "-" else Op.NOT
    return Number(type, emit.compute(op, type.scalar, value_of(emit, number)))


def require_word(emit: Emitter, what: str, type: ScalarType) -> None:
    if type.is_residue:
        hint = f"residues have `+ - * == !=`; take the representative with `as u{type.width}`"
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
    if symbol not in _ON_RESIDUES:
        require_word(emit, f"`{symbol}`", type)
    left, right = adapt(emit, left, type), adapt(emit, right, type)
    if symbol in COMPARISONS:
        return _compare(emit, symbol, left, right)
    if symbol in ("/", "%"):
        _check_divisor(emit, right)
    if isinstance(left, Exact) and isinstance(right, Exact):
        return _exactly(emit, symbol, left, right)
    late = any(isinstance(n, Deferred) or _bits(n) > 32 for n in (left, right))
    if late and not emit.exact:
        return _defer(emit, symbol, left, right)
    values = value_of(emit, left), value_of(emit, right)
    return Number(type, emit.compute(_OPS[symbol][type.signed], emit.scalar(type), *values))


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
    if (bits := max(_bits(left), _bits(right))) > 32 and not emit.exact:
        wide = ScalarType(Word(min(max(64, bits), limits.WORD_BITS)), signed=True)
        left, right = adapt(emit, left, wide), adapt(emit, right, wide)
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
    wide = isinstance(left, Deferred) or _bits(left) > 32
    if type.untyped and not emit.exact and (wide or symbol == "<<"):
        return _defer(emit, symbol, left, by)
    values = value_of(emit, left), value_of(emit, by)
    return Number(type, emit.compute(_OPS[symbol][type.signed], emit.scalar(type), *values))


def amount(emit: Emitter, number: Single) -> ir.Value:
    """The amount of a shift or a rotation, as an unsigned word."""
    return value_of(emit, cast(emit, number, U32) if number.type.untyped else number)


def extract(emit: Emitter, number: Single, low: ir.Value, type: ScalarType) -> Single:
    """The bits of `number` from `low` up."""
    if not (isinstance(low, ir.Const) and low.bits == 0):
        offset = Exact(low.bits) if isinstance(low, ir.Const) else Number(INT, low)
        if not number.type.untyped:
            number = cast(emit, number, replace(number.type, signed=False))
        number = _shift(emit, ">>", number, offset)
    return cast(emit, number, type)


def insert(emit: Emitter, word: Single, low: ir.Value, bits: Single) -> Single:
    """`word` with `bits` in place from `low` up."""
    offset = Exact(low.bits) if isinstance(low, ir.Const) else Number(INT, low)
    ones = _shift(emit, "<<", constant(word.type, bits.type.scalar.modulus - 1), offset)
    kept = binary(emit, "&", word, unary(emit, "~", ones))
    return binary(emit, "^", kept, _shift(emit, "<<", cast(emit, bits, word.type), offset))
