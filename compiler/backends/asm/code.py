"""The backend's own form of a function: blocks of instructions, first on virtual registers."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.codemap import Point
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.types import Label

WORD = 4
MASK = 0xFFFFFFFF

ZERO, SP = 31, 32
"""Other registers go by their index in `Core.registers`. ZERO always reads as that."""

PUBLIC = 0
MIXED = 1 << 30
"""A tag is a label as a number: PUBLIC, positive for a share, negative for one run of a private
label, or MIXED for what may be any secret. In code that is not hardened, all tags are PUBLIC."""


def clash(old: int, new: int) -> bool:
    """Whether a location must be cleared to go from one tag to the other."""
    return old != PUBLIC and new != PUBLIC and (old != new or old == MIXED)


def signed(number: int) -> int:
    return (number + (1 << 31) & MASK) - (1 << 31)


def whole_words(size: int) -> int:
    return size + -size % WORD


LOADS = frozenset({"ldr", "ldrh", "ldrb", "ldrsh", "ldrsb"})
STORES = frozenset({"str", "strh", "strb"})
ACCESSES = LOADS | STORES
OPAQUE = frozenset({"call", "reserve", "check"})
"""These may run other code, so no instruction moves past one."""
BARRIERS = OPAQUE | {"fence", "test"}
"""A "test" is a comparison that is written together with the branch after it."""
SHIFTS = frozenset({"lsl", "lsr", "asr", "ror"})
COMMUTATIVE = frozenset({"add", "adds", "adc", "adcs", "and", "orr", "eor", "mul", "mulhu"})
SETS_FLAGS = frozenset({"adds", "adcs", "subs", "sbcs", "cmp"})
READS_FLAGS = frozenset({"adc", "adcs", "sbc", "sbcs"})
TIED = frozenset({"umaal", "umlal"})
"""Their results replace their first operands."""


class Area(Enum):
    """Parts of the stack whose distance from sp is known only after allocation."""

    BUFFERS = "buffers"
    INCOMING = "incoming"


class Recipe(NamedTuple):
    """How to rematerialise a constant or an address, which therefore needs no spill slot."""

    base: str | Area | None
    offset: int


@dataclass(eq=False, slots=True)
class Virtual:
    """A virtual register. It is assigned once: by an instruction, on entry to a block, or by its
    recipe."""

    tag: int = PUBLIC
    label: Label = None
    depth: int = 0
    """The number of loops around its definition."""
    value: ir.Value | None = None
    recipe: Recipe | None = None
    revealed: bool = False
    spilled: bool = False

    @property
    def constant(self) -> int | None:
        return self.recipe.offset if self.recipe and self.recipe.base is None else None


class Touch(NamedTuple):
    """The bytes that a load or a store moves. Different spaces never overlap; offsets can be
    compared only under equal keys, which stand for the variable part of the address."""

    space: object
    key: object
    offset: int
    size: int

    def overlaps(self, other: Touch) -> bool:
        if self.space != other.space:
            return False
        return self.key != other.key or -other.size < other.offset - self.offset < self.size


@dataclass(eq=False, slots=True)
class Instruction:
    """A store's first operand is its datum. A load or a store with no address operand is in
    Area.BUFFERS."""

    op: str
    outs: tuple[Virtual, ...]
    ins: tuple[Virtual, ...]
    at: Location
    imm: int | None = None
    suffix: str = ""
    """The last operand's shift, a bit field's width, a callee's symbol or a check's condition."""
    touch: Touch | None = None
    after: Instruction | None = None
    """The instruction that must come right before it: the one that sets its carry, or the clear of
    the place that it stores to."""
    clear: bool = False
    pool: int = 0
    word: int = PUBLIC
    """Of a narrow store of a public datum: the tag of the word around it."""


@dataclass(eq=False, slots=True)
class Placed:
    """An instruction on real registers; until those are assigned, on intervals. An interval is a
    part of a value's live range that it spends in one register, and has a number above SP.
    Operands are laid out as Instruction's, except that `ins` leaves out those that are TIED."""

    op: str
    outs: tuple[int, ...]
    ins: tuple[int, ...]
    at: Location = NOWHERE
    imm: int | None = None
    suffix: str = ""
    data: tuple[Virtual, ...] = ()
    """What it writes to each register, or to memory. Empty if that is public and nameless."""
    defines: bool = False
    touch: Touch | None = None
    base: Virtual | Area | None = None
    """Adds the offset of this spill slot or area to `imm`."""
    step: int = 0
    """Added to the address register afterwards."""
    clear: bool = False
    pool: int = 0
    args: tuple[Virtual, ...] = ()
    """Of a call. On intervals, `ins` has that of each, or SP if it is in no register."""
    word: int = PUBLIC
    keeps_flags: bool = False
    """It must not take the short encoding that sets them."""
    spared: tuple[int, ...] = ()
    """The intervals among `ins` whose registers must not take a result."""

    @property
    def tag(self) -> int:
        return self.data[0].tag if self.data else PUBLIC


class End(Enum):
    GOTO = "goto"
    BRANCH = "branch"
    """To `target` if `condition` holds, else to the next block. Neither has another way in."""
    REPEAT = "repeat"
    """Passes `args` to `target`, a For's head, and then goes there or to the next block."""
    RETURN = "return"


@dataclass(eq=False, slots=True)
class Block:
    depth: int
    at: Location
    params: list[Virtual] = field(default_factory=list)
    body: list[Instruction] = field(default_factory=list)
    end: End = End.RETURN
    target: Block | None = None
    args: dict[Virtual, Virtual] = field(default_factory=dict)
    """For each parameter of `target`."""
    condition: str = ""
    counted: Virtual | None = None
    """For a REPEAT without lasting flags: the parameter that is zero after the last iteration."""
    sources: list[Block] = field(default_factory=list)
    """The blocks that lead here, in order, back edges left out."""
    last: Block | None = None
    """For a loop's head: the last block of the loop."""
    done: Block | None = None
    """For a For's head: the block after its REPEAT, which starts with what the head would."""
    point: tuple[ir.Statement, Point] | None = None
    cells: dict[Virtual, tuple[ir.Buffer, int]] = field(default_factory=dict)
    steps: dict[Virtual, int] = field(default_factory=dict)
    """What each parameter stands for."""
    code: list[Placed] = field(default_factory=list)
    entry: dict[Virtual, int] = field(default_factory=dict)
    exit: dict[Virtual, int] = field(default_factory=dict)
    """What is in which register, or interval. `exit` is before the moves that `target` asks for."""

    @property
    def joins(self) -> bool:
        """Whether every predecessor can end in moves, so that `entry` may be chosen freely."""
        return bool(self.sources) and self.sources[-1].end is not End.BRANCH


def successors(blocks: list[Block]) -> dict[Block, list[Block]]:
    following: dict[Block, list[Block]] = {}
    for index, block in enumerate(blocks):
        following[block] = [block.target] if block.target else []
        if block.end in (End.BRANCH, End.REPEAT):
            following[block].append(blocks[index + 1])
    return following


def loops(blocks: list[Block]) -> dict[Block, list[Block]]:
    """The blocks of each loop, by its head."""
    position = {block: index for index, block in enumerate(blocks)}
    return {b: blocks[position[b] : position[b.last] + 1] for b in blocks if b.last}


_OPPOSITES = {"eq": "ne", "lo": "hs", "hi": "ls", "lt": "ge", "gt": "le"}
OPPOSITE = _OPPOSITES | {b: a for a, b in _OPPOSITES.items()}
