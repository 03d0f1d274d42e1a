"""Computes tables and products in binary fields with Boolean gates.

span         linear algebra over GF(2)
circuit      from a list of ANDs to a circuit with few XORs
search       ANDs for a small or a simple table
inversion    ANDs for a field inversion between two affine maps
synthesis    tries those, and a decomposition that fits any table
routines     the functions that compute a table, on one index or on planes
lowering     the passes that replace what is left of the two operations by calls
"""
