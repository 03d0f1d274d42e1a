"""All the tests of one export, and how much of its code they ran."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from maskc.compiler.ir.source import Location
from maskc.verify.leakage.assessment import Assessment
from maskc.verify.leakage.subject import SourceMap


class Verdict(Enum):
    CLEAN = "no leak found"
    LEAKS = "leaks"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Survey:
    runs: Sequence[Assessment]
    sensitive: int
    """How many instructions touch a secret. For C it counts lines of the generated source."""
    unreached: Sequence[tuple[str, Location]]
    """The place of each of them that no run reached."""

    @staticmethod
    def of(runs: Sequence[Assessment], source_map: SourceMap) -> "Survey":
        covered = source_map.covered(frozenset().union(*(run.visited for run in runs)))
        places = (source_map.place(address) for address in sorted(source_map.sensitive - covered))
        return Survey(runs, len(source_map.sensitive), [place for place in places if place])

    @property
    def refused(self) -> bool:
        """Every call failed, so the way out of one that succeeds was not tested."""
        return all(run.status for run in self.runs)

    @property
    def verdict(self) -> Verdict:
        if any(run.leaky for run in self.runs):
            return Verdict.LEAKS
        return Verdict.UNDECIDED if self.unreached or self.refused else Verdict.CLEAN
