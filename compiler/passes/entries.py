"""Takes a private copy of the program, and gives each claim one way in and one way out."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access, Argument
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind
from maskc.compiler.passes import costs
from maskc.compiler.passes.emitter import Emitter, index
from maskc.compiler.passes.returns import drop_tail_returns, returns_early
from maskc.compiler.passes.rewriter import Copier, Rewriter

Parameter = ir.Value | ir.Buffer

_WORTH_SHARING = 300
"""An export of more weight that is also called gets no second copy of its code."""


def prepare(plain: ir.Program) -> ir.Program:
    copies = Copies(unmasked=plain.order == 0)
    exports = []
    entries = {export.function for export in plain.exports}
    called = {_identity(f): f for f in walk.functions(plain) if f not in entries and not f.claim}
    for export in plain.exports:
        own = replace(export.function, claim=None)
        twin = called.get(_identity(own))
        if twin and costs.weight(own.body, one_share=False) > _WORTH_SHARING:
            args = (ir.Place(p) if isinstance(p, ir.Buffer) else p for p in own.params)
            own.body = [ir.Call(twin, tuple(args), at=own.at)]
        body = copies.of(own, sharewise=False)
        entry = _wrap(body, _may_alias(export))
        entry.claim = export.claim
        exports.append(replace(export, function=entry, pools={}))
    return replace(plain, exports=exports)


def _identity(function: ir.Function) -> Hashable:
    """Equal for an export and the same function as other code calls it."""
    return function.at, *(
        (param.type, param.secret, param.length if isinstance(param, ir.Buffer) else ())
        for param in function.params
    )


def parameters(export: ir.Export) -> Iterator[tuple[Argument, list[Parameter]]]:
    """Each argument with its parameters: one for each field, then a run-time length."""
    params = iter(export.function.params)
    for argument in export.arguments:
        yield argument, [next(params) for _ in range(len(argument.fields) + argument.unsized)]


def masked_functions(program: ir.Program) -> list[ir.Function]:
    """Callees first, without share-wise gadgets and what only they call."""
    return [function for function in walk.functions(program) if not function.sharewise]


def copy_elements(out: Emitter, target: ir.Place, source: ir.Place, length: ir.Value) -> None:
    with out.counting(index(0), length) as i:
        element = out.load(out.place(source, position=i), source.buffer.type)
        out.store(out.place(target, position=i), element)


class Copies:
    """One copy of each function for masked callers, and one for share-wise gadgets."""

    def __init__(self, unmasked: bool = False) -> None:
        self.unmasked = unmasked
        self._copies: dict[tuple[ir.Function, bool], ir.Function] = {}

    def of(self, function: ir.Function, sharewise: bool) -> ir.Function:
        secrets = any(param.secret for param in function.params) and not self.unmasked
        key = function, secrets and (sharewise or function.sharewise)
        if key not in self._copies:
            copy = _PrivateCopier(self, key[1]).copy(function)
            copy.sharewise = key[1]
            if self.unmasked:
                copy.claim = copy.origin = None
            elif key[1] and not function.sharewise:
                copy.name, copy.claim = f"{function.name}_one_share", None
            elif function.claim:
                copy = _wrap(copy, set())
            self._copies[key] = copy
        return self._copies[key]


class _PrivateCopier(Copier):
    """At order 0 everything becomes public, and a leaf runs on its single share."""

    def __init__(self, copies: Copies, sharewise: bool) -> None:
        super().__init__()
        self._copies, self._sharewise = copies, sharewise

    def callee(self, function: ir.Function) -> ir.Function:
        return self._copies.of(function, self._sharewise)

    def parameter(self, old: Parameter) -> Parameter:
        return replace(old, kind=Kind.PUBLIC) if self._copies.unmasked else replace(old)

    def declare(self, s: ir.Declare) -> None:
        kind = Kind.PUBLIC if self._copies.unmasked else s.buffer.kind
        self.places[s.buffer] = ir.Place(self.out.declare(replace(s.buffer, kind=kind)))

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if not self._copies.unmasked:
            return super().operation(s, args)
        return (
            args[0] if s.op in (Op.REVEAL, Op.REFRESH) else self.out.op(s.op, s.result.type, *args)
        )

    def apply(self, s: ir.Apply) -> None:
        if not self._copies.unmasked:
            super().apply(s)
            return
        out, function = self.out, self.callee(s.gadget.origin.plain or s.gadget.body(1))
        cells = [ir.Place(out.declare(ir.Buffer(r.name, r.type, 1))) for r in s.results]
        args: list[ir.Value | ir.Place] = [*cells]
        for param, arg in zip(function.params[len(cells) :], s.args, strict=True):
            args.append(self.value(arg))
            if isinstance(param, ir.Buffer):
                args[-1] = cell = ir.Place(out.declare(ir.Buffer(param.name, param.type, 1)))
                out.store(cell, self.value(arg))
        out.emit(ir.Call(function, tuple(args)))
        for result, cell in zip(s.results, cells, strict=True):
            self.values[result] = out.load(cell, result.type)


def _may_alias(export: ir.Export) -> set[int]:
    """The positions of the results that the caller may put on top of a parameter."""
    inputs = [argument for argument in export.arguments if argument.access is not Access.OUT]
    layouts = {_layout(argument) for argument in inputs if not argument.by_value}
    positions = {param: position for position, param in enumerate(export.function.params)}
    return {
        positions[param]
        for argument, params in parameters(export)
        if argument.access is Access.OUT and _layout(argument) in layouts
        for param in params
    }


def _layout(argument: Argument) -> tuple[object, ...]:
    """Equal for arguments that have one C type, such as Boolean and additive shares of a u32."""
    return tuple((f.size(1), f.alignment, f.kind is Kind.PUBLIC) for f in argument.fields)


def _wrap(body: ir.Function, buffered: set[int]) -> ir.Function:
    """A function that calls `body`. The results in `buffered` are written only at the very end."""
    entry = replace(body, params=[replace(param) for param in body.params])
    body.name, body.claim = f"{body.name}_body", None
    for param in body.params:
        param.kind = Kind.SECRET if param.secret else Kind.PUBLIC
    rewriter = Rewriter()
    out = rewriter.out
    out.at = body.at
    args: list[ir.Value | ir.Place] = []
    copies: list[tuple[ir.Buffer, ir.Buffer]] = []
    for position, (param, inner) in enumerate(zip(entry.params, body.params, strict=True)):
        if isinstance(param, ir.Buffer) and isinstance(inner, ir.Buffer) and position in buffered:
            copies.append((param, out.declare(replace(inner, access=Access.INOUT))))
            args.append(ir.Place(copies[-1][1]))
        else:
            args.append(ir.Place(param) if isinstance(param, ir.Buffer) else param)
    drop_tail_returns(body.body)
    (rewriter.call if returns_early(body) else rewriter.inline)(ir.Call(body, tuple(args)))
    out.at = body.at
    for result, local in copies:
        copy_elements(out, ir.Place(result), ir.Place(local), index(result.length or 0))
    entry.body = out.block
    return entry
