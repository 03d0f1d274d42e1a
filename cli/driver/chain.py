"""The chain of checks. `compile` and `verify` run all of it, and differ only in effort."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from maskc.cli.driver.stages import Stages
from maskc.compiler.ir import nodes as ir
from maskc.verify.masking.tables import check_tables
from maskc.verify.proof.assembly import prove_assembly
from maskc.verify.proof.c import prove_c
from maskc.verify.proof.findings import Finding, Proof
from maskc.verify.proof.lowering import prove_lowering
from maskc.verify.proof.masking import prove_results, prove_reveals
from maskc.verify.proof.prover import Prover


@dataclass(frozen=True)
class Inspection:
    """How a build is examined, and what else is."""

    prover: Prover
    gadgets: Sequence[ir.Gadget] = ()
    """To prove on their own, whether or not an export uses them."""
    firmware: Path | None = None
    """A linked program, which must hold the assembly that is checked."""


Link = Callable[[Stages, Inspection], Iterable[Finding]]
"""Compares one stage with the next. The subject of a finding is the export that rests on it."""


def masking(stages: Stages, inspection: Inspection) -> Iterable[Finding]:
    """Link 1: the gadget graph reveals and computes what the spec does."""
    plain, graph = stages.spec.program, stages.graph
    yield from prove_reveals(plain, graph)
    yield from check_tables(plain, graph)
    yield from prove_results(plain, graph, stages.machine, inspection.prover.effort.trial_steps)


def lowering(stages: Stages, inspection: Inspection) -> Iterable[Finding]:
    """Link 2: the machine IR is the gadget graph."""
    return prove_lowering(stages.graph, stages.machine, stages.options, stages.grouped)


def machine_code(stages: Stages, inspection: Inspection) -> Iterable[Finding]:
    """Link 3: the assembled instructions are the machine IR."""
    options, code = stages.options, stages.output
    if code.codemap:
        yield from prove_assembly(
            stages.machine, code.files, code.codemap, options, inspection.firmware
        )


def c_source(stages: Stages, inspection: Inspection) -> Iterable[Finding]:
    """Link 5: the C is the machine IR."""
    if not stages.options.target.core:
        yield from prove_c(stages.machine, stages.output.files, stages.output.symbols)


LINKS: tuple[Link, ...] = (masking, lowering, machine_code, c_source)


def check(stages: Stages, inspection: Inspection) -> Proof:
    proof = prove_graph(stages, inspection)
    for link in LINKS if stages.spec.program.exports and stages.options.order else ():
        proof = proof.joined(link(stages, inspection))
    return proof


def prove_graph(stages: Stages, inspection: Inspection) -> Proof:
    """Composition, and each leaf."""
    return inspection.prover.prove(stages.graph, stages.spec.program, inspection.gadgets)
