"""What the reference and the machine IR have in common while one function is checked."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass, field
from itertools import count

from maskc.compiler.ir import callers, walk
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.exits import is_straight
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Private, Scalar, storage_bytes
from maskc.compiler.options import Options
from maskc.verify.lowering.memory import START, Address, Content, Pointer, Storage, moved
from maskc.verify.terms.term import FULL, Limbs, Term
from maskc.verify.terms.words import Words

_QUESTIONS = 200

Grouped = Callable[[ir.Gadget, int], bool]
"""Whether a leaf on that many shares is proved with its `at` and `together` groups."""


class Mismatch(Exception):
    def __init__(self, message: str, at: Location) -> None:
        super().__init__(message, at)
        self.message, self.at = message, at


class Programs:
    """The two programs, and what each hint names."""

    def __init__(
        self, graph: ir.Program, machine: ir.Program, options: Options, grouped: Grouped
    ) -> None:
        self.options, self.grouped = options, grouped
        self.visible, self.untrusted = callers.visible_after_errors(graph), callers.untrusted(graph)
        functions = walk.functions(graph)
        items: list[object] = [*functions, *(p for f in functions for p in f.params)]
        for s in (s for function in functions for s in walk.statements(function.body)):
            items += [s, s.buffer] if isinstance(s, ir.Declare) else [s]
            items += [s.gadget] if isinstance(s, ir.Apply | ir.RefreshArray) else []
        self._items = {id(item): item for item in items}
        self.leaves: dict[ir.Function, set[int]] = defaultdict(set)
        """The numbers of shares on which each leaf's function is called."""
        lowered = walk.functions(machine)
        self._called = {self.named(f.stands_for) for f in lowered if not self.inlines(f)}

    def named(self, hint: ir.Counterpart | None) -> object:
        return hint and self._items.get(hint.of)

    def inlines(self, function: ir.Function) -> bool:
        """Whether a function of the machine IR is run where it is called."""
        source = self.named(function.stands_for)
        short = function.sharewise and isinstance(source, ir.Function) and is_straight(source)
        return short or source is None

    def calls(self, source: ir.Function | ir.Statement) -> bool:
        """Whether a function or a loop of the graph has a function that is checked on its own."""
        return source in self._called


@dataclass
class Frame:
    """The names of one running function."""

    values: dict[ir.Value, list[Limbs]] = field(default_factory=dict)
    """A wire of the graph has each share that is run. Anything else has one entry."""
    pointers: dict[ir.Buffer, Pointer] = field(default_factory=dict)
    verbatim: bool = False
    """In a share-wise gadget a public term goes to every share."""
    share: int | None = None
    """Machine IR: the share for which an inlined routine runs."""


Barrier = tuple[ir.Statement, Frame]
Run = Generator[Barrier, None, ir.Exit | None]


@dataclass(frozen=True)
class Application:
    """A leaf that the machine IR calls. Each port has its shares, or one public value."""

    gadget: ir.Gadget
    shares: int
    outputs: list[list[Limbs]]
    inputs: list[list[Limbs]]


@dataclass
class Random:
    scalar: Scalar
    bits: Limbs
    """All that is drawn for it, before any is cleared."""
    slot: object = None
    """Where in its pool a residue lies, once a limb has been drawn."""


