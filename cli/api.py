"""The Python API: what the commands do, without a command line."""

from collections.abc import Callable
from dataclasses import dataclass

from maskc.compiler import backends, frontend
from maskc.compiler.backends.output import Output
from maskc.compiler.ir import nodes as ir
from maskc.compiler.options import Options
from maskc.compiler.passes import pipeline


@dataclass(frozen=True)
class Build:
    spec: frontend.Spec
    options: Options
    graph: ir.Program
    machine: ir.Program
    output: Output
    proof: None


def build(
    spec: str, options: Options, *, observe: Callable[[str, ir.Program], None] = lambda *_: None
) -> Build:
    loaded = frontend.load(spec, options)
    graph = pipeline.mask(loaded, options, observe=observe)
    machine = pipeline.lower(graph, options, lambda gadget, shares: False, observe=observe)
    return Build(loaded, options, graph, machine, backends.emit(machine, options, ()), None)
