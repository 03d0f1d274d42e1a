"""Compares each function that computes a table with the spec's table, on every index.

The function is run as it stands in the gadget graph. It takes the entry, then the index, either as
one word each or as planes: bit l of word `j * blocks + b` is bit j in lane `32 * b + l`.
"""

from collections.abc import Iterator
from functools import cache

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.interpreter import Interpreter
from maskc.compiler.ir.ops import BITWISE, Op, evaluator
from maskc.compiler.ir.tables import TableFunction
from maskc.verify.proof.findings import Finding, Status, Topic

_Lookups = dict[tuple[ir.Value, int], ir.Compute]


def check_tables(plain: ir.Program, graph: ir.Program) -> Iterator[Finding]:
    lookups: _Lookups = {
        (s.args[1], s.result.type.width): s
        for function in walk.functions(plain)
        for s in walk.statements(function.body)
        if isinstance(s, ir.Compute) and s.op is Op.LOOKUP
    }
    fault = cache(lambda function: _fault(function, lookups))
    for export in graph.exports:
        for function in walk.reachable([export.function]):
            if isinstance(function, TableFunction):
                status = Status.REFUTED if fault(function) else Status.CHECKED
                basis = fault(function) or f"all {len(function.indices):,} indices"
                claim = f"{function.name} is the table"
                yield Finding(Topic.TABLE, export.name, claim, status, basis, function.at)


def _fault(function: TableFunction, lookups: _Lookups) -> str:
    packed, indices, (entry, index) = function.table, function.indices, function.params
    assert isinstance(entry, ir.Buffer) and isinstance(index, ir.Buffer)
    bits, sliced = len(indices).bit_length() - 1, index.length != 1
    blocks = (index.length or 0) // bits if sliced else 1
    width = (entry.length or 0) // blocks if sliced else entry.type.width
    lookup = lookups.get((packed, width))
    if lookup is None or len(indices) != 1 << (bits if sliced else index.type.width):
        return "the spec has no such table"
    if not all(_is_plain(s, entry, sliced) for s in function.body):
        return "it is not a circuit on independent lanes"
    meaning = evaluator(Op.LOOKUP, lookup.result.type, lookup.args[0].type, 2)
    interpreter = Interpreter()
    for x, position in enumerate(indices):
        wanted = meaning(position, packed.bits)
        given, expected = [x], [wanted]
        if sliced:  # Each lane depends on itself alone, so all can take the same index.
            given, expected = _planes(x, bits, blocks), _planes(wanted, width, blocks)
        got = [-1] * len(expected)
        interpreter.run(function, [got, given])
        if got != expected:
            return f"it differs at index {position}"
    return ""


def _is_plain(s: ir.Statement, entry: ir.Buffer, sliced: bool) -> bool:
    """Whether the result can depend on nothing but the index, and on planes lane by lane."""
    if isinstance(s, ir.Compute):
        return s.op in (*BITWISE, Op.COPY) if sliced else s.op not in (Op.RANDOM, Op.SHARE)
    if isinstance(s, ir.Apply):
        plain = s.gadget.origin.plain
        return plain is not None and all(_is_plain(t, entry, sliced) for t in plain.body)
    return isinstance(s, ir.Store) or (isinstance(s, ir.Load) and s.place.buffer is not entry)


def _planes(number: int, width: int, blocks: int) -> list[int]:
    return [0xFFFFFFFF * (number >> j & 1) for j in range(width) for _ in range(blocks)]
