"""What the assembly backend says about its code. These are hints: a checker trusts none of them.

Code holds no data and no padding, so the n-th instruction decoded from a function's symbol is its
n-th AsmLine. Frame offsets count bytes from sp, which only the prologue and the epilogue move.
Registers are named as in `Core`.

Calls. Parameter k arrives in register k, or from `parameters` on in the caller's frame, a word for
each. A buffer is passed as its address. `context` brings the context if the callee, or anything it
calls, has a Reserve or a Check. A call preserves sp and nothing else. In hardened code every
register and every place that values pass is public at each call and return. So is the stack below
sp, except after an export's function.

Control. The code branches once for each If and Check, on its condition or the opposite. A For is
skipped by one signed comparison, unless both bounds are constants, and then repeats by a branch
at its end. No instruction but a branch is conditional. Between two calls, Reserves, Checks or
control statements, independent statements run in any order, and unused ones not at all. Public
arithmetic may run earlier than its statement, and a load or a Draw may be repeated.

A failed Check goes to FAIL with the context, and with the status in register 0. A Reserve is

    again:  scratch = the pool's LEFT - size
            if scratch < 0: call Pool.shim, and go to again
            the pool's LEFT = scratch
            the bytes start at scratch + the pool's START, or for pool 0 at the context's end

Shims. Four kinds of straight code join this convention to others, and have no IR:

    an entry    saves what a C caller expects back, and calls `start` and `finish` of runtime.py
    FAIL        stores the status, drops all frames, and goes on at Slot.RESUME
    Pool.shim   calls Pool.refill, and keeps every register but `scratch` and `link`
    fill        calls the user's source below Slot.FLOOR, with no secret in any register
"""

from dataclasses import dataclass, field
from enum import Enum

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.runtime import Runtime
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Label

FAIL = "maskc_fail"


@dataclass(frozen=True, slots=True)
class AsmLine:
    """One instruction of the listing."""

    text: str
    at: Location
    clear: bool = False
    """It only overwrites something with a public value, and changes no result."""
    label: Label = None
    """Of what it writes to a register or to memory."""
    values: tuple[ir.Value | None, ...] = ()
    """For each register that it computes or loads, the value that it then holds, if the IR names
    it. Moves and reloads of spilled values say nothing."""
    revealed: tuple[str, ...] = ()
    """The registers in which it leaves the public result of a Compute on secrets."""
    table: str = ""
    """It helps to make the address of this table, so a linker may change its immediate."""


Home = str | int
"""A register's name, or the offset of a word in the frame."""


class Point(Enum):
    HEAD = "head"
    """Of a For or a Loop: where each iteration starts."""
    NEXT = "next"
    """Of a For that has a `continue`: where the paths through its body meet, before the step."""
    END = "end"
    """Of an If, a For or a Loop: where the paths that leave it meet. Absent if none does."""


@dataclass(frozen=True, slots=True)
class Join:
    """Where paths meet. Any register or spill slot not named here holds nothing that is needed."""

    index: int
    """Of the first instruction there."""
    kept: tuple[Home, ...]
    """These hold the same on every path that arrives."""
    cells: tuple[tuple[Home, ir.Buffer, int], ...]
    """These hold the current content of that element of a promoted buffer. An element that is not
    named is the same on every path, or is not needed."""
    steps: tuple[tuple[Home, int], ...] = ()
    """At the head of a For: these are public, and grow by this much (mod 2^32) each iteration."""


@dataclass(slots=True)
class FunctionMap:
    symbol: str
    lines: list[AsmLine]
    frame: int
    """Bytes between sp on entry and sp in the body, the return address included."""
    buffers: dict[ir.Buffer, int]
    """The offset of each local buffer that is used and not promoted. Two may overlap if the last
    use of one comes before the Declare of the other; hardened code then wipes it there."""
    promoted: frozenset[ir.Buffer]
    """Local buffers with no memory: their elements live in registers and spill slots."""
    joins: dict[tuple[ir.Statement, Point], Join]


@dataclass(frozen=True, slots=True)
class Entry:
    symbol: str
    stack: int
    """The most that the export uses, in bytes. `fill` runs below all of it."""


@dataclass(slots=True)
class CodeMap:
    runtime: Runtime
    symbols: dict[ir.Function, str]
    tables: dict[ir.Buffer, str]
    """The symbol of each constant table."""
    functions: dict[ir.Function, FunctionMap] = field(default_factory=dict)
    entries: dict[str, Entry] = field(default_factory=dict)
    """By the export's name."""
    shims: dict[str, list[AsmLine]] = field(default_factory=dict)
    """By their symbols, entries included."""

    @property
    def lines(self) -> dict[str, list[AsmLine]]:
        """Of each symbol."""
        return {f.symbol: f.lines for f in self.functions.values()} | self.shims
