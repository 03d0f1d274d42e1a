"""Hand-built gadget graphs on bits. Each statement gets a line number of its own."""

from contextlib import contextmanager
from itertools import count

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.types import BIT, INDEX, Claim, Kind

PLAIN = ir.Function("plain", [], [])


def gadget(name, claim, inputs, outputs=(Kind.BOOLEAN,), plain=PLAIN):
    ports = tuple(ir.Port(f"in{i}", BIT, Kind.BOOLEAN) for i in range(inputs))
    results = tuple(ir.Port(f"out{i}", BIT, kind) for i, kind in enumerate(outputs))
    return ir.Gadget(name, claim, ports, results, ir.Origin(plain, "", False), None, NOWHERE)


ISW = gadget("isw", Claim.SNI, 2)
PINI = gadget("pini", Claim.PINI, 2)
REFRESH = gadget("refresh", Claim.SNI, 1)
LINEAR = gadget("linear_refresh", Claim.NI, 1)
REVEAL = gadget("reveal", Claim.NI, 1, (Kind.PUBLIC,))


def index(number):
    return ir.const(INDEX, number)


class Graph:
    def __init__(self, shares, name="f"):
        self.shares = shares
        self.function = ir.Function(name, [], [], Location("f.mask", 1, 1))
        self.block = self.function.body
        self._lines = count(2)

    def add(self, statement):
        statement.at = Location("f.mask", next(self._lines), 1)
        self.block.append(statement)
        return statement

    def wire(self, shares=None, kind=Kind.BOOLEAN, isolated=False):
        return ir.Value(BIT, kind, shares=shares or range(self.shares), isolated=isolated)

    def param(self, access, length=1):
        buffer = ir.Buffer(f"p{len(self.function.params)}", BIT, length, Kind.BOOLEAN, access)
        self.function.params.append(buffer)
        return buffer

    def var(self, length=1):
        return self.add(ir.Declare(ir.Buffer("v", BIT, length, Kind.BOOLEAN))).buffer

    def input(self, isolated=False):
        return self.load(self.param(Access.IN), isolated=isolated)

    def output(self, *values):
        for value in values:
            self.store(self.param(Access.OUT), value)
        return self

    def load(self, buffer, offset=0, isolated=False):
        return self.add(ir.Load(self.wire(isolated=isolated), ir.Place(buffer, offset))).result

    def store(self, buffer, value, offset=0):
        self.add(ir.Store(ir.Place(buffer, offset), value))

    def compute(self, op, *args, shares=None):
        return self.add(ir.Compute(op, (self.wire(shares),), args)).result

    def xor(self, a, b):
        return self.compute(Op.XOR, a, b)

    def share(self, value, i):
        return self.compute(Op.SHARE, value, index(i), shares=range(i, i + 1))

    def apply(self, leaf, *args, isolated=False):
        shares = range(min(a.shares.start for a in args), max(a.shares.stop for a in args))
        (port,) = leaf.outputs
        result = self.wire(shares, isolated=isolated) if port.kind is Kind.BOOLEAN else None
        return self.add(ir.Apply(leaf, (result or ir.Value(BIT),), args)).results[0]

    def refresh_array(self, target, source, isolated=False):
        self.add(ir.RefreshArray(REFRESH, target, source, index(target.length), "", isolated))

    def call(self, function, *values):
        """Passes the values to the IN parameters, and returns what the OUT parameters hold."""
        buffers, given = [self.var() for _ in function.params], iter(values)
        for param, buffer in zip(function.params, buffers, strict=True):
            if param.access is Access.IN:
                self.store(buffer, next(given))
        self.add(ir.Call(function, tuple(map(ir.Place, buffers))))
        pairs = zip(function.params, buffers, strict=True)
        return [self.load(buffer) for param, buffer in pairs if param.access is Access.OUT]

    @contextmanager
    def inside(self, block):
        outer, self.block = self.block, block
        yield
        self.block = outer

    def loop(self, stop):
        return self.inside(self.add(ir.For(ir.Value(INDEX), index(0), stop, [])).body)

    def when(self):
        return self.inside(self.add(ir.If(ir.Value(BIT), [], [])).then)

    def export(self, claim=Claim.MIMO_SNI):
        arguments = tuple(
            Argument(p.name, p.access, (Field((), BIT, False, (p.length,), p.kind),))
            for p in self.function.params
        )
        return ir.Export(self.function.name, self.function, arguments, claim)
