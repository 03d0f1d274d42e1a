"""Selects instructions: from machine IR to blocks on virtual registers.

buffers     decides which local buffers get memory, and where
control     walks the statements and makes the blocks, with the help of
arithmetic  for each Compute,
conditions  for the flags of a branch, and
memory      for accesses and calls, whose pointers come from `addresses`
builder     makes the registers and instructions for all of them
prune       drops those that nothing needs
"""
