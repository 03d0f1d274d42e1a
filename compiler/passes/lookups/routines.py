"""The functions that compute a table. Each is written once, however often it is called.

They claim PINI, which keeps them from being inlined: verify/masking/tables.py finds them in the
gadget graph, and runs them on every index.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.tables import TableFunction
from maskc.compiler.ir.types import INDEX, Claim, Kind, Word
from maskc.compiler.passes.analysis import costs
from maskc.compiler.passes.lookups.circuit import ONE, ZERO, Circuit, variables
from maskc.compiler.passes.lookups.span import ones, truth_table
from maskc.compiler.passes.lookups.synthesis import circuit_for, is_affine
from maskc.compiler.passes.rewriting.emitter import Emitter

WIDEST = 32
"""Wider entries are looked up one at a time."""
_HOT_BITS = 5
"""A word has a bit for each value of this many."""


@dataclass(frozen=True)
class Table:
    """The entries that a lookup can reach, given the bits of its index that are known."""

    packed: ir.Const
    width: int
    free: int
    """The bits of the index that are not known."""
    fixed: int

    @staticmethod
    def of(s: ir.Compute, maybe: int, surely: int) -> "Table":
        packed = s.args[1]
        assert isinstance(packed, ir.Const)
        return _table(packed, s.result.type.width, maybe & ~surely, surely)

    @cached_property
    def indices(self) -> tuple[int, ...]:
        return tuple(x | self.fixed for x in range(self.free + 1) if not x & ~self.free)

    @cached_property
    def entries(self) -> tuple[int, ...]:
        return tuple((self.packed.bits >> x * self.width) % (1 << self.width) for x in self.indices)

    @cached_property
    def is_affine(self) -> bool:
        return is_affine(self.entries)

    @property
    def circuit(self) -> Circuit:
        return circuit_for(self.entries, self.width)

    def cost_of_one(self, prices: costs.Costs) -> int:
        """In cycles, as is the next."""
        bits, words = self.free.bit_count(), -(-len(self.indices) // 32)
        gates = min(bits, _HOT_BITS) + words - 2
        return gates * prices.gate + prices.shares * (self.width * (3 * words + 8) + 4 * bits + 20)

    def cost_of_planes(self, prices: costs.Costs) -> int:
        moves = 2 * self.circuit.xors + 6 * (self.free.bit_count() + self.width) + 30
        return self.circuit.ands * prices.gate + prices.shares * moves


_table = cache(Table)
_Writer = Callable[[Emitter, Table, ir.Buffer, ir.Buffer], None]


class Routines:
    def __init__(self, order: int) -> None:
        self._order = order
        self._functions: dict[object, ir.Function] = {}

    def on_planes(
        self, out: Emitter, table: Table, planes: Sequence[ir.Value], held: ir.Place | None = None
    ) -> list[ir.Value]:
        """From the planes of the index's free bits to those of the entry. They may be `held`."""
        word, name = planes[0].type, "planes"
        span = word.width // 32
        source = held or self._local(out, name, INDEX, len(planes) * span)
        for j, plane in enumerate(() if held else planes):
            out.store(out.place(source, j * span), plane, span)
        target = self._local(out, name, INDEX, table.width * span)
        function = self._function(out, table, name, target.buffer, source.buffer, _sliced)
        out.emit(ir.Call(function, (target, source)))
        return [out.load(out.place(target, j * span), word, span) for j in range(table.width)]

    def on_one(self, out: Emitter, table: Table, x: ir.Value) -> ir.Value:
        if not table.free:
            return ir.const(Word(table.width), table.entries[0])
        word = Word(table.free.bit_count())
        bits = (
            out.placed(out.bits(x, j, 1), k, word.width) for k, j in enumerate(ones(table.free))
        )
        low_bits = table.free == word.modulus - 1
        x = out.resize(x, word.width) if low_bits else _sum(out, list(bits))
        source = self._local(out, "index", word, 1)
        target = self._local(out, "entry", Word(table.width), 1)
        out.store(source, x)
        writer = _affine if table.is_affine else _one_hot
        function = self._function(out, table, "entry", target.buffer, source.buffer, writer)
        out.emit(ir.Call(function, (target, source)))
        return out.load(target, target.buffer.type)

    def _local(self, out: Emitter, name: str, word: Word, length: int) -> ir.Place:
        kind = Kind.PUBLIC if not self._order else Kind.BOOLEAN if out.shares else Kind.SECRET
        return ir.Place(out.declare(ir.Buffer(name, word, length, kind)))

    def _function(
        self,
        caller: Emitter,
        table: Table,
        name: str,
        target: ir.Buffer,
        source: ir.Buffer,
        writer: _Writer,
    ) -> ir.Function:
        key = table, writer, target.length, target.kind
        if key not in self._functions:
            out = Emitter(caller.shares)
            out.at = replace(caller.at, gadget="lookup")
            target = replace(target, name="entry", access=Access.OUT)
            source = replace(source, name="index", access=Access.IN)
            writer(out, table, target, source)
            self._functions[key] = TableFunction(
                f"{name}_of_table{len(self._functions)}",
                [target, source],
                out.block,
                out.at,
                Claim.PINI,
                table=table.packed,
                indices=table.indices,
            )
        return self._functions[key]


