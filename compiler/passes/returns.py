"""Early exits, which keep a function from being inlined and a loop from being unrolled."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk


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


def drop_tail_returns(block: ir.Block) -> None:
    """Turns `if c { ...; return } rest` into if-else, and drops a return that ends the function."""
    for position, s in enumerate(block[:-1]):
        if isinstance(s, ir.If) and not s.otherwise and _returns(s.then):
            s.otherwise, block[position + 1 :] = block[position + 1 :], []
            drop_tail_returns(s.then)
            if _returns(s.otherwise):
                s.otherwise.pop()
            return
    if _returns(block):
        block.pop()
    if block and isinstance(last := block[-1], ir.If):
        drop_tail_returns(last.then)
        drop_tail_returns(last.otherwise)


def _returns(block: ir.Block) -> bool:
    return bool(block) and isinstance(last := block[-1], ir.Jump) and last.exit is ir.Exit.RETURN
