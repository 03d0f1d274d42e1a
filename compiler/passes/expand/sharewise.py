"""One share of a share-wise operation, and the routines that run once for each share."""

from collections.abc import Callable, Collection, Sequence, Set
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.effects import Effect, effects
from maskc.compiler.ir.exits import is_straight, jumps
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, INDEX, Kind, Residue, Share
from maskc.compiler.passes.rewriting import growth
from maskc.compiler.passes.rewriting.emitter import Emitter, index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

_TERMS = frozenset({Op.XOR, Op.ADD, Op.SUB, Op.COPY, Op.SELECT})
"""A public operand of these is itself a sharing. Any other operation gives it to every share."""


def one_share(
    out: Emitter, s: ir.Compute, args: Sequence[ir.Value], term: Callable[[ir.Value], ir.Value]
) -> ir.Value:
    """`args` holds this share of each wire; `term` gives this share of a public value."""
    op, scalar = s.op, s.result.type
    if op is Op.NOT:
        op = Op.XOR if s.result.kind is Kind.BOOLEAN else Op.SUB
        args = [term(ir.const(scalar, -1)), args[0]]
    elif op is Op.RELABEL and args[0].type != scalar:
        op = Op.REDUCE if isinstance(scalar, Residue) else Op.LIFT
    elif op in (Op.RELABEL, Op.SHARE):
        return args[0]
    elif op in _TERMS:
        conditions = int(op is Op.SELECT)
        args = [
            new if old.secret or position < conditions else term(new)
            for position, (old, new) in enumerate(zip(s.args, args, strict=True))
        ]
    return out.op(op, scalar, *args, kind=Kind.SECRET, name=s.result.name)


def touches_shares(s: ir.Statement) -> bool:
    return any(v.secret for v in walk.defined(s)) or any(b.secret for b, _ in walk.accesses(s))


class Linearity:
    """Finds the code that can run on one share at a time, with no effect on public memory."""

    def __init__(self, shares: range, visible: Set[ir.Parameter]) -> None:
        self._shares, self._visible = shares, visible
        self._functions: dict[ir.Function, bool] = {}

    def function(self, function: ir.Function) -> bool:
        if function not in self._functions:
            secrets = any(param.secret for param in function.params)
            linear = function.sharewise or (secrets and self._block(function.body))
            self._functions[function] = linear
        return self._functions[function]

    def loop(self, s: ir.Statement) -> bool:
        if not isinstance(s, ir.For | ir.Loop):
            return False
        secrets = any(buffer.secret for buffer in walk.read([s]) | walk.written([s]))
        return secrets and not jumps([s]) and self._block([s])

    def _block(self, block: ir.Block) -> bool:
        inner = list(walk.statements(block))
        cells = {s.buffer for s in inner if isinstance(s, ir.Declare) and s.buffer.length == 1}
        quiet = all(buffer.secret or buffer in cells for buffer in walk.written(block))
        return quiet and all(self._statement(s) for s in inner) and not self.tears(block)

    def tears(self, block: ir.Block) -> bool:
        """Whether a stop could leave the caller with an update of some shares but not all."""
        if self._visible.isdisjoint(walk.written(block)):
            return False
        return bool(effects(*block) & (Effect.STOPS | Effect.DRAWS))

    def _statement(self, s: ir.Statement) -> bool:
        if isinstance(s, ir.Call):
            return self.function(s.function)
        if isinstance(s, ir.Compute) and s.result.secret:
            return s.result.shares == self._shares
        return not isinstance(s, ir.Apply | ir.RefreshArray)