def _sliced(out: Emitter, table: Table, target: ir.Buffer, source: ir.Buffer) -> None:
    circuit, span = table.circuit, (target.length or 0) // table.width
    word = Word(32 * span, vector=span > 2)
    inputs = range(table.free.bit_count())
    signals = {ZERO: ir.const(word, 0), ONE: ir.const(word, -1)} | {
        j + 1: out.load(ir.Place(source, j * span), word, span) for j in inputs
    }

    def store(signal: int) -> None:
        for j in (j for j, output in enumerate(circuit.outputs) if output == signal):
            out.store(ir.Place(target, j * span), signals[signal], span)

    for signal in list(signals):
        store(signal)
    for signal, (op, a, b) in enumerate(circuit.gates, len(inputs) + 1):
        signals[signal] = out.binary(op, signals[a], signals[b])
        store(signal)


def _spread(out: Emitter, x: ir.Value, bit: int, width: int) -> ir.Value:
    """That bit of x in every position."""
    top = out.shift(Op.SHL, out.resize(x, 32), 31 - bit)
    return out.extend(out.shift(Op.SAR, top, 31), width)


def _sum(out: Emitter, terms: Sequence[ir.Value]) -> ir.Value:
    return reduce(lambda a, b: out.binary(Op.XOR, a, b), terms)


def _affine(out: Emitter, table: Table, target: ir.Buffer, source: ir.Buffer) -> None:
    x, entries = out.load(ir.Place(source), source.type), table.entries
    terms = [
        out.binary(Op.AND, _spread(out, x, j, table.width), entries[1 << j] ^ entries[0])
        for j in range(x.type.width)
    ]
    out.store(ir.Place(target), _sum(out, [*terms, ir.const(target.type, entries[0])]))


def _one_hot(out: Emitter, table: Table, target: ir.Buffer, source: ir.Buffer) -> None:
    """Makes a vector whose bit x is set, and no other. The rest is share-wise."""
    x = out.load(ir.Place(source), source.type)
    low = min(x.type.width, _HOT_BITS)
    matches = (
        out.binary(Op.XOR, _spread(out, x, j, 32), ~variable)
        for j, variable in enumerate(variables(low)[1:])
    )
    hot = [reduce(lambda a, b: out.binary(Op.AND, a, b), matches)]
    for j in range(low, x.type.width):
        upper = [out.binary(Op.AND, word, _spread(out, x, j, 32)) for word in hot]
        hot = [out.binary(Op.XOR, *pair) for pair in zip(hot, upper, strict=True)] + upper
    bits = []
    for j in range(table.width):
        column = truth_table(table.entries, j)
        parity = _sum(
            out, [out.binary(Op.AND, word, column >> 32 * k) for k, word in enumerate(hot)]
        )
        for step in reversed(range(low)):
            parity = out.binary(Op.XOR, parity, out.shift(Op.SHR, parity, 1 << step))
        bits.append(out.placed(out.binary(Op.AND, parity, 1), j, table.width))
    out.store(ir.Place(target), _sum(out, bits))
