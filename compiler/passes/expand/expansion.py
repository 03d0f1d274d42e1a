"""What the functions of one program share as they are expanded: strides, routines and leaves."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import count

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import share_stride
from maskc.compiler.ir.callers import visible_after_errors
from maskc.compiler.ir.circuit import Circuit, trace
from maskc.compiler.ir.types import Private, Scalar
from maskc.compiler.options import Options
from maskc.compiler.passes.expand.choice import straight_leaf
from maskc.compiler.passes.expand.lanes import Kernels, Widened
from maskc.compiler.passes.expand.leaves import RolledLeaf
from maskc.compiler.passes.expand.sharewise import Linearity, PerShare

Grouped = Callable[[ir.Gadget, int], bool]
"""Whether a leaf on that many shares has been proved with its `at` and `together` groups."""


class Expansion(ABC):
    def __init__(self, graph: ir.Program, options: Options, grouped: Grouped) -> None:
        self.options = options
        self.shares = range(options.shares)
        self.privates = (Private(number) for number in count())
        self.linearity = Linearity(self.shares, visible_after_errors(graph))
        self._strides = self._agreed_strides(graph)
        self._grouped = grouped
        self._functions: dict[ir.Function, ir.Function] = {}
        self._leaves: dict[tuple[ir.Gadget, int, bool], ir.Function] = {}
        self._widened: dict[tuple[ir.Gadget, int], ir.Function] = {}
        self._kernels = Kernels()

    def stride(self, scalar: Scalar, length: int) -> int:
        """The distance between shares in a local buffer. It is padded to words only on a core,
        whose bus moves whole words."""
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

    @abstractmethod
    def masked(self, function: ir.Function) -> ir.Function:
        """A function that is not linear, on shares."""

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
