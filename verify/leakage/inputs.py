"""The arguments of one batch: the same public values in every trace, and fresh sharings."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.types import Kind, Residue, Scalar, storage_bytes
from maskc.verify.execution import marshal
from maskc.verify.leakage.statistics import Classes
from maskc.verify.thumb.memory import Memory

LENGTH = 32
"""Of an array whose length is given at run time."""
_SMALL = 5
"""A public scalar may be a loop bound, an index or a shift, so it is not random."""

Numbers = NDArray[Any]
"""A row for each element, and a column for each lane. Beyond 64 bits they are Python ints."""


class Randomness:
    """Lane 0, the pilot, draws the same values in every batch."""

    def __init__(self, seed: int, batch: int, traces: int) -> None:
        self.pilot = np.random.default_rng([seed, 0])
        self._others = np.random.default_rng([seed, 1, batch])
        self.lanes = traces + 1
        self.classes: Classes = self._others.permutation(np.arange(traces, dtype=np.uint16) % 2)

    def uniform(self, scalar: Scalar, count: int) -> Numbers:
        parts = [(self.pilot, 1), (self._others, self.lanes - 1)]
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
        for index, limb in enumerate(limbs):
            memory.write(address + index * size + start, limb, min(size, 4))


@dataclass(frozen=True)
class Inputs:
    shares: int
    randomness: Randomness
    zero_public: bool
    zero_fixed: bool
    masked: bool

    def public(self, argument: Argument) -> bytes:
        """The argument's bytes, with zeros where its shares go."""
        parts = [self._public_field(argument, field) for field in argument.fields]
        return marshal.join_fields(argument, parts, self.shares)

    def share(self, memory: Memory, address: int, argument: Argument) -> None:
        if argument.access is not Access.OUT:
            for offset, field in zip(argument.offsets(self.shares), argument.fields, strict=True):
                if field.kind is not Kind.PUBLIC:
                    store(memory, address + offset, field.type, self._sharing(field))

    def _public_field(self, argument: Argument, field: Field) -> bytes:
        if field.kind is not Kind.PUBLIC or self.zero_public:
            return bytes(field.size(self.shares, LENGTH))
        if argument.by_value:
            return marshal.pack(field, [_SMALL % field.type.modulus])
        numbers = _uniform(self.randomness.pilot, field.type, (field.elements(LENGTH), 1))
        return marshal.pack(field, numbers[:, 0].tolist())

    def _sharing(self, field: Field) -> Numbers:
        scalar, count = field.type, field.elements(LENGTH)
        first = self.randomness.uniform(scalar, count)
        fixed = 1 + np.flatnonzero(self.randomness.classes == 0)
        first[:, fixed] = 0 if self.zero_fixed else first[:, :1]
        masks = [
            self.randomness.uniform(scalar, count) * self.masked for _ in range(1, self.shares)
        ]
        for mask in masks:
            if isinstance(scalar, Residue):
                first = (first + scalar.modulus - mask) % scalar.modulus
            else:
                first = (
                    first - mask & scalar.modulus - 1 if field.kind is Kind.ARITH else first ^ mask
                )
        return np.vstack([first, *masks])
