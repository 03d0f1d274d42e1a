"""Lets a running OR or AND of narrow values take a whole limb of them in each gate."""

from dataclasses import dataclass, replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, INDEX, Kind, Word
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis import tuning
from maskc.compiler.passes.analysis.demand import use_counts
from maskc.compiler.passes.analysis.iterations import has_reveals, may_restructure
from maskc.compiler.passes.analysis.known import Known
from maskc.compiler.passes.analysis.wires import is_sharewise, masked_functions
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.emitter import index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

_LIMB = Word(32)


@dataclass(frozen=True)
class _Reduction:
    """`place = place op term`, in a loop that does nothing else with that buffer."""

    op: Op
    place: ir.Place
    term: ir.Value
    field: int
    """A power of two: the bits that each term takes in a limb."""
    rest: ir.Block
    """The body without the reduction."""


def pack_reductions(program: ir.Program, options: Options) -> None:
    reveals = has_reveals(program)
    for function in masked_functions(program):
        if any(isinstance(s, ir.For) and _find(s, reveals) for s in walk.statements(function.body)):
            _Packer(range(options.shares), reveals).rewrite(function)
            remove_dead_code(function)


def _find(loop: ir.For, reveals: bool) -> _Reduction | None:
    body = loop.body
    if len(body) > tuning.REDUCTION_STATEMENTS or (
        loop.trips is not None and loop.trips < tuning.REDUCTION_FEWEST_TRIPS
    ):
        return None
    if not all(isinstance(s, ir.Compute | ir.Load | ir.Store | ir.Check) for s in body):
        return None
    if effects(loop) & Effect.DRAWS or not may_restructure(loop, reveals):
        return None
    gates = [s for s in body if isinstance(s, ir.Compute) and not is_sharewise(s)]
    if len(gates) != 1 or (gate := gates[0]).op not in (Op.AND, Op.OR):
        return None
    store = next((s for s in body if isinstance(s, ir.Store) and s.value is gate.result), None)
    if store is None or store.place.index is not None:
        return None
    accesses = [s for s in body if any(b is store.place.buffer for b, _ in walk.accesses(s))]
    load, uses = accesses[0], use_counts(body)
    if len(accesses) != 2 or not isinstance(load, ir.Load) or load.place != store.place:
        return None
    if load.result not in gate.args or uses[load.result] != 1 or uses[gate.result] != 1:
        return None
    term = gate.args[1 - gate.args.index(load.result)]
    width = Known(body)(term).maybe.bit_length() if gate.op is Op.OR else term.type.width
    field = 1 << (width - 1).bit_length()
    rest = [s for s in body if s not in (load, gate, store)]
    return _Reduction(gate.op, store.place, term, field, rest) if field < _LIMB.width else None


class _Packer(Rewriter):
    """An AND is gathered as the OR of the complements."""

    def __init__(self, shares: range, reveals: bool) -> None:
        super().__init__(shares)
        self._reveals = reveals

    def count(self, s: ir.For) -> None:
        reduction = _find(s, self._reveals)
        if reduction is None:
            super().count(s)
            return
        out, start, stop = self.out, self.value(s.start), self.value(s.stop)
        each = _LIMB.width // reduction.field
        runs = out.op(Op.LTS, BIT, start, stop)
        trips = out.op(Op.SELECT, INDEX, runs, out.binary(Op.SUB, stop, start), index(0))
        groups = out.binary(Op.DIVU, trips, each)
        gathered = self._cell("gathered")
        with out.counting(index(0), groups, name="group") as group:
            first = out.binary(Op.ADD, start, out.binary(Op.MUL, group, each))
            limb = self._limb(s.counter, first, reduction)
            out.store(gathered, out.binary(Op.OR, out.load(gathered, _LIMB), limb))
        self._finish(out.load(gathered, _LIMB), reduction)
        done = out.binary(Op.ADD, start, out.binary(Op.MUL, groups, each))
        if done is not stop:
            super().count(replace(s, start=done))

    def _cell(self, name: str) -> ir.Place:
        place = ir.Place(self.out.declare(ir.Buffer(name, _LIMB, 1, Kind.BOOLEAN)))
        self.out.store(place, ir.const(_LIMB, 0))
        return place

    def _limb(self, counter: ir.Value, first: ir.Value, reduction: _Reduction) -> ir.Value:
        """The terms of the iterations from `first` on, side by side."""
        out, each = self.out, _LIMB.width // reduction.field

        def field(step: ir.Value) -> ir.Value:
            self.values[counter] = out.binary(Op.ADD, first, step)
            self.statements(reduction.rest)
            term = self.value(reduction.term)
            term = out.unary(Op.NOT, term) if reduction.op is Op.AND else term
            return out.resize(term, _LIMB.width)

        if each <= tuning.REDUCTION_COPIES:
            limb = field(index(0))
            for step in range(1, each):
                moved = out.shift(Op.SHL, field(index(step)), step * reduction.field)
                limb = out.binary(Op.XOR, limb, moved)
            return limb
        fields = self._cell("fields")
        with out.counting(index(0), index(each), name="field") as number:
            earlier = out.shift(Op.SHL, out.load(fields, _LIMB), reduction.field)
            out.store(fields, out.binary(Op.XOR, earlier, field(number)))
        return out.load(fields, _LIMB)

    def _finish(self, gathered: ir.Value, reduction: _Reduction) -> None:
        out, place, word = self.out, self.place(reduction.place), reduction.term.type
        while (half := gathered.type.width // 2) >= reduction.field:
            gathered = out.binary(Op.OR, *(out.bits(gathered, at, half) for at in (0, half)))
        term = out.resize(gathered, word.width)
        term = out.unary(Op.NOT, term) if reduction.op is Op.AND else term
        out.store(place, out.binary(reduction.op, out.load(place, word), term))
