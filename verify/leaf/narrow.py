"""A circuit of the same shape on small types. What holds for it is evidence, never a proof."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, Sharing
from maskc.compiler.ir.types import Residue, Scalar, Word
from maskc.verify.leaf.encodings import by_constant


def narrowed(circuit: Circuit, width: int) -> Circuit:
    values: dict[ir.Value, ir.Value] = {}

    def small(value: ir.Value) -> ir.Value:
        scalar = _narrow(value.type, width)
        if isinstance(value, ir.Const):
            negative = 2 * value.bits > value.type.modulus
            return ir.const(scalar, value.bits - negative * value.type.modulus)
        return values.setdefault(value, replace(value, type=scalar))

    def sharing(old: Sharing) -> Sharing:
        port = replace(old.port, type=_narrow(old.port.type, width))
        return Sharing(port, tuple(map(small, old.values)))

    def step(s: ir.Compute) -> ir.Compute:
        args = tuple(map(small, s.args))
        if by_constant(s) and isinstance(amount := s.args[1], ir.Const):
            # A shift that keeps some bits still does.
            args = (args[0], ir.const(amount.type, min(amount.bits, args[0].type.width - 1)))
        return replace(s, results=(small(s.result),), args=args)

    return replace(
        circuit,
        inputs=tuple(map(sharing, circuit.inputs)),
        outputs=tuple(map(sharing, circuit.outputs)),
        body=tuple(map(step, circuit.body)),
    )


def _narrow(scalar: Scalar, width: int) -> Scalar:
    if scalar.width <= width:
        return scalar
    return Word(width) if isinstance(scalar, Word) else Residue((1 << width) - scalar.modulus % 2)
