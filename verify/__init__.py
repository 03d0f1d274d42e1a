"""The checkers. They import the IR and never a pass.

composition   a gadget graph has its claims, if its leaves do
leaf          a leaf has its claim
equivalence   a gadget computes what it declares
machine       assembled code keeps the proof
proof         asks those four, and says what each claim rests on
maskverif     .mv files
leakage       statistical tests on simulated traces
execution     builds and runs generated code
isa           what instructions do
"""
