"""Writes the assembly.

text     a function's instructions, and `hints` what the check is told about them
shims    the code between calling conventions
listing  the lines and labels of one section, and `files` the spec's files that they name
"""
