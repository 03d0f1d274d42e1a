"""Thumb-2 instructions and what they do, for the machine-code check and the leakage simulator.

decode, syntax   from bytes to text, and from text to the effects of `model`
table            the meaning of each mnemonic
arithmetic       its primitives, on numbers and on arrays
"""
