"""Rewrites a draft's call: chooses the callee for its arguments' secrecy, and suits them to it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

from maskc.compiler.frontend.diagnostics import noted
from maskc.compiler.frontend.secrecy import twins
from maskc.compiler.frontend.secrecy.flow import Flow
from maskc.compiler.frontend.secrecy.refusals import Cause, explained, refusal
from maskc.compiler.frontend.secrecy.rewrite import Rewriter
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.source import InputError, Location

Flags = tuple[bool, ...]
"""Whether each parameter of a draft is secret on entry; for a result, whether it has to be."""


class Callees(Protocol):
    """What a call needs of the Specialiser."""

    effects: dict[ir.Function, tuple[str, Location] | None]

    def function(
        self, draft: ir.Function, secret: Flags, guarded: tuple[int, ...]
    ) -> ir.Function: ...

    def entry(self, draft: ir.Function, declared: dict[str, Location]) -> ir.Function: ...


def call(callees: Callees, rewriter: Rewriter, s: ir.Call) -> None:
    flow = rewriter.flow
    for i, param, arg in _written(s.function, s):
        if param.length is not None and flow.guards_of(arg.buffer):
            _through_temporary(rewriter, s, i, secret=False)
            return
    callee = _callee(callees, flow, s)
    if effect := callees.effects.get(callee):
        try:
            flow.observe(*effect)
        except InputError as error:
            raise noted(error, s.at, "it is reached through this call") from None
    for i, param, arg in _buffers(callee, s):
        if not _is_replaced(param, arg) and param.secret != flow.is_secret(arg.buffer):
            if param.length is None:
                raise refusal("any length", s.at, None)
            _through_temporary(rewriter, s, i, param.secret)
            return
    _emit(flow, s, callee)


def _buffers(callee: ir.Function, s: ir.Call) -> Iterator[tuple[int, ir.Buffer, ir.Place]]:
    for i, (param, arg) in enumerate(zip(callee.params, s.args, strict=False)):
        if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
            yield i, param, arg


def _written(callee: ir.Function, s: ir.Call) -> list[tuple[int, ir.Buffer, ir.Place]]:
    return [found for found in _buffers(callee, s) if found[1].access is not Access.IN]


def _is_replaced(param: ir.Buffer, arg: ir.Place) -> bool:
    return param.access is Access.OUT and param.length == arg.buffer.length


def _secrets(flow: Flow, s: ir.Call) -> dict[int, ir.Value | ir.Buffer]:
    """The arguments that bring a secret in, by position."""
    found: dict[int, ir.Value | ir.Buffer] = {
        i: arg.buffer
        for i, param, arg in _buffers(s.function, s)
        if param.access is not Access.OUT and flow.is_secret(arg.buffer)
    }
    values = ((i, flow.get(arg)) for i, arg in enumerate(s.args) if isinstance(arg, ir.Value))
    return dict(sorted((found | {i: value for i, value in values if value.secret}).items()))


def _cause(flow: Flow, s: ir.Call) -> Cause | None:
    return next((flow.causes[x] for x in _secrets(flow, s).values() if x in flow.causes), None)


def _callee(callees: Callees, flow: Flow, s: ir.Call) -> ir.Function:
    """Also makes secret what the callee will put secrets in, which may be another argument."""
    while True:
        before, callee = flow.state.secret, _specialised(callees, flow, s)
        for _, param, arg in _written(callee, s):
            if param.secret and not _is_replaced(param, arg):
                flow.write(arg.buffer, s.at, True, _cause(flow, s))
        if flow.state.secret == before:
            return callee


def _specialised(callees: Callees, flow: Flow, s: ir.Call) -> ir.Function:
    draft, secrets = s.function, _secrets(flow, s)
    flags: Flags = tuple(i in secrets for i in range(len(s.args)))
    guarded = tuple(i for i, _, arg in _written(draft, s) if flow.guards_of(arg.buffer))
    try:
        if not draft.sharewise or (not secrets and _is_plain_on_public(draft)):
            callee = callees.function(draft, flags, guarded)
            early = {
                i for i, p, arg in _written(callee, s) if arg.buffer in flow.early and not p.secret
            }
            flags = tuple(flag or i in early for i, flag in enumerate(flags))
            return callees.function(draft, flags, guarded)
        callee = callees.entry(draft, {})
    except InputError as error:
        if not secrets:
            raise
        names = ", ".join(f"`{draft.params[i].name}`" for i in secrets)
        cause = Cause(s.at, f"this call passes a secret for {names}", _cause(flow, s))
        raise explained(error, cause) from None
    if guarded:
        raise refusal("any length", s.at, flow.guards[-1].cause)
    if not all(callee.params[i].secret for i in secrets):
        raise refusal("public port", s.at, _cause(flow, s))
    return callee


def _is_plain_on_public(gadget: ir.Function) -> bool:
    """An exact share-wise gadget, given no secret for its secret inputs, is just a function."""
    inputs = (p for p in gadget.params if isinstance(p, ir.Value) or p.access is not Access.OUT)
    return bool(gadget.origin and gadget.origin.plain) and any(param.secret for param in inputs)


def _through_temporary(rewriter: Rewriter, s: ir.Call, i: int, secret: bool) -> None:
    """Makes the call on a copy of one argument, and stores that back."""
    param, arg = s.function.params[i], s.args[i]
    assert isinstance(param, ir.Buffer) and isinstance(arg, ir.Place)
    length = param.length or 0
    held = ir.Place(ir.Buffer(arg.buffer.name, param.type, max(length, 1)))
    rewriter.flow.declare(held.buffer, s.at)
    if param.access is not Access.OUT:
        rewriter.run(twins.copy(held, arg, length, s.at))
    if secret:
        rewriter.flow.write(held.buffer, s.at, True, None)
    rewriter.run([replace(s, args=(*s.args[:i], held, *s.args[i + 1 :]))])
    if param.access is not Access.IN:
        rewriter.run(twins.copy(arg, held, length, s.at))


def _emit(flow: Flow, s: ir.Call, callee: ir.Function) -> None:
    cause, guards = _cause(flow, s), []
    for _, param, arg in _written(callee, s):
        guards.append(flow.guard(arg.buffer, s.at))
        flow.write(arg.buffer, s.at, param.secret, cause, _is_replaced(param, arg))
    args = [
        flow.get(arg) if isinstance(arg, ir.Value) else flow.physical(flow.place(arg, s.at))
        for arg in s.args
    ]
    flow.block.append(ir.Call(callee, (*args, *filter(None, guards)), at=s.at))
