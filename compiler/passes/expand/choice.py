"""Which functions have their shares written out. That is about three times as fast as loops."""

from collections import Counter

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.circuit import Circuit, trace
from maskc.compiler.options import SOME_SHARES, Options
from maskc.compiler.passes.analysis import costs, tuning
from maskc.compiler.passes.expand.sharewise import Linearity


def straight_leaf(gadget: ir.Gadget, shares: int, options: Options) -> Circuit | None:
    """The circuit of a leaf that is a function, if that should have no loops."""
    if not options.target.core or options.small or shares > tuning.STRAIGHT_LEAF_SHARES:
        return None
    circuit = trace(gadget, shares, False)
    return circuit if len(circuit.body) <= tuning.STRAIGHT_LEAF_STEPS else None


def unrolled_functions(
    graph: ir.Program, options: Options, linearity: Linearity
) -> set[ir.Function]:
    """With few shares all of them, and with many none. In between, the busiest that fit."""
    functions = walk.functions(graph)
    if options.few_shares:
        return set(functions)
    if options.shares > SOME_SHARES:
        return set()
    entries = [export.function for export in graph.exports]
    calls, sizes, work = Counter(entries), Counter(functions), Counter[ir.Function]()
    for function in reversed(functions):
        for s, times in costs.repeats(function.body):
            size = costs.instructions(s, options.shares)
            sizes[function] += size
            work[function] += calls[function] * times * size
            if isinstance(s, ir.Call):
                calls[s.function] += calls[function] * times
    chosen, room = set(), tuning.INLINED_LEAF_INSTRUCTIONS
    for function in sorted(functions, key=lambda f: -work[f] // sizes[f]):
        masked = function in entries or not linearity.function(function)
        if masked and sizes[function] <= room:
            chosen.add(function)
            room -= sizes[function]
    return chosen
