"""Moves Boolean wires into whole limbs, so that bits which nobody reads need no clearing.

This cannot wait for the machine IR: there a leaf's operands must keep their exact width, because
its randoms mask no bit above it.
"""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import BITWISE, Op
from maskc.compiler.ir.types import Kind, Word
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis.wires import masked_functions
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.rewriter import Rewriter
from maskc.compiler.passes.rewriting.trim import trim


def widen(program: ir.Program, options: Options) -> None:
    for function in masked_functions(program):
        _Widener(options).rewrite(function)
        remove_dead_code(function)
        trim(function, range(options.shares))


class _Widener(Rewriter):
    """Each result is cut back to its old width; its users take the wide value instead."""

    def __init__(self, options: Options) -> None:
        super().__init__(range(options.shares))
        self._limb = options.target.limb
        self._wide: dict[ir.Value, ir.Value] = {}

    def _whole(self, width: int) -> int:
        return 32 if width <= 32 else -(-width // self._limb) * self._limb

    def _widened(self, old: ir.Value) -> ir.Value:
        return self._wide.get(old) or self.out.resize(self.value(old), self._whole(old.type.width))

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        word = s.result.type
        if s.result.kind is Kind.BOOLEAN and isinstance(word, Word) and not word.vector:
            wide = self._in_limbs(s, args)
            if wide is not None:
                self._wide[s.result] = self.out.binary(Op.AND, wide, word.modulus - 1)
                return self.out.resize(wide, word.width)
        return super().operation(s, args)

    def _in_limbs(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value | None:
        """The result, with anything above its width."""
        out, word, name = self.out, Word(self._whole(s.result.type.width)), s.result.name
        if s.op in BITWISE:
            return out.op(s.op, word, *map(self._widened, s.args), name=name)
        match s.op:
            case Op.SHL | Op.SHR:
                return out.op(s.op, word, self._widened(s.args[0]), args[1], name=name)
            case Op.SELECT:
                return out.op(s.op, word, args[0], *map(self._widened, s.args[1:]), name=name)
            case Op.RESIZE:
                return out.resize(self._widened(s.args[0]), word.width)
            case Op.EXTEND:
                source = self._widened(s.args[0])
                spare = source.type.width - s.args[0].type.width
                signed = out.shift(Op.SAR, out.shift(Op.SHL, source, spare), spare)
                return out.extend(signed, word.width)
        return None
