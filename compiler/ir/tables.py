"""A function that a pass wrote in place of a lookup."""

from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir


@dataclass(eq=False, slots=True)
class TableFunction(ir.Function):
    """Says which table it computes, which verify/masking/tables.py checks and never believes."""

    table: ir.Const = field(kw_only=True)
    """The second operand of the spec's LOOKUP."""
    indices: tuple[int, ...] = field(kw_only=True)
    """The index for which each input stands: all of them, unless some of its bits are known."""
