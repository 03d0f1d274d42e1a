"""Thumb-2 instructions and what they do, for the machine-code check and the leakage simulator.

decode, syntax   from bytes to text, and from text to the effects of `model`
table            the meaning of each mnemonic
simulator        runs many traces at once, on `memory` and with `arithmetic`
"""
