"""Runs the lookups of one S-box layer side by side, and keeps the cipher's state in planes.

Plane j of a state is a word that holds bit j of each of its cells, one in each *lane*. Between two
layers a cipher is linear, so it is followed bit by bit and then written again for the planes.

rounds       inlines and unrolls, until each round is a straight line
pairs        lets two iterations of a mode share one run of the cipher
batches      brings independent lookups in one table together
bits         each bit of a value as a sum of other bits
sums         such sums as rotations, masks and XORs of words
planes       transposition, and the choice of each cell's lane
words        numbers the bits, and builds planes and words from their sums
slicer       the walk that writes a function again
driver       runs all of these
"""

from maskc.compiler.passes.slices.driver import slice_states

__all__ = ["slice_states"]
