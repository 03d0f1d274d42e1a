"""From the gadget graph to the share IR. The graph is checked, so nothing here rewrites it."""

from maskc.compiler.passes.expand.program import Grouped, expand

__all__ = ["Grouped", "expand"]
