"""Joins linear steps that hand an array from one to the next, so that it is never stored."""

from collections import Counter
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import SHIFTS, Op
from maskc.compiler.passes.rewriting import growth
from maskc.compiler.passes.rewriting.flatten import flatten


def fuse_steps(function: ir.Function, calls: Counter[ir.Function]) -> None:
    """`calls` says how often each function is called. Only those with one caller are joined, so
    no code is repeated."""
    uses = Counter(b for s in walk.statements(function.body) for b, _ in walk.accesses(s))
    for block in walk.blocks(function.body):
        kept: ir.Block = []
        for s in block:
            first = next((t for t in reversed(kept) if not isinstance(t, ir.Declare)), None)
            if isinstance(s, ir.Call) and isinstance(first, ir.Call):
                local = [
                    t.buffer for t in kept if isinstance(t, ir.Declare) and uses[t.buffer] == 2
                ]
                alone = calls[first.function] == calls[s.function] == 1
                if alone and (joined := _joined(first, s, local)):
                    kept.remove(first)
                    calls[joined.function], s = 1, joined
            kept.append(s)
        block[:] = kept


def _joined(first: ir.Call, second: ir.Call, local: list[ir.Buffer]) -> ir.Call | None:
    if not _is_step(first.function) or not _is_step(second.function):
        return None
    before, after = (list(walk.accesses(call)) for call in (first, second))
    common = {buffer for buffer, _ in before} & {buffer for buffer, _ in after}
    between = next(
        (b for b in local if (b, Access.OUT) in before and (b, Access.IN) in after), None
    )
    if between is None or common != {between}:
        return None
    outer: dict[ir.Parameter, ir.Value | ir.Place] = {}
    body: ir.Block = [ir.Declare(inner := replace(between), at=first.at)]
    for call in (first, second):
        args: list[ir.Value | ir.Place] = []
        for param, arg in zip(call.function.params, call.args, strict=True):
            if isinstance(arg, ir.Place) and arg.buffer is between:
                if arg.index is not None:
                    return None
                args.append(replace(arg, buffer=inner))
            else:
                outer[own := replace(param)] = arg
                args.append(ir.Place(own) if isinstance(own, ir.Buffer) else own)
        body.append(ir.Call(call.function, tuple(args), at=call.at))
    name = f"{first.function.name.removesuffix('_masked')}_{second.function.name}"
    joined = replace(first.function, name=name, params=list(outer), body=body)
    flatten(joined, growth.Everything())
    return ir.Call(joined, tuple(outer.values()), at=second.at)


def _is_step(function: ir.Function) -> bool:
    plain = not (function.claim or function.origin or function.sealed or function.sharewise)
    return plain and all(map(_moves_bits, function.body))


def _moves_bits(s: ir.Statement) -> bool:
    if isinstance(s, ir.Compute):
        shifts = s.op in SHIFTS and isinstance(s.args[1], ir.Const)
        return shifts or s.op in (Op.XOR, Op.NOT, Op.RESIZE)
    return isinstance(s, ir.Declare) or (isinstance(s, ir.Load | ir.Store) and not s.place.index)
