"""Removes a fill, such as that of `var x = [0; N]`, when loops and calls overwrite all of it.

What a statement does to a buffer is two sets of elements, kept as bit masks, at a position that
is affine in the counters of the loops around it. A loop with constant bounds sweeps the masks.
"""

from __future__ import annotations

from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.effects import Effect, effects, updated_parameters
from maskc.compiler.ir.exits import jumps, returns_early
from maskc.compiler.ir.ops import Op
from maskc.compiler.passes.analysis import affine
from maskc.compiler.passes.analysis.affine import Affine

_REACH = 1 << 21
"""Positions further apart than this are not followed, so none wraps around."""
_MAX_TRIPS = 1 << 15


@dataclass(frozen=True)
class _Footprint:
    """Bit k of a mask is element `origin + k`. Without an origin, it may read any element."""

    origin: Affine[ir.Value] | None
    """Its terms are loop counters."""
    exposed: int = 0
    """What it may read before it has written it."""
    written: int = 0
    """What it surely writes."""

    def then(self, later: _Footprint) -> _Footprint:
        if self.origin is None or later.origin is None:
            return _ANY_READ
        distance = later.origin.constant - self.origin.constant
        if self.origin.terms != later.origin.terms or abs(distance) > _REACH:
            return _ANY_READ
        mine, theirs = max(-distance, 0), max(distance, 0)
        written = self.written << mine
        return _Footprint(
            later.origin if mine else self.origin,
            self.exposed << mine | later.exposed << theirs & ~written,
            written | later.written << theirs,
        )

    def swept(self, counter: ir.Value, trips: range) -> _Footprint:
        if self.origin is None:
            return self
        steps = dict(self.origin.terms)
        step = steps.pop(counter, 0)
        if abs(step) * len(trips) > _REACH:
            return _ANY_READ
        lowest = min(step * trips[0], step * trips[-1])
        exposed = written = 0
        for shift in (step * trip - lowest for trip in (trips if step else trips[:1])):
            exposed |= self.exposed << shift & ~written
            written |= self.written << shift
        return _Footprint(Affine(steps, self.origin.constant + lowest), exposed, written)

    def masks(self, length: int) -> tuple[int, int]:
        """`exposed` and `written`, from the start of a buffer."""
        origin, extent = self.origin, (self.exposed | self.written).bit_length()
        if origin is None or origin.terms or not 0 <= origin.constant <= length - extent:
            return (1 << length) - 1, 0
        return self.exposed << origin.constant, self.written << origin.constant


_ANY_READ = _Footprint(None)
_Footprints = dict[ir.Buffer, _Footprint]


def remove_dead_fills(program: ir.Program) -> None:
    summaries: dict[ir.Function, _Footprints] = {}
    for function in walk.functions(program):
        accesses = _Sweep(summaries, updated_parameters(function)).block(function.body)
        summaries[function] = {} if returns_early(function) else accesses


class _Sweep:
    def __init__(self, summaries: dict[ir.Function, _Footprints], visible: set[ir.Buffer]) -> None:
        self._summaries, self._visible = summaries, visible
        self._forms: dict[ir.Value, Affine[ir.Value]] = {}

    def block(self, block: ir.Block) -> _Footprints:
        """Prunes the block. Its footprints hold for a run that reaches its end."""
        prints = [(s, self._statement(s)) for s in block]
        block[:] = _without_dead_fills(prints, self._visible)
        total: _Footprints = {}
        for _, footprints in prints:
            for buffer, each in footprints.items():
                total[buffer] = total[buffer].then(each) if buffer in total else each
        return total

    def _statement(self, s: ir.Statement) -> _Footprints:
        match s:
            case ir.Compute():
                if form := affine.computed(s, self._form):
                    self._forms[s.result] = form
                return {}
            case ir.Load():
                return {s.place.buffer: self._at(s.place, (1 << s.span) - 1, 0)}
            case ir.Store():
                return {s.place.buffer: self._at(s.place, 0, (1 << s.span) - 1)}
            case ir.Call():
                return self._call(s)
            case ir.For():
                self._forms[s.counter] = Affine({s.counter: 1})
                body, trips = self.block(s.body), s.steps
                if not trips or len(trips) > _MAX_TRIPS or jumps(s.body):
                    return dict.fromkeys(body, _ANY_READ)
                return {buffer: each.swept(s.counter, trips) for buffer, each in body.items()}
        inside = [buffer for child in walk.children(s) for buffer in self.block(child)]
        return dict.fromkeys([*inside, *(buffer for buffer, _ in walk.accesses(s))], _ANY_READ)

    def _call(self, s: ir.Call) -> _Footprints:
        prints: _Footprints = {}
        for param, arg in zip(s.function.params, s.args, strict=True):
            if not isinstance(param, ir.Buffer) or not isinstance(arg, ir.Place):
                continue
            if param.length is None or arg.buffer in prints:
                prints[arg.buffer] = _ANY_READ
            elif param.access is Access.OUT:
                prints[arg.buffer] = self._at(arg, 0, (1 << param.length) - 1)
            else:
                inside = self._summaries[s.function].get(param, _ANY_READ)
                prints[arg.buffer] = self._at(arg, *inside.masks(param.length))
        return prints

    def _at(self, place: ir.Place, exposed: int, written: int) -> _Footprint:
        index = self._form(place.index) if place.index else Affine[ir.Value]()
        return _Footprint(index and index.plus(affine.constant(place.offset)), exposed, written)

    def _form(self, value: ir.Value) -> Affine[ir.Value] | None:
        if isinstance(value, ir.Const):
            return affine.constant(value.bits)
        return self._forms.get(value)


def _without_dead_fills(
    prints: list[tuple[ir.Statement, _Footprints]], visible: set[ir.Buffer]
) -> ir.Block:
    local = {s.buffer for s, _ in prints if isinstance(s, ir.Declare)}
    dead = {buffer: (1 << (buffer.length or 0)) - 1 for buffer in local}
    kept: ir.Block = []
    for s, each in reversed(prints):
        if jumps([s]):
            dead = {buffer: mask for buffer, mask in dead.items() if buffer in local}
        elif not visible.isdisjoint(dead) and effects(s) & Effect.STOPS:
            dead = {buffer: mask for buffer, mask in dead.items() if buffer not in visible}
        masks = {buffer: e.masks(buffer.length or 0) for buffer, e in each.items()}
        if (
            masks
            and all(written and not written & ~dead.get(b, 0) for b, (_, written) in masks.items())
            and _only_stores(s)
        ):
            continue
        kept.append(s)
        for buffer, (exposed, written) in masks.items():
            dead[buffer] = (dead.get(buffer, 0) | written) & ~exposed
    return kept[::-1]


def _only_stores(s: ir.Statement) -> bool:
    """Then, if its footprint is known, it writes exactly what it surely writes."""
    return all(
        isinstance(inner, ir.For | ir.Store)
        or (isinstance(inner, ir.Compute) and inner.op in (Op.ADD, Op.SUB, Op.MUL, Op.SHL))
        for inner in walk.statements([s])
    )
