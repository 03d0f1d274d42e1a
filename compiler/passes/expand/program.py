"""Expands each function of a program once, in the form that its callers need."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import count

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access, share_stride
from maskc.compiler.ir.callers import visible_after_errors
from maskc.compiler.ir.circuit import Circuit, trace
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Private, Scalar, Stage
from maskc.compiler.options import Options
from maskc.compiler.passes.expand.choice import straight_leaf, unrolled_functions
from maskc.compiler.passes.expand.lanes import Kernels, Widened
from maskc.compiler.passes.expand.leaves import RolledLeaf
from maskc.compiler.passes.expand.masked import Masked
from maskc.compiler.passes.expand.rolled import Rolled
from maskc.compiler.passes.expand.sharewise import Linearity, PerShare
from maskc.compiler.passes.expand.unrolled import Unrolled
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.emitter import index

Grouped = Callable[[ir.Gadget, int], bool]
"""Whether a leaf on that many shares has been proved with its `at` and `together` groups."""


def expand(graph: ir.Program, options: Options, grouped: Grouped) -> ir.Program:
    expansion = Expansion(graph, options, grouped)
    exports = [replace(e, function=expansion.entry(e), pools={}) for e in graph.exports]
    for export in exports:
        _take_rows(export)
    program = replace(graph, exports=exports, stage=Stage.SHARES)
    names: Counter[str] = Counter()
    for function in walk.functions(program):
        remove_dead_code(function, overwritten_stores=False)
        names[function.name] += 1
        if names[function.name] > 1:
            function.name += f"_copy{names[function.name]}"
    return program


def _take_rows(export: ir.Export) -> None:
    """C gives the length of a `[[T; N]]` in rows, and the code so far counts its scalars."""
    function = export.function
    for argument, (*_, scalars) in list(export.parameters()):
        if argument.unsized and (each := argument.fields[0].elements()) != 1:
            assert isinstance(scalars, ir.Value)
            function.params[function.params.index(scalars)] = rows = replace(scalars)
            product = ir.Compute(Op.MUL, (scalars,), (rows, index(each)), at=function.at)
            function.body.insert(0, product)


class Expansion:
    def __init__(self, graph: ir.Program, options: Options, grouped: Grouped) -> None:
        self.options = options
        self.shares = range(options.shares)
        self.privates = (Private(number) for number in count())
        self.linearity = Linearity(self.shares, visible_after_errors(graph))
        self._strides = self._agreed_strides(graph)
        self._grouped = grouped
        self._unrolled = unrolled_functions(graph, options, self.linearity)
        self._functions: dict[ir.Function, ir.Function] = {}
        self._leaves: dict[tuple[ir.Gadget, int, bool], ir.Function] = {}
        self._widened: dict[tuple[ir.Gadget, int], ir.Function] = {}
        self._kernels = Kernels()

    def _expander(self, function: ir.Function) -> Masked:
        return (Unrolled if function in self._unrolled else Rolled)(self, function)

    def stride(self, scalar: Scalar, length: int) -> int:
        """In the code's own memory. Only a core's model has a bus that moves whole words."""
        return share_stride(scalar, length) if self.options.target.core else length

    def stride_of(self, param: ir.Parameter) -> int | None:
        """None if it is known only at run time."""
        if isinstance(param, ir.Buffer):
            return self._strides[param] if param.secret else 0
        return self.stride(param.type, 1)

    def _agreed_strides(self, graph: ir.Program) -> dict[ir.Buffer, int | None]:
        """The distance between the shares of each buffer, or None if its callers disagree."""
        params = (p for e in graph.exports for p in e.function.params if isinstance(p, ir.Buffer))
        strides = {p: None if p.length is None else share_stride(p.type, p.length) for p in params}
        for function in reversed(walk.functions(graph)):
            for s in walk.statements(function.body):
                if isinstance(s, ir.Declare):
                    strides[s.buffer] = self.stride(s.buffer.type, s.buffer.length or 0)
                elif isinstance(s, ir.Call):
                    for param, arg in zip(s.function.params, s.args, strict=True):
                        if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
                            given = strides.get(arg.buffer)
                            strides[param] = given if strides.get(param, given) == given else None
        return strides

    def entry(self, export: ir.Export) -> ir.Function:
        """A result may hold any secret when the export starts: each store to it clears first, or
        else all of it is cleared before the first. The caller reads a widened share whole."""
        function, expander = export.function, self._expander(export.function)
        indirect = walk.written(
            s for s in function.body if not isinstance(s, ir.Store | ir.RefreshArray)
        )
        for argument, params in export.parameters():
            for field, param in zip(argument.fields, params, strict=False):
                if not isinstance(param, ir.Buffer) or param.access is not Access.OUT:
                    continue
                guarded = self.options.hardened and param.secret
                whole = param in indirect or function not in self._unrolled or field.limb_bytes < 4
                if field.widened or (guarded and whole):
                    expander.uncleared.add(param)
                elif guarded:
                    expander.foreign.add(param)
        return expander.function(export)

    def masked(self, function: ir.Function) -> ir.Function:
        if function not in self._functions:
            self._functions[function] = self._expander(function).function()
            for callee in walk.reachable([self._functions[function]]) if function.sealed else ():
                callee.sealed = True
        return self._functions[function]

    def routine(self, function: ir.Function) -> ir.Function:
        """The callee of code that runs on one share."""
        if not self.linearity.function(function):
            return self.masked(function)
        if function not in self._functions:
            hint = ir.Counterpart(id(function))
            self._functions[function] = PerShare(self.routine).routine(function, (), hint)
        return self._functions[function]

    def circuit(self, s: ir.Apply, shares: int) -> Circuit:
        isolated = s.isolated
        return trace(s.gadget, shares, not isolated and self._grouped(s.gadget, shares))

    def leaf(self, gadget: ir.Gadget, shares: int, sealed: bool = False) -> ir.Function:
        key = gadget, shares, sealed
        if key not in self._leaves:
            name = "_".join([*re.findall(r"[A-Za-z0-9]+", gadget.name), f"{shares}_shares"])
            leaf = RolledLeaf(gadget, self.privates, self.stride)
            self._leaves[key] = leaf.function(
                shares, name, straight_leaf(gadget, shares, self.options)
            )
        return self._leaves[key]

    def leaf_on_lanes(self, gadget: ir.Gadget, lanes: int) -> ir.Function:
        if (gadget, lanes) not in self._widened:
            leaf = self.leaf(gadget, len(self.shares))
            self._widened[gadget, lanes] = Widened(self._kernels, lanes).function(leaf)
        return self._widened[gadget, lanes]
