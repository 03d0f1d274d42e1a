"""Runs many traces at once along one path, and reports each change to a modelled resource."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Protocol

from maskc.compiler.ir.resources import PASSING, Model, Resource, Route, reached
from maskc.compiler.ir.targets import M4, Core
from maskc.verify.isa.arithmetic import FUNCTIONS, Lanes, Words, compiled
from maskc.verify.isa.decode import LONGEST_BLOCK, decode_block
from maskc.verify.isa.model import (
    FLAGS,
    LOADED,
    NAMES,
    NUMBERS,
    PC,
    S0,
    SP,
    STRAYS,
    X0,
    Expression,
    Instruction,
    Primitive,
    Transfer,
    sources,
    varies,
)
from maskc.verify.leakage.memory import Memory

_MODELLED = frozenset({*range(PC), *range(S0, len(NAMES))} - {SP})
"""A C compiler may also park shares in floating-point registers."""


class Observer(Protocol):
    def changed(self, resource: Resource, old: Lanes, new: Lanes) -> None:
        """At least one of the two is not an int."""

    def computed(self, result: Words, operands: list[Lanes]) -> None: ...


class Stop(Exception):
    """The lanes cannot go on together."""


class Divergence(Stop):
    """A branch, an address or an operand that sets an instruction's time differs between traces."""


class Unsupported(Stop):
    """An instruction that is not in the table."""


