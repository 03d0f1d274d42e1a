"""Makes plain IR of drafts: infers what is secret, and turns secret `if`s into selections.

Secrecy follows the flow of control. Where paths meet, a buffer that is secret on one is promoted
on the others. Under a secret condition both sides run: a scalar is selected once, afterwards,
and each store to an array selects between the new element and the old.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from maskc.compiler.frontend import twins
from maskc.compiler.frontend.diagnostics import noted
from maskc.compiler.frontend.emitter import FALSE, Overwrite, WhileCondition
from maskc.compiler.frontend.refusals import Cause, refusal
from maskc.compiler.frontend.twins import State, Twins
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import BIT, Kind, Status

_DIVISIONS = (Op.DIVU, Op.DIVS, Op.REMU, Op.REMS)
Flags = tuple[bool, ...]
"""One for each parameter of a draft."""


class Specialiser:
    """Makes each function once for each secrecy of its arguments."""

    def __init__(self, names: set[str], leaf: bool) -> None:
        self.leaf = leaf
        self.effects: dict[ir.Function, tuple[str, Location]] = {}
        """A `reveal` or a `fail` that each function has, if any: no secret may decide to call it."""
        self._names = names
        self._functions: dict[tuple[ir.Function, Flags, Flags], ir.Function] = {}
        self._entries: dict[ir.Function, ir.Function] = {}

    def function(self, draft: ir.Function, secret: Flags, guarded: Flags = ()) -> ir.Function:
        """An `inout` parameter that is given a secret comes out secret, whatever was asked.

        For each guarded buffer there is one more parameter, which says whether to change it.
        """
        key = draft, secret, guarded
        if key not in self._functions:
            walker = _Walker(self, draft)
            walker.run(secret, guarded, {})
            if (widened := walker.widened(secret)) != secret:
                self._functions[key] = self.function(draft, widened, guarded)
            else:
                function = walker.finish()
                masked = any(param.secret for param in function.params)
                self._functions[key] = self._named(function, "_masked" if masked else "")
        return self._functions[key]

    def entry(self, draft: ir.Function, origins: dict[str, Location]) -> ir.Function:
        """A function whose parameters say how they are shared: an export's, or a gadget's."""
        if draft not in self._entries:
            walker = _Walker(self, draft)
            walker.run(tuple(param.secret for param in draft.params), (), origins)
            function = walker.finish(labelled=True)
            function.sharewise, function.origin = draft.sharewise, draft.origin
            self._entries[draft] = self._named(function, "")
        return self._entries[draft]

    def _named(self, function: ir.Function, suffix: str) -> ir.Function:
        stem = function.name = function.name + suffix
        number = 1
        while function.name in self._names:
            number += 1
            function.name = f"{stem}_{number}"
        self._names.add(function.name)
        return function


@dataclass(frozen=True)
class _Edge:
    """Control leaves the end of this block in this state."""

    block: ir.Block
    state: State


@dataclass(frozen=True)
class _Guard:
    condition: ir.Value
    expected: bool
    buffers: int
    """Those that held something when the branch began, and so must keep it if it is not taken."""
    cause: Cause | None
    """None for a guard that a caller passes, which forbids nothing here."""


@dataclass
class _Exits:
    breaks: list[_Edge] = field(default_factory=list)
    continues: list[_Edge] = field(default_factory=list)


class _Walker:
    """Rewrites one draft, for one secrecy of its arguments."""

    def __init__(self, specialiser: Specialiser, draft: ir.Function) -> None:
        self._specialiser, self._draft = specialiser, draft
        self._twins = Twins()
        self._values: dict[ir.Value, ir.Value] = {}
        self._causes: dict[ir.Value | ir.Buffer, Cause] = {}
        self._block: ir.Block = []
        self._state = State()
        self._live = 0
        self._guards: list[_Guard] = []
        self._extra: list[ir.Value] = []
        self._heads: dict[ir.Statement, State] = {}
        self._exits = _Exits()
        self._returns: list[_Edge] = []
        self._effect: tuple[str, Location] | None = None
        self._secret: Flags = ()

    # The function as a whole.

    def run(self, secret: Flags, guarded: Flags, origins: dict[str, Location]) -> None:
        self._secret = secret
        for i, param in enumerate(self._draft.params):
            self._enter(param, secret[i], origins)
            if guarded and guarded[i] and isinstance(param, ir.Buffer):
                self._extra.append(ir.Value(BIT, Kind.SECRET, f"change_{param.name}"))
                self._guards.append(_Guard(self._extra[-1], True, self._twins.bit(param), None))
        if self._walk(self._draft.body):
            self._returns.append(_Edge(self._block, self._state))

    def _enter(
        self, param: ir.Value | ir.Buffer, secret: bool, origins: dict[str, Location]
    ) -> None:
        held: ir.Value | ir.Buffer = param
        if isinstance(param, ir.Value):
            held = self._values[param] = ir.Value(param.type, _kind(secret), param.name)
        else:
            self._live |= self._twins.bit(param)
            if param.access is Access.OUT:
                return
            self._state = self._state.written(self._twins.bit(param), secret)
        homes = (at for name, at in origins.items() if f"{param.name}_".startswith(f"{name}_"))
        if secret and (at := origins.get(param.name) or next(homes, None)):
            self._causes[held] = Cause(at, f"`{param.name}` is a secret parameter")

    def _ends_secret(self, buffer: ir.Buffer) -> bool:
        if buffer.length is None and self._twins.was_secret(buffer):
            return True
        return any(edge.state.secret & self._twins.bit(buffer) for edge in self._returns)

    def widened(self, secret: Flags) -> Flags:
        return tuple(
            flag or (isinstance(p, ir.Buffer) and p.access is Access.INOUT and self._ends_secret(p))
            for p, flag in zip(self._draft.params, secret, strict=True)
        )

    def finish(self, labelled: bool = False) -> ir.Function:
        params: list[ir.Value | ir.Buffer] = []
        spares: ir.Block = []
        for param, secret in zip(self._draft.params, self._secret, strict=True):
            if isinstance(param, ir.Value):
                params.append(self._values[param])
            else:
                if param.access is not Access.IN:
                    secret = self._leave(param, secret, labelled)
                params.append(twin := self._twins.get(param, secret))
                twin.access = param.access
                spares.append(ir.Declare(self._twins.get(param, not secret), at=self._draft.at))
            if labelled:
                params[-1].kind = param.kind
        body = spares + self._block
        self._twins.finish(body, params)
        _drop_last_return(body)
        draft = self._draft
        function = ir.Function(draft.name, [*params, *self._extra], body, draft.at, draft.claim)
        if self._effect:
            self._specialiser.effects[function] = self._effect
        return function

    def _leave(self, param: ir.Buffer, secret: bool, labelled: bool) -> bool:
        """Puts what a parameter holds in one twin at every return, and says which."""
        if self._ends_secret(param) and not secret:
            if not labelled:
                secret = True
            elif self._specialiser.leaf:
                self._disclose(param)
            else:
                cause = self._causes[param]
                what = "public result" if param.access is Access.OUT else "public inout"
                raise refusal(what, cause.at, cause)
        for edge in self._returns if secret else ():
            self._twins.promote(edge.block, edge.state, self._twins.bit(param), self._draft.at)
        return secret

    def _disclose(self, port: ir.Buffer) -> None:
        """A leaf may return a secret through a public port; the leaf verifier judges that."""
        for edge in self._returns:
            if edge.state.secret & self._twins.bit(port):
                held, shown, at = (
                    ir.Value(port.type, Kind.SECRET),
                    ir.Value(port.type),
                    self._draft.at,
                )
                end = len(edge.block) - isinstance(edge.block[-1], ir.Jump)
                edge.block[end:end] = [
                    ir.Load(held, ir.Place(self._twins.get(port, True)), at=at),
                    ir.Compute(Op.COPY, (shown,), (held,), at=at),
                    ir.Store(ir.Place(self._twins.get(port, False)), shown, at=at),
                ]

    # Statements.

    def _walk(self, block: ir.Block) -> bool:
        """Says whether control reaches the end."""
        for s in block:
            if not self._statement(s):
                return False
        return True

    @contextmanager
    def _nested(self, state: State) -> Iterator[ir.Block]:
        outer = self._block, self._live
        self._block, self._state = [], state
        yield self._block
        self._block, self._live = outer

    def _statement(self, s: ir.Statement) -> bool:
        match s:
            case ir.Compute():
                self._compute(s)
            case ir.Load():
                self._values[s.result] = self._load(self._place(s.place, s.at), s.at, s.result.name)
            case ir.Store():
                self._store(self._place(s.place, s.at), self._get(s.value), s.at)
            case ir.Declare():
                self._declare(s.buffer, s.at)
            case Overwrite():
                if not self._guards_of(s.buffer):
                    self._state = self._state.within(~self._twins.bit(s.buffer))
            case ir.Call():
                self._call(s)
            case ir.Apply():
                self._apply(s)
            case WhileCondition():
                self._public(s.value, "while", s.at)
            case ir.Check():
                return self._check(s)
            case ir.If():
                return self._if(s)
            case ir.For() | ir.Loop():
                return self._loop(s)
            case ir.Jump():
                self._jump(s)
                return False
            case ir.Group():
                return self._group(s)
        return True

    def _get(self, value: ir.Value) -> ir.Value:
        return value if isinstance(value, ir.Const) else self._values[value]

    def _public(self, value: ir.Value, what: str, at: Location) -> ir.Value:
        value = self._get(value)
        if value.secret:
            raise refusal(what, at, self._causes.get(value))
        return value

    def _unguarded(self, keyword: str, at: Location) -> None:
        if self._guards and self._guards[-1].cause:
            raise refusal(keyword, at, self._guards[-1].cause)

    def _emit(self, op: Op, like: ir.Value, args: tuple[ir.Value, ...], at: Location) -> ir.Value:
        secrets = [arg for arg in args if arg.secret]
        result = ir.Value(like.type, _kind(bool(secrets)), like.name)
        self._inherit(result, secrets)
        self._block.append(ir.Compute(op, (result,), args, at=at))
        return result

    def _inherit(self, result: ir.Value, sources: list[ir.Value]) -> None:
        for source in sources:
            if source in self._causes:
                self._causes[result] = self._causes[source]
                return

    def _compute(self, s: ir.Compute) -> None:
        op, args = s.op, tuple([self._get(arg) for arg in s.args])
        if op in _DIVISIONS:
            self._public(s.args[1], "divisor", s.at)
            if args[0].secret and not isinstance(args[1], ir.Const):
                raise refusal("dividend", s.at, self._causes.get(args[0]))
        elif op is Op.REVEAL:
            self._unguarded("reveal", s.at)
            if not args[0].secret:
                self._values[s.result] = args[0]
                return
            self._effect = self._effect or ("reveal", s.at)
        result = self._values[s.result] = self._emit(op, s.result, args, s.at)
        if op is Op.REVEAL:
            result.kind = Kind.PUBLIC
        elif op in (Op.RANDOM, Op.REFRESH, Op.SHARE) and not result.secret:
            result.kind = Kind.SECRET
            self._causes[result] = Cause(s.at, f"`{op.value}` gives a secret")

    def _apply(self, s: ir.Apply) -> None:
        args = tuple(
            self._public(arg, "public port", s.at) if port.kind is Kind.PUBLIC else self._get(arg)
            for port, arg in zip(s.gadget.inputs, s.args, strict=True)
        )
        for port, result in zip(s.gadget.outputs, s.results, strict=True):
            value = self._values[result] = ir.Value(
                port.type, _kind(port.kind is not Kind.PUBLIC), result.name
            )
            self._causes[value] = Cause(s.at, f"`{s.gadget.name}` gives a secret")
            if not value.secret:
                self._unguarded("reveal", s.at)
                self._effect = self._effect or ("reveal", s.at)
        self._block.append(ir.Apply(s.gadget, tuple(map(self._get, s.results)), args, at=s.at))

    def _check(self, s: ir.Check) -> bool:
        what = "index" if s.status is Status.INDEX else "divisor"
        self._block.append(ir.Check(self._public(s.condition, what, s.at), s.status, at=s.at))
        if s.condition is not FALSE or s.status is not Status.FAIL:
            return True
        self._unguarded("fail", s.at)
        self._effect = self._effect or ("fail", s.at)
        return False

    # Memory. A place here has a draft's buffer and a rewritten index.

    def _place(self, place: ir.Place, at: Location) -> ir.Place:
        if place.index is None:
            return place
        return ir.Place(place.buffer, place.offset, self._public(place.index, "index", at))

    def _is_secret(self, buffer: ir.Buffer) -> bool:
        return buffer.table is None and bool(self._state.secret & self._twins.bit(buffer))

    def _physical(self, place: ir.Place) -> ir.Place:
        twin = self._twins.get(place.buffer, self._is_secret(place.buffer))
        return ir.Place(twin, place.offset, place.index)

    def _declare(self, buffer: ir.Buffer, at: Location) -> None:
        self._live |= self._twins.bit(buffer)
        self._state = self._state.within(~self._twins.bit(buffer))
        self._block += [ir.Declare(self._twins.get(buffer, s), at=at) for s in (False, True)]

    def _load(self, place: ir.Place, at: Location, name: str = "") -> ir.Value:
        result = ir.Value(place.buffer.type, _kind(self._is_secret(place.buffer)), name)
        if result.secret and place.buffer in self._causes:
            self._causes[result] = self._causes[place.buffer]
        self._block.append(ir.Load(result, self._physical(place), at=at))
        return result

    def _store(self, place: ir.Place, value: ir.Value, at: Location) -> None:
        if (guard := self._guard(place.buffer, at)) is not None:
            self._written(place.buffer, True, False, self._causes.get(guard), at)
            value = self._emit(Op.SELECT, value, (guard, value, self._load(place, at)), at)
        whole = place.buffer.length == 1
        self._written(place.buffer, value.secret, whole, self._causes.get(value), at)
        self._block.append(ir.Store(self._physical(place), value, at=at))

    def _written(
        self, buffer: ir.Buffer, secret: bool, whole: bool, cause: Cause | None, at: Location
    ) -> None:
        """Updates the state for a write that is about to be made."""
        bit = self._twins.bit(buffer)
        if secret and not whole:
            self._twins.promote(self._block, self._state, bit, at)
        if secret and (whole or not self._is_secret(buffer) or buffer not in self._causes):
            self._causes[buffer] = Cause(at, f"`{buffer.name}` is given a secret here", cause)
        self._state = self._state.written(bit, secret or (not whole and self._is_secret(buffer)))

    def _guards_of(self, buffer: ir.Buffer) -> list[_Guard]:
        """A scalar needs none of the function's own: it is selected after its `if`."""
        bit = self._twins.bit(buffer)
        return [g for g in self._guards if g.buffers & bit and buffer.length != 1]

    def _guard(self, buffer: ir.Buffer, at: Location) -> ir.Value | None:
        """The condition under which the buffer may change here, if there is one."""
        combined = None
        for guard in self._guards_of(buffer):
            term = guard.condition
            if not guard.expected:
                term = self._emit(Op.NOT, term, (term,), at)
            combined = self._emit(Op.AND, term, (combined, term), at) if combined else term
        return combined

    # Control.

    def _join(self, edges: list[_Edge], at: Location, state: State | None = None) -> bool:
        state = _union(edges, state or State()).within(self._live)
        for edge in edges:
            self._twins.promote(edge.block, edge.state, state.secret, at)
        self._state = state
        return bool(edges)

    def _if(self, s: ir.If) -> bool:
        condition = self._get(s.condition)
        if condition.secret:
            self._select(s, condition)
            return True
        before, blocks, edges = self._state, [], []
        for side in (s.then, s.otherwise):
            with self._nested(before) as block:
                blocks.append(block)
                edges += [_Edge(block, self._state)] if self._walk(side) else []
        self._block.append(ir.If(condition, *blocks, at=s.at))
        return self._join(edges, s.at)

    def _select(self, s: ir.If, condition: ir.Value) -> None:
        at, cause = s.at, Cause(s.at, "this condition is secret", self._causes.get(condition))
        if self._specialiser.leaf:
            raise refusal("branch", at, cause)
        self._causes[condition], earlier = cause, self._causes.get(condition)
        live = self._live
        accesses = (access for inner in walk.statements([s]) for access in walk.accesses(inner))
        changed = dict.fromkeys(buffer for buffer, access in accesses if access is not Access.IN)
        outer = [buffer for buffer in changed if self._twins.bit(buffer) & live]
        scalars = [ir.Place(buffer) for buffer in outer if buffer.length == 1]
        before = {
            p: self._load(p, at) for p in scalars if self._state.filled & self._twins.bit(p.buffer)
        }
        sides = []
        for side in (s.then, s.otherwise):
            self._guards.append(_Guard(condition, side is s.then, self._state.filled & live, cause))
            self._walk(side)
            self._guards.pop()
            sides.append([self._load(place, at, place.buffer.name) for place in scalars])
            for place, value in before.items() if side is s.then else ():
                self._store(place, value, at)
        for place, first, second in zip(scalars, *sides, strict=True):
            self._store(place, self._emit(Op.SELECT, first, (condition, first, second), at), at)
        self._live, self._state = live, self._state.within(live)
        if earlier:
            self._causes[condition] = earlier

    def _loop(self, s: ir.For | ir.Loop) -> bool:
        counted = isinstance(s, ir.For)
        if isinstance(s, ir.For):
            bounds = self._public(s.start, "bound", s.at), self._public(s.stop, "bound", s.at)
            counter = self._values[s.counter] = ir.Value(s.counter.type, name=s.counter.name)
        else:
            self._unguarded("while", s.at)
        entry, outer, returns = _Edge(self._block, self._state), self._exits, len(self._returns)
        # Starting from what an earlier visit found keeps nested loops from taking exponential time.
        head = entry.state | self._heads.get(s, State())
        while True:
            exits = self._exits = _Exits()
            del self._returns[returns:]
            with self._nested(head) as body:
                if self._walk(s.body):
                    exits.continues.append(_Edge(body, self._state))
            # A `for` also ends at its head, so all of its exits have the head's state.
            edges = exits.continues + (exits.breaks if counted else [])
            if (grown := _union(edges, head).within(self._live)) == head:
                break
            head = grown
        self._heads[s], self._exits = head, outer
        self._join([entry, *edges], s.at, head)
        self._block.append(
            ir.For(counter, *bounds, body, at=s.at) if counted else ir.Loop(body, at=s.at)
        )
        return counted or self._join(exits.breaks, s.at)

    def _jump(self, s: ir.Jump) -> None:
        self._unguarded(s.exit.value, s.at)
        self._block.append(ir.Jump(s.exit, at=s.at))
        edges = {
            ir.Exit.BREAK: self._exits.breaks,
            ir.Exit.CONTINUE: self._exits.continues,
            ir.Exit.RETURN: self._returns,
        }
        edges[s.exit].append(_Edge(self._block, self._state))

    def _group(self, s: ir.Group) -> bool:
        """A group opens no scope, so its buffers are declared before it."""
        index = self._public(s.index, "index", s.at) if s.index else None
        outer, body = self._block, ir.Block()
        self._block = body
        reached = self._walk(s.body)
        self._block = outer
        outer += [inner for inner in body if isinstance(inner, ir.Declare)]
        body[:] = [inner for inner in body if not isinstance(inner, ir.Declare)]
        outer.append(ir.Group(index, body, at=s.at))
        return reached

    # Calls.

    def _call(self, s: ir.Call) -> None:
        params = s.function.params
        for i, (param, arg) in enumerate(zip(params, s.args, strict=True)):
            if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
                if (
                    param.access is not Access.IN
                    and param.length is not None
                    and self._guards_of(arg.buffer)
                ):
                    self._through_temporary(s, i)
                    return
        callee = self._callee(s)
        if (effect := self._specialiser.effects.get(callee)) is not None:
            try:
                self._unguarded(*effect)
            except InputError as error:
                raise noted(error, s.at, "it is reached through this call") from None
            self._effect = self._effect or effect
        for i, (param, arg) in enumerate(zip(callee.params, s.args, strict=False)):
            if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
                if not self._suits(param, arg, s.at):
                    self._through_temporary(s, i, param.secret)
                    return
        self._emit_call(s, callee)

    def _callee(self, s: ir.Call) -> ir.Function:
        """Chooses the callee's specialisation, and makes secret what it will write secrets to."""
        draft = s.function
        guarded = tuple(
            isinstance(p, ir.Buffer)
            and p.access is Access.INOUT
            and isinstance(a, ir.Place)
            and bool(self._guards_of(a.buffer))
            for p, a in zip(draft.params, s.args, strict=True)
        )
        while True:
            before = self._state
            callee = self._specialise(s, self._flags(s), guarded if any(guarded) else ())
            for param, arg in zip(callee.params, s.args, strict=False):
                if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place) and param.secret:
                    if param.access is not Access.IN and not _is_replaced(param, arg):
                        self._written(arg.buffer, True, False, self._call_cause(s), s.at)
            if self._state.secret == before.secret:
                return callee

    def _flags(self, s: ir.Call) -> Flags:
        return tuple(
            self._get(arg).secret
            if isinstance(arg, ir.Value)
            else isinstance(p, ir.Buffer)
            and p.access is not Access.OUT
            and self._is_secret(arg.buffer)
            for p, arg in zip(s.function.params, s.args, strict=True)
        )

    def _specialise(self, s: ir.Call, secret: Flags, guarded: Flags) -> ir.Function:
        draft = s.function
        try:
            if not draft.sharewise or (_is_plain_on_public(draft) and not any(secret)):
                return self._specialiser.function(draft, secret, guarded)
            callee = self._specialiser.entry(draft, {})
        except InputError as error:
            pairs = zip(draft.params, secret, strict=True)
            if names := ", ".join(f"`{param.name}`" for param, flag in pairs if flag):
                error = noted(error, s.at, f"this call passes a secret for {names}")
                cause = self._call_cause(s)
                notes = refusal("index", s.at, cause.earlier).notes
                error = InputError(error.message, error.at, error.hint, error.notes + notes)
            raise error from None
        if any(guarded):
            raise refusal("any length", s.at, self._guards[-1].cause)
        if any(
            flag and not param.secret for param, flag in zip(callee.params, secret, strict=True)
        ):
            raise refusal("public port", s.at, self._call_cause(s).earlier)
        return callee

    def _call_cause(self, s: ir.Call) -> Cause:
        secrets = (arg for arg, flag in zip(s.args, self._flags(s), strict=True) if flag)
        held = (self._get(arg) if isinstance(arg, ir.Value) else arg.buffer for arg in secrets)
        earlier = next((self._causes[item] for item in held if item in self._causes), None)
        return Cause(s.at, "this call gives a secret", earlier)

    def _suits(self, param: ir.Buffer, arg: ir.Place, at: Location) -> bool:
        if _is_replaced(param, arg) or param.secret == self._is_secret(arg.buffer):
            return True
        if param.length is None:
            raise refusal("any length", at, None)
        return False

    def _through_temporary(self, s: ir.Call, i: int, secret: bool = False) -> None:
        """Makes the call on a copy of one argument, and stores that back."""
        param, arg = s.function.params[i], s.args[i]
        assert isinstance(param, ir.Buffer) and isinstance(arg, ir.Place)
        length = param.length or 0
        held = ir.Place(ir.Buffer(arg.buffer.name, param.type, max(length, 1)))
        self._declare(held.buffer, s.at)
        if param.access is not Access.OUT:
            self._walk(twins.copy(held, arg, length, s.at))
        if secret:
            self._written(held.buffer, True, False, None, s.at)
        self._call(replace(s, args=(*s.args[:i], held, *s.args[i + 1 :])))
        if param.access is not Access.IN:
            self._walk(twins.copy(arg, held, length, s.at))

    def _emit_call(self, s: ir.Call, callee: ir.Function) -> None:
        cause, guards = self._call_cause(s), []
        for param, arg in zip(callee.params, s.args, strict=False):
            if (
                isinstance(param, ir.Buffer)
                and isinstance(arg, ir.Place)
                and param.access is not Access.IN
            ):
                guards.append(self._guard(arg.buffer, s.at))
                self._written(
                    arg.buffer, param.secret, _is_replaced(param, arg), cause.earlier, s.at
                )
        args = [
            self._get(arg) if isinstance(arg, ir.Value) else self._physical(self._place(arg, s.at))
            for arg in s.args
        ]
        self._block.append(ir.Call(callee, (*args, *filter(None, guards)), at=s.at))


def _kind(secret: bool) -> Kind:
    return Kind.SECRET if secret else Kind.PUBLIC


def _union(edges: list[_Edge], state: State) -> State:
    for edge in edges:
        state |= edge.state
    return state


def _is_replaced(param: ir.Buffer, arg: ir.Place) -> bool:
    return param.access is Access.OUT and param.length == arg.buffer.length


def _is_plain_on_public(gadget: ir.Function) -> bool:
    """An exact share-wise gadget, given no secret for its secret inputs, is just a function."""
    inputs = (p for p in gadget.params if isinstance(p, ir.Value) or p.access is not Access.OUT)
    return bool(gadget.origin and gadget.origin.plain) and any(param.secret for param in inputs)


def _drop_last_return(block: ir.Block) -> None:
    if block and isinstance(block[-1], ir.Jump):
        block.pop()
    elif block and isinstance(block[-1], ir.If):
        _drop_last_return(block[-1].then)
        _drop_last_return(block[-1].otherwise)
