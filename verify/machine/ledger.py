"""The labels of terms, and the demands made of them, settled once a function has been walked.

A term has a set of labels: each probe that may see it. An IR value has its own label. Any other
term has those that all its secret operands have, and a term at a join those that all its sources
have. Two terms may meet in one place if either is public or they have a label in common.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from maskc.compiler.ir.resources import Resource
from maskc.compiler.ir.types import Private, Share
from maskc.verify.machine.findings import Rule, Site, Violation
from maskc.verify.machine.terms import Term

Probe = Share | tuple[Private, int]
"""A private label holds only in one segment, so it comes with that segment's number."""
Labels = frozenset[Probe] | None
"""None is public, and so stands for every label."""


@dataclass(frozen=True, slots=True)
class _Source:
    term: Term
    loop: int | None
    """On a back edge, the loop's first segment: private labels made from there on have expired."""


class Ledger:
    def __init__(self, site: Callable[[int], Site], in_place: bool = False) -> None:
        """With `in_place`, an operand may meet what is made from it."""
        self._site, self._in_place = site, in_place
        self._stated: dict[Term, Labels] = {}
        self._operand_of: defaultdict[tuple[Term, int], set[Probe]] = defaultdict(set)
        self._sources: dict[Term, list[_Source]] = {}
        self._derived: dict[Term, Labels] = {}
        self._meetings: list[tuple[int, Resource | None, str, Term, Term]] = []
        self._public: list[tuple[int, Rule, Resource | None, str, Term]] = []

    def state(self, term: Term, probe: Probe | None) -> None:
        """The IR gives the term this label."""
        known = self._stated.get(term, frozenset())
        self._stated[term] = None if probe is None or known is None else known | {probe}

    def explains(self, term: Term, probe: Probe) -> bool:
        """Whether the term needs no further name to be seen by this probe."""
        return term in self._sources or probe in (self._stated.get(term) or ())

    def show_operand(self, term: Term, probe: Probe, segment: int) -> None:
        """The leaf verifier lets this probe see the term, as an operand in this segment."""
        self._operand_of[term, segment].add(probe)

    def flow(self, source: Term, join: Term, loop: int | None = None) -> None:
        self._sources.setdefault(join, []).append(_Source(source, loop))

    def demand_covered(self, index: int, place: str, term: Term) -> None:
        if term.secret and term not in self._stated:
            self._meetings.append((index, None, place, term, term))

    def demand_allowed(self, index: int, where: Resource, place: str, old: Term, new: Term) -> None:
        if old.secret and new.secret and old is not new:
            self._meetings.append((index, where, place, old, new))

    def demand_public(
        self, index: int, rule: Rule, where: Resource | None, place: str, term: Term
    ) -> None:
        if term.secret:
            self._public.append((index, rule, where, place, term))

    def settle(self) -> Iterator[Violation]:
        self._solve()
        uncovered: set[Term] = set()
        for index, resource, place, old, new in self._meetings:
            before, after = self._labels(old), self._labels(new)
            if before is None or after is None or before & after:
                continue
            if self._widened(old, before, new.segment) & self._widened(new, after, new.segment):
                continue
            if resource is None:
                detail = f"{place} combines secrets that no one probe may see together"
                yield Violation(Rule.VALUE, self._site(index), detail, Resource.REGISTER)
                uncovered.add(new)
            elif new not in uncovered:
                detail = f"{place} goes from {_describe(before)} to {_describe(after)}"
                yield Violation(Rule.TRANSITION, self._site(index), detail, resource)
        for index, rule, resource, place, term in self._public:
            if (labels := self._labels(term)) is not None:
                detail = f"{place} holds {_describe(labels)}"
                yield Violation(rule, self._site(index), detail, resource)

    def _labels(self, term: Term) -> Labels:
        return self._stated.get(term, self._derived.get(term)) if term.secret else None

    def _widened(self, term: Term, labels: frozenset[Probe], segment: int) -> frozenset[Probe]:
        """An IR value may also be a step of another operation, which has its own label."""
        if self._in_place:
            labels = labels.union(self._operand_of.get((term, segment), ()))
        solved = all(o in self._stated or o in self._derived or not o.secret for o in term.operands)
        return labels.union(self._derive(term) or ()) if solved else labels

    def _solve(self) -> None:
        """The greatest fixpoint: every term starts public, and loses labels until none changes."""
        stack = [term for *_, old, new in self._meetings for term in (old, new)]
        stack += [demand[-1] for demand in self._public]
        users: dict[Term, list[Term]] = {}
        while stack:
            term = stack.pop()
            if term.secret and term not in self._stated and term not in self._derived:
                self._derived[term] = None
                for part in (*term.operands, *(s.term for s in self._sources.get(term, ()))):
                    users.setdefault(part, []).append(term)
                    stack.append(part)
        stack = sorted(self._derived, key=lambda term: -term.number)
        while stack:
            term = stack.pop()
            if (labels := self._derive(term)) != self._derived[term]:
                self._derived[term] = labels
                stack += users.get(term, ())

    def _derive(self, term: Term) -> Labels:
        parts: list[frozenset[Probe]] = []
        for operand in term.operands:
            if (labels := self._labels(operand)) is not None:
                parts.append(labels.union(self._operand_of.get((operand, term.segment), ())))
        for source in self._sources.get(term, ()):
            if (labels := self._labels(source.term)) is not None:
                parts.append(frozenset(p for p in labels if _lasts(p, source.loop)))
        if not term.operands and term not in self._sources:
            return frozenset()
        return frozenset.intersection(*parts) if parts else None


def _lasts(probe: Probe, loop: int | None) -> bool:
    return loop is None or isinstance(probe, Share) or probe[1] < loop


def _describe(labels: frozenset[Probe]) -> str:
    names = sorted(str(probe if isinstance(probe, Share) else probe[0]) for probe in labels)
    return " and ".join(names) or "an earlier secret"
