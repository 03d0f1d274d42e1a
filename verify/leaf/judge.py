"""Decides one set of probes, with the cheapest method that can."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

from maskc.compiler.ir.types import Claim, Kind
from maskc.verify.leaf.affine import AffineBits
from maskc.verify.leaf.claims import Game
from maskc.verify.leaf.encodings import Bits
from maskc.verify.leaf.exact import Question, enumerated_needs
from maskc.verify.leaf.identities import expanded
from maskc.verify.leaf.model import Input, Model
from maskc.verify.leaf.rules import Goal, Rules, distinct
from maskc.verify.leaf.sampling import Sampler
from maskc.verify.leaf.sites import Site
from maskc.verify.leaf.terms import Rows, Term, age, members, variables_of
from maskc.verify.leaf.verdict import Outcome

MAX_REWRITINGS = 64

Ruling = tuple[Outcome, tuple[str, ...]]
"""An outcome and, if that is REFUTED, the names of what the simulator needs."""

_PROVED: Ruling = (Outcome.PROVED, ())
_UNDECIDED: Ruling = (Outcome.UNDECIDED, ())


class Judge:
    def __init__(self, model: Model, game: Game) -> None:
        self.model, self.game = model, game
        self._probing = game.claim is Claim.PROBING
        self._rules, self._sampler = Rules(model.algebra), Sampler(model)
        self._affine = AffineBits(model, model.randoms | (model.shares if self._probing else 0))
        self._rulings: dict[tuple[Rows, Goal], Ruling] = {}
        self._given: Rows = ()
        """Public outputs that are functions of the secrets. The simulator has them."""
        self._exposed: Rows = ()
        """The other public outputs. The adversary sees them for free, and they are simulated."""
        self._may_refute = True
        self._sort_public_outputs()
        self.additive = not self._probing and not self._exposed
        """Whether two independent sets can be simulated together if each can."""

    def _sort_public_outputs(self) -> None:
        model = self.model
        public = [s.values[0] for s in model.circuit.outputs if s.port.kind is Kind.PUBLIC]
        for row in distinct(term for value in public for term in model.terms(value)):
            if row.variables & model.randoms:
                row = expanded(model.algebra, row)
            plain = expanded(model.algebra, *model.over_secrets((row,), model.inputs))
            sharing = plain.variables & (model.shares | model.randoms)
            if not row.variables & model.randoms and not self._depends(plain, sharing):
                self._given += (row,)
            else:
                self._exposed += (row,)
                # If it is a function of the secrets after all, simulating it asks too much.
                self._may_refute &= self._sampler.varies(plain, sharing)

    def _depends(self, row: Term, variables: int) -> bool:
        """True unless it is shown that `row` does not change with `variables`."""
        if not variables:
            return False
        needs = enumerated_needs(self.model.algebra, Question((row,), (), 0, (), bool))
        return needs is None or bool(needs & variables)

    def decide(self, probes: Sequence[Site]) -> Ruling:
        rows = self._exposed
        for site in probes:
            rows += site.rows
        goal = self.game.allowance(probes)
        rows = self._rules.reduced(rows, self.model.randoms)
        if goal(variables_of(rows)):
            return _PROVED
        key = (tuple(sorted(rows, key=age)), goal)
        if key not in self._rulings:
            self._rulings[key] = self._examined(*key)
        return self._rulings[key]

    def protection(self, site: Site) -> Callable[[int], bool]:
        """Whether a set of randoms is a guard of `site`."""
        allows, model = self.game.allowance([site]), self.model
        exposed = variables_of(self._exposed)

        def protects(guard: int) -> bool:
            forbidden = model.randoms & ~guard | (0 if self.additive else model.shares)
            rows = self._rules.reduced(site.rows, guard)
            return not guard & exposed and self._proves(
                rows, self._given, guard, lambda needs: not needs & forbidden and allows(needs)
            )

        return protects

    def _examined(self, rows: Rows, goal: Goal) -> Ruling:
        model = self.model
        if isinstance(model.encoding, Bits) and self._proves_on_bits(rows, goal):
            return _PROVED
        if self._proves(rows, self._given, model.randoms, goal):
            return _PROVED
        shares = tuple(share for each in model.inputs for share in each.shares)
        question = Question(rows, self._given, model.randoms, shares, goal)
        if self._probing:
            question = self._about_secrets(rows)
            if self._proves(question.rows, question.given, question.randoms, question.goal):
                return _PROVED
        return self._computed(question)

    def _about_secrets(self, rows: Rows) -> Question:
        """Fewer than all the shares of an input are just randoms."""
        model = self.model
        whole = [each for each in model.inputs if _all_shares(each, rows + self._given)]
        given = model.over_secrets(self._given, whole)
        # What is given does not depend on the sharing, but its terms may still mention it.
        shares = (model.algebra.variable[v] for v in members(variables_of(given) & model.shares))
        zeros = {share: model.algebra.constant(share.type, 0) for share in shares}
        given = distinct(model.algebra.substitute(given, zeros))
        randoms = model.randoms | model.shares
        hidden = model.secrets & ~variables_of(row for row in given if row.op is None)
        rows = self._rules.reduced(distinct(model.over_secrets(rows, whole)), randoms)
        secrets = tuple(each.secret for each in whole)
        return Question(rows, given, randoms, secrets, lambda needs: not needs & hidden)

    def _proves_on_bits(self, rows: Rows, goal: Goal) -> bool:
        if self._probing:
            return self._affine.spares(
                self.model.over_secrets(rows, self.model.inputs), self._no_secret
            )
        return self._affine.spares(rows, goal)

    def _no_secret(self, needs: int) -> bool:
        return not needs & self.model.secrets

    def _proves(self, rows: Rows, given: Rows, randoms: int, goal: Goal) -> bool:
        rules = self._rules
        for each in self._rewritings(rows, given):
            if rules.by_opening(each, randoms, goal) or rules.by_splitting(each, randoms, goal):
                return True
            for youngest in (True, False):
                if rules.by_opening(rules.resampled(each, randoms, goal, youngest), randoms, goal):
                    return True
        return False

    def _rewritings(self, rows: Rows, given: Rows) -> Iterator[Rows]:
        """`rows`, and what is left of them when each given sum replaces one of its atoms."""
        yield rows
        choices = product(*(row.args if row.is_sum else (row,) for row in given))
        for atoms in islice(choices, MAX_REWRITINGS if given else 0):
            rest = rows
            for pivot, atom in zip(given, atoms, strict=True):
                rest = tuple(self.model.algebra.cancel(row, pivot, atom) for row in rest)
            if rest != rows:
                yield distinct(rest)

    def _computed(self, question: Question) -> Ruling:
        simpler = self._rules.resampled(question.rows, question.randoms, question.goal, True)
        if variables_of(simpler) != variables_of(question.rows):
            question = replace(question, rows=simpler)
        needs = enumerated_needs(self.model.algebra, question)
        if needs is not None and question.goal(needs):
            return _PROVED
        if needs is None:
            needs = self._sampler.needs(question)
        if question.goal(needs) or not self._may_refute:
            return _UNDECIDED
        return Outcome.REFUTED, tuple(u.name for u in question.unknowns if u.variables & needs)


def _all_shares(each: Input, rows: Rows) -> bool:
    variables = variables_of(rows)
    return all(share.variables & variables for share in each.shares)
