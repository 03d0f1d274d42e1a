"""Runs fixed code on data that remembers which secrets and random words it came from."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from maskc.compiler.ir.resources import Model, Resource
from maskc.verify.execution.image import Image
from maskc.verify.machine.code import Routine, address_of
from maskc.verify.machine.findings import Rejected, Rule, Site
from maskc.verify.thumb.arithmetic import Lanes
from maskc.verify.thumb.memory import Memory
from maskc.verify.thumb.model import LR, NUMBERS
from maskc.verify.thumb.simulator import Divergence, Simulator

_MOST_INSTRUCTIONS = 50_000_000
_ZEROING = re.compile(r"strb (r\d), \[(r\d)\], #1; subs (r\d), (?:\3, )?#1; bne #(\w+)")


class _Tainted(np.ndarray[Any, np.dtype[np.uint32]]):
    sources: frozenset[int]

    def __array_finalize__(self, parent: Any) -> None:
        self.sources = getattr(parent, "sources", frozenset())

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = (x.view(np.ndarray) if isinstance(x, _Tainted) else x for x in inputs)
        result = getattr(ufunc, method)(*plain, **options)
        if method == "__call__":
            result = result.view(_Tainted)
            result.sources = frozenset().union(*map(sources, inputs))
        return result


def _tainted(source: int, *words: int) -> Lanes:
    value = np.array(words, np.uint32).view(_Tainted)
    value.sources = frozenset({source})
    return value


def sources(value: Lanes) -> frozenset[int]:
    return value.sources if isinstance(value, _Tainted) else frozenset()


def is_share(value: Lanes) -> bool:
    return not isinstance(value, int) and value[0] != value[1]


class _Watched(Memory):
    def __init__(self, image: Image) -> None:
        super().__init__(image.sections.items())
        self.inherited: set[int] = set()
        """The words whose first content was read, by a load or by a store over them."""

    def initial(self, address: int, size: int) -> bytes:
        self.inherited.add(address)
        return super().initial(address, size)


class Bench:
    """A processor that runs only `routines`, and objects when one source replaces another."""

    def __init__(self, image: Image, routines: Sequence[Routine], resources: Model) -> None:
        self._image, self.resources = image, resources
        self.memory = _Watched(image)
        self.cpu = Simulator(self.memory)
        self.cpu.observer = self
        self._sites = {
            address: (routine, index)
            for routine in routines
            for address, index in routine.indices.items()
        }
        self.cpu.instructions.update({i.address: i for r in routines for i in r.instructions})
        self._last = routines[0], 0
        self._numbers = count()
        self._journal: list[range] = []
        self.cpu.memory.journal = self._journal

    def address(self, symbol: str) -> int:
        return address_of(self._image, symbol)

    def secret(self) -> Lanes:
        """Its two lanes differ in every bit, so no branch or address can depend on it unseen."""
        return _tainted(next(self._numbers), 0x5555_5555, 0xAAAA_AAAA)

    def random(self, *words: int) -> list[Lanes]:
        """The limbs of one random value. Rejection sampling may branch on it."""
        source = next(self._numbers)
        return [_tainted(source, word, word) for word in words]

    def call(self, address: int, back: int) -> set[int]:
        """Runs a function that is to return to `back`. Gives the bytes that it writes."""
        cpu, earlier = self.cpu, len(self._journal)
        cpu.pc, cpu.registers[LR] = address, back | 1
        self.run(back)
        return {byte for span in self._journal[earlier:] for byte in span}

    def run(self, until: int) -> None:
        cpu = self.cpu
        while cpu.pc != until:
            if stand_in := cpu.routines.get(cpu.pc):
                stand_in()
                continue
            self.require(
                cpu.pc in self._sites, Rule.MISMATCH, "it jumps to code that is not its own"
            )
            self.require(cpu.traced < _MOST_INSTRUCTIONS, Rule.MISMATCH, "it does not end")
            self._last = self._sites[cpu.pc]
            self._skip_zeroing()
            try:
                cpu.step()
            except Divergence as parted:
                raise Rejected(Rule.TIMING, self._site, f"its {parted} is secret") from None

    def require(
        self, holds: bool, rule: Rule, detail: str, resource: Resource | None = None
    ) -> None:
        if not holds:
            raise Rejected(rule, self._site, detail, resource)

    def changed(self, resource: Resource, old: Lanes, new: Lanes) -> None:
        # Narrow randoms share words from the moment that `fill` writes them, so one store may wipe
        # several. Shares may not go that way.
        harmless = isinstance(new, int) and not is_share(old)
        if resource in self.resources and not harmless:
            allowed = len(sources(old) | sources(new)) < 2
            self.require(allowed, Rule.TRANSITION, "it shows two secrets at once", resource)

    def computed(self, result: Lanes, operands: list[Lanes]) -> None:
        self.require(len(sources(result)) < 2, Rule.VALUE, "it combines secrets", Resource.REGISTER)

    def _skip_zeroing(self) -> None:
        """Does most rounds of a loop that zeroes bytes at once, since a stack may be large."""
        (routine, index), cpu = self._last, self.cpu
        loop = _ZEROING.fullmatch(
            "; ".join(i.text for i in routine.instructions[index : index + 3])
        )
        if not loop or int(loop[4], 0) != cpu.pc or len({loop[1], loop[2], loop[3]}) < 3:
            return
        zero, start, count = (cpu.registers[NUMBERS[name]] for name in loop.groups()[:3])
        if isinstance(zero, int) and isinstance(start, int) and isinstance(count, int) and not zero:
            skipped = max(count - 4, 0) & ~3 if count < _MOST_INSTRUCTIONS and not start % 4 else 0
            for address in range(start, start + skipped, 4):
                cpu.memory.write(address, 0)
            cpu.registers[NUMBERS[loop[2]]] = start + skipped
            cpu.registers[NUMBERS[loop[3]]] = count - skipped

    @property
    def _site(self) -> Site:
        routine, index = self._last
        return routine.site(index)
