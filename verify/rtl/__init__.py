"""The fixed-versus-random test on Ibex's RTL, which shares nothing with our model of a core.

bench   builds the simulator with Verilator, and runs batches of traces on it
test    gives it inputs, and judges the flips of its signals
"""
