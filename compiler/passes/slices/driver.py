"""Finds the functions to slice, and the arrays in them that are states."""

from collections.abc import Iterable

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.exits import returns_early
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis.costs import Costs
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.lookups.routines import Routines
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.slices import rounds
from maskc.compiler.passes.slices.batches import Batch, gather
from maskc.compiler.passes.slices.pairs import Pairs
from maskc.compiler.passes.slices.planes import IN_ORDER
from maskc.compiler.passes.slices.slicer import Slicer


def slice_states(program: ir.Program, routines: Routines, options: Options) -> None:
    """Callers go first, since they take in the steps that they call."""
    steps, cells = rounds.Steps(), {}
    for function in reversed(walk.functions(program)) if options.bitslice else ():
        widths = steps.widths(function.body)
        if widths and function in walk.functions(program):
            cells[function] = widths.most_common(1)[0][0]
            rounds.straighten(function, steps, cells[function])
    batches = {function: gather(function, Costs.of(options)) for function in cells}
    pairs = Pairs({f: cells[f] for f in cells if 0 < 2 * _lanes(batches[f]) <= rounds.LANES})
    for function in masked_functions(program):
        if function not in cells:
            pairs.rewrite(function)
    for (function, _), twin in pairs.twins.items():
        cells[twin], batches[twin] = cells[function], gather(twin, Costs.of(options))
    for function in walk.functions(program):
        if batches.get(function):
            _slice(function, routines, batches[function], cells[function], options.order > 0)


def _lanes(batches: Iterable[Batch]) -> int:
    return max((len(batch.lookups) for batch in batches), default=0)


def _slice(
    function: ir.Function, routines: Routines, batches: list[Batch], cell: int, masked: bool
) -> None:
    """A first run only shows how bits move between the cells, which decides their lanes."""
    states = _states(function, batches, cell, masked)
    trial = Slicer(routines, batches, states, cell, IN_ORDER, masked)
    trial.body(function)
    slicer = Slicer(routines, batches, states, cell, trial.traffic.best_layout(), masked)
    function.body = slicer.body(function)
    remove_dead_code(function)


def _states(function: ir.Function, batches: list[Batch], cell: int, masked: bool) -> set[ir.Buffer]:
    """The arrays that take entries, are no larger than a batch, and have constant indices only."""
    lanes = _lanes(batch for batch in batches if batch.table.width == cell)
    body = list(walk.statements(function.body))
    able = {
        b for b in walk.written(body) if 0 < rounds.cells(b, cell) <= lanes and b.secret == masked
    }
    for s in body:
        if not isinstance(s, ir.Load | ir.Store) or s.place.index is not None:
            able.difference_update(buffer for buffer, _ in walk.accesses(s))
    if returns_early(function):
        able.difference_update(function.params)
    reached: set[ir.Value | ir.Buffer] = {s.result for batch in batches for s in batch.lookups}
    size = 0
    while size < (size := len(reached)):
        for s in body:
            if isinstance(s, ir.Store) and s.value in reached and s.place.buffer in able:
                reached.add(s.place.buffer)
            elif isinstance(s, ir.Load | ir.Compute):
                sources = [s.place.buffer] if isinstance(s, ir.Load) else s.args
                reached.update(() if reached.isdisjoint(sources) else [s.result])
    return able & reached
