"""Gives each value its chosen sharing, and converts it for the users on the other side."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Word
from maskc.compiler.passes.analysis import facts
from maskc.compiler.passes.analysis.demand import demanded_bits
from maskc.compiler.passes.rewriting.emitter import index
from maskc.compiler.passes.rewriting.rewriter import Rewriter
from maskc.compiler.passes.sharings.cut import Kinds, Node, operand_sides


class Placer(Rewriter):
    """A value is converted once, where it is defined."""

    def __init__(
        self, function: ir.Function, kinds: Kinds, users: dict[ir.Value, list[Node]], shares: range
    ) -> None:
        super().__init__(shares)
        self._kinds, self._users = kinds, users
        self._demand = demanded_bits(function.body)
        self._converted: dict[ir.Value, ir.Value] = {}
        self.out.at = function.at
        for param in function.params:
            if isinstance(param, ir.Value):
                self._convert_if_needed(param)

    def statement(self, s: ir.Statement) -> None:
        super().statement(s)
        for value in walk.defined(s):
            self._convert_if_needed(value)

    def _convert_if_needed(self, old: ir.Value) -> None:
        new = self.value(old)
        wanted = {self._kinds(user) for user in self._users.get(old, ())} - {new.kind}
        if new.secret and wanted:
            self._converted[old] = self._convert(new, wanted.pop(), self._demand.get(old, 0))

    def _convert(self, value: ir.Value, kind: Kind, used: int) -> ir.Value:
        out, width, known = self.out, value.type.width, self.out.facts(value)
        if kind is Kind.ARITH:
            return out.op(Op.CONVERT, value.type, value, kind=kind)
        narrow, signed = facts.narrowest(known, used)
        converted = out.op(Op.CONVERT, Word(narrow), out.resize(value, narrow), kind=kind)
        return (out.extend if signed else out.resize)(converted, width)

    def _held(self, old: ir.Value, side: Node) -> ir.Value:
        new = self.value(old)
        return self._converted[old] if new.secret and new.kind is not self._kinds(side) else new

    def compute(self, s: ir.Compute) -> None:
        args = [self._held(arg, side) for arg, side in zip(s.args, operand_sides(s), strict=True)]
        result = replace(s.result, kind=self._kinds(s.result)) if s.result.secret else s.result
        self.values[s.result] = self.operation(replace(s, results=(result,)), args)

    def store(self, s: ir.Store) -> None:
        self.out.store(self.place(s.place), self._held(s.value, s.place.buffer))

    def apply(self, s: ir.Apply) -> None:
        args = [
            self._held(arg, port.kind) for arg, port in zip(s.args, s.gadget.inputs, strict=True)
        ]
        results = tuple(
            self.out.fresh(port.type, port.kind, port.name) for port in s.gadget.outputs
        )
        self.values.update(zip(s.results, results, strict=True))
        self.out.emit(ir.Apply(s.gadget, results, tuple(args)))

    def call(self, s: ir.Call) -> None:
        args: list[ir.Value | ir.Place] = []
        returns: list[tuple[ir.Place, ir.Place, ir.Value]] = []
        for position, (param, arg) in enumerate(zip(s.function.params, s.args, strict=True)):
            args.append(self._held(arg, param) if isinstance(arg, ir.Value) else self.place(arg))
            place = args[-1]
            if isinstance(place, ir.Place) and isinstance(param, ir.Buffer):
                if place.buffer.kind is param.kind:
                    continue
                local, length = self._stand_in(param, place, s, position)
                args[-1] = local
                if param.access is not Access.OUT:
                    self._transfer(local, place, length)
                if param.access is not Access.IN:
                    returns.append((place, local, length))
        self.out.emit(ir.Call(s.function, tuple(args)))
        for target, source, length in returns:
            self._transfer(target, source, length)

    def _stand_in(
        self, param: ir.Buffer, place: ir.Place, s: ir.Call, position: int
    ) -> tuple[ir.Place, ir.Value]:
        """A local in the callee's sharing, for an argument that is bound to the other one."""
        length = s.args[position + 1] if param.length is None else index(param.length)
        capacity = place.buffer.length if param.length is None else param.length
        if capacity is None or not isinstance(length, ir.Value):
            raise InputError(
                f"`{place.buffer.name}` has no fixed length and is needed in both sharings",
                s.at,
                "give it a fixed length, or the sharing of the function's other arguments",
            )
        local = self.out.declare(ir.Buffer(param.name, param.type, capacity, param.kind))
        return ir.Place(local), self.value(length)

    def _transfer(self, target: ir.Place, source: ir.Place, length: ir.Value) -> None:
        out, scalar = self.out, source.buffer.type
        with out.counting(index(0), length) as i:
            element = out.load(out.place(source, position=i), scalar)
            converted = out.op(Op.CONVERT, scalar, element, kind=target.buffer.kind)
            out.store(out.place(target, position=i), converted)
