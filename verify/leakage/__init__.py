"""Fixed-versus-random leakage tests on simulated traces of a core's code.

survey       all the tests of an export, and their coverage
search       finds inputs that reach the code
assessment   one test: pools the batches, and names what leaks
subject      the code under test, and its lines
batch        one run, on the arguments of `inputs`
simulator    runs many traces at once, on `memory`
recorder     from changes to samples, which `statistics` scores
artifacts    plots and trace files
"""
