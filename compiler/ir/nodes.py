"""Values, statements and functions. docs/architecture.md says what each stage may contain.

A value is assigned once and is visible to the rest of its block, nested blocks included.
All that changes lives in buffers; a `var` scalar is a buffer of length one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache
from itertools import product

from maskc.compiler.ir.abi import Access, Argument
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.types import INDEX, Claim, Kind, Label, Scalar, Stage, Status


@dataclass(eq=False, slots=True)
class Value:
    type: Scalar
    kind: Kind = Kind.PUBLIC
    name: str = ""
    shares: range = range(0)
    """Gadget graph: the share indices that this wire occupies."""
    isolated: bool = False
    """Gadget graph: no share of this wire may replace, or be replaced by, another secret."""
    label: Label = None
    """Share IR and below: what one probe may see together with this value."""

    @property
    def secret(self) -> bool:
        return self.kind is not Kind.PUBLIC


@dataclass(eq=False, slots=True)
class Const(Value):
    """Made by `const` only, so that equal constants are one object."""

    bits: int = 0


@cache
def _interned(scalar: Scalar, bits: int) -> Const:
    return Const(scalar, bits=bits)


def const(scalar: Scalar, number: int) -> Const:
    return _interned(scalar, number % scalar.modulus)


@dataclass(frozen=True, slots=True)
class Counterpart:
    """Share IR and below: what a buffer, a loop or a function stands for in the gadget graph.

    This is a hint. It steers verify/lowering, which believes none of it.
    """

    of: int
    """The `id` of a buffer, a statement, a function or a gadget."""
    copies: int = 1
    """How many of the graph's iterations, or applications of a leaf, run as one."""
    strides: tuple[int | None, ...] = ()
    """Elements between shares, for a buffer or for each parameter. None is a further parameter."""


@dataclass(eq=False, slots=True)
class Buffer:
    """A flat array: a parameter, a local (see Declare) or a constant table.

    A buffer that a callee writes overlaps none of its other arguments.
    """

    name: str
    type: Scalar
    length: int | None
    """None for a parameter of run-time length, which the next parameter gives. That counts
    scalars, except that from the share IR on an export takes rows, as its callers do."""
    kind: Kind = Kind.PUBLIC
    access: Access = Access.INOUT
    table: tuple[int, ...] | None = None
    stands_for: Counterpart | None = None

    @property
    def secret(self) -> bool:
        return self.kind is not Kind.PUBLIC


Parameter = Value | Buffer


@dataclass(frozen=True, slots=True)
class Place:
    """Element `index + offset` (mod 2^32) of a buffer, known to be in range; always public."""

    buffer: Buffer
    offset: int = 0
    index: Value | None = None


@dataclass(eq=False, slots=True)
class Statement:
    at: Location = field(default=NOWHERE, kw_only=True)


Block = list[Statement]


def identity(s: Statement) -> int:
    """What a hint calls a statement of the gadget graph. A RefreshArray names all of its loop."""
    return s.at.hint[0] if s.at.hint else id(s)


@dataclass(eq=False, slots=True)
class Compute(Statement):
    op: Op
    results: tuple[Value, ...]
    args: tuple[Value, ...]
    pinned: bool = False
    """Part of a leaf gadget: its operands and its result must appear exactly as they are."""

    @property
    def result(self) -> Value:
        return self.results[0]


@dataclass(eq=False, slots=True)
class Load(Statement):
    """Reads `span` neighbouring elements, the first into the low bits."""

    result: Value
    place: Place
    span: int = 1


@dataclass(eq=False, slots=True)
class Store(Statement):
    place: Place
    value: Value
    span: int = 1
    foreign: bool = False
    """Share IR and below: the place may hold a secret of another label than the value's."""


@dataclass(eq=False, slots=True)
class Declare(Statement):
    """A local buffer lives from here to the end of the block. It is written before it is read."""

    buffer: Buffer


@dataclass(eq=False, slots=True)
class Call(Statement):
    """A value for each value parameter, and the place where each buffer parameter starts."""

    function: Function
    args: tuple[Value | Place, ...]


