"""What the leaf verifier answers."""

from dataclasses import dataclass
from enum import Enum

from maskc.compiler.ir.source import Location


class Outcome(Enum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


class ProbeModel(Enum):
    """How much of a value one probe sees."""

    WORD = "word"
    BIT = "bit"


@dataclass(frozen=True, slots=True)
class Probe:
    name: str
    at: Location
    output: bool = False

    def __str__(self) -> str:
        return f"{self.name} (line {self.at.line})" if self.at.line else self.name


def describe(probes: tuple[Probe, ...]) -> str:
    return ", ".join(map(str, probes)) or "the public outputs"


@dataclass(frozen=True, slots=True)
class Witness:
    """Probes that break the claim, and the input shares (or, for probing, secrets) they need."""

    probes: tuple[Probe, ...]
    needs: tuple[str, ...]

    def __str__(self) -> str:
        return f"simulating {describe(self.probes)} needs {', '.join(self.needs)}"


@dataclass(frozen=True, slots=True)
class Verdict:
    """PROVED and REFUTED always speak of the real width."""

    outcome: Outcome
    witness: Witness | None = None
    reason: str = ""
    """Why it is undecided."""
    reduced_width: int | None = None
    """If undecided: a smaller width at which the claim holds or, with a witness, fails."""
    steps: int = 0

    @property
    def proved(self) -> bool:
        return self.outcome is Outcome.PROVED

    def __str__(self) -> str:
        details = (str(part) for part in (self.reason, self.witness) if part)
        return ": ".join([self.outcome.value, *details])
