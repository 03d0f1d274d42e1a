"""The built-in functions."""

from collections.abc import Callable
from dataclasses import dataclass

from maskc.compiler.frontend.draft import conversions, fields, memory, operators, stores, types
from maskc.compiler.frontend.draft.coercion import coerce
from maskc.compiler.frontend.draft.conversions import value_of
from maskc.compiler.frontend.draft.emitter import Emitter, MustBePublic
from maskc.compiler.frontend.draft.operands import (
    NOTHING,
    Exact,
    Number,
    Operand,
    Ref,
    Single,
    buffers,
    constant,
)
from maskc.compiler.frontend.draft.types import INT, U32, ArrayType, GenericValue, ScalarType, Type
from maskc.compiler.frontend.elaborate import branches, joining, observing, redundancy
from maskc.compiler.frontend.parse import syntax as ast
from maskc.compiler.frontend.resolve.frames import Frame, Mode
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Status


@dataclass(frozen=True)
class _Use:
    frame: Frame
    name: str
    node: ast.Call
    generics: list[GenericValue]
    hint: Type | None
    target: Ref | None

    @property
    def emit(self) -> Emitter:
        return self.frame.emitter(self.node)

    def misuse(self) -> InputError:
        usage = _BUILTINS[self.name][1]
        return self.emit.error(f"this is not how `{self.name}` is called", f"write `{usage}`")

    def expect(self, generics: int, args: int) -> None:
        if (len(self.generics), len(self.node.args)) != (generics, args):
            raise self.misuse()

    def word(self, node: ast.Node, hint: Type | None = None) -> Single:
        return self.as_word(node, self.frame.reference(node, hint), hint)

    def as_word(self, node: ast.Node, operand: Operand, hint: Type | None = None) -> Single:
        emit = self.frame.emitter(node)
        number = memory.single(emit, operand)
        if number.type.untyped and isinstance(hint, ScalarType):
            number = conversions.adapt(emit, number, hint)
        if number.type.untyped:
            advice = "give it one, like `1 as u32` or `var x: u32 = 1;`"
            error = emit.error(f"`{self.name}` needs a word, and an `int` has no width", advice)
            if isinstance(number, Number):
                error = emit.inference.needs_width(number.value, error)
            raise error
        operators.require_word(emit, f"`{self.name}`", number.type)
        return number

    def require_mode(self, *modes: Mode) -> None:
        mode = self.frame.context.mode
        if mode is Mode.EXACT:
            hint = "a `const` is public and fixed; compute this in a function with `let`"
            raise self.emit.error(f"`{self.name}` cannot run at compile time", hint)
        if mode not in modes:
            hint = "a gadget works on shares; do this in the `fn` that calls it"
            raise self.emit.error(f"`{self.name}` cannot be used in a gadget", hint)


def call(
    frame: Frame,
    name: str,
    node: ast.Call,
    generics: list[GenericValue],
    hint: Type | None,
    target: Ref | None,
) -> Operand:
    return _BUILTINS[name][0](_Use(frame, name, node, generics, hint, target))


def _rotate(use: _Use) -> Operand:
    use.expect(0, 2)
    word = use.word(use.node.args[0], use.hint)
    by = use.frame.scalar(use.node.args[1])
    operators.require_word(use.frame.emit, "rotating by an amount", by.type)
    if isinstance(by, Exact):
        by = constant(U32, by.number % word.type.width)
    values = value_of(use.emit, word), operators.amount(use.emit, by)
    return Number(word.type, use.emit.compute(Op(use.name), word.type.scalar, *values))


def _count(use: _Use) -> Operand:
    use.expect(0, 1)
    number = use.frame.scalar(use.node.args[0], use.hint)
    emit, type = use.emit, number.type
    operators.require_word(emit, f"`{use.name}`", type)
    if type.untyped and use.name == "clz":
        type = use.hint if isinstance(use.hint, ScalarType) and use.hint.is_word else U32
        word = value_of(emit, conversions.adapt(emit, number, type))
        return conversions.cast(emit, Number(type, emit.compute(Op.CLZ, type.scalar, word)), INT)
    if isinstance(number, Exact):
        return Exact(
            (number.number % (1 << 32) if number.number < 0 else number.number).bit_count()
        )
    return Number(type, emit.compute(Op(use.name), emit.scalar(type), value_of(emit, number)))


