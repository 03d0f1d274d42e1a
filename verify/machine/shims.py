"""Proves the shims of compiler/ir/codemap.py. Each is one straight line, so one run on terms covers
every call of it."""

from collections.abc import Iterable
from dataclasses import dataclass

from maskc.compiler.ir.ops import signed
from maskc.compiler.ir.resources import Model, Resource
from maskc.compiler.ir.runtime import DIRECT, GAP, Slot
from maskc.verify.isa.model import MASK, Primitive
from maskc.verify.machine.code import Routine
from maskc.verify.machine.findings import Rejected, Rule
from maskc.verify.machine.ledger import Ledger
from maskc.verify.machine.processor import Processor, State, describe
from maskc.verify.machine.prover import equal
from maskc.verify.machine.terms import Term, Terms, split


@dataclass(frozen=True)
class Shim:
    routine: Routine
    resources: Model
    masks_interrupts: bool


def direct_entry(shim: Shim, function: int) -> int:
    """Gives the depth of its frame."""
    run, core = _Run(shim, secret=False), shim.routine.core
    pairs = zip(core.registers, core.arguments[:DIRECT], strict=False)
    run.call(function, {name: run.before[argument] for name, argument in pairs})
    depth = run.depth()
    run.scramble(secret=False)
    run.leave({core.arguments[0]: run.terms.constant(0), **run.kept(*core.saved[:-1], "sp")})
    return depth


