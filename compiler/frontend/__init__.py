"""From the text of a spec to plain IR."""

from maskc.compiler.frontend.library import Library, Spec, load
from maskc.compiler.frontend.sources import source_text

__all__ = ["Library", "Spec", "load", "source_text"]
