"""Takes a private copy of the program, and gives each claim one way in and one way out."""

from collections.abc import Hashable
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.passes.analysis import costs, tuning
from maskc.compiler.passes.rewriting.copies import Copies, with_one_exit


def prepare(plain: ir.Program) -> ir.Program:
    copies = Copies(unmasked=plain.order == 0)
    exports = []
    entries = {export.function for export in plain.exports}
    called = {_identity(f): f for f in walk.functions(plain) if f not in entries and not f.claim}
    for export in plain.exports:
        own = replace(export.function, claim=None)
        twin = called.get(_identity(own))
        if twin and costs.weight(own.body, one_share=False) > tuning.SHARED_ENTRY_WEIGHT:
            args = (ir.Place(p) if isinstance(p, ir.Buffer) else p for p in own.params)
            own.body = [ir.Call(twin, tuple(args), at=own.at)]
        body = copies.of(own, sharewise=False)
        entry = with_one_exit(body, _may_alias(export))
        entry.claim = export.claim
        exports.append(replace(export, function=entry, pools={}))
    return replace(plain, exports=exports)


def _identity(function: ir.Function) -> Hashable:
    """Equal for an export and the same function as other code calls it."""
    return function.at, *(
        (param.type, param.secret, param.length if isinstance(param, ir.Buffer) else ())
        for param in function.params
    )


def _may_alias(export: ir.Export) -> set[int]:
    """The positions of the results that the caller may put on top of a parameter."""
    params = export.function.params
    return {params.index(result) for results, _ in export.overlaps() for result in results}
