"""What a backend hands over."""

from dataclasses import dataclass, field

from maskc.compiler.ir.codemap import CodeMap
from maskc.compiler.ir.source import Location


@dataclass(frozen=True)
class Output:
    files: dict[str, str]
    """The text of each file, by name. Compiling every .c and .S among them is the whole build."""
    symbols: dict[str, str]
    """The C name of each export."""
    stack: dict[str, int]
    """Bytes for each export, without `fill`: exact for assembly, an estimate from above for C."""
    codemap: CodeMap | None = None
    """For assembly."""
    locations: dict[tuple[str, int], Location] = field(default_factory=dict)
    """For C: the place in the spec behind each line of a file."""
