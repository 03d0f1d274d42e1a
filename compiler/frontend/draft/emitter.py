"""Appends statements to a draft, and knows enough of its values to relate indices."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

from maskc.compiler.frontend.draft.inference import Inference
from maskc.compiler.frontend.draft.types import ScalarType
from maskc.compiler.ir import affine
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.affine import Affine
from maskc.compiler.ir.ops import EFFECTS, Op, evaluator
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import BIT, INDEX, Scalar, Status, Word

EXACT = Word(0)
"""Stands for an integer of any size, in tables of `int` and in code run at compile time."""
MISFIT = Status.OK
"""At compile time, the status of the check that an `int` fits the type that it takes."""
TRUE, FALSE = ir.const(BIT, 1), ir.const(BIT, 0)
_FOLLOWED = 256
"""The most values whose definitions `difference` looks into."""


@dataclass(eq=False, slots=True)
class Overwrite(ir.Statement):
    """All of the buffer is about to be written, so what it holds is of no more interest."""

    buffer: ir.Buffer


@dataclass(eq=False, slots=True)
class MustBePublic(ir.Statement):
    value: ir.Value
    refusal: str
    """Its name in secrecy/refusals.py."""


@dataclass(eq=False, slots=True)
class Apart(ir.Statement):
    """`result` is `hidden` if `value` is public, and `value` in fresh shares if it is secret."""

    result: ir.Value
    value: ir.Value
    hidden: ir.Value


@dataclass(eq=False, slots=True)
class TableCheck(ir.Check):
    """Checks that an index is below the length of a constant table. The index may be secret."""


class Demand(Exception):
    """A constant is needed, and there would be one if these counters and parameters were known.

    The loop or function that owns one starts again with it fixed; `error` is for when none can.
    """

    def __init__(self, sources: set[ir.Value], error: InputError) -> None:
        super().__init__(error)
        self.sources, self.error = sources, error


class Tables:
    """Constant buffers. Equal ones are one object."""

    def __init__(self) -> None:
        self._buffers: dict[tuple[Scalar, tuple[int, ...]], ir.Buffer] = {}
        self._retyped: dict[tuple[ir.Buffer, Scalar], ir.Buffer] = {}
        self._bounds: dict[ir.Buffer, tuple[int, int]] = {}

    def get(self, name: str, scalar: Scalar, numbers: Iterable[int]) -> ir.Buffer:
        table = tuple(numbers if scalar == EXACT else (n % scalar.modulus for n in numbers)) or (0,)
        buffer = ir.Buffer(name, scalar, len(table), access=Access.IN, table=table)
        return self._buffers.setdefault((scalar, table), buffer)

    def retyped(self, buffer: ir.Buffer, scalar: Scalar) -> ir.Buffer:
        if (buffer, scalar) not in self._retyped:
            self._retyped[buffer, scalar] = self.get(buffer.name, scalar, buffer.table or ())
        return self._retyped[buffer, scalar]

    def bounds(self, buffer: ir.Buffer) -> tuple[int, int]:
        if buffer not in self._bounds:
            self._bounds[buffer] = min(buffer.table or (0,)), max(buffer.table or (0,))
        return self._bounds[buffer]


class Emitter:
    """Appends to `block`. It folds operations on constants, and rewrites nothing else."""

    def __init__(self, tables: Tables, at: Location, exact: bool) -> None:
        self.tables, self.at, self.exact = tables, at, exact
        self.in_gadget = False
        self.integer: Scalar = EXACT if exact else INDEX
        self.block: ir.Block = []
        self.inference = Inference()
        self.fixable: set[ir.Value] = set()
        """The loop counters and parameters that a Demand may name."""
        self.wished: set[ir.Value] = set()
        self.depends: dict[ir.Value, tuple[ir.Value, ...]] = {}
        self._definitions: dict[ir.Value, ir.Compute] = {}
        self._shared: dict[object, ir.Value] | None = None
        self.on_add: Callable[[ir.Statement], None] | None = None

    def error(self, message: str, hint: str) -> InputError:
        return InputError(message, self.at, hint)

    def scalar(self, type: ScalarType) -> Scalar:
        return self.integer if type.untyped else type.scalar

    def const(self, scalar: Scalar, number: int) -> ir.Const:
        return ir.Const(EXACT, bits=number) if scalar == EXACT else ir.const(scalar, number)

    def index(self, number: int) -> ir.Const:
        return self.const(self.integer, number)

    def add(self, statement: ir.Statement) -> None:
        statement.at = self.at
        self.block.append(statement)
        if self.on_add:
            self.on_add(statement)
        if self._shared and not isinstance(statement, ir.Compute | ir.Load | ir.Check):
            self._shared.clear()

    def drop_from(self, position: int) -> None:
        del self.block[position:]
        if self._shared:
            self._shared.clear()

    @contextmanager
    def into(self, block: ir.Block) -> Iterator[ir.Block]:
        outer = self.block, self._shared
        self.block, self._shared = block, None
        try:
            yield block
        finally:
            self.block, self._shared = outer

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Equal expressions get one value meanwhile, so that `difference` can cancel them."""
        outer = self._shared
        self._shared = {} if outer is None else outer
        try:
            yield
        finally:
            self._shared = outer

    def _first(self, key: object, value: ir.Value) -> ir.Value:
        return value if self._shared is None else self._shared.setdefault(key, value)

    def compute(self, op: Op, type: Scalar, *args: ir.Value) -> ir.Value:
        bits = [arg.bits for arg in args if isinstance(arg, ir.Const)]
        pure = op not in EFFECTS and op is not Op.SHARE
        if pure and len(bits) == len(args) and EXACT not in (type, *(arg.type for arg in args)):
            return ir.const(type, evaluator(op, type, args[0].type, len(args))(*bits))
        result = ir.Value(type)
        if pure:
            if (earlier := self._first((op, type, args), result)) is not result:
                return earlier
            self.depends[result] = args
        self._definitions[result] = statement = ir.Compute(op, (result,), args)
        self.add(statement)
        return result

    def load(self, place: ir.Place) -> ir.Value:
        buffer = place.buffer
        if buffer.table is not None and place.index is None:
            return self.const(buffer.type, buffer.table[place.offset])
        result = ir.Value(buffer.type, name=buffer.name if buffer.length == 1 else "")
        if (earlier := self._first(place, result)) is not result:
            return earlier
        if buffer.table is not None and place.index is not None:
            self.depends[result] = (place.index,)
        self.add(ir.Load(result, place))
        return result

    def store(self, place: ir.Place, value: ir.Value) -> None:
        self.add(ir.Store(place, value))

    def declare(self, name: str, scalar: Scalar, length: int) -> ir.Place:
        buffer = ir.Buffer(name, scalar, max(length, 1))
        self.add(ir.Declare(buffer))
        return ir.Place(buffer)

    def check(self, condition: ir.Value, status: Status = Status.INDEX) -> None:
        if condition is not TRUE:
            self.add(ir.Check(condition, status))

    def at_most(self, low: ir.Value, high: ir.Value) -> ir.Value:
        """0 <= low <= high, given that `high` is not negative."""
        if self.exact:
            return self.compute(Op.LTU, BIT, low, self.plus(high, self.index(1)))
        return self.compute(Op.NOT, BIT, self.compute(Op.LTU, BIT, high, low))

    def repeat(self, count: ir.Value) -> Iterator[ir.Value]:
        """Yields the counter once; what is emitted meanwhile runs `count` times."""
        if isinstance(count, ir.Const) and count.bits <= 1:
            yield from [self.index(0)] * count.bits
            return
        counter = ir.Value(self.integer, name="i")
        with self.into([]) as body:
            yield counter
        self.add(ir.For(counter, self.index(0), count, body))

    def plus(self, first: ir.Value, second: ir.Value) -> ir.Value:
        if isinstance(first, ir.Const) and isinstance(second, ir.Const):
            return self.index(first.bits + second.bits)
        if isinstance(second, ir.Const) and not second.bits:
            return first
        return self.compute(Op.ADD, self.integer, first, second)

    def times(self, value: ir.Value, factor: int) -> ir.Value:
        if isinstance(value, ir.Const):
            return self.index(value.bits * factor)
        if factor == 1:
            return value
        return self.compute(Op.MUL, self.integer, value, self.index(factor))

    def advanced(self, place: ir.Place, index: ir.Value, stride: int = 1) -> ir.Place:
        """The place `index * stride` elements further on."""
        variable, number = self._split(index)
        offset = place.offset + number * stride
        if variable is None:
            return ir.Place(place.buffer, offset, place.index)
        step = self.times(variable, stride)
        return ir.Place(place.buffer, offset, self.plus(place.index, step) if place.index else step)

    def position(self, place: ir.Place) -> ir.Value:
        offset = self.index(place.offset)
        return self.plus(place.index, offset) if place.index else offset

    def _split(self, value: ir.Value) -> tuple[ir.Value | None, int]:
        if isinstance(value, ir.Const):
            return None, value.bits
        if (definition := self._definitions.get(value)) and definition.op is Op.ADD:
            for term, rest in (definition.args, definition.args[::-1]):
                if isinstance(term, ir.Const) and 0 <= term.bits < 1 << 20:
                    variable, number = self._split(rest)
                    return variable, number + term.bits
        return value, 0

    def difference(self, first: ir.Value, second: ir.Value) -> int | None:
        """`first - second`, if that is the same whatever they are. They have one type."""
        type, forms = first.type, dict[ir.Value, Affine[ir.Value]]()

        def form(value: ir.Value) -> Affine[ir.Value]:
            if isinstance(value, ir.Const):
                return affine.constant(value.bits, type.width)
            if value not in forms:
                forms[value] = Affine({value: 1}, 0, type.width)
                if len(forms) <= _FOLLOWED and (s := self._definitions.get(value)):
                    forms[value] = affine.computed(s, form, type) or forms[value]
            return forms[value]

        gap = form(first).plus(form(second), -1)
        return None if gap.terms else gap.constant

    def sources(self, values: Iterable[ir.Value]) -> set[ir.Value] | None:
        """The counters and parameters that decide these values, if nothing else does."""
        pending, seen = list(values), set()
        while pending:
            value = pending.pop()
            if value not in seen and not isinstance(value, ir.Const):
                seen.add(value)
                if value not in self.fixable and value not in self.depends:
                    return None
                pending += self.depends.get(value, ())
        return seen & self.fixable

    def demand(self, values: Iterable[ir.Value], error: InputError) -> NoReturn:
        sources = self.sources(values)
        raise Demand(sources, error) if sources else error

    def wish(self, values: Iterable[ir.Value]) -> None:
        """Asks for the parameters behind these values to be fixed where a caller knows them."""
        self.wished |= self.sources(values) or set()
