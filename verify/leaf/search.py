"""Lists the sets of probes that could be a smallest counterexample. Most sets cannot.

A *guard* of a probe is a set of randoms such that, if no other probe touches them, the probe is
independent of the others and within its own allowance. Dropping it would leave a smaller
counterexample, so in a smallest one every guard is touched. Where allowances add up, a smallest
counterexample is also connected by common randoms, since independent parts are simulated apart.
"""

from collections.abc import Callable, Iterator, Sequence

from maskc.verify.leaf.judge import Judge
from maskc.verify.leaf.sites import Site
from maskc.verify.leaf.terms import members, variables_of


def suspects(sites: Sequence[Site], judge: Judge) -> Iterator[Sequence[Site]]:
    """Smaller sets first. If each can be simulated, so can every set that the claim admits."""
    yield ()
    most = judge.game.most_probes(sites)
    if most >= 1:
        yield from ((site,) for site in sites)
    if most >= 2:
        search = _Search(sites, judge)
        for size in range(2, most + 1):
            yield from search.sets(size)


def _guards(randoms: int, protects: Callable[[int], bool]) -> list[int]:
    if not protects(randoms):
        return []
    if protects(0):
        return [0]
    guards = [random for random in members(randoms) if protects(random)]
    rest = randoms - sum(guards)
    if rest.bit_count() > 1 and protects(rest):
        guards.append(_shrunk(rest, protects))
        # One more for each random that a guard can do without.
        for random in members(guards[-1]):
            if not all(guard & random for guard in guards if guard & rest):
                continue
            if rest != guards[-1] and protects(rest - random):
                guards.append(_shrunk(rest - random, protects))
    return guards


def _shrunk(guard: int, protects: Callable[[int], bool]) -> int:
    for random in members(guard):
        if guard.bit_count() > 2 and protects(guard - random):
            guard -= random
    return guard


class _Search:
    """A set of probes is an integer with a bit for each."""

    def __init__(self, sites: Sequence[Site], judge: Judge) -> None:
        self._game, self._spend = judge.game, judge.model.algebra.meter.spend
        randoms = {site: variables_of(site.rows) & judge.model.randoms for site in sites}
        guards = {site: _guards(randoms[site], judge.protection(site)) for site in sites}
        # The most guarded come first, so that the later branches are rid of them.
        ranked = sorted(
            (s for s in sites if guards[s] != [0]), key=lambda s: -randoms[s].bit_count()
        )
        self._site = {1 << i: site for i, site in enumerate(ranked)}
        self._everything = sum(self._site)
        users = dict.fromkeys(members(judge.model.randoms), 0)
        for probe, site in self._site.items():
            for random in members(randoms[site]):
                users[random] |= probe

        def touching(variables: int) -> int:
            probes = 0
            for random in members(variables):
                probes |= users[random]
            return probes

        self._requirements = {
            probe: list(dict.fromkeys(touching(guard) & ~probe for guard in guards[site]))
            for probe, site in self._site.items()
        }
        """For each probe, sets of probes: a counterexample with it has a member of each."""
        self._neighbours = {
            probe: touching(randoms[site]) if judge.additive else self._everything
            for probe, site in self._site.items()
        }

    def sets(self, size: int) -> Iterator[Sequence[Site]]:
        return self._extend((), 0, [], 0, self._everything, size)

    def _extend(
        self,
        probes: tuple[Site, ...],
        chosen: int,
        requirements: list[int],
        near: int,
        allowed: int,
        room: int,
    ) -> Iterator[Sequence[Site]]:
        candidates = (
            _candidates(requirements, allowed, room) if requirements else allowed & (near or -1)
        )
        self._spend(2 + len(requirements) + 2 * candidates.bit_count())
        crowded = len(probes) >= self._game.order
        for probe in members(candidates):
            allowed ^= probe
            added = [
                requirement for requirement in self._requirements[probe] if not requirement & chosen
            ]
            if added and room == 1:
                continue
            larger = (*probes, self._site[probe])
            if crowded and not self._game.admits(larger):
                continue
            if room == 1:
                yield larger
                continue
            added += [requirement for requirement in requirements if not requirement & probe]
            reach = near | probe | self._neighbours[probe]
            yield from self._extend(larger, chosen | probe, added, reach, allowed, room - 1)


def _candidates(requirements: list[int], allowed: int, room: int) -> int:
    """Probes of which one must be added, if `room` more are to meet all of `requirements`."""
    if room == 1:
        for requirement in requirements:
            allowed &= requirement
        return allowed
    options = sorted([requirement & allowed for requirement in requirements], key=int.bit_count)
    taken = 0
    for option in options:
        if not option & taken:
            taken |= option
            room -= 1
    return options[0] if room >= 0 else 0
