"""Thumb-2 instructions and what they do, for the machine-code check and the leakage simulator."""
