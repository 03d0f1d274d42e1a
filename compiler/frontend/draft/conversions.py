"""`as`, and how an `int` takes the type that its context needs."""

from dataclasses import replace

from maskc.compiler.frontend import limits
from maskc.compiler.frontend.draft.emitter import EXACT, MISFIT, Emitter
from maskc.compiler.frontend.draft.operands import Deferred, Exact, Number, Single, constant, known
from maskc.compiler.frontend.draft.types import INT, TRUTH, ScalarType, shown
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, Word

SHIFTS = ("<<", ">>")
# Each operator on unsigned and on signed operands.
OPS = {
    "+": (Op.ADD, Op.ADD), "-": (Op.SUB, Op.SUB), "*": (Op.MUL, Op.MUL),
    "&": (Op.AND, Op.AND), "|": (Op.OR, Op.OR), "^": (Op.XOR, Op.XOR),
    "<<": (Op.SHL, Op.SHL), ">>": (Op.SHR, Op.SAR),
    "/": (Op.DIVU, Op.DIVS), "%": (Op.REMU, Op.REMS),
}  # fmt: skip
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
    if isinstance(number, Number):
        emit.inference.used_as(number, type)
    if isinstance(number, Exact):
        require_fit(emit, number, type)
    elif isinstance(number, Deferred) and number.operator == "if":
        condition, *arms = number.args
        return select(emit, value_of(emit, condition), *(adapt(emit, a, type) for a in arms))
    elif emit.exact and (type.is_word or type.polynomial):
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
    value = emit.compute(OPS[number.operator][inner.signed], inner.scalar, left, right)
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


def constant_bits(number: Single) -> int:
    if isinstance(number, Exact):
        return signed_bits(number.number)
    return number.bits if isinstance(number, Deferred) else 0


def defer(emit: Emitter, symbol: str, *args: Single) -> Single:
    size = 1 + sum(arg.size for arg in args if isinstance(arg, Deferred))
    number = Deferred(symbol, args, max(map(constant_bits, args)), size)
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
        return defer(emit, "if", Number(TRUTH, condition), *arms)
    values = [value_of(emit, arm) for arm in arms]
    return Number(type, emit.compute(Op.SELECT, emit.scalar(type), condition, *values))
