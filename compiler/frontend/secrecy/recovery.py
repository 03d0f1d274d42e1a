"""Goes on after a refusal, so that one run reports them all."""

from collections.abc import Callable

from maskc.compiler.frontend.secrecy.flow import Flow, new_value
from maskc.compiler.frontend.secrecy.rewrite import Rewriter
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.source import InputError

Watch = Callable[[Flow, ir.Statement | ir.Function], None]
"""Sees what is secret before each statement of a draft, and at its end."""


class Recovering(Rewriter):
    watch: Watch | None = None

    def _statement(self, s: ir.Statement) -> bool:
        """The results of a refused statement count as public, which refuses nothing more."""
        flow = self.flow
        if self.watch:
            self.watch(flow, s)
        block, live, guards = flow.block, flow.live, len(flow.guards)
        try:
            return super()._statement(s)
        except InputError as error:
            flow.errors.add(error)
        flow.block, flow.live = block, live
        del flow.guards[guards:]
        flow.values |= {value: new_value(value.type, False) for value in walk.defined(s)}
        return True
