"""Runs the compiler and the checkers. The commands and the Python API are built on it.

stages        the forms of one spec, from its plain IR to the emitted text
chain         the checks between them
build         a checked compilation, and its files
verification  the same checks on many files, with more effort
"""
