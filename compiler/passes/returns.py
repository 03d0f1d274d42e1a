"""Early returns, which keep a function from being inlined."""

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk


def returns_early(function: ir.Function) -> bool:
    jumps = (s for s in walk.statements(function.body) if isinstance(s, ir.Jump))
    return any(jump.exit is ir.Exit.RETURN for jump in jumps)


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
