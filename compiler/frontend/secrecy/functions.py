"""Makes plain IR of drafts: one function for each secrecy of a draft's arguments."""

from dataclasses import dataclass
from functools import partial

from maskc.compiler.frontend.secrecy import calls
from maskc.compiler.frontend.secrecy.calls import Flags
from maskc.compiler.frontend.secrecy.flow import Flow, Guard, new_value
from maskc.compiler.frontend.secrecy.recovery import Recovering, Watch
from maskc.compiler.frontend.secrecy.refusals import Cause, refusal
from maskc.compiler.frontend.secrecy.rewrite import Edge
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import BIT


class Specialiser:
    def __init__(self, names: set[str], leaf: bool, watch: Watch | None) -> None:
        self.leaf, self.watch = leaf, watch
        self._refused: dict[tuple[ir.Function, Flags, tuple[int, ...]], InputError] = {}
        self.effects: dict[ir.Function, tuple[str, Location] | None] = {}
        self._names = names
        self._loaded: dict[ir.Function, set[ir.Buffer]] = {}
        self._functions: dict[tuple[ir.Function, Flags, tuple[int, ...]], ir.Function] = {}
        self._entries: dict[ir.Function, ir.Function] = {}

    def function(
        self, draft: ir.Function, secret: Flags, guarded: tuple[int, ...] = ()
    ) -> ir.Function:
        """An `inout` parameter that is given a secret comes out secret, whatever was asked.

        For each `guarded` parameter there is one more at the end: whether it may change.
        """
        key = draft, secret, guarded
        if key in self._refused:
            raise self._refused[key]
        if key not in self._functions:
            try:
                instance = _Instance(self, _Request(draft, secret, guarded), set())
            except InputError as error:
                self._refused[key] = error
                raise
            if (widened := instance.widened()) != secret:
                self._functions[key] = self.function(draft, widened, guarded)
            else:
                function = instance.finish()
                masked = any(param.secret for param in function.params)
                self._functions[key] = self._named(function, "_masked" if masked else "")
        return self._functions[key]

    def entry(self, draft: ir.Function, declared: dict[str, Location]) -> ir.Function:
        """A function whose parameters say how they are shared: an export's, or a gadget's."""
        if draft not in self._entries:
            secret = tuple(param.secret for param in draft.params)
            function = _Instance(self, _Request(draft, secret, (), declared), set()).finish()
            function.sharewise, function.origin = draft.sharewise, draft.origin
            self._entries[draft] = self._named(function, "")
        return self._entries[draft]

    def loaded(self, body: ir.Block) -> set[ir.Buffer]:
        """The buffers whose contents are looked at, here or in a callee."""
        found = set()
        for s in walk.statements(body):
            if isinstance(s, ir.Load):
                found.add(s.place.buffer)
            elif isinstance(s, ir.Call):
                callee = s.function
                if callee not in self._loaded:
                    self._loaded[callee] = self.loaded(callee.body)
                found |= {
                    arg.buffer
                    for param, arg in zip(callee.params, s.args, strict=True)
                    if isinstance(arg, ir.Place)
                    and (callee.origin or param in self._loaded[callee])
                }
        return found

    def _named(self, function: ir.Function, suffix: str) -> ir.Function:
        stem = function.name = function.name + suffix
        number = 1
        while function.name in self._names:
            number += 1
            function.name = f"{stem}_{number}"
        self._names.add(function.name)
        return function


@dataclass(frozen=True)
class _Request:
    draft: ir.Function
    secret: Flags
    guarded: tuple[int, ...]
    declared: dict[str, Location] | None = None
    """Where the parameters are written, if their labels bind."""