class Context:
    def __init__(self, programs: Programs, function: ir.Function, lanes: int, eager: bool) -> None:
        """`lanes` is the number of shares, or 1 for a routine that runs on any one of them."""
        self.programs, self.lanes, self.words = (
            programs,
            lanes,
            Words(_QUESTIONS << 4 * eager, eager),
        )
        self.hardened, self.in_place = programs.options.hardened, programs.options.in_place
        self.indices = [self.words.constant(i) for i in range(lanes)]
        """The share index of each lane."""
        self.storages: dict[object, Storage] = {}
        self.randoms: dict[Hashable, list[Random]] = defaultdict(list)
        self.applications: dict[int, deque[Application]] = defaultdict(deque)
        self.sources: dict[Term, int] = {}
        """For a share of a wire, a bit for each input or leaf that it is share-wise made from."""
        self.nodes: set[int] = set()
        """Those bits for each wire, and for each buffer, which is one sharing."""
        self._bits: dict[object, int] = {}
        self._numbers = count()
        self._versions: dict[Hashable, int] = {}
        self._bases: dict[bytes, list[Term]] = defaultdict(list)
        self._addresses: dict[Term, Address] = {}
        statements = list(walk.statements(function.body))
        hints = (s.stands_for for s in statements if isinstance(s, ir.For))
        self.looped = {hint.of for hint in hints if hint}
        """The loops that stay loops, and the results that are cleared."""
        calls = (s for s in statements if isinstance(s, ir.Call) and s.at.hint)
        self.applied = {
            s.at.hint[0]
            for s in calls
            if isinstance(programs.named(s.function.stands_for), ir.Gadget)
        }
        """The leaves that are called."""

    def probe(self) -> Private:
        return Private(next(self._numbers))

    def bit(self, source: object) -> int:
        return self._bits.setdefault(source, 1 << len(self._bits))

    def blank(self, shares: int) -> list[Content]:
        return [Content("blank", self._versions) for _ in range(shares)]

    def forget(self, storage: Storage, shares: range | None = None) -> None:
        """Gives both runs the same unknown content for this storage."""
        version = "unknown", next(self._numbers)
        for share in shares or range(storage.shares):
            storage.reference[share] = Content(version, self._versions)
            storage.machine[share] = Content(version, self._versions)

    def storage(self, buffer: ir.Buffer, stride: Term, key: object = None) -> Storage:
        key, shares = key or buffer, self.lanes if buffer.secret else 1
        if key not in self.storages:
            contents = self.blank(shares), self.blank(shares)
            self.storages[key] = Storage(buffer, shares, stride, *contents)
        return self.storages[key]

    def pointer(self, frame: Frame, place: ir.Place) -> Pointer:
        """The storage behind a place of the graph or of the machine IR. Tables with the same bytes
        are one."""
        buffer, size = place.buffer, storage_bytes(place.buffer.type)
        if buffer.table is not None and buffer not in frame.pointers:
            data = b"".join(entry.to_bytes(size, "little") for entry in buffer.table)
            key = data, min(size, 4)
            frame.pointers[buffer] = Pointer(self.storage(buffer, self.words.zero, key))
        start = frame.pointers[buffer]
        address = moved(start.address, size * place.offset)
        if place.index is not None:
            address = self.advanced(address, self.public(frame, place.index)[0], size)
        return Pointer(start.target, address)

    def public(self, frame: Frame, value: ir.Value) -> Limbs:
        return self.words.literal(value) if isinstance(value, ir.Const) else frame.values[value][0]

    def advanced(self, address: Address, elements: Term, size: int) -> Address:
        words, (base, offset) = self.words, address
        if elements.constant is not None:
            return moved(address, elements.constant * size)
        distance = words.limb(Op.MUL, elements, size)
        return moved(self._split(words.limb(Op.ADD, base, distance) if base else distance), offset)

    def flat(self, storage: Storage, share: int, address: Address) -> Address:
        """From an address in one share to that in the whole buffer."""
        size = storage_bytes(storage.buffer.type)
        return self.advanced(address, storage.stride, share * size) if share else address

    def _split(self, term: Term) -> Address:
        """Terms that differ by a constant get one base."""
        if term.constant is not None:
            return moved(START, term.constant)
        if term not in self._addresses:
            words, first = self.words, int(term.samples[0])
            bases = self._bases[(term.samples - term.samples[0]).tobytes()]
            for base in bases:
                offset = first - int(base.samples[0]) & FULL
                if words.same((words.limb(Op.ADD, base, offset),), (term,)):
                    break
            else:
                bases.append(base := term)
                offset = 0
            self._addresses[term] = base, offset
        return self._addresses[term]
