"""The proof of a gadget graph: composition, and the obligations of every gadget in it."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Claim
from maskc.compiler.options import Options
from maskc.verify.composition import disclosure, nodes
from maskc.verify.composition.checker import Checker, lone_leaf
from maskc.verify.executor import Executor
from maskc.verify.leaf import ProbeModel
from maskc.verify.proof import graph
from maskc.verify.proof.effort import QUICK, Effort
from maskc.verify.proof.findings import ExportProof, Finding, Proof
from maskc.verify.proof.functions import leaf_function, sharewise_function
from maskc.verify.proof.leaves import Leaf, groups_proved, prove_leaves


@dataclass(frozen=True)
class Prover:
    options: Options
    effort: Effort = QUICK
    executor: Executor = field(default_factory=Executor)
    claim: Claim | None = None
    """To prove instead of what each export, and each gadget that is asked for by name, states."""
    probe: ProbeModel = ProbeModel.WORD
    """For a leaf on its own. Composition is always proved for whole words, which is stronger."""

    peer: Callable[[Leaf], Sequence[Finding]] | None = None
    """A second opinion on each leaf."""

    def grouped(self, gadget: ir.Gadget, shares: int) -> bool:
        """Whether the code may treat each of this leaf's groups as one label."""
        return self._wants_groups and groups_proved(gadget, shares, self.effort)

    def prove(
        self,
        program: ir.Program,
        plain: ir.Program,
        own_files: Container[str],
        gadgets: Sequence[ir.Gadget] = (),
    ) -> Proof:
        """`program` is the gadget graph of `plain`. `gadgets` are also proved on their own."""
        if program.order == 0:
            return Proof((), ())
        used = {export: list(dict.fromkeys(self._leaves(export))) for export in program.exports}
        named = [self._alone(gadget) for gadget in gadgets]
        about = self._obligations([*named, *(leaf for each in used.values() for leaf in each)])
        sharewise = {
            function: sharewise_function(function, program.shares, self.effort)
            for function in walk.functions(program)
            if function.sharewise and function.origin
        }
        checker = Checker(program.shares, self.options.hardened)
        exports = []
        for (export, leaves), unmasked in zip(used.items(), plain.exports, strict=True):
            claim = self.claim or export.claim
            findings = (
                *graph.composition(checker, export, claim, program.order, self.options.hardened),
                *graph.inexact_reveals(export, own_files),
                *graph.revealed_shares(unmasked),
                *(finding for leaf in leaves for finding in about[leaf]),
                *(
                    f
                    for callee in walk.reachable([export.function])
                    for f in sharewise.get(callee, ())
                ),
            )
            reveals, refreshes = graph.reveals(export.function), graph.refreshes(export.function)
            unique = tuple(dict.fromkeys(findings))
            exports.append(ExportProof(export.name, claim, unique, reveals, refreshes))
        everything = [finding for export in exports for finding in export.findings]
        everything += [finding for leaf in named for finding in about[leaf]]
        return Proof(tuple(exports), tuple(dict.fromkeys(everything)))

    @property
    def _wants_groups(self) -> bool:
        return self.options.hardened and not self.options.rolled

    def _alone(self, gadget: ir.Gadget) -> Leaf:
        groups = self._wants_groups and self.probe is ProbeModel.WORD
        return Leaf(gadget, self.options.shares, self.claim or gadget.claim, self.probe, groups)

    def _leaves(self, export: ir.Export) -> Iterator[Leaf]:
        probing = (self.claim or export.claim) is Claim.PROBING and not self.options.hardened
        if probing and (only := lone_leaf(export, self.options.shares)):
            yield Leaf(only.gadget, self.options.shares, Claim.PROBING, self.probe)
            return
        for s in disclosure.statements(export.function):
            if isinstance(s, ir.Apply | ir.RefreshArray):
                shares = len(nodes.span(s)) if isinstance(s, ir.Apply) else self.options.shares
                if shares:
                    yield Leaf(s.gadget, shares, s.gadget.claim, groups=self._wants_groups)

    def _obligations(self, leaves: Sequence[Leaf]) -> dict[Leaf, list[Finding]]:
        about = {}
        for leaf, secure in prove_leaves(leaves, self.effort, self.executor).items():
            about[leaf] = [secure, *leaf_function(leaf.gadget, leaf.shares, self.effort)]
            if self.peer:
                about[leaf] += self.peer(leaf)
        return about
