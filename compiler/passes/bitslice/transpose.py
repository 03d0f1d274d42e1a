"""Functions that turn blocks of 32 elements into planes and back. They only move bits."""

from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import INDEX, Kind, Scalar, Word, storage_bytes
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.emitter import Emitter, index

BLOCK = 32


@dataclass(frozen=True)
class Shape:
    """`planes` low bits of elements that fit 32 bits. Plane j of block b is word j * blocks + b."""

    element: Scalar
    kind: Kind
    planes: int
    blocks: int

    @property
    def words(self) -> int:
        """In one block of elements; also the bits that each element takes."""
        return 8 * storage_bytes(self.element)

    @property
    def plane_kind(self) -> Kind:
        return Kind.PUBLIC if self.kind is Kind.PUBLIC else Kind.BOOLEAN


def transposer(shape: Shape, to_planes: bool, shares: range, at: Location) -> ir.Function:
    """Takes its target, then its source."""
    accesses = (Access.IN, Access.OUT) if to_planes else (Access.OUT, Access.IN)
    elements = ir.Buffer("elements", shape.element, BLOCK * shape.blocks, shape.kind, accesses[0])
    planes = ir.Buffer("planes", INDEX, shape.planes * shape.blocks, shape.plane_kind, accesses[1])
    out = Emitter(shares)
    out.at = at

    def transpose(block: ir.Value) -> None:
        start, span = out.binary(Op.MUL, block, BLOCK), BLOCK // shape.words
        rows = [out.place(ir.Place(elements), _element(lane), start) for lane in range(shape.words)]
        columns = [
            out.place(ir.Place(planes), j * shape.blocks, block) for j in range(shape.planes)
        ]
        if to_planes:
            loaded = (out.load(row, INDEX if span > 1 else shape.element, span) for row in rows)
            words = [_as_bits(out, word, shape) for word in loaded]
            for column, word in zip(columns, _swapped(out, words), strict=False):
                out.store(column, word)
            return
        words = [out.load(column, INDEX) for column in columns]
        words = _swapped(out, words + [index(0)] * (shape.words - shape.planes))
        for row, word in zip(rows, words, strict=True):
            word = _in_lane_order(out, word, shape)
            word = word if span > 1 else out.resize(word, shape.element.width)
            out.store(row, out.op(Op.RELABEL, word.type, word, kind=shape.kind), span)

    if shape.blocks == 1:
        transpose(index(0))
    else:
        with out.counting(index(0), index(shape.blocks), name="block") as block:
            transpose(block)
    name = f"{'to' if to_planes else 'from'}_{shape.planes}_planes_of_{shape.words}"
    function = ir.Function(
        name, [planes, elements] if to_planes else [elements, planes], out.block, at
    )
    remove_dead_code(function)
    return function


def _element(lane: int) -> int:
    """Neighbours in memory differ in a lane's top bits, so that narrow ones load as one word."""
    return (lane & 7) << 2 | (lane >> 3 & 1) << 1 | lane >> 4


def _as_bits(out: Emitter, word: ir.Value, shape: Shape) -> ir.Value:
    bits = out.op(Op.RELABEL, Word(word.type.width), word, kind=shape.plane_kind)
    return _in_lane_order(out, out.resize(bits, 32), shape)


def _in_lane_order(out: Emitter, word: ir.Value, shape: Shape) -> ir.Value:
    """Of four bytes, the middle two change places."""
    if shape.words != 8:
        return word
    differ = out.binary(Op.AND, out.binary(Op.XOR, word, out.shift(Op.SHR, word, 8)), 0xFF00)
    return out.binary(Op.XOR, out.binary(Op.XOR, word, differ), out.shift(Op.SHL, differ, 8))


def _swapped(out: Emitter, words: list[ir.Value]) -> list[ir.Value]:
    """Exchanges each bit of a word's number with that bit of the position within the word."""
    words = list(words)

    def exchange(members: range) -> None:
        if len(members) > 1:
            half = len(members) // 2
            exchange(members[:half])
            exchange(members[half:])
            for low, high in zip(members[:half], members[half:], strict=True):
                words[low], words[high] = _exchanged(out, words[low], words[high], half)

    exchange(range(len(words)))
    return words


def _exchanged(out: Emitter, low: ir.Value, high: ir.Value, step: int) -> tuple[ir.Value, ir.Value]:
    mask = (INDEX.modulus - 1) // ((1 << step) + 1)
    differ = out.binary(Op.AND, out.binary(Op.XOR, high, out.shift(Op.SHR, low, step)), mask)
    moved = out.shift(Op.SHL, differ, step)
    return out.binary(Op.XOR, low, moved), out.binary(Op.XOR, high, differ)
