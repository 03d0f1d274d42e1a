"""maskVerif's language, in both directions, and its program as a second opinion.

`reader` parses a file and `inliner` makes a circuit of a proc; `opaque` checks one with declared
operators. `writer` goes the other way, and `peer` runs the program.
"""
