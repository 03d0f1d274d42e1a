"""Reads generated C back, and checks that it is the machine IR with all its barriers.

`syntax` parses the file and writes each statement in one canonical spelling, fully parenthesised.
`function` walks those statements beside the IR's, with the C for each operation from `operations`.
`wrapper` does the same for an export's wrapper, and `unit` for the file as a whole. Whatever they
do not expect is a mismatch. What each macro and helper does is up to runtime/maskc_internal.h.
"""
