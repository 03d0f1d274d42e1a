"""The independent check of the assembled Cortex-M4 code against the machine IR."""
