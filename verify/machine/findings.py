"""What the check can find."""

from dataclasses import dataclass
from enum import Enum

from maskc.compiler.ir.resources import Resource
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.verify.isa.model import Instruction


class Rule(Enum):
    UNKNOWN = "unknown instruction"
    MISMATCH = "the code differs from the machine IR"
    VALUE = "a value that the proof does not cover"
    TRANSITION = "a transition that the proof does not allow"
    RESIDUE = "a secret is left behind"
    TIMING = "a branch, an address or an instruction's time depends on a secret"
    RANDOM = "a random byte is not fresh"
    LABEL = "the machine IR is mislabelled"
    FIRMWARE = "the firmware differs from the checked code"


@dataclass(frozen=True, slots=True)
class Site:
    """The instruction numbered `index`, from 0, in the function `symbol`."""

    symbol: str
    index: int = 0
    instruction: Instruction | None = None
    at: Location = NOWHERE

    def __str__(self) -> str:
        if self.instruction is None:
            return self.symbol
        return f"`{self.instruction.text}` (instruction {self.index} of {self.symbol})"


@dataclass(frozen=True, slots=True)
class Violation:
    rule: Rule
    site: Site
    detail: str
    resource: Resource | None = None

    @property
    def message(self) -> str:
        return f"{self.rule.value}: {self.site}: {self.detail}"

    def __str__(self) -> str:
        return f"{self.site.at}: {self.message}"


class Rejected(Exception):
    """A violation after which the rest of the function cannot be followed."""

    def __init__(
        self, rule: Rule, site: Site, detail: str, resource: Resource | None = None
    ) -> None:
        super().__init__(rule, site, detail, resource)
        self.violation = Violation(rule, site, detail, resource)
