"""Refuses a check against faults that simplifying has removed.

Such a check computes a secret twice, or computes it and undoes it, and reveals whether the values
agree. The optimiser sees that they do, and drops the `reveal` and the `fail`. To tell that from a
`fail` that ranges or constants rule out, the program is simplified again with the operands of each
comparison and difference hidden from each other.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import Status
from maskc.compiler.passes.analysis import costs
from maskc.compiler.passes.optimise.simplify import simplify
from maskc.compiler.passes.rewriting import growth
from maskc.compiler.passes.rewriting.copies import Copies
from maskc.compiler.passes.rewriting.flatten import flatten

_CANCELLING = frozenset({Op.XOR, Op.SUB, Op.EQ, Op.LTU, Op.LTS})
"""What gives a constant on two equal operands."""


def refuse_merged_checks(plain: ir.Program, simplified: ir.Program) -> None:
    reveals = _runs(plain, _is_reveal)
    if not reveals or not _runs(plain, _is_failure):
        return
    # Unmasked code has no `reveal` left to count, and a call may hide what a check compares.
    if plain.order == 0 or _runs(simplified, _passes_a_secret_twice):
        simplified = _simplified(plain, lambda function: function)
    if not reveals - _runs(simplified, _is_reveal):
        return
    unmerged = _simplified(plain, _with_hidden_operands)
    lost = _runs(unmerged, _is_reveal) - _runs(simplified, _is_reveal)
    for at in _runs(unmerged, _is_failure) - _runs(simplified, _is_failure) if lost else ():
        raise InputError(
            "this check would vanish: it compares secret computations that the compiler merges",
            at,
            "to compute a value twice against faults, write the second as `apart(...)`",
            tuple((place, "this would become a constant") for place in lost),
        )


def _is_reveal(s: ir.Statement) -> bool:
    return isinstance(s, ir.Compute) and s.op is Op.REVEAL


def _is_failure(s: ir.Statement) -> bool:
    return isinstance(s, ir.Check) and s.status is not Status.INDEX


def _passes_a_secret_twice(s: ir.Statement) -> bool:
    if not isinstance(s, ir.Call):
        return False
    secrets = [arg for arg in s.args if isinstance(arg, ir.Value) and arg.secret]
    return len(set(secrets)) < len(secrets) and _InlineReveals().inlines(s.function)


class _InlineReveals(growth.Everything):
    def inlines(self, callee: ir.Function) -> bool:
        return super().inlines(callee) and any(map(_is_reveal, walk.statements(callee.body)))

    def unrolls(self, loop: ir.For, trips: int, one_share: bool) -> bool:
        return False


def _runs(program: ir.Program, wanted: Callable[[ir.Statement], bool]) -> Counter[Location]:
    """How often such statements are expected to run, which inlining and unrolling keep."""
    calls, runs = Counter(export.function for export in program.exports), Counter[Location]()
    for function in reversed(walk.functions(program)):
        for s, times in costs.repeats(function.body, calls[function]):
            if isinstance(s, ir.Call):
                calls[s.function] += times
            if wanted(s):
                runs[s.at] += times
    return runs


def _simplified(plain: ir.Program, change: Callable[[ir.Function], ir.Function]) -> ir.Program:
    # The frontend's functions are changed before they are copied, since copying merges too.
    changed: dict[ir.Function, ir.Function] = {}
    for function in walk.functions(plain):
        changed[function] = change(replace(function, body=_cloned(function.body, changed)))
    copies = Copies()
    exports = [replace(e, function=copies.of(changed[e.function], False)) for e in plain.exports]
    program = replace(plain, exports=exports)
    simplify(program)
    for function in walk.functions(program):
        flatten(function, _InlineReveals())
    return program


def _cloned(block: ir.Block, callees: dict[ir.Function, ir.Function]) -> ir.Block:
    def clone(s: ir.Statement) -> ir.Statement:
        match s:
            case ir.Call():
                return replace(s, function=callees[s.function])
            case ir.If():
                then, otherwise = _cloned(s.then, callees), _cloned(s.otherwise, callees)
                return replace(s, then=then, otherwise=otherwise)
            case ir.For() | ir.Loop():
                return replace(s, body=_cloned(s.body, callees))
        return s

    return [clone(s) for s in block]


def _with_hidden_operands(function: ir.Function) -> ir.Function:
    for block in walk.blocks(function.body):
        block[:] = [new for s in block for new in _hidden(s)]
    return function


def _hidden(s: ir.Statement) -> ir.Block:
    if not (isinstance(s, ir.Compute) and s.op in _CANCELLING and all(a.secret for a in s.args)):
        return [s]
    fresh = replace(s.args[1])
    return [ir.Compute(Op.REFRESH, (fresh,), s.args[1:]), replace(s, args=(s.args[0], fresh))]
