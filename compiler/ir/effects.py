"""What a statement does besides defining values. A pass that moves, merges or batches code asks
here, and link 1 of the chain checks that it did."""

from collections.abc import Iterable
from enum import Flag, auto

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import DIVISIONS, Op
from maskc.compiler.ir.types import Status


class Effect(Flag):
    NONE = 0
    REVEALS = auto()
    WRITES = auto()
    """To a buffer, which the caller may see after a call that stopped."""
    CHECKS = auto()
    """May end the export with an index error."""
    FAILS = auto()
    """May end the export with another status."""
    DIVERTS = auto()
    """A jump, or a loop that may never end."""
    DRAWS = auto()
    REFRESHES = auto()
    GUARDED = auto()
    """Reads memory or divides, which is safe only after the checks that come before it."""

    STOPS = CHECKS | FAILS
    SHOWS = REVEALS | WRITES


_OF_OPERATIONS = {
    Op.RANDOM: Effect.DRAWS,
    Op.REVEAL: Effect.REVEALS,
    Op.REFRESH: Effect.REFRESHES,
} | dict.fromkeys(DIVISIONS, Effect.GUARDED)


def effects(*statements: ir.Statement) -> Effect:
    """All that they may do, with their nested blocks and their callees."""
    return _of_block(statements, set())


def may_interleave(body: ir.Block) -> bool:
    """Whether parts of a later iteration may run before the rest of an earlier one, as far as
    effects go: nothing is shown ahead of a statement that could have stopped the call."""
    found = effects(*body)
    return not (found & (Effect.STOPS | Effect.DIVERTS) and found & Effect.SHOWS)


def updated_parameters(function: ir.Function) -> set[ir.Buffer]:
    """What a caller sees after a call that stopped. A store to one is never dead before a stop."""
    return {p for p in function.params if isinstance(p, ir.Buffer) and p.access is Access.INOUT}


def _of_block(block: Iterable[ir.Statement], seen: set[ir.Function]) -> Effect:
    found = Effect.NONE
    for s in walk.statements(block):
        if own := _own(s):
            found |= own
        if isinstance(s, ir.Call) and s.function not in seen:
            seen.add(s.function)
            found |= _of_block(s.function.body, seen) & ~Effect.WRITES
    return found


def _own(s: ir.Statement) -> Effect | None:
    match s:
        case ir.Compute():
            return _OF_OPERATIONS.get(s.op)
        case ir.Load():
            return Effect.GUARDED
        case ir.Store():
            return Effect.WRITES
        case ir.Apply():
            opens = any(a.secret for a in s.args) and not all(r.secret for r in s.results)
            return Effect.DRAWS | Effect.REVEALS if opens else Effect.DRAWS
        case ir.Check():
            return Effect.CHECKS if s.status is Status.INDEX else Effect.FAILS
        case ir.Call():
            writes = any(access is not Access.IN for _, access in walk.accesses(s))
            return Effect.WRITES if writes else None
        case ir.Jump() | ir.Loop():
            return Effect.DIVERTS
        case ir.RefreshArray():
            return Effect.DRAWS | Effect.REFRESHES | Effect.WRITES
        case ir.Reserve() | ir.Draw():
            return Effect.DRAWS
        case ir.Declare() | ir.For() | ir.If() | ir.Group():
            return None
    return ~Effect.NONE
