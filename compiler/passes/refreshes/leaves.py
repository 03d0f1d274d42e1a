"""Turns `reveal` and `refresh` into leaves, and makes every weaker leaf as good as an SNI one."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Claim
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.refreshes import reasons
from maskc.compiler.passes.rewriting.emitter import index


def place_leaves(program: ir.Program, library: Library) -> None:
    for function in masked_functions(program):
        for block in walk.blocks(function.body):
            block[:] = [new for s in block for new in _with_leaves(s, library)]


def applied(
    gadget: ir.Gadget, result: ir.Value, args: tuple[ir.Value, ...], at: Location, reason: str = ""
) -> ir.Apply:
    at = replace(at, gadget=at.gadget or gadget.name)
    return ir.Apply(gadget, (result,), args, reason, at=at)


def refresh_of(
    wire: ir.Value, library: Library, at: Location, reason: str, result: ir.Value | None = None
) -> ir.Apply:
    result = result or ir.Value(wire.type, wire.kind, wire.name, library.shares)
    return applied(library.refresh(result.kind, wire.type), result, (wire,), at, reason)


def refresh_of_array(
    function: ir.Function, target: ir.Buffer, source: ir.Buffer, library: Library, reason: str
) -> ir.RefreshArray:
    """`source` is a parameter of `function`."""
    params = function.params
    length = params[params.index(source) + 1] if source.length is None else index(source.length)
    assert isinstance(length, ir.Value)
    gadget = library.refresh(source.kind, source.type)
    at = replace(function.at, gadget=gadget.name)
    return ir.RefreshArray(gadget, target, source, length, reason, at=at)


def _with_leaves(s: ir.Statement, library: Library) -> ir.Block:
    match s:
        case ir.Compute(op=Op.REFRESH):
            return [refresh_of(s.args[0], library, s.at, "", s.result)]
        case ir.Compute(op=Op.REVEAL, args=(wire,)):
            gadget = library.reveal(wire.kind, wire.type)
            if wire.shares == library.shares:
                return [applied(gadget, s.result, s.args, s.at)]
            whole = replace(wire, shares=library.shares)
            copy = ir.Compute(Op.COPY, (whole,), s.args, at=s.at)
            return [copy, applied(gadget, s.result, (whole,), s.at)]
        case ir.Call() if (origin := s.function.origin) and origin.plain is None:
            return _after_refreshes(s, library)
        case ir.Apply():
            before = _after_refreshes(s, library) if s.gadget.origin.plain is None else [s]
            return before + _refreshed_outputs(s, library)
    return [s]


def _after_refreshes(s: ir.Call | ir.Apply, library: Library) -> ir.Block:
    refreshes = {
        position: refresh_of(arg, library, s.at, reasons.INEXACT)
        for position, arg in enumerate(s.args)
        if isinstance(arg, ir.Value) and arg.secret
    }
    s.args = tuple(refreshes[i].results[0] if i in refreshes else a for i, a in enumerate(s.args))
    return [*refreshes.values(), s]


def _refreshed_outputs(s: ir.Apply, library: Library) -> ir.Block:
    """An NI leaf passes demands on, and an SNI leaf adds up the demands on its outputs."""
    wires = [result for result in s.results if result.secret]
    if s.gadget.claim not in (Claim.NI, Claim.SNI):
        return []
    exposed = wires if s.gadget.claim is Claim.NI else wires[1:]
    raw = {wire: replace(wire, isolated=library.options.hardened) for wire in exposed}
    s.results = tuple(raw.get(result, result) for result in s.results)
    reason = reasons.weak_outputs(s.gadget)
    return [refresh_of(raw[wire], library, s.at, reason, wire) for wire in exposed]
