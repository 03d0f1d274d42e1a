"""Checks the code that has no IR: an export's AAPCS wrapper, and the runtime routines.

These never compute on shares, and their paths depend only on sizes and on whether `fill` fails. So
they are run, on tainted data, around a stand-in for the export's function that does the worst that
the calling convention allows: it empties each pool, and it fails with a secret in every place.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from random import Random

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, arm_words
from maskc.compiler.ir.codemap import FAIL, REGISTER_PARAMETERS, WIPE, CodeMap
from maskc.compiler.ir.resources import REGISTERS, Resource
from maskc.compiler.ir.types import Residue, Status, random_bytes
from maskc.verify.machine.findings import Rule
from maskc.verify.machine.taint import Bench, is_share, sources
from maskc.verify.thumb.arithmetic import FUNCTIONS, Lanes
from maskc.verify.thumb.model import LATCHES, LR, NAMES, SP, WORD, Primitive

_STACK, _RNG, _BUFFERS = 0x3000_0000, 0x4000_0000, 0x5000_0000
_FILL, _RETURN, _RESUME = 0x1000, 0x1010, 0x1020
_CONTEXT = 12
_SAVED = range(4, 12)
_UNBOUNDED = "the stack is not used as the header states"


class Ending(Enum):
    RETURN = auto()
    CHECK_FAILS = auto()
    FIRST_FILL_FAILS = auto()
    REFILL_FAILS = auto()


_STATUS = dict(zip(Ending, (Status.OK, Status.INDEX, Status.RNG, Status.RNG), strict=True))


def check_wipe(bench: Bench) -> None:
    """Every remainder of its unrolled loop, after none, one and two whole rounds."""
    for size in range(0, 384, 4):
        words = range(_BUFFERS - 8, _BUFFERS + size + 8, 4)
        for address in words:
            bench.cpu.memory.write(address, bench.secret())
        bench.cpu.registers[:2] = _BUFFERS, size
        bench.cpu.registers[SP] = _STACK
        written = bench.call(bench.address(WIPE), _RETURN)
        exact = written == set(range(_BUFFERS, _BUFFERS + size))
        zero = all(_is(bench.cpu.memory.read(address), 0) for address in words[2:-2])
        bench.require(exact and zero, Rule.MISMATCH, f"it does not zero exactly {size} bytes")
        bench.require(bench.cpu.registers[SP] == _STACK, Rule.MISMATCH, "it moves sp")
        blind = not any(map(sources, (*bench.cpu.registers, *bench.cpu.held.values())))
        bench.require(blind, Rule.RESIDUE, "it loads the secrets that it wipes")


@dataclass(frozen=True)
class Reach:
    """How far below its own sp a function, with its callees, uses the stack."""

    frames: int
    refills: dict[int, int]
    """For each pool, the deepest sp at which it is refilled."""


class Rehearsal:
    """One call of an export."""

    def __init__(
        self, bench: Bench, codemap: CodeMap, export: ir.Export, shares: int, reach: Reach
    ) -> None:
        self._bench, self._cpu, self._memory = bench, bench.cpu, bench.cpu.memory
        self._codemap, self._export, self._shares, self._reach = codemap, export, shares, reach
        self._entry = codemap.entries[export.name]
        self._floor = _STACK - self._entry.stack
        self._random = Random(0)
        self._results: set[int] = set()
        self._spent: set[tuple[frozenset[int], int]] = set()
        """The random words that the stand-in has taken."""
        self._calls = 0
        self._fill_fails = False
        self._limbs = 1
        """How many words of `fill` make one random value, for the pool that is being refilled."""

    def run(self, ending: Ending, failing: int | None = None) -> None:
        """`failing` is the pool whose refill fails."""
        bench, cpu = self._bench, self._cpu
        words, expected = self._arguments()
        cpu.registers[: len(words[:4])] = words[:4]
        for index, word in enumerate(words[4:]):
            self._memory.write(_STACK + 4 * index, word)
        kept = {SP: _STACK} | {number: 0x5A00 + number for number in _SAVED}
        for number, word in kept.items():
            cpu.registers[number] = word
        self._memory.write(_RNG, _FILL | 1)
        self._fill_fails = ending is Ending.FIRST_FILL_FAILS
        function = bench.address(self._codemap.functions[self._export.function].symbol)
        cpu.routines = {
            _FILL: self._fill,
            function: lambda: self._function(expected, ending, failing),
        }
        written = bench.call(bench.address(self._entry.symbol), _RETURN)
        kept[0] = _STATUS[ending] & WORD
        restored = all(_is(cpu.registers[number], word) for number, word in kept.items())
        bench.require(restored, Rule.MISMATCH, "the status or a saved register is wrong")
        once = self._calls == (ending is not Ending.FIRST_FILL_FAILS)
        bench.require(once, Rule.MISMATCH, f"it calls the function {self._calls} times")
        self._check_exit(written, ending)

    def _arguments(self) -> tuple[list[int], list[int]]:
        """The words of a call by the AAPCS, and the parameters that the function should get."""
        numbers, expected = [], []
        for index, argument in enumerate(self._export.arguments):
            if argument.by_value:
                width = argument.fields[0].type.width
                numbers.append(self._random.randrange(argument.fields[0].type.modulus))
                expected += [numbers[-1] >> low & WORD for low in range(0, width, 32)]
                continue
            numbers.append(start := _BUFFERS + (index << 24))
            expected += [start + offset for offset in argument.offsets(self._shares)]
            if argument.access is Access.OUT:
                self._results.update(range(start, start + argument.size(self._shares)))
            if argument.unsized:
                numbers.append(index + 7)
                expected.append(index + 7)
        return arm_words(self._export.arguments, numbers, _RNG), expected

    def _function(self, expected: list[int], ending: Ending, failing: int | None) -> None:
        bench, cpu, registers = self._bench, self._cpu, self._cpu.registers
        self._calls += 1
        sp, back, context = (cpu.uniform(registers[n], "address") for n in (SP, LR, _CONTEXT))
        stacked = range(sp, sp + 4 * (len(expected) - REGISTER_PARAMETERS), 4)
        given = [*registers[:REGISTER_PARAMETERS], *map(self._memory.read, stacked)]
        bench.require(all(map(_is, given, expected)), Rule.MISMATCH, "an argument is wrong")
        bench.require(sp - self._reach.frames >= self._floor, Rule.MISMATCH, _UNBOUNDED)
        if bench.resources:
            self._demand_clean("at the call")
        for pool, depth in self._reach.refills.items():
            self._fill_fails = pool == failing
            if not self._drain(pool, context, sp - depth):
                return
        if ending is Ending.RETURN and bench.resources:
            registers[: len(REGISTERS) - 1] = [0xDEAD] * (len(REGISTERS) - 1)
        else:
            self._soil(range(sp - self._reach.frames, sp, 4), (*range(13), LR), tuple(cpu.held))
        cpu.pc, registers[SP] = back & ~1, sp
        if ending is Ending.CHECK_FAILS:
            registers[0], registers[_CONTEXT] = _STATUS[ending] & WORD, context
            cpu.pc, registers[SP] = bench.address(FAIL), sp - self._reach.frames

    def _drain(self, modulus: int, context: int, sp: int) -> bool:
        """Takes all of a pool, then all but a little. False if the export has failed."""
        pool, memory = self._codemap.pools[modulus], self._memory
        unit, capacity = (
            random_bytes(Residue(modulus)) if modulus else 4,
            self._export.pools[modulus],
        )
        start = self._cpu.uniform(memory.read(context + pool.start), "address") if modulus else 0
        start = start or context + self._codemap.context_size
        self._limbs = -(-unit // 4)
        for kept in (0, capacity - unit, capacity // unit // 2 * unit):
            left = self._cpu.uniform(memory.read(context + pool.left), "address")
            self._take(modulus, range(start + kept, start + left, unit))
            memory.write(context + pool.left, min(kept, left))
            if not self._refill(pool.refill, context, sp):
                return False
            full = _is(memory.read(context + pool.left), capacity)
            self._bench.require(full, Rule.RANDOM, "the pool is not full afterwards")
        self._take(modulus, range(start, start + capacity, unit))
        return True

    def _take(self, modulus: int, addresses: range) -> None:
        """A word may give several residues, so it is known by the place of each."""
        bench, size = self._bench, addresses.step
        for address in addresses:
            limbs = [self._memory.read(address + i, min(size, 4)) for i in range(0, size, 4)]
            number = sum(self._cpu.uniform(limb, "mask") << 32 * i for i, limb in enumerate(limbs))
            origin = sources(limbs[0]), address if modulus else 0
            fresh = bool(origin[0]) and origin not in self._spent
            bench.require(fresh, Rule.RANDOM, "the pool holds a used or missing random")
            bench.require(not modulus or number < modulus, Rule.RANDOM, "a residue is too large")
            self._spent.add(origin)

    def _refill(self, symbol: str, context: int, sp: int) -> bool:
        bench, cpu = self._bench, self._cpu
        self._soil(range(sp, sp + 4, 4) if self._fill_fails else range(0), range(_CONTEXT), LATCHES)
        cpu.registers[_CONTEXT], cpu.registers[SP] = context, sp
        before = cpu.registers[: SP + 1]
        cpu.pc, cpu.registers[LR] = bench.address(symbol), _RESUME | 1
        if self._fill_fails:
            return False
        written = bench.call(cpu.pc, _RESUME)
        kept = all(
            new is old or _is(new, old) for old, new in zip(before, cpu.registers, strict=False)
        )
        bench.require(kept, Rule.MISMATCH, "it does not keep the registers")
        bench.require(
            not any(sp <= at < context for at in written), Rule.MISMATCH, "it writes to a frame"
        )
        if bench.resources:
            self._demand_clean("on return", (LR,))
            self._demand_wiped(at for at in written if at < sp)
        return True

    def _fill(self) -> None:
        """It may save any register, and leave random words wherever the AAPCS allows."""
        bench, cpu, registers = self._bench, self._cpu, self._cpu.registers
        start, words, sp, back = (cpu.uniform(registers[n], "address") for n in (1, 2, SP, LR))
        bench.require(sp <= self._floor and not sp % 8, Rule.MISMATCH, _UNBOUNDED)
        self._demand_clean("at the call of `fill`")
        for index in range(0, words, self._limbs):
            limbs = bench.random(*(self._random.getrandbits(32) for _ in range(self._limbs)))
            for address, word in zip(
                range(start + 4 * index, start + 4 * words, 4), limbs, strict=False
            ):
                old = self._memory.read(address)
                # At order 1 the only probe would see two independent randoms, and nothing else.
                if self._shares > 2 or is_share(old):
                    bench.changed(Resource.MEMORY, old, word)
                self._memory.write(address, word)
        for number in (1, 2, 3, _CONTEXT):
            registers[number] = bench.secret()
        cpu.held.update({resource: bench.secret() for resource in cpu.held})
        cpu.pc, registers[0] = back & ~1, int(self._fill_fails)

    def _soil(self, stack: range, numbers: Iterable[int], held: Iterable[Resource]) -> None:
        secret = self._bench.secret if self._shares > 1 else lambda: 0xDEAD
        word = secret()
        for address in stack:
            self._memory.write(address, word)
        for address in range(stack.start, stack.stop)[:4]:  # Narrow shares lie side by side.
            self._memory.write(address, FUNCTIONS[Primitive.AND](secret(), 0xFF), 1)
        for number in numbers:
            self._cpu.registers[number] = secret()
        self._cpu.held.update({resource: secret() for resource in held})

    def _check_exit(self, written: set[int], ending: Ending) -> None:
        bench = self._bench
        stack = {address for address in written if address < _STACK}
        bench.require(min(stack, default=_STACK) >= self._floor, Rule.MISMATCH, _UNBOUNDED)
        expected = set() if ending is Ending.RETURN else self._results
        zeroed = written - stack == expected and all(
            _is(self._memory.read(at, 1), 0) for at in expected
        )
        bench.require(
            zeroed, Rule.MISMATCH, "it must zero the results on failure, and nothing else"
        )
        touched = {at for at in bench.memory.inherited if at >= _BUFFERS}
        blind = touched <= {at & ~3 for at in expected}
        bench.require(blind, Rule.MISMATCH, "it reads from one of the caller's buffers")
        self._demand_clean("on return")
        self._demand_wiped(stack)

    def _demand_clean(self, when: str, numbers: Iterable[int] = (*range(13), LR)) -> None:
        places = [(Resource.REGISTER, NAMES[n], self._cpu.registers[n]) for n in numbers]
        places += [(r, r.value, v) for r, v in self._cpu.held.items() if r in self._bench.resources]
        for resource, name, value in places:
            detail = f"{when}, {name} holds a share or a random"
            self._bench.require(not sources(value), Rule.RESIDUE, detail, resource)

    def _demand_wiped(self, addresses: Iterable[int]) -> None:
        clean = not any(sources(self._memory.read(at)) for at in {at & ~3 for at in addresses})
        detail = "on return, the stack holds a share or a random"
        self._bench.require(clean, Rule.RESIDUE, detail, Resource.MEMORY)


def _is(value: Lanes, word: Lanes) -> bool:
    return isinstance(value, int) and isinstance(word, int) and value == word
