"""Writes machine IR by hand, on words."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import INDEX, Kind, Label, Status

Operand = ir.Value | int


class Builder:
    def __init__(self, name: str, *params: ir.Parameter) -> None:
        self.function = ir.Function(name, list(params), [])
        self.label: Label = None
        """The label that new values get."""
        self._block, self._numbers = self.function.body, count()

    def compute(self, op: Op, *args: Operand, results: int = 1) -> ir.Value:
        """Gives the last result."""
        return self.computes(op, *args, results=results)[-1]

    def computes(self, op: Op, *args: Operand, results: int) -> tuple[ir.Value, ...]:
        made, used = tuple(self._fresh() for _ in range(results)), tuple(map(_value, args))
        reveals = self.label is None and any(value.secret for value in used)
        self._block.append(ir.Compute(op, made, used, pinned=reveals))
        return made

    def load(self, buffer: ir.Buffer, offset: int, index: ir.Value | None = None) -> ir.Value:
        self._block.append(ir.Load(value := self._fresh(), ir.Place(buffer, offset, index)))
        return value

    def store(
        self, buffer: ir.Buffer, offset: int, value: Operand, index: ir.Value | None = None
    ) -> None:
        self._block.append(ir.Store(ir.Place(buffer, offset, index), _value(value)))

    def call(self, function: ir.Function, *args: Operand | ir.Place) -> None:
        """A word may stand for a buffer, and is then its address."""
        given = tuple(arg if isinstance(arg, ir.Place) else _value(arg) for arg in args)
        self._block.append(ir.Call(function, given))

    def require_zero(self, value: Operand, status: Status) -> None:
        self._block.append(ir.Check(self.compute(Op.EQ, value, 0), status))

    def leave(self) -> None:
        self._block.append(ir.Jump(ir.Exit.RETURN))

    @contextmanager
    def count(self, start: Operand, stop: Operand) -> Iterator[ir.Value]:
        loop = ir.For(self._fresh(), _value(start), _value(stop), [])
        with self._inside(loop, loop.body):
            yield loop.counter

    @contextmanager
    def unless_zero(self, value: ir.Value) -> Iterator[None]:
        branch = ir.If(self.compute(Op.LTU, 0, value), [], [])
        with self._inside(branch, branch.then):
            yield

    @contextmanager
    def _inside(self, s: ir.Statement, block: ir.Block) -> Iterator[None]:
        outer, self._block = self._block, block
        outer.append(s)
        yield
        self._block = outer

    def _fresh(self) -> ir.Value:
        kind = Kind.SECRET if self.label else Kind.PUBLIC
        return ir.Value(INDEX, kind, f"v{next(self._numbers)}", label=self.label)


def _value(operand: Operand) -> ir.Value:
    return ir.const(INDEX, operand) if isinstance(operand, int) else operand
