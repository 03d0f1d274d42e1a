"""The compiler's way into the gadget library, which is written in the language."""

from collections.abc import Sequence

from maskc.compiler import frontend
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.types import Kind, Scalar
from maskc.compiler.options import Options
from maskc.compiler.passes.rewriting import growth
from maskc.compiler.passes.rewriting.copies import Copies
from maskc.compiler.passes.rewriting.division import Emit
from maskc.compiler.passes.rewriting.flatten import flatten


class Library:
    def __init__(self, spec: frontend.Spec, options: Options) -> None:
        self.options = options
        self.shares = range(options.shares)
        self._source = spec.library
        self._lines: dict[ir.Function, ir.Function] = {}

    def function(self, name: str, generics: Sequence[int], secret: Sequence[bool]) -> ir.Function:
        """The plain IR of `module.name`, which the caller must not change."""
        module, _, name = f"gadgets.{name}".rpartition(".")
        return self._source.function(module, name, tuple(generics), tuple(secret))

    def replay(
        self, name: str, generics: Sequence[int], args: Sequence[ir.Value], emit: Emit
    ) -> list[ir.Value]:
        """Passes each operation of the function `module.name` to `emit`, and gives its results."""
        source = self.function(name, generics, (True,) * len(args))
        if source not in self._lines:
            self._lines[source] = _straight_line(source)
        line = self._lines[source]
        values = dict(zip(line.params[-len(args) :], args, strict=True))
        for s in line.body:
            if isinstance(s, ir.Compute):
                values[s.result] = emit(s.op, s.result.type, [values.get(a, a) for a in s.args])
            else:
                assert isinstance(s, ir.Store), f"{name} is not a straight line"
                values[s.place.buffer] = values.get(s.value, s.value)
        return [values[result] for result in line.params[: -len(args)]]

    def leaf(self, name: str, scalar: Scalar) -> ir.Gadget:
        module, _, name = f"gadgets.{name}".rpartition(".")
        return self._source.gadget(module, name, (scalar,))

    def product(self, kind: Kind, scalar: Scalar, pini: bool) -> ir.Gadget:
        operation = "and" if kind is Kind.BOOLEAN else "mul"
        return self.leaf(f"multiply.{'pini' if pini else 'isw'}_{operation}", scalar)

    def refresh(self, kind: Kind, scalar: Scalar) -> ir.Gadget:
        shares = self.options.shares
        layered = shares > 4 and shares.bit_count() == 1
        suffix = "" if kind is Kind.BOOLEAN else "_arith"
        return self.leaf(f"refresh.{'nlogn' if layered else 'isw'}{suffix}", scalar)

    def reveal(self, kind: Kind, scalar: Scalar) -> ir.Gadget:
        return self.leaf(f"reveal.{'boolean' if kind is Kind.BOOLEAN else 'additive'}", scalar)


def _straight_line(source: ir.Function) -> ir.Function:
    line = Copies().of(source, sharewise=False)
    flatten(line, growth.Everything())
    return line
