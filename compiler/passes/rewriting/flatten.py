"""Inlines calls and unrolls loops, as far as a policy allows."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.passes.rewriting import growth
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.emitter import index
from maskc.compiler.passes.rewriting.rewriter import Rewriter

_MAX_ROUNDS = 8


def flatten(function: ir.Function, policy: growth.Policy, shares: range = range(0)) -> None:
    for _ in range(_MAX_ROUNDS):
        flattener = _Flattener(policy, function.sharewise, shares)
        flattener.rewrite(function)
        remove_dead_code(function)
        drop_tail_returns(function.body)
        if not flattener.look_again:
            return


class _Flattener(Rewriter):
    def __init__(self, policy: growth.Policy, one_share: bool, shares: range) -> None:
        super().__init__(shares)
        self.look_again = False
        self._policy, self._one_share = policy, one_share

    def call(self, s: ir.Call) -> None:
        if self._policy.inlines(s.function):
            self.look_again = True
            self.inline(s)
        else:
            super().call(s)

    def count(self, s: ir.For) -> None:
        """A loop is judged on its folded body, so the verdict may come one round later."""
        steps = replace(s, start=self.value(s.start), stop=self.value(s.stop)).steps
        if steps is not None and self._policy.unrolls(s, len(steps), self._one_share):
            self.look_again = True
            self.unroll(s, index(steps.start), len(steps))
            return
        size = len(s.body)
        super().count(s)
        self.look_again |= len(walk.children(self.out.block[-1])[0]) < size


def drop_tail_returns(block: ir.Block) -> None:
    """Turns `if c { ...; return } rest` into if-else, and drops a return that ends the function."""
    for position, s in enumerate(block[:-1]):
        if isinstance(s, ir.If) and not s.otherwise and _returns(s.then):
            s.otherwise, block[position + 1 :] = block[position + 1 :], []
            drop_tail_returns(s.then)
            if _returns(s.otherwise):
                s.otherwise.pop()
            return
    if _returns(block):
        block.pop()
    if block and isinstance(last := block[-1], ir.If):
        drop_tail_returns(last.then)
        drop_tail_returns(last.otherwise)


def _returns(block: ir.Block) -> bool:
    return bool(block) and isinstance(last := block[-1], ir.Jump) and last.exit is ir.Exit.RETURN
