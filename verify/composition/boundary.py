"""Two rules about an export's arguments, which the claims of the calculus do not imply.

Stored shares are the same in many calls, so an attacker who varies another argument learns them
from anything that combines the two. Only a refresh may read them. Against transitions its labels
keep other secrets away, and public data is kept away by running it in a sealed function.

A secret that an export writes leaves in a fresh sharing, even if it comes from public data.
Only under NI and PINI, which pass masks on, may a scalar keep those of a term of its sum.
"""

from collections import defaultdict

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Claim
from maskc.verify.composition import nodes
from maskc.verify.composition.demand import Rejection

_SUMS = (Op.XOR, Op.ADD, Op.SUB)


def require_masked_stored_shares(export: ir.Export, shares: int, hardened: bool) -> None:
    function = export.function
    several = sum(argument.access is not Access.OUT for argument in export.arguments) > 1
    for argument, param in export.stored():
        sealed = hardened and walk.has_public_data(export, argument)
        rule = _Rule(shares, hardened and several, sealed)
        if param.access is Access.IN:
            rule.only_refreshed(function, param)
            continue
        first = next((s for s in function.body if param in _buffers(s)), None)
        if first is None or _refreshed(first) != (param, param):
            message = f"`{param.name}` is not refreshed in place before its first use"
            raise Rejection(message, (first or function).at)
        rule.keeps_apart(first, param)


def require_fresh_results(export: ir.Export, shares: int) -> None:
    body = export.function.body
    for s in walk.statements(body):
        if isinstance(s, ir.Jump) and s.exit is ir.Exit.RETURN:
            raise Rejection("this exit passes by the refreshes of the results", s.at)
    last = {buffer: s for s in body for buffer in walk.written([s])}
    fresh = {result for s in body if _gives_fresh_shares(s, shares) for result in walk.defined(s)}
    masked = _masked_sums(export, shares) if export.claim in (Claim.NI, Claim.PINI) else set()
    for param in export.function.params:
        if not isinstance(param, ir.Buffer) or not param.secret or param.access is Access.IN:
            continue
        write = last.get(param)
        if isinstance(write, ir.Store) and param.length == 1 and write.value in fresh:
            fresh.remove(write.value)
        elif isinstance(write, ir.Store) and param.length == 1 and write.value in masked:
            continue
        elif write is None or _refreshed(write)[0] is not param:
            at = (write or export.function).at
            raise Rejection(f"`{param.name}` does not end in a fresh sharing", at)


def _masked_sums(export: ir.Export, shares: int) -> set[ir.Value]:
    """The sums that have a word of a secret input, or a leaf's output, as a term."""
    buffers = (p for p in export.function.params if isinstance(p, ir.Buffer) and p.secret)
    inputs = {buffer for buffer in buffers if buffer.access is Access.IN}
    masked: set[ir.Value] = set()
    for s in export.function.body:
        if isinstance(s, ir.Load) and s.place.buffer in inputs:
            masked.add(s.result)
        elif isinstance(s, ir.Apply):
            masked.update(s.results if any(len(a.shares) == shares for a in s.args) else ())
        elif isinstance(s, ir.Compute) and s.op in _SUMS and not masked.isdisjoint(s.args):
            masked.update(s.results)
    return masked


class _Rule:
    def __init__(self, shares: int, isolated: bool, sealed: bool) -> None:
        self._shares, self._isolated, self._sealed = shares, isolated, sealed

    def keeps_apart(self, refresh: ir.Statement, stored: ir.Buffer) -> None:
        """The form of a sealed function, an isolated refresh alone, is checked with the graph."""
        if isinstance(refresh, ir.RefreshArray) and (
            self._sealed or self._isolated > refresh.isolated
        ):
            message = f"a stored share of `{stored.name}` may follow another argument's data"
            raise Rejection(message, refresh.at)

    def only_refreshed(self, function: ir.Function, stored: ir.Buffer) -> None:
        users = defaultdict(list)
        for s in walk.statements(function.body):
            for value in walk.used(s):
                users[value].append(s)
        for s in walk.statements(function.body):
            if all(buffer is not stored for buffer, _ in walk.accesses(s)):
                continue
            if _refreshed(s)[1] is stored:
                self.keeps_apart(s, stored)
            elif isinstance(s, ir.Call) and not s.function.sharewise:
                for param, arg in zip(s.function.params, s.args, strict=True):
                    if isinstance(arg, ir.Place) and arg.buffer is stored:
                        assert isinstance(param, ir.Buffer)
                        self.only_refreshed(s.function, param)
            elif not (isinstance(s, ir.Load) and all(map(self._masks, users[s.result]))):
                message = f"a stored share of `{stored.name}` is used before a fresh mask"
                raise Rejection(message, s.at)

    def _masks(self, s: ir.Statement) -> bool:
        alone = isinstance(s, ir.Apply) and len(s.args) == 1 and nodes.is_refresh(s.gadget)
        return alone and _gives_fresh_shares(s, self._shares) and not self._isolated


def _buffers(s: ir.Statement) -> set[ir.Buffer]:
    return walk.read([s]) | walk.written([s])


def _refreshed(s: ir.Statement) -> tuple[ir.Buffer | None, ir.Buffer | None]:
    """The target and the source, if all that `s` does is to fill the one from the other."""
    if isinstance(s, ir.RefreshArray):
        return s.target, s.source
    if isinstance(s, ir.Call) and s.function.sealed:
        return nodes.sealed_buffers(s)
    return None, None


def _gives_fresh_shares(s: ir.Statement, shares: int) -> bool:
    """Any t shares of an SNI gadget's output are independent of the shares of its inputs."""
    stops = isinstance(s, ir.Apply) and s.gadget.claim in (Claim.SNI, Claim.MIMO_SNI)
    return stops and isinstance(s, ir.Apply) and len(nodes.span(s)) == shares