class PerShare(Rewriter):
    """Writes the routine for one share. It takes the share's index last.

    A wire comes and goes through a buffer of one element, so that no share is ever an argument.
    """

    def __init__(
        self, routine_of: Callable[[ir.Function], ir.Function], foreign: Collection[ir.Buffer] = ()
    ) -> None:
        super().__init__()
        self._routine_of, self._foreign = routine_of, foreign
        self._share = ir.Value(INDEX, name="share")
        self._verbatim = False

    def routine(
        self, function: ir.Function, results: Sequence[ir.Value], hint: ir.Counterpart | None
    ) -> ir.Function:
        """`results` are wires of the body that the caller wants; their buffers come first."""
        out, written = self.out, walk.written(function.body)
        self._verbatim = function.sharewise
        out.at, out.label = function.at, Share(0)
        cells = [ir.Buffer(result.name, result.type, 1, Kind.SECRET) for result in results]
        params: list[ir.Parameter] = [*cells]
        for param in function.params:
            kind = Kind.SECRET if param.secret else Kind.PUBLIC
            if isinstance(param, ir.Buffer):
                access = Access.INOUT if param in written else Access.IN
                params.append(buffer := replace(param, kind=kind, access=access))
                self.places[param] = ir.Place(buffer)
            elif param.secret:
                params.append(buffer := ir.Buffer(param.name, param.type, 1, kind, Access.IN))
                self.values[param] = out.load(ir.Place(buffer), param.type, name=param.name)
            else:
                params.append(self.values.setdefault(param, replace(param)))
        self.statements(function.body)
        for cell, result in zip(cells, results, strict=True):
            out.store(ir.Place(cell), self.value(result))
        return ir.Function(
            function.name,
            [*params, self._share],
            out.block,
            function.at,
            sharewise=True,
            stands_for=hint,
        )

    def _only_at(self, share: int, value: ir.Value) -> ir.Value:
        if self._verbatim:
            return value
        here = self.out.op(Op.EQ, BIT, self._share, index(share))
        return self.out.op(Op.SELECT, value.type, here, value, ir.const(value.type, 0))

    def _term(self, old: ir.Value) -> ir.Value:
        return self.value(old) if old.secret else self._only_at(0, self.value(old))

    def compute(self, s: ir.Compute) -> None:
        out, result, args = self.out, s.result, [self.value(arg) for arg in s.args]
        first = result.shares.start
        if s.op is Op.RANDOM:
            out.at = replace(s.at, hint=(id(s), -1))
        if not result.secret:
            value = self.operation(s, args)
        elif s.op is Op.SHARE:
            value = self._only_at(first, args[0])
        elif self._verbatim or len(result.shares) == 1:
            local = out.op(s.op, result.type, *args, kind=Kind.SECRET, name=result.name)
            value = self._only_at(first, local)
        else:
            value = one_share(out, s, args, lambda public: self._only_at(first, public))
        self.values[result] = value

    def load(self, s: ir.Load) -> None:
        place = self.place(s.place)
        self.values[s.result] = self.out.load(place, s.result.type, s.span, s.result.name)

    def store(self, s: ir.Store) -> None:
        value = self._term(s.value) if s.place.buffer.secret else self.value(s.value)
        self.out.store(self.place(s.place), value, s.span, s.place.buffer in self._foreign)

    def declare(self, s: ir.Declare) -> None:
        kind = Kind.SECRET if s.buffer.secret else Kind.PUBLIC
        local = replace(s.buffer, kind=kind, stands_for=ir.Counterpart(id(s.buffer)))
        self.places[s.buffer] = ir.Place(self.out.declare(local))

    def counterpart(self, s: ir.For) -> ir.Counterpart:
        return ir.Counterpart(id(s))

    def call(self, s: ir.Call) -> None:
        args: list[ir.Value | ir.Place] = []
        for param, arg in zip(s.function.params, s.args, strict=True):
            if isinstance(arg, ir.Value) and param.secret:
                cell = ir.Place(self.out.declare(ir.Buffer(param.name, arg.type, 1, Kind.SECRET)))
                self.out.store(cell, self._term(arg))
                args.append(cell)
            else:
                args.append(self.argument(arg))
        callee = self._routine_of(s.function)
        call = ir.Call(callee, (*args, self._share) if callee.sharewise else tuple(args))
        if callee.sharewise and is_straight(s.function) and growth.Policy().inlines(callee):
            # A share-wise gadget had to stay a call for the proof, but no longer.
            copier = Rewriter()
            copier.out = self.out
            copier.inline(call)
            self.out.label = Share(0)
        else:
            self.out.emit(call)
