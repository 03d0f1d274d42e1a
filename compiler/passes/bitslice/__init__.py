"""Runs the independent iterations of a loop side by side, one in each bit of a word."""

from maskc.compiler.passes.bitslice.choice import bitslice

__all__ = ["bitslice"]
