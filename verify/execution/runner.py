"""What the three runners have in common: plain values in, an Outcome out."""

import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Status
from maskc.verify.execution import marshal

UNWRITTEN = 0xA5
"""What a result buffer holds before the call."""


@dataclass(frozen=True)
class Entry:
    """An export as its callers see it."""

    name: str
    symbol: str
    arguments: tuple[Argument, ...]

    @property
    def parameters(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.access is not Access.OUT]

    @property
    def c_types(self) -> list[str]:
        """The types of the C function's parameters but `rng`."""
        types = []
        for argument in self.arguments:
            types.append(f"uint{8 * argument.size(1)}_t" if argument.by_value else "void *")
            types += ["size_t"] * argument.sizes
        return types

    def c_arguments(
        self, buffers: Sequence[bytes | bytearray], addresses: Sequence[int], shares: int
    ) -> list[int]:
        """Their values, given each argument's bytes and where they lie."""
        numbers = []
        for argument, data, address in zip(self.arguments, buffers, addresses, strict=True):
            numbers.append(int.from_bytes(data, "little") if argument.by_value else address)
            if argument.unsized:
                length = marshal.length_of(argument, bytes(data), shares)
                numbers += (length, argument.fields[0].stride(length))[: argument.sizes]
        return numbers


def entries(program: ir.Program, symbols: Mapping[str, str]) -> list[Entry]:
    return [Entry(e.name, symbols[e.name], e.arguments) for e in program.exports]


@dataclass(frozen=True)
class Fill:
    """How `fill` behaves during one call. The plain runner has none."""

    fail_at: int | None = None
    """The call that fails, counted from 0."""
    source: Callable[[int], bytes] | None = None
    """Gives that many bytes, in place of the seeded generator."""


@dataclass
class Outcome:
    """The figures from `cycles` on come from the emulator alone."""

    entry: Entry
    shares: int
    status: Status = Status.OK
    raw: dict[str, marshal.Raw] = field(default_factory=dict)
    """Every argument after the call, by name, ready to be passed again."""
    random_bytes: int = 0
    fills: int = 0
    cycles: int = 0
    stack: int = 0
    requests: Counter[int] = field(default_factory=Counter)
    """How often `fill` was asked for each number of words."""
    stretch: int = 0
    """The most cycles without a call of `fill`, if the runner was told to find them."""
    profile: Counter[int] = field(default_factory=Counter)
    """Model cycles by instruction address."""

    def __getitem__(self, name: str) -> Any:
        """The recombined value of any argument after the call."""
        (argument,) = (a for a in self.entry.arguments if a.name == name)
        return marshal.decode(argument, self.raw[name].data, self.shares)

    @property
    def results(self) -> list[Any]:
        return [self[a.name] for a in self.entry.arguments if a.access is Access.OUT]

    @property
    def raw_results(self) -> list[marshal.Raw]:
        return [self.raw[a.name] for a in self.entry.arguments if a.access is Access.OUT]

    @property
    def value(self) -> Any:
        """The one result, or a tuple of them, of a call that must have succeeded."""
        if self.status is not Status.OK:
            raise RuntimeError(f"{self.entry.name} failed with status {self.status.name}")
        results = self.results
        return results[0] if len(results) == 1 else tuple(results)


class Runner(ABC):
    """Without a seed, every mask and random word comes from the operating system."""

    def __init__(self, exports: Iterable[Entry], shares: int, seed: int | None) -> None:
        self.entries = {entry.name: entry for entry in exports}
        self.shares = shares
        self.generator = random.SystemRandom() if seed is None else random.Random(seed)

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            known = ", ".join(self.entries) or "nothing"
            raise InputError(f"there is no export `{name}`", hint=f"the spec exports {known}")
        return self.entries[name]

    def call(
        self,
        name: str,
        *values: Any,
        fill: Fill | None = None,
        alias: Mapping[str, str] | None = None,
    ) -> Outcome:
        """Takes a value for each parameter. `alias` maps an argument to the one whose buffer it
        shares."""
        entry = self.entry(name)
        buffers = self.buffers(entry, values)
        for argument, other in (alias or {}).items():
            buffers[argument] = buffers[other]
        outcome = Outcome(entry, self.shares)
        self._invoke(entry, list(buffers.values()), fill or Fill(), outcome)
        outcome.raw = {name: marshal.Raw(bytes(data)) for name, data in buffers.items()}
        return outcome

    def buffers(self, entry: Entry, values: Sequence[Any]) -> dict[str, bytearray]:
        """The memory of each argument before a call."""
        names = [parameter.name for parameter in entry.parameters]
        if len(values) != len(names):
            raise InputError(
                f"`{entry.name}` takes {len(names)} argument{'' if len(names) == 1 else 's'} "
                f"({', '.join(names)}), not {len(values)}"
            )
        given = dict(zip(names, values, strict=True))
        return {
            a.name: bytearray([UNWRITTEN]) * a.size(self.shares)
            if a.access is Access.OUT
            else bytearray(marshal.encode(a, given[a.name], self.shares, self.generator))
            for a in entry.arguments
        }

    @abstractmethod
    def _invoke(
        self, entry: Entry, buffers: Sequence[bytearray], fill: Fill, outcome: Outcome
    ) -> None:
        """Runs the export on one buffer for each argument, and notes what happened."""
