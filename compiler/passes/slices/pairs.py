"""Lets two iterations of a mode share one run of a cipher that fills half of the lanes.

An even iteration runs the cipher on its own input and on the next one's, and the odd one takes the
stored result. Only code without effects runs early, so the loop keeps its reveals and checks.
"""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.exits import jumps
from maskc.compiler.ir.ops import DIVISIONS, EFFECTS, Op
from maskc.compiler.ir.types import BIT, INDEX
from maskc.compiler.passes.rewriting.emitter import Emitter, index
from maskc.compiler.passes.rewriting.rewriter import Rewriter
from maskc.compiler.passes.slices.rounds import cells

_Varying = tuple[bool, ...]
"""Whether each argument differs between two iterations."""


class _Diverges(Exception):
    """The two runs may take different paths."""


class Pairs:
    """`ciphers` has the width of a cell for each straightened function with lanes to spare."""

    def __init__(self, ciphers: dict[ir.Function, int]) -> None:
        self.twins: dict[tuple[ir.Function, _Varying], ir.Function] = {}
        self._ciphers = {
            function: cell
            for function, cell in ciphers.items()
            if not function.claim
            and all(map(_is_pure, function.body))
            and not any(isinstance(s, ir.Call | ir.Jump) for s in walk.statements(function.body))
        }

    def rewrite(self, function: ir.Function) -> None:
        for block in list(walk.blocks(function.body)):
            block[:] = [new for s in block for new in (*self._paired(s), s)]

    def _paired(self, loop: ir.Statement) -> ir.Block:
        """Changes the loop's body, and gives what must be declared before it."""
        if not isinstance(loop, ir.For) or loop.trips in (0, 1):
            return []
        for position, call in enumerate(loop.body):
            if not isinstance(call, ir.Call) or call.function not in self._ciphers:
                continue
            if (inputs := _inputs(loop, position)) is None:
                continue
            own = {loop.counter, *(v for s in inputs for v in _provided(s))}
            varying = tuple(not own.isdisjoint(_parts(arg)) for arg in call.args)
            pairs = zip(call.function.params, varying, strict=True)
            if any(v and isinstance(p, ir.Buffer) and p.length is None for p, v in pairs):
                continue
            try:
                twin = self._twin(call.function, varying)
            except _Diverges:
                continue
            stashes, body = _alternating(loop, call, inputs, twin, varying)
            loop.body[position : position + 1] = body
            _drop_unused_calls(loop.body, inputs)
            return stashes
        return []

    def _twin(self, function: ir.Function, varying: _Varying) -> ir.Function:
        if (function, varying) not in self.twins:
            self.twins[function, varying] = _Twice(self._ciphers[function]).of(function, varying)
        return self.twins[function, varying]


def _is_pure(s: ir.Statement) -> bool:
    if isinstance(s, ir.Call):
        return not s.function.origin and all(map(_is_pure, s.function.body))
    if isinstance(s, ir.Compute):
        may_trap = s.op in DIVISIONS and not isinstance(s.args[1], ir.Const)
        return s.op not in EFFECTS and s.op is not Op.SHARE and not may_trap
    plain = isinstance(s, ir.Load | ir.Store | ir.Declare | ir.For | ir.If | ir.Jump)
    return plain and all(_is_pure(inner) for child in walk.children(s) for inner in child)


def _parts(arg: ir.Value | ir.Place) -> list[ir.Parameter | None]:
    return [arg.buffer, arg.index] if isinstance(arg, ir.Place) else [arg]


def _provided(s: ir.Statement) -> set[ir.Parameter]:
    return {s.buffer} if isinstance(s, ir.Declare) else {*walk.defined(s), *walk.written([s])}


def _inputs(loop: ir.For, position: int) -> ir.Block | None:
    """The statements that make the call's arguments, if they can run one iteration early."""
    before, call = loop.body[:position], loop.body[position]
    wanted, inputs = set(walk.free([call])), ir.Block()
    for s in reversed(before):
        if not wanted.isdisjoint(_provided(s)):
            inputs.insert(0, s)
            wanted.update(walk.free([s]))
    local = {s.buffer for s in inputs if isinstance(s, ir.Declare)}
    outer = {item for item in wanted if isinstance(item, ir.Buffer)} - local
    if jumps(before) or not all(map(_is_pure, inputs)) or outer & walk.written(loop.body):
        return None
    # A check or a callee's check may be what keeps the next iteration's index in range.
    indexed = any(
        place.index is not None and place.buffer not in local
        for s in walk.statements([*inputs, call])
        for place in (s.args if isinstance(s, ir.Call) else [getattr(s, "place", None)])
        if isinstance(place, ir.Place)
    )
    return None if indexed and not all(map(_is_pure, before)) else inputs


