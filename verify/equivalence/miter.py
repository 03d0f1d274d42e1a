"""A gadget and its plain function, joined into one straight line whose ends must agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, Sharing
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Kind


@dataclass(frozen=True)
class Miter:
    circuit: Circuit
    """On the gadget's inputs, and with no outputs."""
    pairs: tuple[tuple[ir.Value, ir.Value], ...]

    @property
    def variables(self) -> list[ir.Value]:
        """Input shares, public inputs and randoms."""
        inputs = (value for sharing in self.circuit.inputs for value in sharing.values)
        return [*inputs, *(s.result for s in self.circuit.body if s.op is Op.RANDOM)]

    @property
    def steps(self) -> list[ir.Compute]:
        """What is computed from the variables."""
        return [s for s in self.circuit.body if s.op is not Op.RANDOM]


def joiner(kind: Kind) -> Op:
    return Op.XOR if kind is Kind.BOOLEAN else Op.ADD


def miter(gadget: Circuit, plain: Circuit) -> Miter:
    body = list(gadget.body)

    def recombined(sharing: Sharing) -> ir.Value:
        total, *others = sharing.values
        for share in others:
            body.append(
                ir.Compute(joiner(sharing.port.kind), (ir.Value(total.type),), (total, share))
            )
            total = body[-1].result
        return total

    secrets = {
        unshared.values[0]: recombined(shared)
        for shared, unshared in zip(gadget.inputs, plain.inputs, strict=True)
    }

    def renamed(values: Sequence[ir.Value]) -> tuple[ir.Value, ...]:
        return tuple(secrets.get(value, value) for value in values)

    body += [replace(s, args=renamed(s.args)) for s in plain.body]
    expected = renamed([sharing.values[0] for sharing in plain.outputs])
    pairs = tuple(zip(map(recombined, gadget.outputs), expected, strict=True))
    return Miter(replace(gadget, outputs=(), body=tuple(body)), pairs)
