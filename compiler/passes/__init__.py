"""Transformations of the IR. `pipeline.py` lists them in order.

`analysis` and `rewriting` are shared tools, and `library` reads the gadgets. Each other package is
one stage: optimise, sharings, bitslice, gates, refreshes, expand, legalise.
"""
