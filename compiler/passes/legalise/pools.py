"""Reserves randoms once for each straight line, and sizes each export's pools."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Stage
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis import tuning


def reserve_randoms(program: ir.Program, options: Options) -> None:
    program.stage = Stage.MACHINE
    needs: dict[ir.Function, Counter[int]] = {}
    certain: dict[ir.Function, Counter[int]] = {}
    for function in walk.functions(program):
        for block in walk.blocks(function.body):
            block[:] = [s for line in _lines(block) for s in _with_reserves(line)]
        needs[function] = _bytes_needed(function.body, needs)
        certain[function] = _bytes_certain(function.body, certain)
    refilled = tuning.SMALL_POOL if options.target.description.scarce_memory else tuning.EXACT_POOL
    exact, refilled = (
        (tuning.LARGEST_RESERVE,) * 2 if options.small else (tuning.EXACT_POOL, refilled)
    )
    for export in program.exports:
        export.pools = {
            pool: size if size <= exact else refilled
            for pool, size in sorted(needs[export.function].items())
        }
        export.certain = dict(certain[export.function])


def _lines(block: ir.Block) -> Iterator[ir.Block]:
    for _, line in groupby(block, lambda s: isinstance(s, ir.Call) or bool(walk.children(s))):
        yield list(line)


def _with_reserves(line: ir.Block) -> ir.Block:
    """Each Draw comes with a Reserve of its own value; these are joined.

    A later Reserve stands right before a draw, so none separates the stores of one sharing.
    """
    pools: dict[int, list[list[ir.Draw]]] = defaultdict(list)
    sizes: Counter[int] = Counter()
    draws = [s for s in line if isinstance(s, ir.Draw)]
    for reserve, parts in groupby(draws, lambda draw: draw.reserve):
        batches = pools[reserve.pool]
        if not batches or sizes[reserve.pool] + reserve.size > tuning.LARGEST_RESERVE:
            batches.append([])
            sizes[reserve.pool] = 0
        sizes[reserve.pool] += reserve.size
        batches[-1] += parts
    before: dict[ir.Statement, ir.Block] = defaultdict(list)
    for batches in pools.values():
        for number, batch in enumerate(batches):
            before[batch[0] if number else line[0]].append(_joined(batch))
    return [new for s in line for new in (*before.get(s, ()), s)]


def _joined(batch: list[ir.Draw]) -> ir.Reserve:
    joined = ir.Reserve(batch[0].reserve.pool, 0, at=batch[0].at)
    for reserve, parts in groupby(batch, lambda draw: draw.reserve):
        for draw in list(parts):
            draw.reserve, draw.offset = joined, joined.size + draw.offset
        joined.size += reserve.size
    return joined


def _bytes_needed(block: ir.Block, needs: dict[ir.Function, Counter[int]]) -> Counter[int]:
    """For each pool, an upper bound; past tuning.EXACT_POOL it only says that there is more."""
    total: Counter[int] = Counter()
    for s in block:
        match s:
            case ir.Reserve():
                total[s.pool] += s.size
            case ir.Call():
                total += needs[s.function]
            case ir.If():
                total += _bytes_needed(s.then, needs) | _bytes_needed(s.otherwise, needs)
            case ir.For() | ir.Loop():
                trips = (s.trips if isinstance(s, ir.For) else None) or tuning.EXACT_POOL + 1
                total += Counter(
                    {pool: n * trips for pool, n in _bytes_needed(s.body, needs).items()}
                )
    return total


def _bytes_certain(block: ir.Block, certain: dict[ir.Function, Counter[int]]) -> Counter[int]:
    """For each pool, a lower bound."""
    total: Counter[int] = Counter()
    for s in block:
        if any(isinstance(inner, ir.Jump) for inner in walk.statements([s])):
            break
        match s:
            case ir.Reserve():
                total[s.pool] += s.size
            case ir.Call():
                total += certain[s.function]
            case ir.If():
                total += _bytes_certain(s.then, certain) & _bytes_certain(s.otherwise, certain)
            case ir.For() if s.trips:
                each = _bytes_certain(s.body, certain)
                total += Counter({pool: n * s.trips for pool, n in each.items()})
    return total
