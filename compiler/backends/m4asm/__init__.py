"""The Thumb families, for the backend of `asm`.

thumb2, thumb1   the instructions of ARMv7-M and of ARMv6-M, and their text
text             what the two texts have in common
arithmetic       Thumb-2's long products, flags and accumulators; `combine` folds its instructions
                 into their users, and `polish` picks its short forms
"""
