"""The proof of a gadget graph: composition, and the obligations of every gadget in it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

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
        return self._wants_groups and groups_proved(
            gadget, shares, self.effort, self.options.in_place
        )

    def prove(
        self,
        program: ir.Program,
        plain: ir.Program,
        gadgets: Sequence[ir.Gadget] = (),
    ) -> Proof:
        """`program` is the gadget graph of `plain`. `gadgets` are also proved on their own."""
        if program.order == 0:
            return Proof((), ())
        used = {export: list(dict.fromkeys(self._leaves(export))) for export in program.exports}
        named = [self._alone(gadget) for gadget in gadgets]
        about_leaf = self._leaf_findings([*named, *chain.from_iterable(used.values())])
        about_sharewise = self._sharewise_findings(program, plain)
        checker = Checker(program.shares, self.options.hardened)
        exports = []
        for (export, leaves), unmasked in zip(used.items(), plain.exports, strict=True):
            claim, function = self.claim or export.claim, export.function
            probe = self.probe if self._lone_leaf(export) else ProbeModel.WORD
            findings = _each_once(
                graph.composition(checker, export, claim, probe),
                graph.inexact_reveals(export, unmasked),
                graph.revealed_shares(unmasked),
                *(about_leaf[leaf] for leaf in leaves),
                *(about_sharewise.get(callee.origin, ()) for callee in walk.reachable([function])),
            )
            reveals, refreshes = graph.reveals(function), graph.refreshes(function)
            exports.append(ExportProof(export.name, claim, findings, reveals, refreshes))
        everything = _each_once(
            *(export.findings for export in exports), *(about_leaf[leaf] for leaf in named)
        )
        return Proof(tuple(exports), everything)

    @property
    def _wants_groups(self) -> bool:
        return self.options.hardened and self.options.few_shares

    def _alone(self, gadget: ir.Gadget) -> Leaf:
        groups = self._wants_groups and self.probe is ProbeModel.WORD
        claim = self.claim or gadget.claim
        return self._leaf(gadget, self.options.shares, claim, self.probe, groups)

    def _leaf(
        self, gadget: ir.Gadget, shares: int, claim: Claim, probe: ProbeModel, groups: bool
    ) -> Leaf:
        return Leaf(gadget, shares, claim, probe, groups, self.options.in_place)

    def _lone_leaf(self, export: ir.Export) -> ir.Apply | None:
        claim = self.claim or export.claim
        return lone_leaf(export, claim, self.options.shares, self.options.hardened)

    def _leaves(self, export: ir.Export) -> Iterator[Leaf]:
        if only := self._lone_leaf(export):
            yield self._leaf(only.gadget, self.options.shares, Claim.PROBING, self.probe, False)
            return
        for s in disclosure.statements(export.function):
            if isinstance(s, ir.Apply | ir.RefreshArray):
                shares = len(nodes.span(s)) if isinstance(s, ir.Apply) else self.options.shares
                if shares:
                    claim, groups = s.gadget.claim, self._wants_groups
                    yield self._leaf(s.gadget, shares, claim, ProbeModel.WORD, groups)

    def _leaf_findings(self, leaves: Sequence[Leaf]) -> dict[Leaf, list[Finding]]:
        about = {}
        for leaf, secure in prove_leaves(leaves, self.effort, self.executor).items():
            about[leaf] = [secure, *leaf_function(leaf.gadget, leaf.shares, self.effort)]
            if self.peer:
                about[leaf] += self.peer(leaf)
        return about

    def _sharewise_findings(
        self, program: ir.Program, plain: ir.Program
    ) -> dict[ir.Origin | None, list[Finding]]:
        """Checks each share-wise gadget as its author wrote it, since the passes specialise their
        copy to its arguments."""
        written = {f.origin: f for f in walk.functions(plain) if f.sharewise}
        return {
            f.origin: sharewise_function(written.get(f.origin, f), program.shares, self.effort)
            for f in walk.functions(program)
            if f.sharewise and f.origin
        }


def _each_once(*groups: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))
