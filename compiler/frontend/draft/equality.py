"""`==` on arrays, tuples and structs."""

from maskc.compiler.frontend.draft import memory
from maskc.compiler.frontend.draft.emitter import EXACT, Emitter
from maskc.compiler.frontend.draft.operands import Ref
from maskc.compiler.frontend.draft.types import ArrayType, ScalarType
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT


def equal(emit: Emitter, first: Ref, second: Ref) -> ir.Value:
    """Looks at every element, since any may be secret."""
    verdict = emit.declare("equal", BIT, 1)
    lengths = [
        ref.length or memory.length_of(emit, ref) for ref in (first, second) if _is_array(ref)
    ]
    same = emit.compute(Op.EQ, BIT, *lengths) if lengths else emit.const(BIT, 1)
    emit.store(verdict, same)
    with emit.into([]) as block:
        for (place, count), other in zip(memory.extents(emit, first), second.places, strict=True):
            places = memory.run_time_place(emit, place), memory.run_time_place(emit, other)
            agree = _equal_elements(emit, places, count)
            emit.store(verdict, emit.compute(Op.AND, BIT, emit.load(verdict), agree))
    if isinstance(same, ir.Const):
        emit.block += block
    else:
        emit.add(ir.If(same, block, []))
    return emit.load(verdict)


def _is_array(ref: Ref) -> bool:
    return isinstance(ref.type, ArrayType)


def _equal_elements(emit: Emitter, places: tuple[ir.Place, ir.Place], count: ir.Value) -> ir.Value:
    """Words are compared once, after their differences are gathered: far cheaper in shares."""
    scalar = places[0].buffer.type
    by_bits = ScalarType(scalar).is_word and scalar != EXACT
    gathered = scalar if by_bits else BIT
    differences = emit.declare("differences", gathered, 1)
    emit.store(differences, emit.const(gathered, 0))
    for i in emit.repeat(count):
        a, b = (emit.load(emit.advanced(place, i)) for place in places)
        if by_bits:
            difference = emit.compute(Op.XOR, scalar, a, b)
        else:
            difference = emit.compute(Op.NOT, BIT, emit.compute(Op.EQ, BIT, a, b))
        emit.store(differences, emit.compute(Op.OR, gathered, emit.load(differences), difference))
    return emit.compute(Op.EQ, BIT, emit.load(differences), emit.const(gathered, 0))
