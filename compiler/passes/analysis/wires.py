"""Questions about the wires of a gadget graph."""

from collections.abc import Iterable

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import SHIFTS, Op
from maskc.compiler.ir.types import Kind

_ALWAYS_SHAREWISE = frozenset(
    {Op.COPY, Op.XOR, Op.NOT, Op.RESIZE, Op.EXTEND, Op.SHARE, Op.RELABEL, Op.RANDOM}
)


def masked_functions(program: ir.Program) -> list[ir.Function]:
    """Callees first, without share-wise gadgets and what only they call."""
    return [function for function in walk.functions(program) if not function.sharewise]


def hull(values: Iterable[ir.Value]) -> range:
    """The smallest range of share indices that covers these wires."""
    ranges = [value.shares for value in values if value.shares]
    if len(ranges) < 2:
        return ranges[0] if ranges else range(0)
    return range(min(r.start for r in ranges), max(r.stop for r in ranges))


def is_local(args: Iterable[ir.Value]) -> bool:
    """On a single share index any operation is share-wise."""
    return len(hull(args)) <= 1


def is_product(s: ir.Statement) -> bool:
    return (
        isinstance(s, ir.Compute)
        and s.op in (Op.AND, Op.MUL)
        and all(arg.secret for arg in s.args)
        and not is_local(s.args)
    )


def is_sharewise(s: ir.Compute) -> bool:
    """Whether share i of the result can come from share i of the operands.

    Before sharings are chosen, this says whether some sharing allows it.
    """
    secrets = [arg for arg in s.args if arg.secret]
    if s.op in (Op.REVEAL, Op.REFRESH):
        return False
    if not secrets or s.op in _ALWAYS_SHAREWISE:
        return True
    if s.op in (Op.ADD, Op.SUB, Op.NEG):
        return s.result.kind is not Kind.BOOLEAN
    if s.op in (Op.AND, Op.OR, Op.MUL):
        return len(secrets) == 1
    if s.op in SHIFTS:
        return not s.args[1].secret
    return s.op is Op.SELECT and not s.args[0].secret
