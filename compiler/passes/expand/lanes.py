"""A rolled leaf that runs on many sharings at once: each secret becomes a row of lanes.

Every operation is a call of a *kernel* that does it to whole rows. A C compiler sees one operation
at a time, so it needs no barrier to keep their order, and may vectorise across the lanes.
"""

from collections.abc import Iterable
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Share
from maskc.compiler.passes.analysis.demand import last_uses
from maskc.compiler.passes.rewriting.emitter import Emitter, index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

_Operand = ir.Value | ir.Place
"""A public value, the same in every lane, or the start of a row."""


class Kernels:
    def __init__(self) -> None:
        self._made: dict[object, ir.Function] = {}

    def call(self, s: ir.Compute, target: ir.Place, args: list[_Operand], lanes: int) -> ir.Call:
        """`s` gives the operation and its types. A row is `target` itself or lies apart from it."""
        params: list[ir.Parameter] = [_row(s.result, lanes, Access.INOUT)]
        passed: list[_Operand] = [target]
        sources: list[ir.Parameter] = []
        for old, arg in zip(s.args, args, strict=True):
            if isinstance(arg, ir.Const):
                sources.append(arg)
                continue
            if arg not in passed:
                passed.append(arg)
                row = isinstance(arg, ir.Place)
                params.append(_row(old, lanes, Access.IN) if row else ir.Value(old.type))
            sources.append(params[passed.index(arg)])
        shape = tuple(x if isinstance(x, ir.Const) else params.index(x) for x in sources)
        site = s.at if s.op is Op.RANDOM else None  # A draw is known by its place in the gadget.
        key = (s.op, site, lanes, shape, *((type(p), p.type, p.kind) for p in params))
        if key not in self._made:
            body = _kernel(s, params[0], sources, lanes)
            name = f"{s.op.value}_lanes"
            self._made[key] = ir.Function(name, params, body, s.at, sharewise=True)
        return ir.Call(self._made[key], tuple(passed))


def _row(like: ir.Value, lanes: int, access: Access) -> ir.Buffer:
    return ir.Buffer("row", like.type, lanes, like.kind, access)


def _kernel(
    s: ir.Compute, target: ir.Parameter, sources: list[ir.Parameter], lanes: int
) -> ir.Block:
    assert isinstance(target, ir.Buffer)
    out = Emitter()
    out.at, out.label = s.at, Share(0)

    def one_lane(lane: ir.Value) -> None:
        args = [
            out.load(ir.Place(x, 0, lane), x.type) if isinstance(x, ir.Buffer) else x
            for x in sources
        ]
        if s.op is Op.COPY:
            value = out.relabelled(args[0], s.result.kind)
        else:
            value = out.op(s.op, s.result.type, *args, kind=s.result.kind)
        out.store(out.place(ir.Place(target), position=lane), value)

    if s.op is Op.RANDOM:  # One straight line reserves all its randoms at once.
        for lane in range(lanes):
            one_lane(index(lane))
    else:
        with out.counting(index(0), index(lanes), name="lane") as counter:
            one_lane(counter)
    return out.block


class Widened(Rewriter):
    """Element i of a port or of a secret buffer becomes the row at i * lanes."""

    def __init__(self, kernels: Kernels, lanes: int) -> None:
        super().__init__()
        self._kernels, self._lanes = kernels, lanes
        self._wide: set[ir.Buffer] = set()
        self._rows: dict[ir.Value, ir.Place] = {}

    def function(self, leaf: ir.Function) -> ir.Function:
        params: list[ir.Parameter] = []
        for param in leaf.params:
            assert isinstance(param, ir.Buffer)
            self.places[param] = ir.Place(wide := self._widened(param))
            params.append(wide)
        self.statements(leaf.body)
        assert leaf.stands_for
        hint = ir.Counterpart(leaf.stands_for.of, self._lanes, (self._lanes,) * len(params))
        return ir.Function(f"{leaf.name}_lanes", params, self.out.block, leaf.at, stands_for=hint)

    def _widened(self, buffer: ir.Buffer) -> ir.Buffer:
        self._wide.add(buffer)
        return replace(buffer, length=(buffer.length or 0) * self._lanes)

    def declare(self, s: ir.Declare) -> None:
        buffer = self._widened(s.buffer) if s.buffer.secret else s.buffer
        self.places[s.buffer] = ir.Place(self.out.declare(buffer))

    def _row_at(self, old: ir.Place) -> ir.Place:
        position = old.index and self.out.binary(Op.MUL, self.value(old.index), self._lanes)
        return self.out.place(self.base(old.buffer), old.offset * self._lanes, position)

    def _scratch(self, like: ir.Value) -> ir.Place:
        return ir.Place(self.out.declare(_row(like, self._lanes, Access.INOUT)))

    def _operand(self, old: ir.Value) -> _Operand:
        return self._rows.get(old) or self.value(old)

    def _run(self, s: ir.Compute, target: ir.Place) -> None:
        args = [self._operand(arg) for arg in s.args]
        self.out.emit(self._kernels.call(s, target, args, self._lanes))

    def _copy(self, value: ir.Value, target: ir.Place, kind: Kind) -> None:
        copy = ir.Compute(Op.COPY, (ir.Value(value.type, kind),), (value,), at=self.out.at)
        self._run(copy, target)

    def statements(self, block: Iterable[ir.Statement]) -> None:
        block = list(block)
        last_use = last_uses(block)
        for position, s in enumerate(block):
            self.out.at = s.at
            if isinstance(s, ir.Load) and s.place.buffer in self._wide:
                self._load_row(s, block[position + 1 : last_use.get(s.result, position) + 1])
            elif isinstance(s, ir.Store) and s.place.buffer in self._wide:
                if self._operand(s.value) != (target := self._row_at(s.place)):
                    self._copy(s.value, target, s.place.buffer.kind)
            elif isinstance(s, ir.Compute) and any(v.secret for v in (s.result, *s.args)):
                self._compute_row(s, block[position + 1 : last_use.get(s.result, position) + 1])
            else:
                self.statement(s)

    def _load_row(self, s: ir.Load, lifetime: ir.Block) -> None:
        """The row is read where it lies, unless it may be overwritten while it is needed."""
        self._rows[s.result] = self._row_at(s.place)
        if s.place.buffer in walk.written(lifetime):
            self._copy(s.result, scratch := self._scratch(s.result), s.result.kind)
            self._rows[s.result] = scratch

    def _compute_row(self, s: ir.Compute, lifetime: ir.Block) -> None:
        """A result that is only stored, and at once, is computed in its place."""
        target = None
        if len(lifetime) == 1 and isinstance(store := lifetime[0], ir.Store):
            target = self._row_at(store.place)
            rows = (self._rows[arg] for arg in s.args if arg in self._rows)
            if any(row.buffer is target.buffer and row != target for row in rows):
                target = None
        self._rows[s.result] = target = target or self._scratch(s.result)
        self._run(s, target)
