"""Symbolic values, for comparing one stage of a program with another.

term     a 32-bit limb, with its value on some samples
proofs   whether two limbs that agree on the samples are equal
table    makes terms, and keeps one for each value: equal values are the same object
words    the operations of the IR, on numbers of any width
"""
