"""Runs a function of the gadget graph on bits that are XORs of its input bits."""

from collections.abc import Callable

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import DIVISIONS, EFFECTS, SHIFTS, Op, evaluator, signed
from maskc.compiler.ir.types import Kind

ONE, UNKNOWN, FIRST = 1, 2, 4
"""A form is an int with a bit for each term: the constant one, a public bit that is not known, and
from FIRST on the variables."""
Bits = tuple[int, ...]
"""The form of each, lowest first."""
Array = list[Bits | None]

_MOST_STEPS = 20_000


class NotLinear(Exception):
    pass


def variables(buffer: ir.Buffer) -> list[Bits]:
    width = buffer.type.width
    return [tuple(FIRST << k * width + i for i in range(width)) for k in range(buffer.length or 0)]


class Linear:
    """`leaf` gives the result of an Apply. No public parameter is known."""

    def __init__(self, leaf: Callable[[ir.Apply, list[Bits]], Bits]) -> None:
        self._leaf, self._steps = leaf, _MOST_STEPS
        self._bits: dict[ir.Value, Bits] = {}
        self._numbers: dict[ir.Value, int | None] = {}

    def run(self, block: ir.Block, arrays: dict[ir.Buffer, Array]) -> None:
        for s in block:
            self._steps -= 1
            _require(self._steps > 0)
            match s:
                case ir.Compute(results=(result,)) if not result.secret:
                    self._numbers[result] = self._public(s)
                case ir.Compute(results=(result,)):
                    _require(result.kind is Kind.BOOLEAN and result.shares == range(2))
                    self._bits[result] = self._secret(s)
                case ir.Apply(results=(result,)):
                    self._bits[result] = self._leaf(s, [self._of(arg) for arg in s.args])
                case ir.Load() if not s.place.buffer.secret:
                    self._numbers[s.result] = None
                case ir.Load():
                    array, position = self._element(s, arrays)
                    _require(array[position])
                    self._bits[s.result] = array[position] or ()
                case ir.Store():
                    array, position = self._element(s, arrays)
                    array[position] = self._of(s.value)
                case ir.Declare() if s.buffer.secret:
                    arrays[s.buffer] = [None] * (s.buffer.length or 0)
                case ir.For():
                    for step in range(*(signed(self._known(v), 32) for v in (s.start, s.stop))):
                        self._numbers[s.counter] = step % 2**32
                        self.run(s.body, arrays)
                case _:
                    raise NotLinear

    def _number(self, value: ir.Value) -> int | None:
        return value.bits if isinstance(value, ir.Const) else self._numbers.get(value)

    def _known(self, value: ir.Value) -> int:
        number = self._number(value)
        _require(number is not None)
        return number or 0

    def _of(self, value: ir.Value) -> Bits:
        if value.secret:
            _require(value in self._bits)
            return self._bits[value]
        number, width = self._number(value), value.type.width
        return tuple(UNKNOWN if number is None else number >> i & 1 for i in range(width))

    def _element(self, s: ir.Load | ir.Store, arrays: dict[ir.Buffer, Array]) -> tuple[Array, int]:
        place, value = s.place, s.result if isinstance(s, ir.Load) else s.value
        position = (place.offset + (self._known(place.index) if place.index else 0)) % 2**32
        array = arrays.get(place.buffer, [])
        _require(s.span == 1 and value.type == place.buffer.type and position < len(array))
        return array, position

    def _public(self, s: ir.Compute) -> int | None:
        numbers = [self._number(arg) for arg in s.args]
        _require(s.op not in EFFECTS)
        if None in numbers or (s.op in DIVISIONS and not numbers[-1]):
            return None
        return evaluator(s.op, s.result.type, s.args[0].type, len(numbers))(*numbers)

    def _secret(self, s: ir.Compute) -> Bits:
        _require(s.args)
        op, width, a, b = s.op, s.result.type.width, self._of(s.args[0]), self._of(s.args[-1])
        if op in (Op.COPY, Op.RESIZE):
            return (*a, *[0] * width)[:width]
        if op is Op.NOT:
            return tuple(x ^ ONE for x in a)
        if op is Op.XOR:
            return tuple(x ^ y | (x | y) & UNKNOWN for x, y in zip(a, b, strict=True))
        by = self._known(s.args[-1])
        if op is Op.AND:
            return tuple(x * (by >> i & 1) for i, x in enumerate(a))
        _require(op in SHIFTS and op is not Op.SAR)
        by = -by if op in (Op.SHL, Op.ROTL) else by
        if op in (Op.ROTL, Op.ROTR):
            return tuple(a[(i + by) % width] for i in range(width))
        return tuple(a[i + by] if 0 <= i + by < width else 0 for i in range(width))


def _require(holds: object) -> None:
    if not holds:
        raise NotLinear


def is_invertible(forms: list[int]) -> bool:
    """Whether the forms are linearly independent in their variables."""
    pivots: dict[int, int] = {}
    for form in (form // FIRST for form in forms):
        while form and form.bit_length() in pivots:
            form ^= pivots[form.bit_length()]
        if not form:
            return False
        pivots[form.bit_length()] = form
    return True


Literal = tuple[int, bool]
"""An element of an array, and whether it is complemented."""


def literals(buffer: ir.Buffer) -> dict[Bits, Literal]:
    words = list(enumerate(variables(buffer)))
    return {
        tuple(x ^ flip for x in bits): (k, bool(flip)) for k, bits in words for flip in (0, ONE)
    }


def permutes_shares(gates: dict[int, tuple[Literal, Literal]]) -> bool:
    """Element k becomes k ^ (p & q), and its first share k0 ^ (p0 & q) with the secret q.

    For given secrets that is linear in the first shares: k depends on p where q is set. It is
    invertible if no cycle of such steps can be complete, as when one needs q and another not q.
    """
    for start in gates:
        element, needs = start, set[Literal]()
        for _ in gates:
            if element not in gates:
                break
            (element, _), q = gates[element]
            needs.add(q)
            if element == start:
                if not any((k, not flip) in needs for k, flip in needs):
                    return False
                break
    return True