def _alternating(
    loop: ir.For, call: ir.Call, inputs: ir.Block, twin: ir.Function, varying: _Varying
) -> tuple[ir.Block, ir.Block]:
    """The declarations of what is kept for the odd iteration, and what replaces the call."""
    outside, out = Emitter(), Emitter()
    outside.at = out.at = call.at
    params = list(zip(call.function.params, call.args, varying, strict=True))
    stashes = {
        param: ir.Place(outside.declare(replace(_doubled(param), access=Access.INOUT)))
        for param, _, varies in params
        if varies and isinstance(param, ir.Buffer)
    }
    odd = out.binary(Op.AND, out.binary(Op.SUB, loop.counter, loop.start), 1)
    with out.nested() as both:
        following = out.binary(Op.ADD, loop.counter, 1)
        exists = out.op(Op.LTS, BIT, following, loop.stop)
        runs = [Rewriter(), Rewriter()]
        runs[1].values[loop.counter] = out.op(Op.SELECT, INDEX, exists, following, loop.counter)
        for run in runs:
            run.out = out
            run.statements(inputs)
        args: list[ir.Value | ir.Place] = []
        for param, arg, varies in params:
            if not (varies and isinstance(param, ir.Buffer) and isinstance(arg, ir.Place)):
                args += [run.argument(arg) for run in runs[: 1 + varies]]
                continue
            args.append(stashes[param])
            for half, run in enumerate(runs if param.access is not Access.OUT else ()):
                length = param.length or 0
                _copy(out, out.place(stashes[param], half * length), run.place(arg), length)
        out.emit(ir.Call(twin, tuple(args), at=call.at))
    out.emit(ir.If(out.op(Op.EQ, BIT, odd, index(0)), both, []))
    for param, arg, _ in params:
        if (
            isinstance(param, ir.Buffer)
            and isinstance(arg, ir.Place)
            and param.access is not Access.IN
        ):
            start = out.binary(Op.MUL, odd, param.length or 0)
            _copy(out, arg, out.place(stashes[param], position=start), param.length or 0)
    return outside.block, out.block


def _copy(out: Emitter, target: ir.Place, source: ir.Place, length: int) -> None:
    with out.counting(index(0), index(length)) as i:
        element = out.load(out.place(source, position=i), source.buffer.type)
        out.store(out.place(target, position=i), element)


def _drop_unused_calls(body: ir.Block, inputs: ir.Block) -> None:
    for s in reversed(inputs):
        if isinstance(s, ir.Call) and not walk.written([s]) & walk.read(body[body.index(s) + 1 :]):
            body.remove(s)


def _doubled(buffer: ir.Buffer) -> ir.Buffer:
    return replace(buffer, length=2 * (buffer.length or 0))


class _Twice:
    """Two runs of a function, statement by statement. Their states are halves of one array."""

    def __init__(self, cell: int) -> None:
        self._cell, self._out, self._runs = cell, Emitter(), (Rewriter(), Rewriter())
        for run in self._runs:
            run.out = self._out

    def of(self, function: ir.Function, varying: _Varying) -> ir.Function:
        params: list[ir.Parameter] = []
        for param, varies in zip(function.params, varying, strict=True):
            if isinstance(param, ir.Buffer):
                params.append(buffer := _doubled(param) if varies else replace(param))
                self._bind(param, buffer)
            else:
                copies = [replace(param) for _ in range(1 + varies)]
                params += copies
                self._runs[0].values[param], self._runs[1].values[param] = copies[0], copies[-1]
        self._block(function.body)
        return replace(function, name=f"{function.name}_twice", params=params, body=self._out.block)

    def _bind(self, old: ir.Buffer, new: ir.Buffer) -> None:
        for half, run in enumerate(self._runs):
            run.places[old] = ir.Place(new, half * ((new.length or 0) - (old.length or 0)))

    def _same(self, old: ir.Value) -> ir.Value:
        first, second = (run.value(old) for run in self._runs)
        if first is not second:
            raise _Diverges
        return first

    def _block(self, block: ir.Block) -> None:
        out = self._out
        for s in block:
            out.at = s.at
            if isinstance(s, ir.Declare) and cells(s.buffer, self._cell):
                self._bind(s.buffer, out.declare(_doubled(s.buffer)))
            elif isinstance(s, ir.For):
                with out.counting(self._same(s.start), self._same(s.stop)) as counter:
                    for run in self._runs:
                        run.values[s.counter] = counter
                    self._block(s.body)
            elif isinstance(s, ir.If):
                out.emit(ir.If(self._same(s.condition), *map(self._nested, walk.children(s))))
            else:
                for run in self._runs:
                    if isinstance(s, ir.Load) and s.place.buffer.access is not Access.IN:
                        out.forget([run.base(s.place.buffer).buffer])
                    run.statement(s)

    def _nested(self, block: ir.Block) -> ir.Block:
        with self._out.nested() as body:
            self._block(block)
        return body
