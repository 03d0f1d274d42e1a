"""Arithmetic modulo Q on plain words, without branches or division.

A residue stays unreduced while its bound allows. It is canonical in memory, and in leaves.
"""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Residue, Word
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis import facts
from maskc.compiler.passes.analysis.demand import use_counts
from maskc.compiler.passes.rewriting.division import reciprocal
from maskc.compiler.passes.rewriting.rewriter import Rewriter


def lower_residues(program: ir.Program, options: Options) -> None:
    for function in walk.functions(program):
        values = (
            v for s in walk.statements(function.body) for v in (*walk.defined(s), *walk.used(s))
        )
        if any(isinstance(value.type, Residue) for value in values):
            _Residues(function, options).rewrite(function)


def _room(bits: int) -> int:
    return max(-(-bits // 32), 1) * 32


def _home(residue: Residue) -> Word:
    """The word that holds a residue, which is wide enough for the sum of two."""
    return Word(_room(residue.width + 1))


class _Residues(Rewriter):
    def __init__(self, function: ir.Function, options: Options) -> None:
        super().__init__()
        self._vectors = options.target.description.vectors
        self._uses = use_counts(function.body)
        self.out.at = function.at
        for param in function.params:
            if isinstance(param, ir.Value) and isinstance(param.type, Residue):
                self.values[param] = self._lifted(param, param.type)

    def _lifted(self, value: ir.Value, residue: Residue) -> ir.Value:
        return self.out.resize(
            self.out.op(Op.LIFT, Word(residue.width), value), _home(residue).width
        )

    def _lazy(self, old: ir.Value) -> ir.Value:
        if isinstance(old, ir.Const) and isinstance(old.type, Residue):
            return ir.const(_home(old.type), old.bits)
        return super().value(old)

    def value(self, old: ir.Value) -> ir.Value:
        """The fully reduced value. The reduction takes the value's label, not that of the statement
        which needs it."""
        out, value = self.out, self._lazy(old)
        if not isinstance(old.type, Residue):
            return value
        label, pinned = out.label, out.pinned
        out.label, out.pinned = value.label, False
        value = self._canonical(value, old.type)
        out.label, out.pinned = label, pinned
        return value

    def load(self, s: ir.Load) -> None:
        residue = s.result.type
        if not isinstance(residue, Residue):
            super().load(s)
            return
        self.out.label = s.result.label
        self.values[s.result] = self.out.load(
            self.place(s.place), _home(residue), name=s.result.name
        )

    def compute(self, s: ir.Compute) -> None:
        out, result, residue = self.out, s.result, s.result.type
        if not isinstance(residue, Residue) or s.op is Op.COPY:
            super().compute(s)
            return
        args = [self.value(arg) if s.pinned else self._lazy(arg) for arg in s.args]
        out.label, out.pinned = result.label, s.pinned
        if s.op is Op.RANDOM:
            value = self._lifted(out.op(s.op, residue, kind=result.kind), residue)
        else:
            value = self._arithmetic(s.op, residue, args)
        if s.pinned:
            value = out.relabelled(self._canonical(value, residue), result.kind)
        elif self._uses[result] > 1 and value.type.width > _home(residue).width:
            value = self._shrunk(value, residue)
        out.pinned = False
        self.values[result] = value

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if s.op is Op.LIFT:
            return self.out.resize(args[0], s.result.type.width)
        return super().operation(s, args)

    def _largest(self, value: ir.Value) -> int:
        return self.out.facts(value).largest

    def _bounded(self, op: Op, largest: int, *args: ir.Value) -> ir.Value:
        out, word = self.out, Word(_room(largest.bit_length()))
        widened = [
            a if op is Op.SELECT and i == 0 else out.resize(a, word.width)
            for i, a in enumerate(args)
        ]
        return out.assume(out.op(op, word, *widened), facts.between(word, 0, largest))

    def _arithmetic(self, op: Op, residue: Residue, args: list[ir.Value]) -> ir.Value:
        out, q = self.out, residue.modulus
        if op is Op.REDUCE:
            return self._bounded(Op.COPY, self._largest(args[0]), args[0])
        if op is Op.REDUCE_SIGNED:
            low, high = out.facts(args[0]).signed
            offset = -(min(low, 0) // q) * q
            word = Word(_room((high + offset).bit_length()))
            moved = out.binary(Op.ADD, out.extend(args[0], word.width), offset)
            return out.assume(moved, facts.between(word, 0, high + offset))
        if op is Op.SELECT:
            return self._bounded(op, max(map(self._largest, args[1:])), *args)
        if op is Op.MUL:
            a, b = self._factors(args, residue)
            return self._bounded(op, self._largest(a) * self._largest(b), a, b)
        limit = 1 << _room(2 * residue.width + 2) - 2
        terms = [x if self._largest(x) < limit else self._shrunk(x, residue) for x in args]
        a, b = terms if op is not Op.NEG else (ir.const(_home(residue), 0), terms[0])
        if op is Op.ADD:
            return self._bounded(op, self._largest(a) + self._largest(b), a, b)
        multiple = -(-self._largest(b) // q) * q
        largest = self._largest(a) + multiple
        raised = self._bounded(
            Op.ADD, largest, a, ir.const(Word(_room(multiple.bit_length())), multiple)
        )
        return self._bounded(Op.SUB, largest, raised, b)

    def _factors(self, args: list[ir.Value], residue: Residue) -> list[ir.Value]:
        """Each fits the home width, and their product leaves room for a few additions."""
        limit = 1 << _room(2 * residue.width + 2)
        home = _home(residue).modulus
        a, b = (x if self._largest(x) < home else self._shrunk(x, residue) for x in args)
        for reduce in (self._shrunk, self._shrunk, self._canonical, self._canonical):
            if self._largest(a) * self._largest(b) >= limit:
                a, b = sorted((a, b), key=self._largest)
                b = reduce(b, residue)
        return [a, b]

    def _canonical(self, x: ir.Value, residue: Residue) -> ir.Value:
        out, q, home = self.out, residue.modulus, _home(residue)
        cheap_product = not self._vectors and self._largest(x) * q < 1 << 32
        if self._largest(x) >= (q if cheap_product else 2 * q):
            x = self._shrunk(x, residue, force=True)
        x = out.resize(x, home.width)
        if self._largest(x) >= q:
            excess = out.binary(Op.SUB, x, q)
            borrowed = out.binary(Op.AND, out.shift(Op.SAR, excess, home.width - 1), q)
            # In no more limbs than a residue has, so that the spare one is plainly zero.
            total = out.binary(
                Op.ADD, *(out.resize(v, _room(residue.width)) for v in (excess, borrowed))
            )
            x = out.resize(out.assume(total, facts.between(total.type, 0, q - 1)), home.width)
        return x

    def _shrunk(self, x: ir.Value, residue: Residue, force: bool = False) -> ir.Value:
        """Below 2Q, by Barrett's reduction; below Q where one 32-bit product gives the quotient."""
        out, q, home, largest = self.out, residue.modulus, _home(residue), self._largest(x)
        if largest < 2 * q and not force:
            return x
        if q.bit_count() == 1:
            return out.binary(Op.AND, out.resize(x, home.width), q - 1)
        factor, shift = reciprocal(q, largest, least_shift=32)
        dropped, width, bound = 0, 32, q - 1
        if largest >> 32 or factor >> 32:
            # Dropping low bits of x costs under a quarter, and rounding the factor under a half.
            bits = largest.bit_length() + 1
            shift = width = _room(bits - max(residue.width - 3, 0))
            dropped, bound = max(bits - width, 0), 2 * q - 1
            factor = (1 << shift + dropped) // q
        product = out.binary(Op.MUL, out.resize(out.bits(x, dropped, width), 2 * width), factor)
        multiple = out.binary(Op.MUL, out.bits(product, shift, home.width), q)
        remainder = out.binary(Op.SUB, out.resize(x, home.width), multiple)
        return out.assume(remainder, facts.between(home, 0, bound))
