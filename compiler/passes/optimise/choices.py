"""Rewrites choices by a secret bit into forms that need fewer gates."""

from collections.abc import Iterable
from typing import NamedTuple

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import DIVISIONS, EFFECTS, Op, evaluator
from maskc.compiler.ir.types import BIT, Word
from maskc.compiler.passes.analysis.demand import CARRYING, use_counts
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.rewriter import Rewriter

_ON_SHARES = EFFECTS | {Op.SHARE}
_COSTLY = CARRYING | DIVISIONS | {Op.EQ, Op.LTU, Op.LTS, Op.POPCOUNT, Op.CLZ}
_COSTLY |= {Op.REDUCE, Op.REDUCE_SIGNED}


class _Choice(NamedTuple):
    """A value that is one of two constants."""

    bit: ir.Value
    if_clear: int
    if_set: int


def fold_choices(program: ir.Program) -> None:
    for function in masked_functions(program):
        _Folder(function).rewrite(function)
        remove_dead_code(function)


class _Folder(Rewriter):
    def __init__(self, function: ir.Function) -> None:
        super().__init__()
        self._uses = use_counts(function.body)
        self._sums: dict[ir.Value, ir.Compute] = {}
        self._choices: dict[ir.Value, _Choice] = {}
        self._complements: dict[ir.Value, ir.Value] = {}
        self._selected: dict[tuple[ir.Value, ...], ir.Value] = {}

    def statements(self, block: Iterable[ir.Statement]) -> None:
        """A choice that is made in a nested block cannot be reused after it."""
        outer = dict(self._selected)
        super().statements(block)
        self._selected = outer

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        if not s.result.secret or s.op in _ON_SHARES:
            return super().operation(s, args)
        if s.op in (Op.ADD, Op.SUB) and self._uses[s.result] == 1:
            self._sums[s.result] = s
        if s.op is Op.NOT:
            self._complements[s.result] = s.args[0]
        if (choice := self._tabulated(s)) is not None:
            if isinstance(s.result.type, Word):  # Each choice of residues costs a conversion.
                self._choices[s.result] = choice
            if s.op in _COSTLY:
                sides = (ir.const(s.result.type, n) for n in (choice.if_set, choice.if_clear))
                return self.out.op(Op.SELECT, s.result.type, self.value(choice.bit), *sides)
        elif s.op is Op.SELECT and args[0].secret:
            (_, a, b), inverse = s.args, self.out.unary(Op.NOT, args[0])
            if updated := self._update(args[0], a, b) or self._update(inverse, b, a):
                return updated
            if a.secret and b.secret and isinstance(a.type, Word):
                return self._exchange(s, args)
        return super().operation(s, args)

    def _exchange(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        """In a conditional swap, the second choice is the XOR of both operands and the first
        choice."""
        out, (bit, a, b) = self.out, args
        if (other := self._selected.get((bit, b, a))) is not None:
            return out.binary(Op.XOR, out.binary(Op.XOR, a, b), other)
        self._selected[bit, a, b] = chosen = super().operation(s, args)
        return chosen

    def _tabulated(self, s: ir.Compute) -> _Choice | None:
        """The result for both values of a bit, if it depends on nothing else."""
        choices = [self._choice(arg) for arg in s.args]
        known = [choice for choice in choices if choice is not None]
        bits = {choice.bit for choice in known if not isinstance(choice.bit, ir.Const)}
        if len(known) < len(choices) or len(bits) != 1:
            return None
        if s.op in DIVISIONS and 0 in known[1][1:]:
            return None
        meaning = evaluator(s.op, s.result.type, s.args[0].type, len(known))
        _, if_clear, if_set = zip(*known, strict=True)
        return _Choice(bits.pop(), meaning(*if_clear), meaning(*if_set))

    def _choice(self, value: ir.Value) -> _Choice | None:
        if isinstance(value, ir.Const):
            return _Choice(value, value.bits, value.bits)
        if value in self._choices:
            return self._choices[value]
        return _Choice(value, 0, 1) if value.secret and value.type == BIT else None

    def _update(self, when: ir.Value, changed: ir.Value, kept: ir.Value) -> ir.Value | None:
        """`if when { changed } else { kept }`, for the ways in which specs update a value."""
        out, scalar = self.out, kept.type
        if scalar == BIT and isinstance(changed, ir.Const):  # `if c { ok = 0; }`
            if changed.bits:
                return out.binary(Op.OR, self.value(kept), when)
            return out.binary(Op.AND, self.value(kept), out.unary(Op.NOT, when))
        if self._complements.get(changed) is kept:  # `if c { x = ~x; }`
            ones, zero = (ir.const(scalar, n) for n in (scalar.modulus - 1, 0))
            return out.binary(Op.XOR, self.value(kept), out.op(Op.SELECT, scalar, when, ones, zero))
        total = self._sums.get(changed)
        if total is None or total.args[0] is not kept or total.args[1].secret:
            return None
        # `if c { x += k; }` adds k or zero, and that choice is share-wise.
        term = out.op(Op.SELECT, scalar, when, self.value(total.args[1]), ir.const(scalar, 0))
        return out.binary(total.op, self.value(kept), term)
