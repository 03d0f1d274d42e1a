"""Link 2: the machine IR is the gadget graph, share by share, and its labels are true.

Each function runs symbolically, twice. The *reference* gives the graph its meaning on shares, and
notes which probes of the proof see each value. The machine IR then runs on the same terms. Every
value that it computes must be seen by such a probe, and by the one that its label names.

Both stop at each *barrier*: a call, a loop, a branch, a check or a jump. They must have reached the
same one, with the same memory. A loop's body then runs once, on an unknown counter and on unknown
contents of what it writes. Loops over shares, and those inside leaves, are simply run.

memory      buffers, as terms
context     what the two runs have in common
reference   the gadget graph on shares
leaves      a leaf's circuit on shares
machine     the machine IR
calls       the arguments of a call
lockstep    the other barriers
functions   parameters, and the walk over a program
"""
