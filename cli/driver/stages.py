"""The forms that a spec goes through. Nothing here is trusted: the chain checks each one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from maskc.compiler import backends, frontend
from maskc.compiler.backends.output import Output
from maskc.compiler.frontend.sources import display_path
from maskc.compiler.ir import nodes as ir
from maskc.compiler.options import Options
from maskc.compiler.passes import pipeline
from maskc.verify.proof.prover import Prover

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
        return pipeline.mask(self.spec, self.options, observe=self.observe)

    @cached_property
    def machine(self) -> ir.Program:
        """The machine IR."""
        grouped = Prover(self.options).grouped
        return pipeline.lower(self.graph, self.options, grouped, observe=self.observe)

    @cached_property
    def output(self) -> Output:
        """The code that is checked, run and measured. It has no banner."""
        return backends.emit(self.machine, self.options)

    @cached_property
    def sources(self) -> list[str]:
        """Every file that was read, as Locations name them; the spec's own is first."""
        return [display_path(path) for path in self.spec.sources]
