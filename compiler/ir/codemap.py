"""What the Cortex-M4 backend says about its code. These are hints: a checker trusts none of them.

Code holds no data and no padding, so the n-th instruction decoded from a function's symbol is its
n-th Line. Frame offsets count bytes from sp, which only the prologue and the epilogue move.

Calls. Parameter k arrives in register k, or from REGISTER_PARAMETERS on in the caller's frame at
offset 4 * (k - REGISTER_PARAMETERS). A buffer is passed as its address. r12 brings the context if
the callee, or anything it calls, has a Reserve or a Check. A call preserves sp and nothing else.
In hardened code every register, the bus and the latches are public at each call and return, and
so is the stack below sp.

Control. The code branches once for each If and Check, on its condition or the opposite. A For is
skipped by one signed comparison, unless both bounds are constants, and then repeats by a `bne`
at its end. No instruction but a branch is conditional. Between two calls, Reserves, Checks or
control statements, independent statements run in any order, and unused ones not at all. Public
arithmetic may run earlier than its statement, and a load or a Draw may be repeated.

A failed Check branches to `ldr r12, context; mvn r0, #~status; b FAIL`. A Reserve is

    again:  ldr lr, [r12, #left]            @ r12 is the context
            subs lr, lr, #size              @ after further `sub`s, if size needs them
            bmi slow                        @ slow: bl Pool.refill; b again
            str lr, [r12, #left]
            add lr, lr, r12                 @ pool 0: the bytes start at lr + CodeMap.context_size
    or      ldr r12, [r12, #start]          @ any other: they start at lr
            add lr, lr, r12
"""

from dataclasses import dataclass, field
from enum import Enum

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Label

REGISTER_PARAMETERS = 11

WIPE = "maskc_m4_wipe"
"""Zeroes r1 bytes at r0, both multiples of four. Called like any function, and uses no stack."""
FAIL = "maskc_m4_fail"
"""Continues at Entry.failure of the running export, with the context in r12, the status in r0."""


@dataclass(frozen=True, slots=True)
class Line:
    """One instruction."""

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

    line: int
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
    lines: list[Line]
    frame: int
    """Bytes between sp on entry and sp in the body, the return address included."""
    buffers: dict[ir.Buffer, int]
    """The offset of each local buffer that is used and not promoted. Two may overlap if the last
    use of one comes before the Declare of the other; hardened code then calls WIPE there."""
    promoted: frozenset[ir.Buffer]
    """Local buffers with no memory: their elements live in registers and spill slots."""
    joins: dict[tuple[ir.Statement, Point], Join]


@dataclass(frozen=True, slots=True)
class Pool:
    left: int
    """The offset in the context of the count of unused bytes, which are the pool's first."""
    start: int
    """The offset in the context of the pool's address."""
    refill: str
    """Replaces the used bytes, or goes to FAIL. Keeps every register but lr; the bus and the
    latches end public."""


@dataclass(slots=True)
class Entry:
    """An export's AAPCS wrapper. It sets up the context, calls the export's function and wipes,
    and never loads a share."""

    symbol: str
    lines: list[Line]
    failure: int
    """The line where a failed export continues."""
    stack: int
    """The most that the export uses, in bytes. `fill` runs below all of it."""


@dataclass(slots=True)
class CodeMap:
    functions: dict[ir.Function, FunctionMap] = field(default_factory=dict)
    entries: dict[str, Entry] = field(default_factory=dict)
    """By the export's name."""
    tables: dict[ir.Buffer, str] = field(default_factory=dict)
    """The symbol of each constant table."""
    pools: dict[int, Pool] = field(default_factory=dict)
    context_size: int = 0
    runtime: tuple[str, ...] = ()
    """The symbols of the routines from runtime/m4.S."""
