"""From the text of a spec to plain IR.

`spec` drives the stages for the exports, `unused` for other items, and `library` for the passes.
`debugging` drives them for tests and the interpreter.
`overruns` looks at the finished IR for loops that must run out of range.
Each package imports only those above it, and its own docstring maps its files.

    parse/       text to syntax tree
    draft/       types and values, and how they become a *draft*: IR in which nothing is secret yet
    secrecy/     a draft to plain IR, once for each secrecy of its arguments; refuses what leaks
    resolve/     modules, names, types and constants
    specialise/  a draft for each instance of a function, an export or a gadget
    elaborate/   the walk over statements and expressions that writes a draft

A spec goes through them as parse, resolve, specialise and elaborate, secrecy. The middle three
interleave, since a type may need a constant and a constant may call a function; the only way back
to elaborate/ is the `Walker` of resolve/frames.py.
All may use `diagnostics`, `habits`, `sources` and `limits`.
"""

from maskc.compiler.frontend.library import Library
from maskc.compiler.frontend.sources import source_text
from maskc.compiler.frontend.spec import Spec, load

__all__ = ["Library", "Spec", "load", "source_text"]
