"""Copies that no compiler can relate to their originals, for `apart`.

A secret is refreshed. A public value is combined with a zero that the compilers take for unknown.
"""

from dataclasses import replace

from maskc.compiler.frontend.draft import conversions, memory, operators, stores
from maskc.compiler.frontend.draft.conversions import value_of
from maskc.compiler.frontend.draft.emitter import Apart, Emitter
from maskc.compiler.frontend.draft.operands import Number, Operand, Ref, Single, inputs, is_constant
from maskc.compiler.frontend.draft.types import INT, ScalarType
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op


def copy(emit: Emitter, operand: Operand, zero: ir.Value, masked: bool) -> Operand:
    """`zero` is from `opaque_zero`. Unless `masked`, there are no shares to refresh."""
    operand = memory.read(emit, operand)
    if is_constant(operand):
        return operand
    if isinstance(operand, Single):
        if operand.type.untyped and emit.sources(inputs(operand)):
            return operand  # A counter, say, which may yet be needed as a constant.
        return Number(operand.type, _scalar(emit, operand, zero, masked))
    source = stores.in_memory(emit, operand)
    if source.length is not None:  # There is no room for a copy, so its address is hidden.
        return replace(source, places=tuple(emit.advanced(p, zero) for p in source.places))
    target = memory.allocate(emit, source.type, "apart")
    for i, leaf in enumerate(source.type.leaves):
        for k in emit.repeat(emit.index(leaf.count)):
            element = memory.single(emit, Ref(leaf.type, (emit.advanced(source.places[i], k),)))
            emit.store(emit.advanced(target.places[i], k), _scalar(emit, element, zero, masked))
    return target


def opaque_zero(emit: Emitter) -> ir.Value:
    return emit.compute(Op.OPAQUE, emit.integer, emit.index(0))


def _scalar(emit: Emitter, number: Single, zero: ir.Value, masked: bool) -> ir.Value:
    type: ScalarType = number.type
    value = value_of(emit, number)
    # As a signed number, the zero reaches every bit of a wide word.
    term = conversions.cast(emit, Number(INT, zero), type)
    symbol = "+" if type.is_residue else "^"
    hidden = value_of(emit, operators.binary(emit, symbol, Number(type, value), term))
    if not masked:
        return hidden
    emit.add(Apart(result := ir.Value(value.type), value, hidden))
    return result
