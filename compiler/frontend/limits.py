"""How large a spec may be. docs/language.md states each of these."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from maskc.compiler.ir.source import InputError, Location

FILE_BYTES = 1 << 20
NESTING = 64
"""Brackets of any kind inside each other, types inside types, and modules that use modules."""
MODULES = 500
LOOP_NESTING = 12
TREE_DEPTH = 1000
"""Operators in one chain, or `else if`s in one statement."""
WORD_BITS = 1024
MODULUS = 1 << 62
FIELD_DEGREE = 128
TABLE_ENTRIES = 1024
"""The entries of a table that one secret index can reach."""
INT_BITS = 1 << 14
ELEMENTS = 1 << 20
FIELDS = 1024
UNROLLED = 1 << 14
CALL_DEPTH = 100
INSTANCES = 10_000
EXPRESSIONS = 400_000
"""Expressions elaborated for one spec, after unrolling and specialisation."""
STEPS = 100_000_000
"""Operations that one constant may take."""
FOLDING_STEPS = 2_000_000
"""Operations after which a call on constants, outside a `const`, is left for run time."""

_PYTHON_FRAMES = 20_000


def too_many_expressions(at: Location) -> InputError:
    return InputError(
        f"unrolled and specialised, this has over {EXPRESSIONS:,} expressions",
        at,
        "keep loops rolled: use their counters as indices, not as widths or generics",
    )


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Makes room for the limits above, and refuses a spec that nears several of them at once."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _PYTHON_FRAMES))
    try:
        yield
    except RecursionError:
        raise InputError(
            "this spec nests calls, constants and expressions too deeply",
            hint="replace recursion with a loop, and name parts of long expressions with `let`",
        ) from None
    finally:
        sys.setrecursionlimit(before)
