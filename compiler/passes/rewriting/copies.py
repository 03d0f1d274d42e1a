"""Private copies of the frontend's functions, which the passes may then change in place."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.exits import returns_early
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind
from maskc.compiler.passes.rewriting.emitter import Emitter, index
from maskc.compiler.passes.rewriting.flatten import drop_tail_returns
from maskc.compiler.passes.rewriting.rewriter import Copier, Rewriter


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
                copy = with_one_exit(copy, set())
            self._copies[key] = copy
        return self._copies[key]


class _PrivateCopier(Copier):
    """At order 0 everything becomes public, and a leaf runs on its single share."""

    def __init__(self, copies: Copies, sharewise: bool) -> None:
        super().__init__()
        self._copies, self._sharewise = copies, sharewise

    def callee(self, function: ir.Function) -> ir.Function:
        return self._copies.of(function, self._sharewise)

    def parameter(self, old: ir.Parameter) -> ir.Parameter:
        return replace(old, kind=Kind.PUBLIC) if self._copies.unmasked else replace(old)

    def declare(self, s: ir.Declare) -> None:
        kind = Kind.PUBLIC if self._copies.unmasked else s.buffer.kind
        self.places[s.buffer] = ir.Place(self.out.declare(replace(s.buffer, kind=kind)))

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if not self._copies.unmasked:
            return super().operation(s, args)
        if s.op in (Op.REVEAL, Op.REFRESH):
            return args[0]
        return self.out.op(s.op, s.result.type, *args)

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


def with_one_exit(body: ir.Function, buffered: set[int]) -> ir.Function:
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
        _copy_elements(out, ir.Place(result), ir.Place(local), index(result.length or 0))
    entry.body = out.block
    return entry


def _copy_elements(out: Emitter, target: ir.Place, source: ir.Place, length: ir.Value) -> None:
    with out.counting(index(0), length) as i:
        element = out.load(out.place(source, position=i), source.buffer.type)
        out.store(out.place(target, position=i), element)
