"""Inlines and unrolls the steps of a round, but not the loop over the rounds."""

from collections import Counter
from dataclasses import dataclass, replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.exits import jumps, returns_early
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Word
from maskc.compiler.passes.analysis import tuning
from maskc.compiler.passes.lookups.routines import Table
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.emitter import index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

LANES = 32


def is_lookup(s: ir.Statement) -> bool:
    """An affine table is a linear operation like any other."""
    if not isinstance(s, ir.Compute) or s.op is not Op.LOOKUP:
        return False
    return not Table.of(s, s.args[0].type.modulus - 1, 0).is_affine


def cells(buffer: ir.Buffer, width: int) -> int:
    """How many cells of that width a buffer has, if it can be a state; or else zero."""
    count, rest = divmod((buffer.length or 0) * buffer.type.width, width)
    plain = isinstance(buffer.type, Word) and buffer.table is None and buffer.kind is not Kind.ARITH
    return count if plain and not rest and tuning.STATE_FEWEST_CELLS <= count <= LANES else 0


@dataclass(frozen=True)
class _Size:
    """Of some code as one straight line."""

    statements: int = 0
    lookups: int = 0
    gadgets: int = 0
    """How many leaves and adders it has, each of which is long."""

    def plus(self, other: "_Size", times: int = 1) -> "_Size":
        return _Size(
            self.statements + times * other.statements,
            self.lookups + times * other.lookups,
            self.gadgets + times * other.gadgets,
        )


class Steps:
    """Knows which calls and loops are one step of a round."""

    def __init__(self) -> None:
        self._functions: dict[ir.Function, _Size] = {}

    def size(self, s: ir.Statement) -> _Size:
        if isinstance(s, ir.Call):
            callee = s.function
            if callee not in self._functions:
                opaque = callee.claim or callee.origin or returns_early(callee)
                self._functions[callee] = self._block(
                    callee.body, tuning.STATE_STEP_STATEMENTS if opaque else 1
                )
            return self._functions[callee]
        if isinstance(s, ir.For) and not jumps(s.body):
            return _Size().plus(
                self._block(s.body), tuning.STATE_UNKNOWN_TRIPS if s.trips is None else s.trips
            )
        if walk.children(s):
            inner = [t for child in walk.children(s) for t in child]
            return self._block(inner, 1 if isinstance(s, ir.If) else tuning.STATE_STEP_STATEMENTS)
        adds = isinstance(s, ir.Compute) and s.op in (Op.ADD, Op.SUB) and s.result.secret
        return _Size(1, is_lookup(s), adds or isinstance(s, ir.Apply))

    def _block(self, block: ir.Block, overhead: int = 1) -> _Size:
        total = _Size(overhead)
        for s in block:
            total = total.plus(self.size(s))
        return total

    def is_step(self, s: ir.Statement) -> bool:
        size = self.size(s)
        return (
            size.statements < tuning.STATE_STEP_STATEMENTS
            and max(size.lookups, size.gadgets) <= LANES
        )

    def widths(self, block: ir.Block) -> Counter[int]:
        """The widths of the table entries that are looked up here, or in a step that is called
        here."""
        found: Counter[int] = Counter()
        for s in walk.statements(block):
            if is_lookup(s):
                found[walk.defined(s)[0].type.width] += 1
            elif isinstance(s, ir.Call) and self.size(s).lookups and self.is_step(s):
                found += self.widths(s.function.body)
        return found


def straighten(function: ir.Function, steps: Steps, width: int) -> None:
    _Straightener(steps, width).rewrite(function)
    remove_dead_code(function)


class _Straightener(Rewriter):
    """Every load of a state stays, since the slicer tells by them where a step ends."""

    def __init__(self, steps: Steps, width: int) -> None:
        super().__init__()
        self._steps, self._width = steps, width
        self._depth = 0

    def load(self, s: ir.Load) -> None:
        if cells(buffer := self.base(s.place.buffer).buffer, self._width):
            self.out.forget([buffer])
        super().load(s)

    def _belongs(self, s: ir.Statement) -> bool:
        size, touched = self._steps.size(s), walk.read([s]) | walk.written([s])
        on_state = any(cells(self.base(buffer).buffer, self._width) for buffer in touched)
        wanted = (
            self._depth or size.lookups or on_state or size.statements <= tuning.STATE_SMALL_STEP
        )
        return bool(wanted) and self._steps.is_step(s)

    def call(self, s: ir.Call) -> None:
        if not self._belongs(s):
            super().call(s)
            return
        self._depth += 1
        self.inline(s)
        self._depth -= 1

    def count(self, s: ir.For) -> None:
        loop = replace(s, start=self.value(s.start), stop=self.value(s.stop))
        if loop.steps is None or not self._belongs(loop):
            super().count(s)
            return
        self._depth += 1
        self.unroll(s, index(loop.steps.start), len(loop.steps))
        self._depth -= 1
