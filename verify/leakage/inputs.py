"""The arguments of one batch. Lane 0, the pilot, is the same in every batch and sets the path."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.types import Kind, Residue, Scalar, storage_bytes
from maskc.verify.execution import marshal
from maskc.verify.isa.arithmetic import Lanes
from maskc.verify.leakage.memory import Memory
from maskc.verify.leakage.statistics import Classes

LENGTH = 32
"""Of an array whose length is given at run time."""
SMALL = 5
"""A public scalar may be a loop bound, an index or a shift, so it is not random."""

Numbers = NDArray[Any]
"""A row for each element, and a column for each lane. Beyond 64 bits they are Python ints."""


@dataclass(frozen=True)
class Forced:
    """What a `reveal` is made to give. Masking must protect the shares whatever is revealed."""

    value: int
    always: bool
    """Or only the first time, so that a rejection loop still ends."""


@dataclass(frozen=True)
class Scenario:
    """All that decides the path through the code. Fields go by the names of `named_fields`."""

    known: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The plain elements that the user gave, or that another export made."""
    lengths: Mapping[str, int] = field(default_factory=dict)
    constants: Mapping[str, int] = field(default_factory=dict)
    """One value for every element."""
    reveals: Mapping[int, Forced] = field(default_factory=dict)
    """By address."""
    draw: int = 0
    """Selects the pilot's random values."""

    def length(self, name: str, item: Field) -> int:
        if name in self.known and name not in self.lengths:
            return len(self.known[name]) // max(item.elements(), 1)
        return self.lengths.get(name, LENGTH)

    def values(self, name: str, item: Field) -> Sequence[int] | None:
        if name in self.constants:
            count = item.elements(self.length(name, item))
            return [self.constants[name] % item.type.modulus] * count
        return None if name in self.lengths else self.known.get(name)


def named_fields(argument: Argument) -> Iterator[tuple[str, Field]]:
    return ((".".join((argument.name, *item.path)), item) for item in argument.fields)


def is_public_input(argument: Argument) -> bool:
    """The public members of a struct with secrets belong to the key."""
    fields = argument.fields
    return argument.access is not Access.OUT and all(f.kind is Kind.PUBLIC for f in fields)


class Randomness:
    """Also deals the traces into two classes, and each class evenly into two `groups`."""

    def __init__(self, seed: int, batch: int, traces: int, draw: int = 0) -> None:
        self.pilot = np.random.default_rng([seed, 0, draw])
        self.others = np.random.default_rng([seed, 1, batch])
        self.control = np.random.default_rng([seed, 2])
        self.lanes = traces + 1
        order = self.others.permutation(np.arange(traces, dtype=np.uint16))
        self.classes: Classes = order % 2
        self.groups: Classes = order // 2 % 2

    def uniform(self, scalar: Scalar, count: int) -> Numbers:
        parts = [(self.pilot, 1), (self.others, self.lanes - 1)]
        return np.hstack([_uniform(source, scalar, (count, lanes)) for source, lanes in parts])


def _uniform(source: np.random.Generator, scalar: Scalar, shape: tuple[int, int]) -> Numbers:
    if scalar.width <= 64:
        return source.integers(0, scalar.modulus, shape, np.uint64)
    numbers = np.zeros(shape, object)
    for _ in range(0, scalar.width, 64):
        numbers = numbers << 64 | source.integers(0, 1 << 64, shape, np.uint64).astype(object)
    return numbers % scalar.modulus


def store(memory: Memory, address: int, scalar: Scalar, numbers: Numbers) -> None:
    size = storage_bytes(scalar)
    for start in range(0, size, 4):
        limbs = (numbers >> 8 * start & 0xFFFFFFFF).astype(np.uint32)
        rows: Sequence[Lanes] = limbs[:, 0].tolist() if limbs.shape[1] == 1 else list(limbs)
        for index, limb in enumerate(rows):
            memory.write(address + index * size + start, limb, min(size, 4))