@dataclass(eq=False, slots=True)
class Apply(Statement):
    """A leaf gadget, on the share indices of its widest wire."""

    gadget: Gadget
    results: tuple[Value, ...]
    args: tuple[Value, ...]
    reason: str = ""
    """Why the compiler inserted this refresh; empty for everything else."""

    @property
    def isolated(self) -> bool:
        """Whether all its labels are private. Of a Toffoli gate, only the result's are."""
        wires = (*self.args, *self.results)
        return self.gadget.claim is not Claim.PROBING and any(wire.isolated for wire in wires)


@dataclass(eq=False, slots=True)
class RefreshArray(Statement):
    """Writes all of `target` with `gadget` of each element of `source`, which may be `target`."""

    gadget: Gadget
    target: Buffer
    source: Buffer
    length: Value
    reason: str
    isolated: bool = False
    """As Value.isolated, for what `source` holds."""

    def as_loop(self, shares: range) -> For:
        counter, at = Value(INDEX, name="i"), replace(self.at, hint=(id(self),))
        fresh = Value(self.source.type, self.source.kind, self.source.name, shares)
        old = replace(fresh, isolated=self.isolated)
        body: Block = [
            Load(old, Place(self.source, 0, counter), at=at),
            Apply(self.gadget, (fresh,), (old,), at=at),
            Store(Place(self.target, 0, counter), fresh, at=at),
        ]
        return For(counter, const(INDEX, 0), self.length, body, Counterpart(id(self)), at=at)


@dataclass(eq=False, slots=True)
class For(Statement):
    """Counts from `start` up to `stop`, excluded. All three are public, signed and 32 bits wide."""

    counter: Value
    start: Value
    stop: Value
    body: Block
    stands_for: Counterpart | None = None

    @property
    def steps(self) -> range | None:
        """What the counter runs through, if the bounds are constants."""
        if isinstance(self.start, Const) and isinstance(self.stop, Const):
            return range(signed(self.start.bits, 32), signed(self.stop.bits, 32))
        return None

    @property
    def trips(self) -> int | None:
        return None if self.steps is None else len(self.steps)


@dataclass(eq=False, slots=True)
class Loop(Statement):
    """Repeats until a Jump leaves it."""

    body: Block


@dataclass(eq=False, slots=True)
class If(Statement):
    condition: Value
    then: Block
    otherwise: Block


class Exit(Enum):
    BREAK = "break"
    CONTINUE = "continue"
    RETURN = "return"


@dataclass(eq=False, slots=True)
class Jump(Statement):
    """Ends its block."""

    exit: Exit


@dataclass(eq=False, slots=True)
class Check(Statement):
    """Ends the whole export with `status` unless the public condition holds."""

    condition: Value
    status: Status


@dataclass(eq=False, slots=True)
class Group(Statement):
    """In a gadget's body: one probe may see all of this, with share `index` if there is one."""

    index: Value | None
    body: Block


@dataclass(eq=False, slots=True)
class Reserve(Statement):
    """Machine IR: takes `size` fresh bytes from a pool, or ends the export with Status.RNG.

    Pool 0 holds uniform bytes, and gives a multiple of four. Pool Q holds uniform residues.
    """

    pool: int
    size: int


@dataclass(eq=False, slots=True)
class Draw(Statement):
    """Machine IR: reads reserved bytes, once. No other Reserve on that pool, and no call or
    control statement, comes between the two."""

    result: Value
    reserve: Reserve
    offset: int
    size: int


@dataclass(eq=False, slots=True)
class Function:
    """Results are OUT buffers, and come first. A callee writes the whole of an OUT buffer."""

    name: str
    params: list[Value | Buffer]
    body: Block = field(repr=False)
    at: Location = NOWHERE
    claim: Claim | None = None
    """What the spec states. Every function that is called is PINI besides."""
    sharewise: bool = False
    """The body is written for one share, and runs once for each."""
    origin: Origin | None = None
    """Present if the spec wrote this function as a share-wise gadget."""
    sealed: bool = False
    """No secret here may meet what the caller left in the core or on the stack, public or not."""
    uniform: bool = field(default=False, kw_only=True)
    """Gadget graph: it refreshes its one array, and then only permutes that array's sharings."""
    stands_for: Counterpart | None = field(default=None, kw_only=True)
    cites: str = field(default="", kw_only=True)
    """Plain IR: the paper that covers what this shipped text reveals after an inexact gadget."""


