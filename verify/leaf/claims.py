"""What each claim lets the adversary probe, and what it gives the simulator in return."""

from collections import Counter
from collections.abc import Callable, Sequence

from maskc.compiler.ir.types import Claim
from maskc.verify.leaf.model import Model
from maskc.verify.leaf.sites import Site

Allowance = Callable[[int], bool]
"""Whether the simulator may be given a set of variables. It may have any subset of such a set."""


class Game:
    def __init__(self, model: Model, claim: Claim, order: int) -> None:
        self.claim, self.order = claim, order
        self._model = model
        self._allowances: dict[tuple[int, int], Allowance] = {}

    def most_probes(self, sites: Sequence[Site]) -> int:
        outputs = {site.output for site in sites} - {None}
        return self.order * (max(len(outputs), 1) if self.claim is Claim.MIMO_SNI else 1)

    def admits(self, probes: Sequence[Site]) -> bool:
        if self.claim is not Claim.MIMO_SNI:
            return len(probes) <= self.order
        counts = Counter(site.output for site in probes)
        return counts.pop(None, 0) + max(counts.values(), default=0) <= self.order

    def allowance(self, probes: Sequence[Site]) -> Allowance:
        """Equal allowances are one object."""
        granted = choices = 0
        for site in probes:
            if site.index is not None:
                granted |= 1 << site.index
            elif site.output is None or self.claim is Claim.NI:
                choices += 1
        key = (0, 0) if self.claim is Claim.PROBING else (granted, choices)
        if key not in self._allowances:
            self._allowances[key] = self._remembered(*key)
        return self._allowances[key]

    def _remembered(self, granted: int, choices: int) -> Allowance:
        shares = self._model.shares
        answers: dict[int, bool] = {}

        def allows(variables: int) -> bool:
            variables &= shares
            if variables not in answers:
                answers[variables] = self._allows(variables, granted, choices)
            return answers[variables]

        return allows

    def _allows(self, variables: int, granted: int, choices: int) -> bool:
        indices = [
            {
                i
                for i, s in enumerate(each.shares)
                if s.variables & variables and not granted >> i & 1
            }
            for each in self._model.inputs
        ]
        return affordable(self.claim, indices, choices, self._model.circuit.shares)


def affordable(claim: Claim, needs: Sequence[set[int]], choices: int, shares: int) -> bool:
    """`needs` has the share indices that a simulator needs of each input, beyond those that it is
    granted. `choices` is the number of probes for which it may choose a share."""
    match claim:
        case Claim.PROBING:
            return all(len(indices) < shares for indices in needs)
        case Claim.NI | Claim.SNI:
            return all(len(indices) <= choices for indices in needs)
        case Claim.PINI:
            return len(set[int]().union(*needs)) <= choices
        case Claim.MIMO_SNI:
            return sum(map(len, needs)) <= choices
