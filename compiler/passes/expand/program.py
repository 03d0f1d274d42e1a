"""Expands each function of a program once, in the form that its callers need."""

from collections import Counter
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Stage
from maskc.compiler.options import Options
from maskc.compiler.passes.expand.choice import unrolled_functions
from maskc.compiler.passes.expand.expansion import Expansion, Grouped
from maskc.compiler.passes.expand.masked import Masked
from maskc.compiler.passes.expand.rolled import Rolled
from maskc.compiler.passes.expand.unrolled import Unrolled
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.emitter import index


def expand(graph: ir.Program, options: Options, grouped: Grouped) -> ir.Program:
    expansion = _Program(graph, options, grouped)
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


class _Program(Expansion):
    def __init__(self, graph: ir.Program, options: Options, grouped: Grouped) -> None:
        super().__init__(graph, options, grouped)
        self._unrolled = unrolled_functions(graph, options, self.linearity)

    def _expander(self, function: ir.Function) -> Masked:
        return (Unrolled if function in self._unrolled else Rolled)(self, function)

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
