"""One batch of traces: sets up a call, plays the caller and the random source, and measures."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from maskc.compiler.ir.abi import Access, Argument, call_words
from maskc.compiler.ir.ops import signed
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.targets import Core, Family
from maskc.compiler.ir.types import Residue, Word, random_bytes
from maskc.compiler.options import Leakage
from maskc.verify.isa.arithmetic import Lanes
from maskc.verify.isa.model import NUMBERS, SP, Instruction
from maskc.verify.leakage.inputs import Forced, Inputs, Randomness, Scenario, StoredKeyInputs, store
from maskc.verify.leakage.memory import Memory
from maskc.verify.leakage.recorder import Measurement, Recorder
from maskc.verify.leakage.simulator import Divergence, Simulator, Unsupported
from maskc.verify.leakage.subject import Subject

FILL, CALLER = 0x1000, 0x1100
STACK, ARGUMENTS = 0x3000_0000, 0x6000_0000


def stubs(core: Core) -> dict[int, bytes]:
    """`fill` and the caller save every register that they may, and so show what was left in them.
    `fill` gives its words after its first four bytes."""
    if core.family is Family.RISCV:

        def saving(names: tuple[str, ...]) -> list[int]:  # sw x, -4(sp)
            return [0xFE012E23 | int(name[1:]) << 20 for name in names]

        fill = [0x13, *saving(core.saved), 0x513, 0x8067]  # nop; ...; li a0, 0; ret
        caller = saving(core.registers)
        return {
            at: np.array(words, "<u4").tobytes() for at, words in ((FILL, fill), (CALLER, caller))
        }
    if core.family is Family.THUMB1:  # push {r4-r7, lr}; movs r0, #0; pop {..., pc}. push {r0-r7}
        return {FILL: bytes.fromhex("f0b5 c046 0020 f0bd"), CALLER: bytes.fromhex("ffb4")}
    # push {r4-r11, lr}; movs r0, #0; pop {..., pc}. push {r0-r12}
    return {FILL: bytes.fromhex("2de9f04f 0020 bde8f08f"), CALLER: bytes.fromhex("2de9ff1f")}


@dataclass(frozen=True)
class Plan:
    leakage: Leakage
    traces: int = 10_000
    instructions: int = 10_000_000
    """Each trace ends after this many."""
    seed: int = 0
    pairs: bool = False
    masked: bool = True
    """If false, every mask and every random word is zero."""
    zero_fixed: bool | None = None
    """The fixed class has zeros for secrets, or else the pilot's. By default, the pilot's where
    the scenario knows them."""
    stored_key: bool = False
    """Vary the public inputs against one stored sharing, and not the secrets."""
    scenario: Scenario = field(default_factory=Scenario)
    in_place: bool = False
    """Each result is the same buffer as the first parameter of its type."""
    keep_samples: bool = False


@dataclass(frozen=True)
class Batch:
    subject: Subject
    plan: Plan
    number: int
    traces: int


@dataclass(frozen=True)
class Path:
    instructions: int
    status: int | None
    """What the export returned, if it got that far."""
    divergence: tuple[int, str] | None
    """The address at which the traces parted, and what differed."""
    visited: frozenset[int]


@dataclass(frozen=True)
class Outcome:
    measurement: Measurement
    path: Path


class Processor(Simulator):
    """A simulator that records the addresses that it runs."""

    inputs: Inputs
    visited: set[int]

    def step(self) -> None:
        self.visited.add(self.pc)
        super().step()

    def uniform(self, value: Lanes, what: str) -> int:
        """Public inputs that vary may branch and index. All traces then follow the pilot, which is
        still a fair test; the other test finds a secret that does so."""
        if isinstance(self.inputs, StoredKeyInputs) and not isinstance(value, int):
            return int(value[0])
        return super().uniform(value, what)


def run_batch(batch: Batch) -> Outcome:
    subject, plan = batch.subject, batch.plan
    randomness = Randomness(plan.seed, batch.number, batch.traces, plan.scenario.draw)
    simulator = prepare(subject, plan, randomness)
    recorder = Recorder(simulator, randomness.classes, plan.leakage, plan.pairs, plan.keep_samples)
    simulator.observer, recorder.witnesses = recorder, simulator.inputs.witnesses
    for address, register in subject.reveals:
        simulator.marks.setdefault(address, []).append(recorder.reveal(register))
    path = _run(simulator, subject, plan)
    measurement = recorder.finish()
    if batch.number:  # They are the same in every batch.
        measurement = replace(measurement, sites=measurement.sites[:0].copy())
    return Outcome(measurement, path)


class PilotRun:
    """Runs the pilot alone, which takes the path of a whole batch at a fraction of the cost."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._decoded: dict[int, Instruction] = {}

    def run(self, plan: Plan) -> Path:
        simulator = prepare(self._subject, plan, Randomness(plan.seed, 0, 0, plan.scenario.draw))
        simulator.instructions = self._decoded
        return _run(simulator, self._subject, plan)


def _run(simulator: Processor, subject: Subject, plan: Plan) -> Path:
    for address, register in subject.reveals:
        if forced := plan.scenario.reveals.get(address):
            simulator.marks.setdefault(address, []).append(_force(simulator, register, forced))
    status = divergence = None
    try:
        if simulator.run(CALLER + len(stubs(subject.core)[CALLER]), plan.instructions):
            result = simulator.registers[NUMBERS[subject.core.arguments[0]]]
            status = signed(simulator.uniform(result, "status"), 32)
    except Divergence as stop:
        divergence = simulator.pc, str(stop)
    except Unsupported as stop:
        raise InputError(
            f"cannot simulate `{stop}` at {simulator.pc:#x}",
            hint="the simulator knows the core's integer instructions, without the SIMD ones",
        ) from None
    return Path(simulator.traced, status, divergence, frozenset(simulator.visited))


