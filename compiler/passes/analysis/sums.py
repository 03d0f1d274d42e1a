"""The sums that need no adder of their own."""

from typing import NamedTuple

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.passes.analysis.demand import SUMS, use_counts


class SignedSum(NamedTuple):
    """A secret choice between `a - b` and `a + b`, or between `-b` and `b`."""

    a: ir.Value
    b: ir.Value
    subtracts_if_set: bool
    spare: ir.Value | None
    """`a + b`, which shares the adder of `a - b`."""


def absorbed_sums(block: ir.Block) -> set[ir.Value]:
    """The sums whose only use is as a term of another sum in the same block."""
    uses = use_counts(block)
    absorbed = set()
    for inner in walk.blocks(block):
        sums = [s for s in inner if isinstance(s, ir.Compute) and s.op in SUMS]
        results = {s.result for s in sums}
        absorbed |= {term for s in sums for term in s.args if term in results and uses[term] == 1}
    return absorbed


def signed_sums(block: ir.Block) -> dict[ir.Value, SignedSum]:
    """By the result of the choice. Nothing else uses what it chooses from."""
    uses, found = use_counts(block), {}
    computes = [s for s in walk.statements(block) if isinstance(s, ir.Compute)]
    sums = (s for s in computes if s.op in SUMS and s.result.secret)
    terms = {(s.op, s.result): s.args for s in sums if uses[s.result] == 1}
    for s in (s for s in computes if s.op is Op.SELECT and s.args[0].secret):
        _, if_set, if_clear = s.args
        for less, more in ((if_set, if_clear), (if_clear, if_set)):
            pair = terms.get((Op.SUB, less))
            if terms.get((Op.NEG, less)) == (more,):
                found[s.result] = SignedSum(ir.const(more.type, 0), more, less is if_set, None)
            elif pair and terms.get((Op.ADD, more)) in (pair, pair[::-1]):
                found[s.result] = SignedSum(pair[0], pair[1], less is if_set, more)
    return found