@dataclass(frozen=True)
class Inputs:
    """Fixed secrets against random ones, all freshly shared, with the same public inputs."""

    shares: int
    randomness: Randomness
    scenario: Scenario
    zero_fixed: bool | None
    masked: bool

    def buffer(self, argument: Argument) -> bytes:
        """The pilot's bytes, but for its shares."""
        members = {".".join(f.path): self._public(name, f) for name, f in named_fields(argument)}
        value = members if argument.struct else members[""]
        data = marshal.encode(argument, value, self.shares, Random(0))
        return bytes(len(data)) if argument.access is Access.OUT else data

    def write(self, memory: Memory, address: int, argument: Argument, pilot: bytes) -> None:
        """What differs between the lanes."""
        members = zip(argument.offsets(self.shares), named_fields(argument), strict=True)
        for offset, (name, item) in members:
            if argument.access is not Access.OUT and item.kind is not Kind.PUBLIC:
                length = self.scenario.length(name, item)
                step = item.step(length)
                for index, share in enumerate(self._sharing(name, item, item.elements(length))):
                    store(memory, address + offset + index * step, item.type, share)

    def by_value(self, argument: Argument, pilot: bytes) -> list[bytes]:
        """For each lane."""
        return [pilot] * self.randomness.lanes

    @property
    def witnesses(self) -> tuple[NDArray[np.intp], Classes]:
        """Traces, and two classes of them that only an unmasked value tells apart."""
        return np.arange(self.randomness.lanes - 1), self.randomness.classes

    def _public(self, name: str, item: Field) -> Sequence[int]:
        count = item.elements(self.scenario.length(name, item))
        if item.kind is not Kind.PUBLIC:
            return [0] * count
        if (values := self.scenario.values(name, item)) is not None:
            return values
        if not item.shape and not item.unsized and item.type.width <= 64:
            return [SMALL % item.type.modulus]
        return list(_uniform(self.randomness.pilot, item.type, (count, 1))[:, 0].tolist())

    def _secrets(self, name: str, item: Field, count: int) -> Numbers:
        numbers = self.randomness.uniform(item.type, count)
        if (values := self.scenario.values(name, item)) is not None:
            numbers[:, 0] = values
        return numbers

    def _sharing(self, name: str, item: Field, count: int) -> list[Numbers]:
        secrets = self._secrets(name, item, count)
        zero = name not in self.scenario.known if self.zero_fixed is None else self.zero_fixed
        secrets[:, _lanes(self.randomness.classes == 0)] = 0 if zero else secrets[:, :1]
        return self._split(item, secrets)

    def _split(self, item: Field, first: Numbers) -> list[Numbers]:
        scalar, uniform = item.type, self.randomness.uniform
        masks = [uniform(scalar, len(first)) * self.masked for _ in range(1, self.shares)]
        for mask in masks:
            if isinstance(scalar, Residue):
                first = (first + scalar.modulus - mask) % scalar.modulus
            elif item.kind is Kind.ARITH:
                first = first - mask & scalar.modulus - 1
            else:
                first = first ^ mask
        return [first, *masks]


class StoredKeyInputs(Inputs):
    """One stored sharing of the secrets, and fixed public inputs against random ones.

    Handling a public input shows it, which is no leak. So group 1 is a control: it has another
    key, freshly shared, and takes the random input in the opposite class. What depends on the
    input alone, or on the key alone, is then alike in both classes, and only a meeting differs.
    """

    def write(self, memory: Memory, address: int, argument: Argument, pilot: bytes) -> None:
        super().write(memory, address, argument, pilot)
        if is_public_input(argument) and not argument.by_value:
            parts = marshal.field_bytes(argument, pilot, self.shares)
            offsets = argument.offsets(self.shares)
            for offset, item, part in zip(offsets, argument.fields, parts, strict=True):
                store(memory, address + offset, item.type, self._varied(item, part))

    def by_value(self, argument: Argument, pilot: bytes) -> list[bytes]:
        (numbers,) = self._varied(argument.fields[0], pilot).tolist()
        return [number.to_bytes(len(pilot), "little") for number in numbers]

    @property
    def witnesses(self) -> tuple[NDArray[np.intp], Classes]:
        control = np.flatnonzero(self.randomness.groups)
        return control, self.randomness.classes[control]

    def _varied(self, item: Field, pilot: bytes) -> Numbers:
        (fixed,), randomness = marshal.split_shares(item, pilot, self.shares), self.randomness
        numbers = _uniform(randomness.others, item.type, (len(fixed), randomness.lanes))
        numbers[:, 0] = fixed
        numbers[:, _lanes(randomness.classes == randomness.groups)] = numbers[:, :1]
        return numbers

    def _sharing(self, name: str, item: Field, count: int) -> list[Numbers]:
        secrets, groups = self._secrets(name, item, count), self.randomness.groups
        secrets[:, 1:] = _uniform(self.randomness.control, item.type, (count, 1))
        shares = self._split(item, secrets)
        for share in shares:
            share[:, _lanes(groups == 0)] = share[:, :1]
        return shares


def _lanes(traces: NDArray[np.bool_]) -> NDArray[np.intp]:
    return 1 + np.flatnonzero(traces)
