"""The forms that a spec goes through. Nothing here is trusted: the chain checks each one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from maskc.compiler import backends, frontend
from maskc.compiler.backends.output import Output
from maskc.compiler.frontend.sources import display_path
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Stage
from maskc.compiler.options import Options
from maskc.compiler.passes import pipeline
from maskc.compiler.passes.expand import Grouped
from maskc.verify.proof.prover import Prover
from maskc.verify.stages import problems

Observer = Callable[[str, ir.Program], None]


@dataclass
class Stages:
    """Each stage is computed when it is first read."""

    spec: frontend.Spec
    options: Options
    observe: Observer

    @cached_property
    def graph(self) -> ir.Program:
        """The gadget graph, which the composition proof is about."""
        return pipeline.mask(self.spec, self.options, self._after)

    @cached_property
    def machine(self) -> ir.Program:
        """The machine IR."""
        machine = pipeline.lower(self.graph, self.options, self.grouped, self._after)
        assert machine.stage is Stage.MACHINE
        return machine

    @property
    def grouped(self) -> Grouped:
        return Prover(self.options).grouped

    @cached_property
    def output(self) -> Output:
        """The code that is checked, run and measured. It has no banner."""
        return backends.emit(self.machine, self.options)

    @cached_property
    def sources(self) -> list[str]:
        """Every file that was read, as Locations name them; the spec's own is first."""
        return [display_path(path) for path in self.spec.sources]

    def _after(self, name: str, program: ir.Program) -> None:
        self.observe(name, program)
        _validate(name, program)


class BrokenPass(Exception):
    """A pass has left a program that breaks the rules of the IR."""


def _validate(after: str, program: ir.Program) -> None:
    for function in walk.functions(program):
        for at, problem in problems(function, program.stage):
            raise BrokenPass(f"after `{after}`, {problem} at {at}")
