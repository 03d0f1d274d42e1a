"""Finds the loops that can be bitsliced, and keeps the result where it is cheaper."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.exits import returns_early
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import BIT
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis import costs, tuning
from maskc.compiler.passes.analysis.iterations import has_reveals, may_restructure
from maskc.compiler.passes.analysis.wires import is_product, masked_functions
from maskc.compiler.passes.bitslice.chunks import Chunks
from maskc.compiler.passes.bitslice.phases import Phases
from maskc.compiler.passes.bitslice.transpose import BLOCK, Shape, transposer
from maskc.compiler.passes.lookups.routines import Routines, Table
from maskc.compiler.passes.rewriting import growth
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.emitter import Emitter, index
from maskc.compiler.passes.rewriting.flatten import flatten

_HOST_BLOCKS = (2, 4, 8)
"""A 64-bit word, NEON or SSE, and AVX2."""


def bitslice(program: ir.Program, options: Options, routines: Routines) -> None:
    if options.bitslice and options.order > 0:
        slicer = _Slicer(options, routines, has_reveals(program))
        for function in masked_functions(program):
            slicer.block(function.body)


class _Slicer:
    def __init__(self, options: Options, routines: Routines, reveals: bool) -> None:
        self._options, self._routines, self._reveals = options, routines, reveals
        self._shares = range(options.shares)
        self._transposers: dict[tuple[Shape, bool], ir.Function] = {}
        self._sizes: dict[ir.Function, int] = {}
        self._at = Location("", 0, 0)

    def block(self, block: ir.Block) -> None:
        """Inner loops go first. Once one is sliced, its outer loop is no straight line."""
        new: ir.Block = []
        for s in block:
            for child in walk.children(s):
                self.block(child)
            new += (isinstance(s, ir.For) and self._sliced(s)) or [s]
        block[:] = new

    def _size(self, block: ir.Block) -> int:
        """The statements that the block has once inlined and unrolled; above the limit if it cannot
        be."""
        total = 0
        for s in block:
            if isinstance(s, ir.For) and (trips := s.trips) is not None:
                total += trips * self._size(s.body)
            elif isinstance(s, ir.Call):
                callee = s.function
                if callee not in self._sizes:
                    opaque = callee.claim or callee.origin or returns_early(callee)
                    opaque = opaque or callee in self._transposers.values()
                    self._sizes[callee] = (
                        tuning.SLICED_STATEMENTS + 1 if opaque else self._size(callee.body)
                    )
                total += self._sizes[callee]
            elif walk.children(s) or isinstance(s, ir.Jump):
                return tuning.SLICED_STATEMENTS + 1
            else:
                total += 1
        return total

    def _transposer(self, shape: Shape, to_planes: bool) -> ir.Function:
        if (shape, to_planes) not in self._transposers:
            self._transposers[shape, to_planes] = transposer(
                shape, to_planes, self._shares, self._at
            )
        return self._transposers[shape, to_planes]

    def _blocks(self, trips: int | None) -> int:
        if not self._options.target.description.vectors:
            return 1
        wide_enough = (n for n in _HOST_BLOCKS if BLOCK * n >= (trips or 2 * tuning.UNKNOWN_TRIPS))
        return next(wide_enough, _HOST_BLOCKS[-1])

    def _sliced(self, loop: ir.For) -> ir.Block | None:
        trips = loop.trips
        if (trips is not None and trips < tuning.SLICED_FEWEST_TRIPS) or self._size(
            loop.body
        ) > tuning.SLICED_STATEMENTS:
            return None
        line = _as_function(loop.body)
        flatten(line, growth.Everything(), self._shares)
        if not all(
            isinstance(s, ir.Compute | ir.Load | ir.Store | ir.Apply | ir.Check) for s in line.body
        ):
            return None
        if not may_restructure(straight := replace(loop, body=line.body), self._reveals):
            return None
        phases = Phases(straight)
        # Only in the first phase does a check come before all that it guards.
        late = (s for s, phase in phases.phase.items() if phase)
        if phases.last == 0 or effects(*late) & Effect.STOPS:
            return None
        self._at = replace(loop.at, gadget="transpose")
        blocks = self._blocks(trips)
        chunks = Chunks(
            phases, blocks, costs.Costs.of(self._options), self._transposer, self._routines
        )
        sliced = _as_function(chunks.block())
        remove_dead_code(sliced)
        fewest = self._break_even(phases, sliced.body, chunks.overhead, BLOCK * blocks)
        if fewest is None:
            return None
        if trips is not None:
            return sliced.body if trips >= fewest * -(-trips // (BLOCK * blocks)) else None
        out = Emitter()
        out.at = loop.at
        ordered = out.op(Op.LTS, BIT, loop.start, loop.stop)
        enough = out.op(Op.LTU, BIT, index(fewest - 1), out.binary(Op.SUB, loop.stop, loop.start))
        out.emit(ir.If(out.binary(Op.AND, ordered, enough), sliced.body, [loop]))
        return out.block

    def _break_even(
        self, phases: Phases, sliced: ir.Block, overhead: int, lanes: int
    ) -> int | None:
        """How many lanes a chunk must fill to pay, if it is small enough and can pay at all."""
        shares, prices = self._options.shares, costs.Costs.of(self._options)
        gates = [
            s for s in walk.statements(sliced) if isinstance(s, ir.Compute) and s.result.secret
        ]
        products = [s for s in gates if is_product(s)]
        size = sum(costs.gate_size(len(s.result.shares)) for s in products) + len(gates) * shares
        time = sum(prices.on(len(s.result.shares)).gate for s in products) + len(gates) * shares
        code = size if self._options.few_shares else len(gates) * costs.gate_size(2)
        if len(products) > tuning.SLICED_GATES or code > tuning.SLICED_INSTRUCTIONS:
            return None
        replaced = (
            s for s, phase in phases.phase.items() if phase % 2 and isinstance(s, ir.Compute)
        )
        saved = sum(_on_words(s, prices) for s in replaced)
        time += (
            code * prices.instruction // -(-(phases.loop.trips or tuning.UNKNOWN_TRIPS) // lanes)
        )
        fewest = (time + overhead * shares * lanes) * 5 // (4 * saved) + 1
        return fewest if fewest <= lanes else None


def _on_words(s: ir.Compute, prices: costs.Costs) -> int:
    if s.op is Op.LOOKUP:
        return Table.of(s, s.args[0].type.modulus - 1, 0).cost_of_one(prices)
    return prices.on_words(s)


def _as_function(block: ir.Block) -> ir.Function:
    return ir.Function("body", walk.free(block), block)
