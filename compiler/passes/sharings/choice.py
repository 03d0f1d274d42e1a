"""Chooses Boolean or additive shares for every secret, and converts where the two meet."""

from collections import Counter

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.sharings.cut import Problem
from maskc.compiler.passes.sharings.placement import Placer
from maskc.compiler.passes.sharings.versions import split_by_sharing


def choose_sharings(program: ir.Program, options: Options) -> None:
    split_by_sharing(program)
    functions = masked_functions(program)
    problem = Problem(options)
    runs = Counter(export.function for export in program.exports)
    for function in reversed(functions):
        problem.add(function, runs)
    kinds = problem.solve()
    everywhere = range(program.shares)
    for function in functions:
        declared = (s.buffer for s in walk.statements(function.body) if isinstance(s, ir.Declare))
        for item in (*function.params, *declared):
            if item.secret:
                item.kind = kinds(item)
                if isinstance(item, ir.Value):
                    item.shares = everywhere
    for function in functions:
        Placer(function, kinds, problem.users, everywhere).rewrite(function)
        remove_dead_code(function)
