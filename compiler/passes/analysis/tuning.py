"""The thresholds that trade speed against code, stack and compile time.

None bears on security or on results: the chain of checks judges whatever the passes choose.
`make performance` shows what a change costs. A weight is that of `costs.weight`.
"""

UNKNOWN_TRIPS = 64
"""What a loop is assumed to run when its bounds are not constant."""

# Inlining and unrolling, before masking.
INLINED_WEIGHT = 48
INLINED_LOCALS = 256
"""A function with more bytes of locals is not inlined, so that its siblings can reuse its stack."""
SHARED_ENTRY_WEIGHT = 300
"""An export of more weight that is also called gets no second copy of its code."""
FEW_TRIPS, UNROLLED_TRIPS = 8, 32
UNROLLED_WEIGHT = 64
"""Of all copies of a loop's body together. The next two allow more."""
UNROLLED_WEIGHT_OF_FEW_TRIPS = 320
UNROLLED_WEIGHT_IF_FOLDING = 900
"""For a loop in which a known counter removes work."""

# Keeping a cipher's state in bit planes.
STATE_FEWEST_CELLS = 8
"""A smaller state is cheaper to keep in words."""
STATE_STEP_STATEMENTS = 12_000
"""In one step, before constants are folded."""
STATE_SMALL_STEP = 200
STATE_UNKNOWN_TRIPS = 16
STATE_ROUNDS = 10
"""What a loop around a step is taken to run."""
STATE_SUM_TERMS = 32
"""In one bit. A longer sum is cheaper the way that the spec computes it."""

# Bitslicing a loop.
SLICED_FEWEST_TRIPS = 8
SLICED_STATEMENTS = 1_500
"""In a body, with its calls inlined and its loops unrolled."""
SLICED_GATES = 2_000
SLICED_INSTRUCTIONS = 110_000

# Packing narrow gates into a word.
PACKING_LOOK_AHEAD = 120
"""In statements. A gate that is moved up from further away keeps registers busy too long."""
REDUCTION_FEWEST_TRIPS = 16
REDUCTION_STATEMENTS = 24
"""The longest loop body that is packed, since it is emitted several times."""
REDUCTION_COPIES = 4

# Placing refreshes.
REFRESH_UNKNOWNS = 2_500
"""A region with more pairs of a wire and a source that may reach it keeps the greedy answer."""
REFRESH_SOLVER_STEPS = 3_000_000

# Writing shares out.
INLINED_LEAF_INSTRUCTIONS = 32_000
"""In the whole program, where there is a choice."""
STRAIGHT_LEAF_SHARES, STRAIGHT_LEAF_STEPS = 16, 2000
"""A product of 16 shares has about 1,600 steps, and takes 12 kB."""
MASKED_LOOP_COPIES = 4
MASKED_LOOP_INSTRUCTIONS = 200
"""Copies of a shorter body share one reservation of randoms, and the counting."""
BATCHED_LEAVES = 8
"""The most leaves in a batched loop: each keeps a batch of every share on the stack."""

# Unrolling in the machine IR.
MACHINE_FEWEST_TRIPS = 8
MACHINE_LOOP_STATEMENTS = 80
"""In the new body."""

# Pools of randoms, in bytes.
LARGEST_RESERVE = 1024
EXACT_POOL = 4096
"""An export that needs at most this much gets it all from one call of `fill`."""
SMALL_POOL = 2048
"""What is refilled at a time where memory is scarce."""