def _inverse(use: _Use) -> Operand:
    use.expect(0, 1)
    number = use.frame.scalar(use.node.args[0], use.hint)
    if number.type.untyped and isinstance(use.hint, ScalarType):
        number = conversions.adapt(use.emit, number, use.hint)
    emit, type = use.emit, number.type
    if not type.polynomial:
        hint = "it needs an element of a binary field, like `x as gf<0x11b>`"
        raise emit.error(f"`inverse` does not work on `{type}`", hint)
    return Number(type, fields.inverse(emit, type, value_of(emit, number)))


def _concat(use: _Use) -> Operand:
    use.expect(0, max(1, len(use.node.args)))
    frame, (first, *others) = use.frame, use.node.args
    start = len(frame.emit.block)
    head = frame.reference(first, joining.part_hint(use.hint))
    if isinstance(head.type, ArrayType):
        frame.emit.drop_from(start)  # It is built again, in its place in the whole.
        return joining.concat(frame, use.node, head, use.hint, use.target)
    parts = [use.as_word(first, head), *map(use.word, others)]
    emit, low = use.emit, sum(part.type.width for part in parts)
    type, placed = types.word(low, use.node.at), []
    for part in parts:
        low -= part.type.width
        wide = conversions.cast(
            emit, conversions.cast(emit, part, ScalarType(part.type.scalar)), type
        )
        placed.append(operators.binary(emit, "<<", wide, Exact(low)) if low else wide)
    whole = placed[0]
    for piece in placed[1:]:
        whole = operators.binary(emit, "^", whole, piece)
    return whole


def _flatten(use: _Use) -> Operand:
    use.expect(0, 1)
    return joining.flatten(use.frame, use.node, use.hint, use.target)


def _length(use: _Use) -> Operand:
    use.expect(0, 1)
    (node,) = use.node.args
    # A `const` may ask for the length of a variable, although not for its value.
    name, function = node.text if isinstance(node, ast.Name) else "", use.frame.enclosing
    named = use.frame.binding(name)
    if function and name not in use.frame.scope and isinstance(named, Ref) and named.length:
        error = InputError("this length is not a constant", node.at, "write `let`, not `const`")
        function.emit.demand([named.length], error)
    array = named if isinstance(named, Operand) else use.frame.reference(node)
    if not isinstance(array.type, ArrayType):
        raise use.emit.error(f"`{array.type}` is not an array", "a word's width is `bits<T>()`")
    length = memory.length_of(use.emit, array)
    return Exact(length.bits) if isinstance(length, ir.Const) else Number(INT, length)


def _measure(use: _Use) -> Operand:
    use.expect(1, 0)
    (type,) = use.generics
    if not isinstance(type, ScalarType) or type.untyped:
        raise use.misuse()
    return Exact(type.width if use.name == "bits" else type.scalar.modulus)


def _random(use: _Use) -> Operand:
    use.require_mode(Mode.RUN, Mode.LEAF, Mode.SHAREWISE)
    type = use.generics[0] if use.generics else use.hint
    if use.node.args or len(use.generics) > 1 or type is None or isinstance(type, int):
        raise use.misuse()
    if any(leaf.type.untyped for leaf in types.sized(type, use.node.at).leaves):
        raise use.emit.error("an `int` cannot be random", "draw a word, like `random<u32>()`")
    return _mapped(use, Op.RANDOM, type, None)


def _reveal_or_refresh(use: _Use) -> Operand:
    use.require_mode(Mode.RUN)
    use.expect(0, 1)
    operand = use.frame.value(use.node.args[0], use.hint)
    if use.hint and types.is_untyped(operand.type) and types.unify(operand.type, use.hint):
        operand = coerce(use.emit, operand, use.hint)
    return _mapped(use, Op(use.name), operand.type, operand)


