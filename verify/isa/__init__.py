"""Instructions and what they do, for the machine-code check and the leakage simulator.

decode          from bytes to the effects of `model`, through one of
thumb, riscv    the meaning of each instruction
arithmetic      the model's primitives, on numbers and on arrays
"""