def _force(simulator: Simulator, register: int, forced: Forced) -> Callable[[], None]:
    due = True

    def force() -> None:
        nonlocal due
        if due:
            simulator.registers[register], due = forced.value, forced.always

    return force


def prepare(subject: Subject, plan: Plan, randomness: Randomness) -> Processor:
    """A processor at the export's first instruction."""
    design = StoredKeyInputs if plan.stored_key else Inputs
    masked = plan.masked or plan.stored_key  # The control group must hide its key.
    inputs = design(subject.shares, randomness, plan.scenario, plan.zero_fixed, masked)
    arguments = subject.entry.arguments
    buffers = [inputs.buffer(argument) for argument in arguments]
    core = subject.core
    data = bytearray((FILL | core.thumb).to_bytes(8, "little"))
    addresses = []
    for buffer in buffers:
        addresses.append(ARGUMENTS + len(data))
        data += buffer + bytes(-len(buffer) % 8)
    if plan.in_place:
        addresses = [addresses[i] for i in _hosts(arguments)]
    memory = Memory({**subject.sections, **stubs(core), ARGUMENTS: bytes(data)}.items())
    for argument, address, buffer in zip(arguments, addresses, buffers, strict=True):
        inputs.write(memory, address, argument, buffer)
    simulator = Processor(memory, core)
    simulator.inputs, simulator.visited = inputs, set()
    words = _words(subject, inputs, buffers, addresses)
    for name, word in zip(core.arguments, words, strict=False):
        simulator.registers[NUMBERS[name]] = word
    for index, word in enumerate(words[len(core.arguments) :]):
        memory.write(STACK + 4 * index, word)
    simulator.registers[SP], simulator.registers[NUMBERS[core.link]] = STACK, CALLER | core.thumb
    simulator.pc = subject.address
    source = _Source(simulator, randomness, plan.masked)
    simulator.marks[FILL + 4] = [source.fill]
    for address, modulus in subject.samplers.items():
        simulator.routines[address] = partial(source.sample, Residue(modulus))
    return simulator


def _words(
    subject: Subject, inputs: Inputs, buffers: list[bytes], addresses: list[int]
) -> list[Lanes]:
    """What the caller puts in registers and on the stack."""
    entry, lanes = subject.entry, inputs.randomness.lanes
    columns = [
        inputs.by_value(argument, buffer) if argument.by_value else [buffer] * lanes
        for argument, buffer in zip(entry.arguments, buffers, strict=True)
    ]
    calls = list(zip(*columns, strict=True)) or [()]
    words = {
        call: call_words(
            entry.arguments,
            entry.c_arguments(call, addresses, subject.shares),
            ARGUMENTS,
            subject.core,
        )
        for call in set(calls)
    }
    table = np.array([words[call] for call in calls], np.uint32).T
    return [row.copy() if (row != row[0]).any() else int(row[0]) for row in table]


def _hosts(arguments: tuple[Argument, ...]) -> list[int]:
    """For each argument, the one whose buffer it uses."""
    hosts = list(range(len(arguments)))
    free = [i for i, a in enumerate(arguments) if a.access is Access.IN and not a.by_value]
    for index, result in enumerate(arguments):
        fitting = [i for i in free if arguments[i].fields == result.fields]
        if result.access is Access.OUT and fitting:
            hosts[index] = fitting[0]
            free.remove(fitting[0])
    return hosts


class _Source:
    """The random source. Making its words gives no samples; using them does."""

    def __init__(self, simulator: Simulator, randomness: Randomness, masked: bool) -> None:
        self._simulator, self._randomness, self._masked = simulator, randomness, masked
        self._memory = simulator.memory
        self._sampling = False

    def fill(self) -> None:
        simulator = self._simulator
        given = (simulator.registers[NUMBERS[name]] for name in simulator.core.arguments[1:3])
        address, count = (simulator.uniform(value, "address") for value in given)
        if not self._sampling:
            self._draw(address, Word(32), count)
            return
        if self._memory.journal is None:
            self._memory.journal = []
        for index, word in enumerate(self._randomness.pilot.integers(0, 1 << 32, count).tolist()):
            self._memory.write(address + 4 * index, word)

    def sample(self, residue: Residue) -> None:
        """Rejection sampling would part the traces. So all of them sample from the same words,
        and then each gets uniform residues of its own in place of the result."""
        stack = self._simulator.uniform(self._simulator.registers[SP], "address")
        self._sampling = True
        self._simulator.finish_call()
        journal, self._memory.journal, self._sampling = self._memory.journal, None, False
        # From the first `fill` on, the residues are the first that is written outside its frame.
        outside = [address for span in journal or () for address in span if address >= stack]
        if outside:
            written, start, stop = set(outside), outside[0], outside[0]
            while start - 1 in written:
                start -= 1
            while stop in written:
                stop += 1
            self._draw(start, residue, (stop - start) // random_bytes(residue))

    def _draw(self, address: int, scalar: Word | Residue, count: int) -> None:
        numbers = self._randomness.uniform(scalar, count) * self._masked
        store(self._memory, address, Word(8 * random_bytes(scalar)), numbers)
