"""Fixed-versus-random leakage tests on simulated traces of Cortex-M4 code."""
