"""Rough cycle counts and sizes, for choosing between equal programs. Randoms count as cycles."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind, Word
from maskc.compiler.options import FEW_SHARES, SOME_SHARES, Options
from maskc.compiler.passes.analysis import tuning
from maskc.compiler.passes.analysis.wires import hull, is_sharewise

LANES = 32


def limbs(width: int) -> int:
    return -(-width // 32)


def gate_size(shares: int) -> int:
    """The instructions of one masked AND of one limb."""
    return 7 * shares * (shares - 1) + shares


def wrap_bits(shares: int) -> int:
    """For the count of how often a sum of that many shares wraps."""
    return (shares - 1).bit_length()


@dataclass(frozen=True)
class Costs:
    shares: int
    random: int
    """Cycles for a random word."""
    instruction: int
    """The cycles that one more instruction of code must save."""

    @staticmethod
    def of(options: Options) -> "Costs":
        instruction = options.target.description.scarce_memory * (32 if options.small else 1)
        return Costs(options.shares, round(4 * options.byte_price), instruction)

    def on(self, shares: int) -> "Costs":
        return replace(self, shares=shares)

    @property
    def gate(self) -> int:
        return gate_size(self.shares) + self.random * self.shares * (self.shares - 1) // 2

    def adder(self, width: int) -> int:
        return limbs(width) * (width.bit_length() + 2) * (self.gate + 5 * self.shares)

    def to_boolean(self, width: int) -> int:
        return self.adder(width) + (self.shares - 2) * limbs(width) * self.gate

    def bit_to_arith(self, width: int) -> int:
        """Beyond a few shares it ends with a refresh, which draws as much again."""
        return limbs(width) * self.gate * (1 if self.shares <= FEW_SHARES else 2)

    def _wraps(self, each_bit: int) -> int:
        """The cost of counting how often a sum of shares wraps, and of converting that count."""
        bits = wrap_bits(self.shares)
        return (bits > 1) * self.to_boolean(1) + bits * each_bit

    def whole_to_arith(self, width: int, bits: int) -> int | None:
        """`bits` low bits through the leaf for words. Its size doubles with each share."""
        shares = self.shares
        leaf = (10 << shares) + self.random * max(3 * (1 << shares - 1) - shares - 2, 0)
        if shares > SOME_SHARES:
            return None
        if shares <= FEW_SHARES or width <= 32:
            return limbs(width) * leaf
        pieces = -(-bits // (32 - wrap_bits(shares)))
        return pieces * (leaf + self._wraps(self.bit_to_arith(width)))

    def word_to_arith(self, width: int) -> int:
        return self.whole_to_arith(width, width) or width * self.bit_to_arith(width)

    def bit_to_residue(self, width: int) -> int:
        """Every sum in it is reduced, and so is its product with a power of two."""
        reductions = replace(self, random=0).bit_to_arith(width) + limbs(width) * 8 * self.shares
        return self.bit_to_arith(width) + reductions

    def word_to_residue(self, width: int, residue_width: int, sliced: bool) -> int:
        spare, each_bit = wrap_bits(self.shares), self.bit_to_residue(residue_width)
        cost = self.word_to_arith(width + spare) + self._wraps(each_bit)
        if sliced:
            conversions = self.sliced_conversion(width + spare) + self.sliced_conversion(spare)
            cost = min(cost, conversions + spare * each_bit)
        return cost + 10 * self.shares * limbs(width)

    def sliced_adder(self, width: int) -> int:
        """The cost of a bitsliced adder, for each lane."""
        return width * (self.gate + 4 * self.shares) // LANES

    def sliced_conversion(self, width: int) -> int:
        return (self.shares - 1) * self.sliced_adder(width) + self.shares * (width // 2 + 2)

    def on_words(self, s: ir.Compute) -> int:
        """An operation on Boolean shares, one value at a time."""
        width = max(value.type.width for value in (s.result, s.args[0]))
        gates, depth = limbs(width) * self.gate, width.bit_length()
        if is_sharewise(s):
            return limbs(width) * self.shares
        if s.op is Op.CONVERT:
            return self.word_to_arith(width)
        if s.op in (Op.AND, Op.OR, Op.SELECT):
            return gates
        if s.op is Op.EQ:
            return gates + (depth - 2) * self.gate
        adders = 3 if s.op in (Op.POPCOUNT, Op.CLZ, Op.DIVU, Op.REMU) else 1
        return adders * self.adder(width)


def may_be_sliced(loop: ir.For) -> bool:
    """A guess, for the passes before bitslicing: a long loop that can become a straight line."""
    inner = (s for s in walk.statements(loop.body) if walk.children(s))
    short = all(isinstance(s, ir.For) and s.trips is not None and s.trips < LANES for s in inner)
    return (loop.trips or 0) >= LANES and short


def repeats(block: ir.Block, times: int = 1) -> Iterator[tuple[ir.Statement, int]]:
    """Every statement, and how often it is expected to run."""
    for s in block:
        yield s, times
        trips = s.trips if isinstance(s, ir.For) else 1 if isinstance(s, ir.If) else None
        for child in walk.children(s):
            yield from repeats(child, times * (trips or tuning.UNKNOWN_TRIPS))


def weight(block: ir.Block, one_share: bool) -> int:
    """The size of the code, in share-wise operations. On `one_share`, all operations are."""
    return sum(_statement_weight(s, one_share) for s in walk.statements(block))


def _statement_weight(s: ir.Statement, one_share: bool) -> int:
    if isinstance(s, ir.Compute):
        size = limbs(max(value.type.width for value in (s.result, *s.args)))
        if one_share:
            return size
        adds = s.op in (Op.ADD, Op.SUB) and s.result.secret and isinstance(s.result.type, Word)
        if adds and s.result.kind is Kind.SECRET:
            return 8 * size
        if is_sharewise(s):
            return size
        return size * (8 if s.op in (Op.AND, Op.OR, Op.SELECT, Op.REFRESH) else 40)
    if isinstance(s, ir.Apply):
        return 30
    return 0 if isinstance(s, ir.Declare) else 6 if isinstance(s, ir.Call | ir.For) else 1


def instructions(s: ir.Statement, shares: int) -> int:
    """Of a statement of the gadget graph, with its shares written out."""
    wires = [value for value in (*walk.defined(s), *walk.used(s)) if value.secret]
    size = max((limbs(wire.type.width) for wire in wires), default=1)
    shares = len(hull(wires)) or shares
    if isinstance(s, ir.Apply | ir.RefreshArray):
        return size * gate_size(shares)
    return size * shares if wires else 0
