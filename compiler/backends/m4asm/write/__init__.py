"""Writes the assembly.

text     a function's instructions, and `hints` what the check is told about them
entry    an export's AAPCS wrapper
runtime  runtime/m4.S, set up for the program
listing  the lines and labels of one section
"""