_Formula = tuple[Callable[..., Lanes], tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class _Step:
    """An instruction, with its expressions compiled."""

    end: int
    condition: _Formula | None
    in_lockstep: bool
    """All traces must agree on the condition. Arithmetic under IT takes as long either way."""
    varies: bool
    """In time, with its operands."""
    strays: tuple[tuple[Route, int], ...]
    sources: tuple[tuple[Route, int], ...]
    computes: bool
    """It uses the ALU."""
    compared: _Formula | None
    writes: tuple[tuple[int, _Formula], ...]
    flags: tuple[tuple[int, _Formula], ...]
    transfers: tuple[tuple[Transfer, _Formula, _Formula], ...]


class Simulator:
    def __init__(self, memory: Memory, core: Core = M4) -> None:
        self.memory, self.core = memory, core
        self.registers: list[Lanes] = [0] * len(NAMES)
        self.pc = 0
        self.traced = 0
        """How many instructions have been traced."""
        self.observer: Observer | None = None
        self.routines: dict[int, Callable[[], None]] = {}
        """What runs in place of the function at an address. It leaves `pc` where it returns."""
        self.marks: dict[int, list[Callable[[], None]]] = {}
        """What runs when execution passes an address without having branched there."""
        self.instructions: dict[int, Instruction] = {}
        self._steps: dict[int, _Step] = {}
        self.held: dict[Resource, Lanes] = dict.fromkeys(PASSING, 0)
        """What last came by a sure route."""
        self._passed: dict[Resource, dict[Route, Lanes]] = {place: {} for place in PASSING}
        """What has come by each doubtful route since. A core takes a route always or never, so
        these are all that the place can hold."""
        self.follow({})
        self._pending: dict[int, Callable[[], Lanes]] = {}
        """Flags are worked out when they are read, since most never are."""

    def follow(self, model: Model) -> None:
        """Reports the changes that the model has, beside those of registers and memory."""
        self._reached = reached(model)

    def run(self, until: int, limit: int) -> bool:
        """Whether execution reached `until` before `traced` reached `limit`."""
        while self.pc != until:
            if routine := self.routines.get(self.pc):
                routine()
            elif self.traced >= limit:
                return False
            else:
                self.step()
        return True

    def finish_call(self) -> None:
        """Runs the function that was just called, up to its return."""
        back = self.uniform(self.registers[NUMBERS[self.core.link]], "return address") & ~1
        self.step()
        self.run(back, sys.maxsize)

    def step(self) -> None:
        step = self._steps.get(self.pc) or self._prepare(self.pc)
        condition = self._evaluate(step.condition) if step.condition else 1
        if step.in_lockstep:
            condition = self.uniform(condition, "branch")
        if not isinstance(condition, int):
            self._execute_in_some(step, condition)
            target = None
        else:
            target = self._execute(step) if condition else None
        if target is not None and step.condition and not self.core.thumb:
            self._shadow(self._steps.get(step.end) or self._prepare(step.end))
        self.traced += 1
        self.pc = step.end if target is None else target
        if target is None and self.pc in self.marks:
            for mark in self.marks[self.pc]:
                mark()

    def uniform(self, value: Lanes, what: str) -> int:
        if isinstance(value, int):
            return value
        if (value != value[0]).any():
            raise Divergence(what)
        return int(value[0])

    def read(self, number: int) -> Lanes:
        if number in self._pending:
            self.registers[number] = self._pending.pop(number)()
        return self.registers[number]

    def _shadow(self, step: _Step) -> None:
        """On Ibex the instruction after a taken branch reaches the ALU."""
        if self._reached[Route.STRAY_FIRST]:
            for route, number in (*step.sources, *step.strays):
                self._send(route, self.registers[number])
            if step.computes:
                self._show_results(step, [self._evaluate(formula) for _, formula in step.writes])

    def _execute(self, step: _Step) -> int | None:
        """Gives the target if the instruction branches."""
        if step.varies:
            for _, number in step.sources:
                self.uniform(self.registers[number], "time")
        strays = [(route, self.registers[number]) for route, number in step.strays]
        for route, number in (*step.sources, *step.strays):
            self._send(route, self.registers[number])
        results = [(number, self._evaluate(formula)) for number, formula in step.writes]
        flags = [(n, partial(f, *map(self.read, inputs))) for n, (f, inputs) in step.flags]
        self._pending.update(flags)
        if step.computes and self._reached[Route.RESULT]:
            self._show_results(step, [value for _, value in results])
        for transfer, address, result in step.transfers:
            if (loaded := self._transfer(transfer, address, result)) is not None:
                results.append((transfer.register, loaded))
        for route, value in strays:
            self._send(route, value)
        target = None
        for number, value in results:
            if number == PC:
                target = self.uniform(value, "branch") & ~1
            elif number != X0:
                self._write(number, value)
        return target

    def _execute_in_some(self, step: _Step, condition: Lanes) -> None:
        choose = partial(FUNCTIONS[Primitive.SELECT], condition)
        results = [(n, self._evaluate(formula)) for n, formula in (*step.writes, *step.flags)]
        for route, number in step.sources:
            for place, sure in self._reached[route]:
                self._enter(place, route, sure, choose(self.registers[number], self.held[place]))
        for number, value in results:
            self._write(number, choose(value, self.read(number)))

    def _show_results(self, step: _Step, results: list[Lanes]) -> None:
        if step.compared:
            results = [self._evaluate(step.compared)]
            self._send(Route.BY_PRODUCT, results[0])
        else:
            self._send(Route.RESULT, results[0], Route.BY_PRODUCT, results[1:])
        if step.flags:
            bits = sum(self.read(number) << number - FLAGS[0] for number, _ in step.flags)
            if self.observer and not isinstance(bits, int):
                self.observer.computed(bits, results)
            whole = len(step.flags) == len(FLAGS)
            self._send(Route.ALL_FLAGS if whole else Route.SOME_FLAGS, bits)

    def _evaluate(self, formula: _Formula) -> Lanes:
        function, inputs = formula
        operands = [self.read(number) for number in inputs]
        result = function(*operands)
        if self.observer and not isinstance(result, int):
            self.observer.computed(result, operands)
        return result

    def _transfer(self, transfer: Transfer, where: _Formula, result: _Formula) -> Lanes | None:
        address, size = self.uniform(self._evaluate(where), "address"), transfer.size
        old = self.memory.read(address, size)
        if not transfer.store:
            self._send(Route.REPLACED, self.registers[transfer.register])
            self._send(Route.LOADED, old, Route.WORD_READ, self._around(address, size))
            self.registers[LOADED] = old
            return self._evaluate(result)
        new = self.registers[transfer.register]
        new = new if size == 4 else new & (1 << 8 * size) - 1
        self.memory.write(address, new, size)
        self._send(Route.STORED, new, Route.WORD_WRITTEN, self._around(address, size))
        self._show(Resource.MEMORY, old, new)
        return None

    def _around(self, address: int, size: int) -> list[Lanes]:
        narrow = size < 4 and self._reached[Route.WORD_READ]
        return [self.memory.read(address & ~3)] if narrow else []

    def _write(self, number: int, value: Lanes) -> None:
        if number in _MODELLED:
            self._show(Resource.REGISTER, self.registers[number], value)
        self.registers[number] = value

    def _send(
        self, route: Route, value: Lanes, by: Route = Route.RESULT, instead: Sequence[Lanes] = ()
    ) -> None:
        """What is `instead` may take the value's place: it follows the old, and the next it."""
        others = [(by, other) for other in instead]
        for way, lanes in (*others, (route, value), *others):
            for place, sure in self._reached[way]:
                self._enter(place, way, sure, lanes)

    def _enter(self, place: Resource, route: Route, sure: bool, value: Lanes) -> None:
        passed = self._passed[place]
        for old in {id(old): old for old in (self.held[place], *passed.values())}.values():
            self._show(place, old, value)
        if sure:
            self.held[place] = value
            passed.clear()
        else:
            passed[route] = value

    def _show(self, resource: Resource, old: Lanes, new: Lanes) -> None:
        if self.observer and not (isinstance(old, int) and isinstance(new, int)):
            self.observer.changed(resource, old, new)

    def _prepare(self, address: int) -> _Step:
        if address not in self.instructions:
            block = decode_block(self.memory.initial(address, LONGEST_BLOCK), address, self.core)
            self.instructions.update((instruction.address, instruction) for instruction in block)
        step = self._steps[address] = _compile(self.instructions[address], self.core.long_products)
        return step


@lru_cache(maxsize=1 << 12)
def _compile(instruction: Instruction, long_products: bool) -> _Step:
    effect = instruction.effect
    if effect is None:
        raise Unsupported(instruction.text)
    writes: dict[bool, list[tuple[int, Expression]]] = {True: [], False: []}
    for number, expression in effect.writes:
        writes[number in FLAGS].append((number, expression))
    return _Step(
        instruction.end,
        compiled(effect.condition) if effect.condition else None,
        bool(effect.transfers) or varies(effect, long_products) or effect.target is not None,
        varies(effect, long_products),
        tuple((route, n) for route, n in zip(STRAYS, effect.strays, strict=False) if n is not None),
        sources(effect),
        bool(effect.operands),
        compiled(effect.compared) if effect.compared else None,
        tuple((number, compiled(expression)) for number, expression in writes[False]),
        tuple((number, compiled(expression)) for number, expression in writes[True]),
        tuple((t, compiled(t.address), compiled(t.result)) for t in effect.transfers),
    )
