"""Control flow that keeps a function from being inlined, or a loop from being unrolled."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk

_LONGEST_STRAIGHT = 300


def jumps(block: ir.Block, exits: frozenset[ir.Exit] = frozenset(ir.Exit)) -> bool:
    """Whether one of those exits may leave the block."""
    for s in block:
        if isinstance(s, ir.Jump) and s.exit in exits:
            return True
        passing = exits & {ir.Exit.RETURN} if isinstance(s, ir.For | ir.Loop) else exits
        if any(jumps(child, passing) for child in walk.children(s)):
            return True
    return False


def returns_early(function: ir.Function) -> bool:
    return jumps(function.body, frozenset({ir.Exit.RETURN}))


def is_straight(function: ir.Function) -> bool:
    """Whether it is one short run of statements, with its callees."""
    simple = ir.Compute | ir.Load | ir.Store | ir.Declare | ir.Check
    return len(function.body) <= _LONGEST_STRAIGHT and all(
        is_straight(s.function) if isinstance(s, ir.Call) else isinstance(s, simple)
        for s in function.body
    )
