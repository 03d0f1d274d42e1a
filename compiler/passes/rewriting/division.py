"""Division without a divide instruction."""

from collections.abc import Callable

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.types import Scalar
from maskc.compiler.passes.rewriting.emitter import index

Emit = Callable[[Op, Scalar, list[ir.Value]], ir.Value]


def reciprocal(divisor: int, largest: int, least_shift: int = 0) -> tuple[int, int]:
    """(m, s) such that x // divisor == x * m >> s for every x up to `largest`.

    See "Division by Invariant Integers using Multiplication", by Granlund and Montgomery.
    """
    shift = least_shift
    while (-(1 << shift) % divisor) * largest >= 1 << shift:
        shift += 1
    return -(-(1 << shift) // divisor), shift


def through_unsigned(emit: Emit, op: Op, a: ir.Value, b: ir.Value) -> ir.Value:
    """DIVS or REMS, from the magnitudes of the operands."""
    word = a.type

    def sign(x: ir.Value) -> ir.Value:
        if isinstance(x, ir.Const):
            return ir.const(word, -(signed(x.bits, word.width) < 0))
        return emit(Op.SAR, word, [x, index(word.width - 1)])

    def negated_if(x: ir.Value, mask: ir.Value) -> ir.Value:
        return emit(Op.SUB, word, [emit(Op.XOR, word, [x, mask]), mask])

    magnitudes = [negated_if(a, sign(a)), negated_if(b, sign(b))]
    if op is Op.REMS:
        return negated_if(emit(Op.REMU, word, magnitudes), sign(a))
    return negated_if(emit(Op.DIVU, word, magnitudes), emit(Op.XOR, word, [sign(a), sign(b)]))
