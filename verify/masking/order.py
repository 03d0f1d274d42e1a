"""Whether a reveal can run ahead of something that the spec puts before it.

A *guard* is a check or a branch. Both programs are reduced to their reveals and guards, each known
by its place in the spec, and to the loops around them. Passes may reorder guards among themselves
and reveals among themselves, and may copy code. But:

- a guard may follow a reveal only if it does so in the spec, and not just in a later iteration;
- a loop of the spec that holds a guard and a reveal is not split between them;
- a reveal stays inside each branch that the graph still has.

A guard that a pass finds constant is gone from the graph. That is a claim about values.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.exits import jumps
from maskc.compiler.ir.source import Location
from maskc.verify.composition.disclosure import revealed

_Site = tuple[str, int, int]
_Pair = tuple[_Site, _Site]
"""A reveal and a guard."""


@dataclass
class _Skeleton:
    reveals: set[_Site] = field(default_factory=set)
    guards: set[_Site] = field(default_factory=set)
    after: set[_Pair] = field(default_factory=set)
    """The guard follows the reveal in the text, callees included."""
    looped: set[_Pair] = field(default_factory=set)
    """One loop holds both."""
    outside: dict[_Site, set[_Site]] = field(default_factory=dict)
    """For each reveal, the branches that are around every copy of it."""
    loops: list[tuple[_Site, set[_Site], set[_Site]]] = field(default_factory=list)
    """The reveals and the guards of each loop."""

    def append(self, other: "_Skeleton") -> None:
        self.after |= {(r, g) for r in self.reveals for g in other.guards}
        self.join(other)

    def join(self, other: "_Skeleton") -> None:
        self.reveals |= other.reveals
        self.guards |= other.guards
        self.after |= other.after
        self.looped |= other.looped
        self.loops += other.loops
        for reveal, branches in other.outside.items():
            self.outside[reveal] = self.outside.get(reveal, branches) & branches


def misplaced(plain: ir.Function, graph: ir.Function) -> Iterator[tuple[Location, str]]:
    """Each reveal of the graph that is not in its place, with the reason."""
    ours, theirs = _skeleton(plain), _skeleton(graph)
    for reveal in sorted(theirs.reveals - ours.reveals):
        yield Location(*reveal), "the spec reveals nothing here"
    for reveal, guard in sorted(theirs.after - ours.after - ours.looped):
        if guard in ours.guards:
            yield Location(*reveal), f"it runs ahead of the check or branch at {Location(*guard)}"
    kept: dict[_Site, set[_Site]] = defaultdict(set)
    for loop, reveals, guards in theirs.loops:
        kept[loop] |= set() if reveals else guards
    for loop, reveals, guards in theirs.loops:
        for reveal, guard in sorted((r, g) for r in reveals for g in kept[loop] - guards):
            if (reveal, guard) in theirs.after and (reveal, guard) in ours.looped:
                yield (
                    Location(*reveal),
                    f"it runs iterations ahead of the check at {Location(*guard)}",
                )
    for reveal in sorted(theirs.reveals & ours.reveals):
        for branch in sorted(ours.outside[reveal] & theirs.guards - theirs.outside[reveal]):
            yield Location(*reveal), f"it has left the branch at {Location(*branch)}"


def _skeleton(root: ir.Function) -> _Skeleton:
    @cache
    def of_function(function: ir.Function) -> _Skeleton:
        return of_block(function.body)

    def of_block(block: ir.Block) -> _Skeleton:
        total = _Skeleton()
        for s in block:
            if part := of_statement(s):
                total.append(part)
        total.loops = list({id(loop): loop for loop in total.loops}.values())
        return total

    def of_statement(s: ir.Statement) -> _Skeleton | None:
        site = s.at.path, s.at.line, s.at.column
        match s:
            case ir.Call():
                return of_function(s.function)
            case ir.Check():
                return _Skeleton(guards={site})
            case ir.If():
                arms = _Skeleton()
                for arm in walk.children(s):
                    arms.join(of_block(arm))
                arms.outside = {r: branches | {site} for r, branches in arms.outside.items()}
                if arms.reveals or arms.guards or jumps([s]):
                    arms.guards.add(site)
                return arms
            case ir.For() | ir.Loop():
                body = of_block(s.body)
                body.looped |= {(r, g) for r in body.reveals for g in body.guards}
                body.loops.append((site, body.reveals, body.guards))
                return body
        return _Skeleton({site}, outside={site: set()}) if revealed(s) else None

    return of_function(root)