def _share(use: _Use) -> Operand:
    use.require_mode(Mode.RUN)
    use.expect(1, 1)
    (index,) = use.generics
    if not isinstance(index, int) or not 0 <= index < use.frame.context.shares:
        raise use.emit.error("there is no such share", "shares count from 0 to SHARES - 1")
    operand = use.frame.value(use.node.args[0], use.hint)
    return _mapped(use, Op.SHARE, operand.type, operand, use.emit.index(index))


def _apart(use: _Use) -> Operand:
    use.expect(0, 1)
    if use.frame.context.mode is Mode.EXACT:
        return use.frame.value(use.node.args[0], use.hint)
    use.require_mode(Mode.RUN)
    return redundancy.apart(use.frame, use.node.args[0], use.hint)


def _require(use: _Use) -> Operand:
    use.expect(0, 1)
    holds = branches.condition(use.frame, use.node.args[0])
    use.emit.add(MustBePublic(holds, "requirement"))
    use.emit.check(holds, Status.FAIL)
    return NOTHING


def _print(use: _Use) -> Operand:
    use.expect(0, len(use.node.args))
    observing.show(use.frame, use.node, use.node.args)
    return NOTHING


def _mapped(use: _Use, op: Op, type: Type, operand: Operand | None, *more: ir.Value) -> Operand:
    """Applies `op` to each scalar of the operand."""
    emit = use.emit
    if isinstance(type, ScalarType):
        args = [value_of(emit, memory.single(emit, operand))] if operand else []
        return Number(type, emit.compute(op, type.scalar, *args, *more))
    source = stores.in_memory(emit, operand) if operand else None
    target = _destination(use, op, type, source)
    for i, (place, count) in enumerate(memory.extents(emit, target)):
        origin = memory.run_time_place(emit, source.places[i]) if source else None
        if origin and op is Op.REFRESH and type.leaves[i].label is Kind.PUBLIC:
            stores.copy(emit, place, origin, count)
            continue
        for k in emit.repeat(count):
            args = [emit.load(emit.advanced(origin, k))] if origin else []
            emit.store(emit.advanced(place, k), emit.compute(op, place.buffer.type, *args, *more))
    return target


def _destination(use: _Use, op: Op, type: Type, source: Ref | None) -> Ref:
    emit, target = use.emit, use.target
    if target is not None and target.type == type:
        if source is not None and source.length is not None and target.length is not None:
            emit.check(emit.compute(Op.EQ, types.TRUTH.scalar, source.length, target.length))
        if source is None or not buffers(source) & buffers(target):
            stores.overwrite(emit, target)
            return target
        # `x = reveal(x)` goes through a temporary, since it changes what kind of buffer x is.
        if op is not Op.REVEAL and source.places == target.places:
            return target
    if source is not None and source.length is not None:
        hint = "assign it straight to an array of the same length, or work element by element"
        emit.demand([source.length], emit.error(f"`{use.name}` needs to know this length", hint))
    return memory.allocate(emit, type, use.name)


_BUILTINS: dict[str, tuple[Callable[[_Use], Operand], str]] = {
    "rotl": (_rotate, "rotl(word, amount)"),
    "rotr": (_rotate, "rotr(word, amount)"),
    "popcount": (_count, "popcount(word)"),
    "clz": (_count, "clz(word)"),
    "inverse": (_inverse, "inverse(x)"),
    "concat": (_concat, "concat(high, ..., low)"),
    "flatten": (_flatten, "flatten(rows)"),
    "len": (_length, "len(array)"),
    "bits": (_measure, "bits<u32>()"),
    "modulus": (_measure, "modulus<mod<17>>()"),
    "random": (_random, "random<u32>()"),
    "reveal": (_reveal_or_refresh, "reveal(x)"),
    "refresh": (_reveal_or_refresh, "refresh(x)"),
    "share": (_share, "share<0>(x)"),
    "apart": (_apart, "apart(a + b)"),
    "print": (_print, 'print("round", i, state)'),
    "require": (_require, "require(condition)"),
}
NAMES = tuple(_BUILTINS)
