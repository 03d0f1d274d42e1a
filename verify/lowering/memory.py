"""Buffers as terms. Memory is cut into *units*: elements, or limbs of wider ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.types import Scalar, storage_bytes
from maskc.verify.terms.term import FULL, Limbs, Term

Address = tuple[Term | None, int]
"""In bytes: an unknown part, if any, and a constant. Nothing is known of two different parts."""
START: Address = (None, 0)


def moved(address: Address, by: int) -> Address:
    return address[0], address[1] + by & FULL


def unit_of(scalar: Scalar) -> int:
    return min(storage_bytes(scalar), 4)


class Content:
    """One share of a buffer: a version, and the stores since, whose addresses have one base.

    Equal versions are equal contents, whichever run made them.
    """

    def __init__(self, version: Hashable, versions: dict[Hashable, int]) -> None:
        self._version, self._versions = version, versions
        self._base: Term | None = None
        self.stored: dict[int, Term] = {}
        self._sealed: Hashable | None = version

    def copy(self) -> Content:
        copy = Content(self._version, self._versions)
        copy._base, copy.stored, copy._sealed = self._base, dict(self.stored), self._sealed
        return copy

    @property
    def version(self) -> Hashable:
        if self._sealed is None:
            key = self._version, self._base, frozenset(self.stored.items())
            self._sealed = self._versions.setdefault(key, len(self._versions))
        return self._sealed

    def matches(self, other: Content, same: Callable[[Limbs, Limbs], bool]) -> bool:
        """Whether the stores since one version are equal, though their terms are not one."""
        alike = (self._version, self._base) == (other._version, other._base)
        alike = alike and self.stored.keys() == other.stored.keys()
        return alike and all(same((other.stored[at],), (x,)) for at, x in self.stored.items())

    def lookup(self, address: Address) -> Term | tuple[Hashable, Address]:
        """What was stored there, or else a key for what has not been."""
        if address[0] is not self._base:
            return self.version, address
        return self.stored.get(address[1]) or (self._version, address)

    def write(self, address: Address, term: Term) -> None:
        if address[0] is not self._base:
            self._version, self._base, self.stored = self.version, address[0], {}
        self.stored[address[1]], self._sealed = term, None


Stores = dict[tuple[int, Address], Term]
"""By share and address."""


@dataclass(eq=False)
class Storage:
    """A buffer of the graph, with all of its shares, in both runs."""

    buffer: ir.Buffer
    shares: int
    stride: Term
    """In elements."""
    reference: list[Content] = field(default_factory=list)
    machine: list[Content] = field(default_factory=list)
    holder: ir.Buffer | None = None
    """The buffer of the machine IR that stands for it, if there is one yet."""
    units: dict[Address, tuple[int, Address, Address]] = field(default_factory=dict)
    """For each address that the graph uses: the share, the address in it, and the element's."""
    initial: dict[tuple[int, object], Term] = field(default_factory=dict)
    """What the graph has read without having stored it."""
    updates: dict[Address, list[tuple[Stores, set[tuple[int, Address]]]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    """If a caller sees it after an error: each store of an element, and the units it changed."""
    pending: dict[Address, Stores] = field(default_factory=lambda: defaultdict(dict))
    """Likewise the machine's stores, since it last could have stopped."""
    sources: int = 0
    """As Context.sources, for all that the graph has stored in it."""
    dirty: set[int] = field(default_factory=set)
    """The shares of a result that may still hold any secret of the caller's."""
    cleared: bool = False
    """It takes the results of a layer of a uniform function, whose caller has cleared it."""
    covered: list[Storage] = field(default_factory=list)
    """The parameters that this result may be the same buffer as."""
    lost: set[int] = field(default_factory=set)
    """The shares of a parameter that a result may have overwritten."""

    def read(self, contents: list[Content], share: int, address: Address) -> Term | None:
        found = contents[share].lookup(address)
        return found if isinstance(found, Term) else self.initial.get((share, found))

    def write(self, contents: list[Content], share: int, address: Address, term: Term) -> bool:
        """Returns whether the store changes anything."""
        changes = self.read(contents, share, address) is not term
        if changes:
            contents[share].write(address, term)
        return changes

    def overwrite(self, shares: range) -> None:
        for parameter in self.covered:
            parameter.lost.update(shares)


@dataclass(eq=False)
class Scratch:
    """Memory that only the machine IR has, such as the cells that carry wires across a call."""

    size: int
    unit: int
    stored: dict[int, Term] = field(default_factory=dict)


@dataclass(frozen=True)
class Pointer:
    target: Storage | Scratch
    address: Address = START
