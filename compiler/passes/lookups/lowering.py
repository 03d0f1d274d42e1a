"""Replaces each product in a field, and each lookup that is not sliced, by a call."""

from collections.abc import Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.lookups.routines import Routines, Table
from maskc.compiler.passes.rewriting.copies import Copies
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def lower_fields(program: ir.Program, library: Library) -> None:
    copies = Copies(unmasked=program.order == 0)
    for function in _users(program, Op.GFMUL):
        _Products(library, copies).rewrite(function)


def lower_lookups(program: ir.Program, routines: Routines) -> None:
    for function in _users(program, Op.LOOKUP):
        _Lookups(routines, program.order).rewrite(function)
        remove_dead_code(function)


def _users(program: ir.Program, op: Op) -> Iterator[ir.Function]:
    for function in walk.functions(program):
        if any(isinstance(s, ir.Compute) and s.op is op for s in walk.statements(function.body)):
            yield function


class _Products(Rewriter):
    def __init__(self, library: Library, copies: Copies) -> None:
        super().__init__()
        self._library, self._copies = library, copies

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.op is not Op.GFMUL or all(isinstance(arg, ir.Const) for arg in args):
            return super().operation(s, args)
        out, word, polynomial = self.out, s.result.type, args[2]
        assert isinstance(polynomial, ir.Const)
        # The library takes the bits of its second operand one by one.
        a, b = sorted(args[:2], key=lambda arg: (isinstance(arg, ir.Const), not arg.secret))
        name, generics, operands = "product", [word.width, polynomial.bits], [a, b]
        if isinstance(b, ir.Const):
            name, generics, operands = "multiple", [*generics, b.bits], [a]
        elif a is b:
            name, operands = "square", [a]
        source = self._library.function(f"field.{name}", generics, [x.secret for x in operands])
        callee = self._copies.of(source, sharewise=False)
        kind = Kind.SECRET if callee.params[0].secret else Kind.PUBLIC
        result = ir.Place(out.declare(ir.Buffer(s.result.name or name, word, 1, kind)))
        out.emit(ir.Call(callee, (result, *operands)))
        return out.load(result, word)


class _Lookups(Rewriter):
    """At order 0 no value is marked as secret, and still no address may depend on an index."""

    def __init__(self, routines: Routines, order: int) -> None:
        super().__init__(range(order + 1))
        self._routines, self._order = routines, order

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.op is not Op.LOOKUP:
            return super().operation(s, args)
        out, x, word = self.out, args[0], s.result.type
        if x.secret or not self._order:
            known = out.facts(x)
            return self._routines.on_one(out, Table.of(s, known.maybe, known.surely), x)
        entries = Table.of(s, x.type.modulus - 1, 0).entries
        table = ir.Buffer("table", word, len(entries), access=Access.IN, table=entries)
        return out.load(out.place(ir.Place(table), position=out.resize(x, 32)), word)
