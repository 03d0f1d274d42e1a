"""Leaf circuits built by hand, with Python's operators."""

from dataclasses import dataclass
from itertools import combinations

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, Sharing
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import BIT, INDEX, Kind, Private, Share


def _operator(op):
    return lambda *wires: wires[0].builder.apply(op, *wires)


@dataclass(eq=False)
class Wire:
    builder: "Builder"
    value: ir.Value

    __xor__, __and__, __or__, __invert__ = map(_operator, (Op.XOR, Op.AND, Op.OR, Op.NOT))
    __add__, __sub__, __mul__, __neg__ = map(_operator, (Op.ADD, Op.SUB, Op.MUL, Op.NEG))

    def __lshift__(self, amount):
        return self.builder.apply(Op.SHL, self, self.builder.constant(amount, INDEX))

    def __rshift__(self, amount):
        return self.builder.apply(Op.SHR, self, self.builder.constant(amount, INDEX))


class Builder:
    """Statement n is on line n + 1. It takes `label` if that is set, or else one of its own."""

    def __init__(self, shares, scalar=BIT, kind=Kind.BOOLEAN):
        self.shares, self.scalar, self.kind = shares, scalar, kind
        self.inputs, self.body, self.label = [], [], None

    def input(self, name, scalar=None, kind=None):
        port = ir.Port(name, scalar or self.scalar, kind or self.kind)
        if port.kind is Kind.PUBLIC:
            values = [ir.Value(port.type, name=name)]
        else:
            values = [
                ir.Value(port.type, Kind.SECRET, f"{name}{i}", label=Share(i))
                for i in range(self.shares)
            ]
        self.inputs.append(Sharing(port, tuple(values)))
        return [Wire(self, value) for value in values]

    def constant(self, number, scalar=None):
        return Wire(self, ir.const(scalar or self.scalar, number))

    def random(self, scalar=None):
        return self.apply(Op.RANDOM, scalar=scalar or self.scalar)

    def apply(self, op, *wires, scalar=None):
        args = tuple((self.constant(w) if isinstance(w, int) else w).value for w in wires)
        n = len(self.body)
        result = ir.Value(
            scalar or args[0].type, Kind.SECRET, f"t{n}", label=self.label or Private(n)
        )
        self.body.append(ir.Compute(op, (result,), args, at=Location("test", n + 1, 1)))
        return Wire(self, result)

    def join(self, a, b):
        return a + b if self.kind is Kind.ARITH else a ^ b

    def remove(self, a, b):
        return a - b if self.kind is Kind.ARITH else a ^ b

    def product(self, a, b):
        return a * b if self.kind is Kind.ARITH else a & b

    def circuit(self, *outputs, public=()):
        sharings = []
        for k, wires in enumerate(outputs):
            values = []
            for i, wire in enumerate(wires):
                self.label = Share(i)
                values.append(self.apply(Op.COPY, wire).value)
            sharings.append(Sharing(ir.Port(f"z{k}", values[0].type, self.kind), tuple(values)))
        sharings += [Sharing(ir.Port("y", w.value.type, Kind.PUBLIC), (w.value,)) for w in public]
        return Circuit("test", self.shares, tuple(self.inputs), tuple(sharings), tuple(self.body))


def refreshed(builder, x):
    z = list(x)
    for i, j in combinations(range(len(z)), 2):
        r = builder.random()
        z[i], z[j] = builder.join(z[i], r), builder.remove(z[j], r)
    return z


def multiplied(builder, a, b):
    """ISW."""
    join, product = builder.join, builder.product
    z = [product(x, y) for x, y in zip(a, b, strict=True)]
    for i, j in combinations(range(len(z)), 2):
        r = builder.random()
        z[i] = builder.remove(z[i], r)
        z[j] = join(z[j], join(join(r, product(a[i], b[j])), product(a[j], b[i])))
    return z


def isw(shares, scalar=BIT, kind=Kind.BOOLEAN):
    builder = Builder(shares, scalar, kind)
    return builder.circuit(multiplied(builder, builder.input("a"), builder.input("b")))