@dataclass(frozen=True, slots=True)
class Origin:
    """What a gadget's author says about it."""

    plain: Function | None
    """The function that it computes, with the unshared signature. An inexact gadget has none."""
    cites: str
    shipped: bool
    """Its text is the shipped text. Only then may it rest on its citation."""


@dataclass(frozen=True, slots=True)
class Port:
    name: str
    type: Scalar
    kind: Kind


@dataclass(eq=False, slots=True)
class Gadget:
    """A leaf, with its generics fixed. Equal instances are one object."""

    name: str
    claim: Claim
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    origin: Origin
    body: Callable[[int], Function]
    """The text for a number of shares. A shared port is a buffer with an element for each share;
    a public input is a value, and a public output a buffer of one element."""
    at: Location


@dataclass(eq=False, slots=True)
class Export:
    """`function` has a parameter for each field of each argument, in order: a buffer, or a value
    if it is passed by value. A run-time length follows its buffer. Nothing calls `function`."""

    name: str
    function: Function
    arguments: tuple[Argument, ...]
    claim: Claim
    pools: dict[int, int] = field(default_factory=dict)
    """Machine IR: the capacity in bytes of each pool that it uses; no Reserve is larger."""
    certain: dict[int, int] = field(default_factory=dict)
    """Machine IR: how many bytes of each pool every call that succeeds draws, at least."""

    def first_fetch(self, pool: int) -> int:
        """How many bytes the first refill gives. Each later one may give twice as many."""
        certain, capacity = self.certain.get(pool, 0), self.pools[pool]
        return capacity if 2 * certain >= capacity else min(max(certain, 32), capacity)

    def parameters(self) -> Iterator[tuple[Argument, list[Parameter]]]:
        """Each argument with its parameters."""
        params = iter(self.function.params)
        for argument in self.arguments:
            yield argument, [next(params) for _ in range(len(argument.fields) + argument.unsized)]

    def strided(self) -> dict[Parameter, Argument]:
        """The buffers whose caller gives a stride. In machine IR these strides come last, in
        scalars; any other array of run-time length has its length for a stride."""
        buffers = (p for p in self.function.params if isinstance(p, Buffer))
        owners = (a for a in self.arguments if not a.by_value for _ in a.fields)
        return {p: a for p, a in zip(buffers, owners, strict=True) if a.strided and p.secret}

    def overlaps(self) -> Iterator[tuple[list[Parameter], list[Parameter]]]:
        """Each result, with each parameter that may be the same buffer."""
        for (result, written), (other, read) in product(self.parameters(), repeat=2):
            able = result.access is Access.OUT and other.access is not Access.OUT
            if able and not other.by_value and result.layout == other.layout:
                yield written, read

    def stored(self) -> Iterator[tuple[Argument, Buffer]]:
        """The secret parameters that only a refresh may read, since they may be stored keys."""
        several = sum(argument.access is not Access.OUT for argument in self.arguments) > 1
        guarded = several and self.claim is Claim.MIMO_SNI
        for argument, params in self.parameters():
            if argument.access is Access.INOUT or (argument.access is Access.IN and guarded):
                yield from ((argument, p) for p in params if isinstance(p, Buffer) and p.secret)

    def joint_inputs(self, claim: Claim) -> list[str]:
        """The arguments that count as one sharing in `claim`, if there are several."""
        streams = [argument.name for argument in self.arguments if argument.is_secret_stream]
        return streams if claim is Claim.MIMO_SNI and len(streams) > 1 else []


@dataclass(eq=False, slots=True)
class Program:
    name: str
    order: int
    exports: list[Export]
    notes: tuple[str, ...] = ()
    """The spec's `//!` comments, for the header and the report."""
    failures: tuple[str, ...] = ()
    """The names that a `fail` carries; see Status.named."""
    stage: Stage = Stage.PLAIN

    @property
    def shares(self) -> int:
        return self.order + 1