def entry(shim: Shim, start: int, finish: int, size: int, stack: int) -> int:
    """Gives the depth at which `start` is called."""
    run, core = _Run(shim, secret=False), shim.routine.core
    context = run.plus(run.before["sp"], -4 * len(core.arguments + core.saved) - size)
    given = dict.fromkeys(core.registers[:2], context) | run.quiet()
    run.call(start, {**given, core.context: context, "sp": run.plus(context, -GAP), **run.masked()})
    depth = run.depth()
    for number, name in enumerate(core.arguments, size // 4 + len(core.saved)):
        run.expect(run.word(context, number), run.before[name], name)
    run.expect(run.word(context, Slot.FLOOR), run.plus(run.before["sp"], -stack), "the floor")
    if core.platform:
        run.expect(run.word(context, Slot.PLATFORM), run.before[core.platform], core.platform)
    run.require(stack % core.alignment == 0, "`fill` would get a misaligned stack")
    resume = shim.routine.indices.get((run.word(context, Slot.RESUME).constant or 0) - core.thumb)
    kept = {Slot.INTERRUPTS: run.word(context, Slot.INTERRUPTS)}
    run.forget(context, size, kept)
    run.scramble(secret=not shim.resources)
    while run.state.index != resume:
        run.require(run.processor.step(run.state) is None, "a failure resumes elsewhere")
    run.expect(run.state.places["sp"], context, "sp")
    run.scramble(secret=not shim.resources)
    run.call(finish, {**given, "sp": context})
    run.scramble(secret=not shim.resources)
    status = {core.arguments[0]: run.word(context, Slot.STATUS)}
    run.leave(status | run.kept(*core.saved[:-1], "sp", MASK), public=core.registers)
    return depth


def fail(shim: Shim) -> None:
    core = shim.routine.core
    status = core.registers[0]
    run = _Run(shim, secret=True, public=(status, core.context), writable=(Slot.STATUS,))
    context = run.before[core.context]
    target = run.word(context, Slot.RESUME)
    run.leave({"sp": context, **run.kept(MASK, *core.quiet)}, target, public=run.core_places)
    run.expect(run.word(context, Slot.STATUS), run.before[status], "the status")


def refill(shim: Shim, function: int) -> int:
    """Gives the depth of its frame."""
    core = shim.routine.core
    run = _Run(shim, secret=True, public=(core.context, core.link))
    given = {core.registers[0]: run.before[core.context]}
    run.call(function, given | run.kept(core.context, MASK, *core.quiet))
    depth = run.depth()
    run.scramble(secret=not shim.resources)
    others = [place for place in run.core_places if place not in core.registers[: core.parameters]]
    kept = run.kept(*core.registers[:-2], "sp", MASK, *core.quiet)
    run.leave(kept, public=others if shim.resources else ())
    return depth


def fill(shim: Shim) -> None:
    core = shim.routine.core
    public = (*core.registers[:2], core.context, core.link)
    run = _Run(shim, secret=not shim.resources, public=public, writable=(Slot.REFUSED,))
    context, words, count = (run.before[name] for name in (core.context, *core.registers[:2]))
    rng = run.word(context, Slot.RNG)
    given = dict(zip(core.arguments, (run.word(rng, 1), words, count), strict=False))
    given["sp"] = run.word(context, Slot.FLOOR)
    given |= {core.platform: run.word(context, Slot.PLATFORM)} if core.platform else {}
    run.call(run.word(rng, 0), given)
    run.demand_public(core.registers)
    run.scramble(secret=True, but=core.saved, quiet=True)
    status = run.state.places[core.arguments[0]] = run.terms.atom(False)
    run.state.places[core.link] = run.terms.atom(False)
    clean = run.core_places if shim.resources else ()
    run.leave({**run.kept("sp"), **run.masked(), **run.quiet()}, public=clean)
    run.expect(run.word(context, Slot.REFUSED), status, "the status")


class _Run:
    """A secret here has no label, so it may meet nothing but itself. Memory is whole words: the
    shim's own frame, and the context and the maskc_rng, which are public."""

    around: Term | None = None

    def __init__(
        self, shim: Shim, secret: bool, public: tuple[str, ...] = (), writable: tuple[int, ...] = ()
    ) -> None:
        self._shim, self.terms, self._ledger = (
            shim,
            Terms(shim.routine.core),
            Ledger(shim.routine.site),
        )
        self.processor = Processor(
            shim.routine, self.terms, self._ledger, shim.resources, self, lambda _: None
        )
        self._core, self.core_places = shim.routine.core, self.processor.core_places
        self.before = {p: self.terms.atom(secret and p not in public) for p in self.core_places}
        self.before |= {"sp": self.terms.atom(False), MASK: self.terms.atom(False, 1)}
        self.before |= {p: self.terms.atom(False) for p in self._core.quiet}
        if self._core.context in public:  # It is called from inside, and not from C.
            self.before |= self.quiet()
        self.state = State(0, dict(self.before.items()))
        self._words: dict[object, Term] = {}
        self._writable = [
            split(self.plus(self.before[self._core.context], 4 * slot)) for slot in writable
        ]

    def plus(self, term: Term, number: int) -> Term:
        return self.terms.apply(Primitive.ADD, term, number % 2**32)

    def kept(self, *places: str) -> dict[str, Term]:
        return {place: self.before[place] for place in places}

    def masked(self) -> dict[str, Term]:
        return {MASK: self.terms.constant(1)} if self._shim.masks_interrupts else {}

    def quiet(self) -> dict[str, Term]:
        return dict.fromkeys(self._core.quiet, self.terms.constant(0))

    def word(self, base: Term, index: int) -> Term:
        return self._words.setdefault(split(self.plus(base, 4 * index)), self.terms.atom(False))

    def forget(self, context: Term, size: int, kept: dict[Slot, Term]) -> None:
        """The callee may write the context and the pools."""
        for index in range(size // 4):
            self._words.pop(split(self.plus(context, 4 * index)), None)
        self._words |= {split(self.plus(context, 4 * slot)): term for slot, term in kept.items()}

    def depth(self, address: Term | None = None) -> int:
        """How far it lies below the caller's sp; zero if it is not known to."""
        base, offset = split(address or self.state.places["sp"])
        return -signed(offset, 32) if base == ((self.before["sp"], 1),) else 0

    def load(self, state: State, address: Term, size: int) -> Term:
        own = 0 < self.depth(address) <= self._lowest()
        named = (self.before[self._core.context], *self._words.values())
        known = own or any(split(address)[0] == split(term)[0] for term in named)
        self.require(size == 4 and known, "it loads from elsewhere")
        return self.word(address, 0)

    def store(self, state: State, address: Term, size: int, value: Term) -> None:
        own = 0 < self.depth(address) <= self._lowest()
        self.require(size == 4 and (own or split(address) in self._writable), "it stores elsewhere")
        if self._shim.resources:
            # What earlier code left on the stack may be an attacker's, like a sealed function's.
            old = self._words.get(split(address)) or self.terms.atom(True)
            self._ledger.demand_allowed(state.index, Resource.MEMORY, "a stack word", old, value)
        self._words[split(address)] = value

    def _lowest(self) -> int:
        """A push stores before it moves sp."""
        effect = self._shim.routine.effect(self.state.index)
        return self.depth() + 4 * len(effect.transfers) * bool(effect.writes)

    def move_sp(self, state: State, sp: Term) -> None:
        state.places["sp"] = sp

    def call(self, target: Term | int, places: dict[str, Term]) -> None:
        self._branch(self.terms.constant(target) if isinstance(target, int) else target, True)
        self._expect_all(places)
        self.demand_public(self.core_places if self._shim.resources else ())

    def leave(
        self, places: dict[str, Term], target: Term | None = None, public: Iterable[str] = ()
    ) -> None:
        self._branch(target or self.before[self._core.link], False)
        self._expect_all(places)
        self.demand_public(public)
        for word in self._words.values() if self._shim.resources else ():
            self._ledger.demand_public(0, Rule.RESIDUE, Resource.MEMORY, "the frame", word)
        for found in self._ledger.settle():
            raise Rejected(found.rule, found.site, found.detail, found.resource)

    def scramble(self, secret: bool, but: Iterable[str] = (), quiet: bool = False) -> None:
        places = (*self.core_places, *(self._core.quiet if quiet else ()))
        self.state.places |= {p: self.terms.atom(secret) for p in places if p not in but}
        self.state.flags = {}

    def demand_public(self, places: Iterable[str]) -> None:
        for place in places:
            if self.core_places[place] in (Resource.REGISTER, *self._shim.resources):
                index, term = self.state.index - 1, self.state.places[place]
                name = describe(place)
                self._ledger.demand_public(index, Rule.RESIDUE, self.core_places[place], name, term)

    def _branch(self, target: Term, calls: bool) -> None:
        while (branch := self.processor.step(self.state)) is None:
            pass
        self.require(branch.calls == calls and not branch.condition, "it branches")
        self.expect(branch.target, target, "the target")

    def _expect_all(self, places: dict[str, Term]) -> None:
        for place, term in places.items():
            self.expect(self.state.places[place], term, place)

    def expect(self, found: Term, wanted: Term, what: str) -> None:
        self.require(equal(found, wanted), f"{what} is not as the convention has it")

    def require(self, holds: bool, detail: str) -> None:
        if not holds:
            raise self.processor.rejection(max(self.state.index - 1, 0), Rule.MISMATCH, detail)
