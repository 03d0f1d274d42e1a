"""Expands each function of a program once, in the form that its callers need."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.circuit import Circuit, trace
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Private
from maskc.compiler.options import Options
from maskc.compiler.passes.expand.choice import unrolled_functions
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
    exports = [replace(e, function=expansion.entry(e.function), pools={}) for e in graph.exports]
    for export in exports:
        _take_rows(export)
    program = replace(graph, exports=exports)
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
        self.linearity = Linearity(self.shares)
        self.strides = _strides(graph)
        self._grouped = grouped
        self._unrolled = unrolled_functions(graph, options, self.linearity)
        self._functions: dict[ir.Function, ir.Function] = {}
        self._leaves: dict[tuple[ir.Gadget, int, bool], ir.Function] = {}
        self._widened: dict[tuple[ir.Gadget, int], ir.Function] = {}
        self._kernels = Kernels()

    def _expander(self, function: ir.Function) -> Masked:
        return (Unrolled if function in self._unrolled else Rolled)(self, function)

    def entry(self, function: ir.Function) -> ir.Function:
        """A result may hold any secret when the export starts: each store to it clears first, or
        else all of it is cleared before the first."""
        expander = self._expander(function)
        indirect = walk.written(
            s for s in function.body if not isinstance(s, ir.Store | ir.RefreshArray)
        )
        for param in function.params if self.options.hardened else ():
            if isinstance(param, ir.Buffer) and param.secret and param.access is Access.OUT:
                whole = param in indirect or function not in self._unrolled
                (expander.uncleared if whole else expander.foreign).add(param)
        return expander.function(exported=True)

    def masked(self, function: ir.Function) -> ir.Function:
        if function not in self._functions:
            self._functions[function] = self._expander(function).function(exported=False)
            for callee in walk.reachable([self._functions[function]]) if function.sealed else ():
                callee.sealed = True
        return self._functions[function]

    def routine(self, function: ir.Function) -> ir.Function:
        """The callee of code that runs on one share."""
        if not self.linearity.function(function):
            return self.masked(function)
        if function not in self._functions:
            self._functions[function] = self.outlined(function, ())
        return self._functions[function]

    def outlined(self, function: ir.Function, results: Sequence[ir.Value]) -> ir.Function:
        return PerShare(self.routine).routine(function, results)

    def circuit(self, s: ir.Apply, shares: int) -> Circuit:
        isolated = any(wire.isolated for wire in (*s.args, *s.results))
        return trace(s.gadget, shares, not isolated and self._grouped(s.gadget, shares))

    def leaf(self, gadget: ir.Gadget, shares: int, sealed: bool = False) -> ir.Function:
        key = gadget, shares, sealed
        if key not in self._leaves:
            name = "_".join([*re.findall(r"[A-Za-z0-9]+", gadget.name), f"{shares}_shares"])
            self._leaves[key] = RolledLeaf(gadget, self.privates).function(shares, name)
        return self._leaves[key]

    def leaf_on_lanes(self, gadget: ir.Gadget, lanes: int) -> ir.Function:
        if (gadget, lanes) not in self._widened:
            leaf = self.leaf(gadget, len(self.shares))
            self._widened[gadget, lanes] = Widened(self._kernels, lanes).function(leaf)
        return self._widened[gadget, lanes]


def _strides(graph: ir.Program) -> dict[ir.Buffer, int | None]:
    """The distance between the shares of each parameter, or None if its callers disagree."""
    strides: dict[ir.Buffer, int | None] = {}
    for function in reversed(walk.functions(graph)):
        for s in walk.statements(function.body):
            pairs = zip(s.function.params, s.args, strict=True) if isinstance(s, ir.Call) else ()
            for param, arg in pairs:
                if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
                    stride = strides.get(arg.buffer, arg.buffer.length)
                    strides[param] = stride if strides.get(param, stride) == stride else None
    return strides
