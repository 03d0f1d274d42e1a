"""From the gadget graph to the share IR. The graph is checked, so nothing here rewrites it."""

from maskc.compiler.passes.expand.expansion import Grouped
from maskc.compiler.passes.expand.program import expand

__all__ = ["Grouped", "expand"]
