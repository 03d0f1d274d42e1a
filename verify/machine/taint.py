"""Runs fixed code on data that remembers which secrets and random words it came from."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from maskc.compiler.ir.resources import Resource
from maskc.verify.execution.image import Image
from maskc.verify.machine.code import Routine
from maskc.verify.machine.findings import Rejected, Rule, Site
from maskc.verify.thumb.arithmetic import Lanes
from maskc.verify.thumb.memory import Memory
from maskc.verify.thumb.model import LR
from maskc.verify.thumb.simulator import Divergence, Simulator

_MOST_INSTRUCTIONS = 50_000_000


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


def sources(value: Lanes) -> frozenset[int]:
    return value.sources if isinstance(value, _Tainted) else frozenset()


class Bench:
    """A processor that runs only `routines`, and objects when one source replaces another."""

    def __init__(
        self, image: Image, routines: Sequence[Routine], resources: tuple[Resource, ...]
    ) -> None:
        self.symbols, self.resources = image.symbols, resources
        self.cpu = Simulator(Memory(image.sections.items()))
        self.cpu.observer = self
        self._sites = {
            address: (routine, index)
            for routine in routines
            for address, index in routine.indices.items()
        }
        self.cpu.instructions.update({i.address: i for r in routines for i in r.instructions})
        self._last = routines[0], 0
        self._numbers = count()

    def secret(self) -> Lanes:
        """Its two lanes differ in every bit, so no branch or address can depend on it unseen."""
        return self._tainted(0x5555_5555, 0xAAAA_AAAA)

    def random(self, word: int) -> Lanes:
        """Rejection sampling may branch on it."""
        return self._tainted(word, word)

    def call(self, address: int, back: int) -> set[int]:
        """Runs a function that is to return to `back`. Gives the bytes that it writes."""
        cpu, outer = self.cpu, self.cpu.memory.journal
        cpu.pc, cpu.registers[LR] = address, back | 1
        journal = cpu.memory.journal = []
        self.run(back)
        cpu.memory.journal = outer if outer is None else outer + journal
        return {byte for span in journal for byte in span}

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
        apart = sources(old) and sources(new) and sources(old) != sources(new)
        allowed = resource not in self.resources or not apart
        self.require(allowed, Rule.TRANSITION, "one secret replaces another", resource)

    def computed(self, result: Lanes, operands: list[Lanes]) -> None:
        if len(sources(result)) > 1:
            # A wide residue is made of two random words; nothing else may be combined.
            mixed = any(
                (operand != operand[0]).any()
                for operand in operands
                if isinstance(operand, np.ndarray)
            )
            self.require(not mixed, Rule.VALUE, "it combines secrets", Resource.REGISTER)

    @property
    def _site(self) -> Site:
        routine, index = self._last
        return routine.site(index)

    def _tainted(self, *words: int) -> Lanes:
        value = np.array(words, np.uint32).view(_Tainted)
        value.sources = frozenset({next(self._numbers)})
        return value
