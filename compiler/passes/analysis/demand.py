"""Where each value is used, and which of its bits."""

from collections import Counter
from collections.abc import Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import EFFECTS, Op
from maskc.compiler.ir.types import Word, storage_bytes

Demand = dict[ir.Value, int]

SUMS = frozenset({Op.ADD, Op.SUB, Op.NEG})
CARRYING = SUMS | {Op.MUL}
"""No bit of the result depends on a higher bit of an operand."""


def use_counts(block: ir.Block) -> Counter[ir.Value]:
    return Counter(value for s in walk.statements(block) for value in walk.used(s))


def last_uses(block: ir.Block) -> dict[ir.Value, int]:
    """The position in `block` of the last statement that uses each value, or contains a use."""
    return {v: i for i, s in enumerate(block) for t in walk.statements([s]) for v in walk.used(t)}


def demanded_bits(block: ir.Block) -> Demand:
    demand: Demand = {}
    for s in reversed(list(walk.statements(block))):
        results = walk.defined(s)
        if isinstance(s, ir.Compute) and s.op not in EFFECTS and demand.keys().isdisjoint(results):
            continue
        used = walk.used(s)
        needs: tuple[int, ...] = ()
        if isinstance(s, ir.Compute) and len(s.results) == 1 and not s.pinned:
            needs = _operand_bits(s, demand.get(s.result, 0))
        elif isinstance(s, ir.Store):
            needs = ((1 << 8 * storage_bytes(s.place.buffer.type) * s.span) - 1,)
        for position, value in enumerate(used):
            bits = needs[position] if position < len(needs) else -1
            demand[value] = demand.get(value, 0) | (bits & ((1 << value.type.width) - 1))
    return demand


def _operand_bits(s: ir.Compute, bits: int) -> tuple[int, ...]:
    """What the leading operands are asked for; any others are asked for everything."""
    if not s.args or not isinstance(s.result.type, Word) or not isinstance(s.args[-1].type, Word):
        return ()
    width, last = s.args[0].type.width, s.args[-1]
    constant = last.bits if isinstance(last, ir.Const) else None
    below = (1 << bits.bit_length()) - 1
    if s.op in CARRYING or s.op in (Op.CONVERT, Op.RELABEL):
        return below, below
    match s.op:
        case Op.AND:
            return (bits if constant is None else bits & constant), bits
        case Op.OR | Op.XOR | Op.NOT | Op.RESIZE | Op.COPY:
            return bits, bits
        case Op.SHARE:
            return (bits,)
        case Op.SELECT:
            return -1, bits, bits
        case Op.EXTEND:
            return (bits | (bits >> width != 0) << (width - 1),)
        case Op.SHL:
            return (below if constant is None else bits >> min(constant, width),)
        case Op.SHR | Op.SAR if constant is not None and constant < width:
            moved = bits << constant
            return (moved | (s.op is Op.SAR and moved >> width != 0) << (width - 1),)
    return ()


def pieces(bits: int, limb: int, aligned: bool = False) -> Iterator[tuple[int, int]]:
    """The start and the width of pieces of at most one limb that cover `bits`."""
    while bits:
        start = (bits & -bits).bit_length() - 1
        start -= start % limb if aligned else 0
        width = ((bits >> start) % (1 << limb)).bit_length()
        yield start, width
        bits &= -1 << start + width
