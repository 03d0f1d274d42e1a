"""Builds IR, folding constants and reusing values and memory as it goes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import BITWISE, COMMUTATIVE, DIVISIONS, EFFECTS, Op, evaluator, signed
from maskc.compiler.ir.source import NOWHERE
from maskc.compiler.ir.types import (
    BIT,
    INDEX,
    Kind,
    Label,
    Private,
    Residue,
    Scalar,
    Word,
    storage_bytes,
)
from maskc.compiler.passes.analysis import facts
from maskc.compiler.passes.analysis.facts import Facts
from maskc.compiler.passes.analysis.wires import hull
from maskc.compiler.passes.rewriting import algebra

_Expression = tuple[Op, Scalar, Kind, Label, tuple[ir.Value, ...]]
_Memory = dict[ir.Buffer, dict[ir.Value | None, dict[int, ir.Value]]]


def index(number: int) -> ir.Const:
    return ir.const(INDEX, number)


class Emitter:
    """`shares` is what a loaded wire occupies; it is empty outside the gadget graph, where a
    secret is just Kind.SECRET.

    New secrets take `label`. While `pinned`, an operation is never combined with another.
    """

    def __init__(self, shares: range = range(0)) -> None:
        self.block: ir.Block = []
        self.shares = shares
        self.at = NOWHERE
        self.label: Label = None
        self.pinned = False
        self._facts: dict[ir.Value, Facts] = {}
        self._definitions: dict[ir.Value, ir.Compute] = {}
        self._expressions: dict[_Expression, ir.Value] = {}
        self._memory: _Memory = {}

    def facts(self, value: ir.Value) -> Facts:
        known = self._facts.get(value)
        if known is not None:
            return known
        if isinstance(value, ir.Const):
            return facts.exactly(value.type, value.bits)
        return facts.unknown(value.type)

    def assume(self, value: ir.Value, known: Facts) -> ir.Value:
        """Records what is true of `value` wherever it is visible."""
        if not isinstance(value, ir.Const):
            self._facts[value] = facts.both(value.type, self.facts(value), known)
        return value

    @contextmanager
    def supposing(self, value: ir.Value, known: Facts) -> Iterator[None]:
        """For one side of a branch. Nothing inside may `assume` about a value from outside."""
        before = self.facts(value)
        self.assume(value, known)
        yield
        self._facts[value] = before

    def definition(self, value: ir.Value) -> ir.Compute | None:
        return None if self.pinned else self._definitions.get(value)

    def emit(self, statement: ir.Statement) -> None:
        statement.at = self.at
        self.block.append(statement)
        if isinstance(statement, ir.Call | ir.RefreshArray):
            self.forget(walk.written([statement]))

    def op(
        self, op: Op, scalar: Scalar, *args: ir.Value, kind: Kind | None = None, name: str = ""
    ) -> ir.Value:
        """The result is held like the last secret operand, unless `kind` says otherwise."""
        if self.pinned and op in BITWISE and all(arg.kind is Kind.SECRET for arg in args):
            return self._verbatim(op, scalar, args, name)
        if op in COMMUTATIVE and isinstance(args[0], ir.Const):
            args = args[::-1]
        secret = next((arg for arg in reversed(args) if arg.kind is not Kind.PUBLIC), None)
        if op in EFFECTS:
            return self._new(op, scalar, args, kind or Kind.PUBLIC, name)
        if secret is None:
            kind = Kind.PUBLIC
            bits = [arg.bits for arg in args if isinstance(arg, ir.Const)]
            if len(bits) == len(args) and not (op in DIVISIONS and bits[1] == 0):
                return ir.const(scalar, evaluator(op, scalar, args[0].type, len(args))(*bits))
        elif not self.shares:
            kind = Kind.SECRET
        elif kind is None:
            additive = secret.kind is Kind.BOOLEAN and isinstance(scalar, Residue)
            kind = Kind.ARITH if additive else secret.kind
        label = None if kind is Kind.PUBLIC else self.label
        key = (op, scalar, kind, label, args)
        value = self._expressions.get(key)
        if value is None and op in COMMUTATIVE:
            value = self._expressions.get((op, scalar, kind, label, args[::-1]))
        if value is None:
            known = facts.infer(op, scalar, [self.facts(arg) for arg in args])
            if (constant := known.constant) is not None:
                return ir.const(scalar, constant)
            value = algebra.simplify(self, op, scalar, args, kind)
            if value is None or value.kind not in (kind, Kind.PUBLIC):
                value = self._new(op, scalar, args, kind, name)
                self._facts[value] = known
            self._expressions[key] = value
        return value

    def _verbatim(self, op: Op, scalar: Scalar, args: tuple[ir.Value, ...], name: str) -> ir.Value:
        """A fast path for the gates of leaves: they are most of a masked program, and have nothing
        to fold."""
        value = ir.Value(scalar, Kind.SECRET, name, label=self.label)
        self.block.append(ir.Compute(op, (value,), args, True, at=self.at))
        return value

    def fresh(self, scalar: Scalar, kind: Kind, name: str = "") -> ir.Value:
        if kind is Kind.PUBLIC:
            return ir.Value(scalar, kind, name)
        kind = kind if self.shares else Kind.SECRET
        return ir.Value(scalar, kind, name, self.shares, label=self.label)

    def _new(
        self, op: Op, scalar: Scalar, args: tuple[ir.Value, ...], kind: Kind, name: str
    ) -> ir.Value:
        value = self.fresh(scalar, kind, name)
        if value.shares and op not in EFFECTS:
            value.shares = hull(args)
            if op is Op.SHARE and isinstance(which := args[1], ir.Const):
                value.shares = range(which.bits, which.bits + 1)
        statement = ir.Compute(op, (value,), args, self.pinned, at=self.at)
        self.block.append(statement)
        if not self.pinned and op not in EFFECTS:
            self._definitions[value] = statement
        return value

    def several(self, op: Op, count: int, *args: ir.Value) -> tuple[ir.Value, ...]:
        """An operation of the machine IR with `count` results."""
        kind = Kind.SECRET if any(arg.secret for arg in args) else Kind.PUBLIC
        results = tuple(self.fresh(args[0].type, kind) for _ in range(count))
        self.emit(ir.Compute(op, results, args, self.pinned))
        return results

    def relabelled(self, value: ir.Value, kind: Kind = Kind.SECRET) -> ir.Value:
        """The result of a pinned operation, after folding, fit for use under the current label.

        Only pinned operations read a private value, and they take operands of any label.
        """
        fits = value.label == self.label or isinstance(self.label, Private)
        if not value.secret or (kind is not Kind.PUBLIC and fits):
            return value
        pinned, self.pinned = self.pinned, True
        copy = self._new(Op.COPY, value.type, (value,), kind, value.name)
        self.pinned = pinned
        return self.assume(copy, self.facts(value))

    def binary(self, op: Op, a: ir.Value, b: ir.Value | int) -> ir.Value:
        return self.op(op, a.type, a, ir.const(a.type, b) if isinstance(b, int) else b)

    def unary(self, op: Op, a: ir.Value) -> ir.Value:
        return self.op(op, a.type, a)

    def shift(self, op: Op, a: ir.Value, amount: int) -> ir.Value:
        return self.op(op, a.type, a, index(amount))

    def resize(self, a: ir.Value, width: int) -> ir.Value:
        return self.op(Op.RESIZE, Word(width), a)

    def extend(self, a: ir.Value, width: int) -> ir.Value:
        return self.op(Op.EXTEND if width > a.type.width else Op.RESIZE, Word(width), a)

    def bits(self, a: ir.Value, start: int, width: int) -> ir.Value:
        return self.resize(self.shift(Op.SHR, a, start), width)

    def placed(self, a: ir.Value, start: int, width: int) -> ir.Value:
        """`a` at bit `start` of an otherwise empty word."""
        return self.shift(Op.SHL, self.resize(a, width), start)

    def place(self, base: ir.Place, offset: int = 0, position: ir.Value | None = None) -> ir.Place:
        """`base` moved on, with every constant part in its offset."""
        offset += base.offset
        if base.index is not None:
            position = self.binary(Op.ADD, base.index, position) if position else base.index
        if position is not None:
            position, constant = algebra.split_constant(self, position)
            offset += constant + (algebra.constant(position) or 0)
        variable = None if isinstance(position, ir.Const) else position
        return ir.Place(base.buffer, signed(offset % INDEX.modulus, 32), variable)

    def load(self, place: ir.Place, scalar: Scalar, span: int = 1, name: str = "") -> ir.Value:
        buffer = place.buffer
        table = buffer.table if span == 1 else None
        if table and place.index is None and 0 <= place.offset < len(table):
            return ir.const(scalar, table[place.offset])
        known = self._memory.setdefault(buffer, {}).setdefault(place.index, {})
        if span == 1 and place.offset in known and known[place.offset].type == scalar:
            return known[place.offset]
        value = self.fresh(scalar, buffer.kind, name)
        self.emit(ir.Load(value, place, span))
        if table:
            self.assume(value, facts.between(scalar, min(table), max(table)))
        elif span == 1 and buffer.type != scalar:
            self.assume(value, facts.between(scalar, 0, buffer.type.modulus - 1))
        if span == 1:
            known[place.offset] = value
        return value

    def store(self, place: ir.Place, value: ir.Value, span: int = 1, foreign: bool = False) -> None:
        known = self._memory.get(place.buffer, {}).get(place.index, {})
        if span == 1 and not foreign and known.get(place.offset) is value:
            return
        self.emit(ir.Store(place, value, span, foreign))
        self._memory[place.buffer] = {place.index: known}
        for offset in range(place.offset, place.offset + span):
            known.pop(offset, None)
        whole = self.facts(value).largest >> 8 * storage_bytes(place.buffer.type) == 0
        if span == 1 and whole:
            known[place.offset] = value

    def declare(self, like: ir.Buffer) -> ir.Buffer:
        buffer = replace(like)
        self.emit(ir.Declare(buffer))
        return buffer

    def holds(self, condition: ir.Value) -> None:
        """From here to the end of the block, `condition` is true."""
        if (made := self._definitions.get(condition)) is not None:
            key = (made.op, condition.type, condition.kind, None, made.args)
            self._expressions[key] = ir.const(condition.type, 1)

    def forget(self, buffers: Iterable[ir.Buffer] | None = None) -> None:
        """Drops what is known of these buffers, or of all."""
        for buffer in list(self._memory) if buffers is None else buffers:
            self._memory.pop(buffer, None)

    @contextmanager
    def nested(self) -> Iterator[ir.Block]:
        """Emits into a new block. For a loop's body, first `forget` what the body writes."""
        block, at, expressions, memory = self.block, self.at, self._expressions, self._memory
        self.block, self._expressions = [], dict(expressions)
        self._memory = {b: {i: dict(v) for i, v in known.items()} for b, known in memory.items()}
        inner = self.block
        yield inner
        self.block, self.at, self._expressions, self._memory = block, at, expressions, memory
        self.forget(walk.written(inner))

    @contextmanager
    def counting(
        self,
        start: ir.Value,
        stop: ir.Value,
        writes: Iterable[ir.Buffer] | None = None,
        name: str = "i",
        stands_for: ir.Counterpart | None = None,
    ) -> Iterator[ir.Value]:
        """Emits a For, whose body writes at most the buffers in `writes`."""
        counter = ir.Value(INDEX, name=name)
        first, last = self.facts(start).signed[0], self.facts(stop).signed[1] - 1
        self.assume(counter, facts.between(INDEX, first, max(first, last)))
        self.forget(writes)
        with self.nested() as body:
            if first >= 0:
                below_stop = Op.LTU, BIT, Kind.PUBLIC, None, (counter, stop)
                self._expressions[below_stop] = ir.const(BIT, 1)
            yield counter
        self.emit(ir.For(counter, start, stop, body, stands_for))
