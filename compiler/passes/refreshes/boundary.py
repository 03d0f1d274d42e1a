"""The refreshes of whole arguments, on the way into and out of a function with a claim.

Those of an export's inputs are in `stored`.
"""

from collections import Counter
from dataclasses import replace
from math import inf

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Claim
from maskc.compiler.options import Strategy
from maskc.compiler.passes.analysis.wires import is_product
from maskc.compiler.passes.library import Library
from maskc.compiler.passes.refreshes import reasons
from maskc.compiler.passes.refreshes.leaves import refresh_of, refresh_of_array
from maskc.compiler.passes.refreshes.regions import Region, Rules
from maskc.compiler.passes.refreshes.search import Greedy
from maskc.compiler.passes.rewriting.rewriter import Rewriter

_SUMS = (Op.XOR, Op.ADD, Op.SUB)
_FINAL = (Claim.SNI, Claim.MIMO_SNI, Claim.PROBING)
"""Leaves whose output needs no refresh to be a result. No refresh makes the last kind compose."""


class Boundary:
    """All fields of an argument are one sharing. Outside an export, each parameter is one."""

    def __init__(self, function: ir.Function, export: ir.Export | None, library: Library) -> None:
        self._function, self._exported, self._library = function, export is not None, library
        self._claim = function.claim or Claim.PINI
        groups = [p for _, p in export.parameters()] if export else [[p] for p in function.params]
        if export and (joint := export.joint_inputs(self._claim)):
            named = [(argument.name, params) for argument, params in export.parameters()]
            groups = [params for name, params in named if name not in joint]
            groups.append([param for name, params in named if name in joint for param in params])
        arguments = [[param for param in group if param.secret] for group in groups]
        self._arguments = [argument for argument in arguments if argument]

    def rules(self) -> Rules:
        body = self._function.body
        writes = Counter(
            b for s in walk.statements(body) for b, a in walk.accesses(s) if a is not Access.IN
        )
        numbers = {p: number for number, argument in enumerate(self._arguments) for p in argument}
        read = walk.read(body)
        results: dict[ir.Statement, int] = {
            s: numbers[buffer]
            for s in body
            if isinstance(s, ir.Store)
            and (buffer := s.place.buffer) in numbers
            and (_access(buffer), buffer.length, writes[buffer]) == (Access.OUT, 1, 1)
            and buffer not in read
        }
        inputs = {p: number for p, number in numbers.items() if _access(p) is not Access.OUT}
        also_pini = not self._exported or self._claim is Claim.PINI
        return Rules(inputs, results, self._claim, also_pini)

    def refresh_inputs(self) -> None:
        """MIMO-SNI: all inputs but one are refreshed before they meet. The largest is spared."""
        if self._exported:
            return
        body = self._function.body
        touched = walk.read(body) | {v for s in walk.statements(body) for v in walk.used(s)}
        inputs = [
            argument
            for argument in self._arguments
            if _access(argument[0]) is Access.INOUT
            or (_access(argument[0]) is Access.IN and not touched.isdisjoint(argument))
        ]
        if self._claim is not Claim.MIMO_SNI or len(inputs) < 2 or self._search_can(inputs):
            return
        if sum(_cost_of_refreshing(argument) == inf for argument in inputs) > 1:
            raise InputError(
                "`mimo_sni` has to refresh a copy of a secret array that has no fixed length",
                self._function.at,
                "drop the claim of this function, or give the array a fixed length",
            )
        spared = max(inputs, key=_cost_of_refreshing)
        rewriter = Rewriter(self._library.shares)
        rewriter.out.at = self._function.at
        for param in (param for argument in inputs if argument is not spared for param in argument):
            self._refresh_input(param, rewriter)
        rewriter.rewrite(self._function)

    def _search_can(self, inputs: list[list[ir.Parameter]]) -> bool:
        """Whether the refresh search can do better, with scalars and a single straight line."""
        options, body = self._library.options, self._function.body
        scalars = all(
            isinstance(p, ir.Value) or p.length == 1 for argument in inputs for p in argument
        )
        straight = all(isinstance(s, ir.Compute | ir.Load | ir.Store | ir.Apply) for s in body)
        whole = all(
            v.shares == self._library.shares for s in body for v in walk.defined(s) if v.secret
        )
        search = options.strategy is Strategy.SNI and not options.hardened
        untouched = all(_access(argument[0]) is Access.IN for argument in inputs)
        return search and scalars and straight and whole and untouched

    def _refresh_input(self, param: ir.Parameter, rewriter: Rewriter) -> None:
        out, library = rewriter.out, self._library
        if isinstance(param, ir.Value):
            refresh = refresh_of(param, library, out.at, reasons.TWO_INPUTS)
            rewriter.values[param] = refresh.results[0]
            out.block.append(refresh)
            return
        target = param
        if param.access is Access.IN:
            target = out.declare(replace(param, access=Access.INOUT))
            rewriter.places[param] = ir.Place(target)
        out.block.append(
            refresh_of_array(self._function, target, param, library, reasons.TWO_INPUTS)
        )

    def freshen_results(self) -> set[ir.Statement]:
        """Gives each secret that an export writes a fresh sharing at its end.

        Returns the products that give a scalar result. As SNI leaves they do that themselves.
        """
        body, library = self._function.body, self._library
        last = {buffer: s for s in body for buffer in walk.written([s])}
        makers = {value: s for s in body for value in walk.defined(s)}
        inherited = self._masked_sums() if self._claim in (Claim.NI, Claim.PINI) else set()
        products: set[ir.Statement] = set()
        for param in (p for argument in self._arguments for p in argument if self._exported):
            if not isinstance(param, ir.Buffer) or param.access is Access.IN:
                continue
            write = last.get(param)
            if isinstance(write, ir.Store) and param.length == 1:
                if write.value in inherited:
                    continue
                maker = makers.pop(write.value, None)
                whole = write.value.shares == library.shares
                if maker and whole and is_product(maker):
                    products.add(maker)
                elif not (whole and isinstance(maker, ir.Apply) and maker.gadget.claim in _FINAL):
                    result = ir.Value(param.type, param.kind, param.name, library.shares)
                    reason = reasons.FRESH_RESULT
                    refresh = refresh_of(write.value, library, write.at, reason, result)
                    body.insert(body.index(write), refresh)
                    write.value = result
            elif not _is_refresh(write):
                body.append(
                    refresh_of_array(self._function, param, param, library, reasons.FRESH_RESULT)
                )
        return products

    def _masked_sums(self) -> set[ir.Value]:
        """These have the masks of an input or of a leaf, which is all that NI and PINI ask."""
        inputs = {p for argument in self._arguments for p in argument if _access(p) is Access.IN}
        sums: set[ir.Value] = set()
        for s in self._function.body:
            if isinstance(s, ir.Load) and s.place.buffer in inputs:
                sums.add(s.result)
            elif isinstance(s, ir.Apply) or is_product(s):
                whole = any(arg.shares == self._library.shares for arg in walk.used(s))
                sums.update(walk.defined(s) if whole else ())
            elif isinstance(s, ir.Compute) and s.op in _SUMS and not sums.isdisjoint(s.args):
                sums.update(s.results)
        return sums

    def refresh_outputs(self, region: Region, walked: Greedy) -> None:
        """For a function that is not an export: only where its claim needs it."""
        scalars = walk.written(region.rules.results)  # The search has dealt with these.
        for argument in self._arguments:
            claimed = 0
            for param in argument:
                if not isinstance(param, ir.Buffer) or param.access is Access.IN:
                    continue
                if param in scalars:
                    continue
                wire = region.current.get(param)
                reach = walked.inputs if wire is None else walked.reach[wire]
                if walked.exposes(reach):
                    reason = reasons.exposed_result(self._claim)
                    refresh = refresh_of_array(self._function, param, param, self._library, reason)
                    self._function.body.append(refresh)
                else:
                    claimed |= reach
            walked.claimed |= claimed


def _is_refresh(s: ir.Statement | None) -> bool:
    return isinstance(s, ir.RefreshArray) or (isinstance(s, ir.Call) and s.function.sealed)


def _access(param: ir.Parameter) -> Access:
    return param.access if isinstance(param, ir.Buffer) else Access.IN


def _cost_of_refreshing(argument: list[ir.Parameter]) -> float:
    lengths = [1 if isinstance(param, ir.Value) else param.length for param in argument]
    if None in lengths and _access(argument[0]) is Access.IN:
        return inf
    return sum((length or 1) * p.type.width for length, p in zip(lengths, argument, strict=True))