class _Instance:
    """One draft, rewritten for one secrecy of its arguments."""

    def __init__(self, specialiser: Specialiser, request: _Request, early: set[ir.Buffer]) -> None:
        self._specialiser, self._request = specialiser, request
        self._draft = draft = request.draft
        self._flow = flow = Flow(early)
        rewriter = Recovering(flow, partial(calls.call, specialiser))
        rewriter.watch = specialiser.watch
        for i, param in enumerate(draft.params):
            self._enter(param, request.secret[i], request.declared or {})
            if i in request.guarded and isinstance(param, ir.Buffer):
                condition = new_value(BIT, True, f"change_{param.name}")
                cause = Cause(draft.at, "this is called under a secret condition")
                flow.guards.append(Guard(condition, True, flow.twins.bit(param), cause, True))
        self._returns = rewriter.edges[ir.Exit.RETURN]
        if rewriter.run(draft.body):
            self._returns.append(Edge(flow.block, flow.state))
        if specialiser.watch:
            specialiser.watch(flow, draft)
        if request.declared is None:  # With labels, `finish` has more to refuse.
            flow.errors.finish()

    def _enter(
        self, param: ir.Value | ir.Buffer, secret: bool, declared: dict[str, Location]
    ) -> None:
        flow, held = self._flow, param
        if isinstance(param, ir.Value):
            held = flow.values[param] = new_value(param.type, secret, param.name)
        else:
            flow.live |= flow.twins.bit(param)
            if param.access is Access.OUT:
                return
            flow.state = flow.state.written(flow.twins.bit(param), secret)
        # A field's buffer is named after its struct.
        structs = (at for name, at in declared.items() if param.name.startswith(f"{name}_"))
        if secret and (at := declared.get(param.name) or next(structs, None)):
            flow.causes[held] = Cause(at, f"`{param.name}` is a secret parameter")

    def _ends_secret(self, buffer: ir.Buffer) -> bool:
        twins = self._flow.twins
        if buffer.length is None and twins.was_secret(buffer):  # It cannot have a local twin.
            return True
        return any(edge.state.secret & twins.bit(buffer) for edge in self._returns)

    def widened(self) -> Flags:
        return tuple(
            flag or (isinstance(p, ir.Buffer) and p.access is Access.INOUT and self._ends_secret(p))
            for p, flag in zip(self._draft.params, self._request.secret, strict=True)
        )

    def finish(self) -> ir.Function:
        flow, draft, labelled = self._flow, self._draft, self._request.declared is not None
        params: list[ir.Value | ir.Buffer] = []
        body: ir.Block = []
        for param, secret in zip(draft.params, self._request.secret, strict=True):
            if isinstance(param, ir.Value):
                params.append(flow.values[param])
            else:
                if param.access is not Access.IN:
                    secret = self._leave(param, secret, labelled)
                params.append(twin := flow.twins.get(param, secret))
                twin.access = param.access
                body.append(ir.Declare(flow.twins.get(param, not secret), at=draft.at))
            if labelled:
                params[-1].kind = param.kind
        flow.errors.finish()
        body += flow.block
        # Such an array would take memory twice, only to be filled or ignored by a public callee.
        wanted = self._specialiser.loaded(body) | {p for p in params if isinstance(p, ir.Buffer)}
        if not flow.early and (early := flow.twins.needlessly_public(body, wanted)):
            return _Instance(self._specialiser, self._request, early).finish()
        flow.twins.finish(body, params)
        _drop_last_return(body)
        params += [guard.condition for guard in flow.guards]
        function = ir.Function(draft.name, params, body, draft.at, draft.claim, cites=draft.cites)
        self._specialiser.effects[function] = flow.effect
        return function

    def _leave(self, param: ir.Buffer, secret: bool, labelled: bool) -> bool:
        """Puts what a parameter holds in one twin at every return, and says which."""
        twins = self._flow.twins
        if self._ends_secret(param) and not secret:
            if not labelled:
                secret = True
            elif self._specialiser.leaf:
                self._disclose(param)
            else:
                cause = self._flow.causes[param]
                what = "public result" if param.access is Access.OUT else "public inout"
                self._flow.errors.add(refusal(what, cause.at, cause))
        for edge in self._returns if secret else ():
            twins.promote(edge.block, edge.state, twins.bit(param), self._draft.at)
        return secret

    def _disclose(self, port: ir.Buffer) -> None:
        """A leaf may return a secret through a public port; the leaf verifier judges that."""
        twins, at = self._flow.twins, self._flow.causes[port].at
        for edge in self._returns:
            if edge.state.secret & twins.bit(port):
                held, shown = new_value(port.type, True), new_value(port.type, False)
                end = len(edge.block) - isinstance(edge.block[-1], ir.Jump)
                edge.block[end:end] = [
                    ir.Load(held, ir.Place(twins.get(port, True)), at=at),
                    ir.Compute(Op.COPY, (shown,), (held,), at=at),
                    ir.Store(ir.Place(twins.get(port, False)), shown, at=at),
                ]


def _drop_last_return(block: ir.Block) -> None:
    if block and isinstance(block[-1], ir.Jump):
        block.pop()
    elif block and isinstance(block[-1], ir.If):
        _drop_last_return(block[-1].then)
        _drop_last_return(block[-1].otherwise)
