"""The result of a proof: one finding for each claim."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum

from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Claim
from maskc.verify.leaf import ProbeModel

COMPILER_BUG = "this is a bug in maskc; do not use the code"


class Status(Enum):
    """From best to worst."""

    CHECKED = "checked"
    """Proved here, at this order."""
    TESTED = "tested"
    """Agrees on seeded trials, with no proof at the real width. Never said of a security claim."""
    CITED = "cited"
    """Rests on the published proof that the finding names. Only a shipped gadget can."""
    UNPROVEN = "unproven"
    REJECTED = "rejected"
    """It breaks a rule that the proof needs; no attack was looked for."""
    REFUTED = "refuted"
    """False, with a witness."""

    @property
    def passes(self) -> bool:
        return self in (Status.CHECKED, Status.TESTED, Status.CITED)


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.CHECKED)


class Topic(Enum):
    COMPOSITION = "composition"
    LEAF = "leaf"
    FUNCTION = "function"
    TABLE = "table"
    DISCLOSURE = "disclosure"
    MASKING = "masking"
    RESULTS = "results"
    LOWERING = "lowering"
    MACHINE = "machine"
    SOURCE = "source"
    MASKVERIF = "maskverif"

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self]


_DESCRIPTIONS = {
    Topic.COMPOSITION: "A function has its security claim, given the claims of its gadgets",
    Topic.LEAF: "A gadget has its security claim",
    Topic.FUNCTION: "A gadget computes the plain function that it declares",
    Topic.TABLE: "The circuit that replaces a lookup is the table, on every index",
    Topic.DISCLOSURE: "What is revealed depends on the secrets only, not on their shares",
    Topic.MASKING: "The gadget graph reveals only what the spec does, and no earlier",
    Topic.RESULTS: "The masked code computes what the spec does",
    Topic.LOWERING: "The machine IR is the gadget graph, share by share",
    Topic.MACHINE: "The instructions leak no more than the proof covers",
    Topic.SOURCE: "The C is the machine IR, with every barrier",
    Topic.MASKVERIF: "maskVerif agrees",
}


@dataclass(frozen=True, slots=True)
class Finding:
    topic: Topic
    subject: str
    claim: str
    status: Status
    basis: str
    """What the claim rests on, or why it fails."""
    at: Location
    notes: tuple[tuple[Location, str], ...] = ()
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.subject}: {self.claim}"


@dataclass(frozen=True, slots=True)
class Reveal:
    at: Location
    type: str


@dataclass(frozen=True, slots=True)
class Refresh:
    """A refresh that the compiler inserted."""

    at: Location
    function: str
    gadget: str
    reason: str


@dataclass(frozen=True, slots=True)
class ExportProof:
    name: str
    claim: Claim
    findings: tuple[Finding, ...]
    """All that the claim rests on, its composition first."""
    reveals: tuple[Reveal, ...]
    refreshes: tuple[Refresh, ...]

    @property
    def status(self) -> Status:
        return worst(finding.status for finding in self.findings)


@dataclass(frozen=True, slots=True)
class Proof:
    exports: tuple[ExportProof, ...]
    findings: tuple[Finding, ...]
    """Every finding, once. There are none at order 0, which claims nothing."""

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.status.passes]

    @property
    def status(self) -> Status:
        return worst(finding.status for finding in self.findings)

    def joined(self, findings: Iterable[Finding]) -> "Proof":
        """With more findings. An export rests on those that have its name as their subject."""
        more = tuple(dict.fromkeys(findings))
        exports = (
            replace(e, findings=(*e.findings, *(f for f in more if f.subject == e.name)))
            for e in self.exports
        )
        return Proof(tuple(exports), (*self.findings, *more))


def claim_name(claim: Claim) -> str:
    return "probing secure" if claim is Claim.PROBING else claim.name.replace("_", "-")


def security_claim(claim: Claim, order: int, probe: ProbeModel = ProbeModel.WORD) -> str:
    model = ", one-bit probes" if probe is ProbeModel.BIT else ""
    return f"{claim_name(claim)} at order {order}{model}"
