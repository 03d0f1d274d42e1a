"""Goes through one block, fetching the operands that are in no register and evicting for them."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from maskc.compiler.backends.asm.allocate.copies import Copy, find_copies
from maskc.compiler.backends.asm.allocate.liveness import Distances
from maskc.compiler.backends.asm.allocate.moves import fetch, move
from maskc.compiler.backends.asm.code import (
    COMMUTATIVE,
    SP,
    TIED,
    ZERO,
    Area,
    Block,
    Instruction,
    Placed,
    Virtual,
    clash,
)
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.ir.source import Location

# How readily a value gives up its register, for each instruction until its next use.
_NEEDS_NO_STORE_OR_CLEAR = 40
_NEEDS_NO_STORE = 12
_NEEDS_STORE = 8
_BUSY_ADDRESS = 1
_BUSY_EVERY = 64
"""An address is busy if, once in so many instructions, a value can be read through it again
instead of being spilled."""

_FAR = 60
_ROOM = 3
"""While fewer registers than _ROOM are free, a load evicts a value that is not needed for _FAR
instructions. Free registers save clears and allow bursts again and again; a spill is paid once."""


class Evictor:
    """Fills in the block's `code` and `exit`, from its `body` and `entry`."""

    def __init__(
        self, block: Block, live_out: Distances, registers: int, intervals: Iterator[int], isa: Isa
    ) -> None:
        self._isa = isa
        self.dropped: list[Virtual] = []
        """What came in a register and lost it before its first use."""
        self._body, self._code = block.body, block.code
        self._registers, self._intervals = registers, intervals
        self._position = 0
        self._uses = _uses(block, live_out)
        self._held = block.exit = {v: t for v, t in block.entry.items() if v in self._uses}
        self._unused = set(self._held)
        self._copies = find_copies(block.body)
        self._busy = self._busy_addresses()
        for base, until in self._busy.items():
            self._uses[base].insert(0, max(until, self._uses[base][0]))

    def run(self) -> None:
        releases = defaultdict(list)
        for base in self._busy:
            releases[self._uses[base][0]].append(base)
        for position, instruction in enumerate(self._body):
            self._position = position
            if instruction.op == "call":
                self._call(instruction)
            else:
                self._ordinary(instruction)
            if position in releases:
                self._consume(releases[position])

    def _busy_addresses(self) -> dict[Virtual, int]:
        """The busy address registers, each with the last position at which it may save a spill. It
        stays in its register until then."""
        rereads: dict[Virtual, list[int]] = defaultdict(list)
        for virtual, copies in self._copies.items():
            if len(uses := self._uses.get(virtual, [])) > 1:
                for base in copies[-1].address:
                    rereads[base].append(min(uses[0], copies[-1].stop, len(self._body) - 1))
        threshold = 3 + len(self._body) // _BUSY_EVERY
        return {base: max(ends) for base, ends in rereads.items() if len(ends) > threshold}

    def _ordinary(self, instruction: Instruction) -> None:
        op, ins, outs, held = instruction.op, instruction.ins, instruction.outs, self._held
        tied = len(outs) * (op in TIED)
        zeros = [virtual for virtual in ins if virtual.constant == 0] if self._isa.zero else ()
        for number, virtual in enumerate(ins):
            if (
                virtual not in held
                and virtual not in zeros
                and not (number < tied and virtual.recipe)
            ):
                self._reload(virtual, ins, instruction.at)
        sources = [ZERO if virtual in zeros else held[virtual] for virtual in ins[tied:]]
        spared = self._spared(instruction)
        targets = self._tie(instruction) if tied else []
        self._consume(ins)
        targets = targets or self._results(instruction, spared)
        for out, interval in zip(outs, targets, strict=False):
            if out in self._uses:
                held[out] = interval
        placed = Placed(op, tuple(targets), tuple(sources), instruction.at, instruction.imm)
        placed.suffix, placed.clear = instruction.suffix, instruction.clear
        placed.data, placed.defines, placed.pool = outs, bool(outs), instruction.pool
        placed.spared = tuple(t for t, v in zip(sources, ins[tied:], strict=True) if v in spared)
        if instruction.touch:
            _address(placed, instruction)
            placed.data = outs or ins[:1]
        self._code.append(placed)

    def _spared(self, instruction: Instruction) -> set[Virtual]:
        """The operands whose registers must not be reused for a result. Overwriting an operand of
        another label would be a leaking transition, unless the core works in place and the proof
        covers that. There, copying the first operand must not destroy the second."""
        op, ins, outs = instruction.op, instruction.ins, instruction.outs
        if not self._isa.core.in_place:
            return {v for v in ins if v.tag for out in outs if clash(v.tag, out.tag)}
        copies = op not in COMMUTATIVE and self._isa.in_place(op, instruction.imm)
        return set(ins[1:] if copies else ())

    def _results(self, instruction: Instruction, spared: set[Virtual]) -> list[int]:
        """A Reserve keeps the context's register, and needs one more for the count."""
        ins, outs, reserves = instruction.ins, instruction.outs, instruction.op == "reserve"
        count = len(outs) + (reserves and self._isa.rich)
        if len(self._held) + len(ins) + count > self._registers:
            barred = set(ins) if reserves else spared
            self._make_room(count + len(barred.difference(self._held)), barred)
        if instruction.touch and outs:
            self._spread(())
        return [next(self._intervals) for _ in range(count)]

    def _tie(self, instruction: Instruction) -> list[int]:
        """The intervals of the first operands, or of copies of those that are needed again."""
        targets: list[int] = []
        copies, at = 0, instruction.at
        for virtual in instruction.ins[: len(instruction.outs)]:
            source = self._held.get(virtual)
            if source and source not in targets and self._uses[virtual][0] == self._position:
                targets.append(source)
                continue
            copies += 1
            self._make_room(copies, instruction.ins)
            targets.append(copy := next(self._intervals))
            moved = [move(copy, source, virtual, at)] if source else []
            self._code += moved or fetch(copy, virtual, at, self._isa)
        return targets

    def _call(self, instruction: Instruction) -> None:
        args = instruction.ins
        for virtual in args:
            virtual.spilled |= virtual not in self._held and not virtual.recipe
        sources = tuple(self._held.get(virtual, SP) for virtual in args)
        call = Placed("call", (), sources, instruction.at, instruction.imm, instruction.suffix)
        call.args = args
        self._code.append(call)
        self._consume(args)
        for virtual in list(self._held):
            self._evict(virtual)

    def _reload(self, virtual: Virtual, operands: tuple[Virtual, ...], at: Location) -> None:
        interval = next(self._intervals)
        if not virtual.spilled and (copy := self._copy_of(virtual, self._position)):
            self._unused.difference_update(copy.address)
            address = tuple(self._held[v] for v in copy.address)
            placed = Placed(copy.op, (interval,), address, at, copy.source.imm, data=(virtual,))
            _address(placed, copy.source)
            self._code.append(placed)
        else:
            self._code += fetch(interval, virtual, at, self._isa)
        self._make_room(1, operands)
        if not virtual.recipe:
            self._spread(operands)
        self._held[virtual] = interval

    def _consume(self, operands: Collection[Virtual]) -> None:
        """Moves past one use of each, and frees the registers of those that have no more."""
        for virtual in operands:
            uses = self._uses[virtual]
            uses.pop()
            self._unused.discard(virtual)
            if not uses:
                self._held.pop(virtual, None)

    def _make_room(self, wanted: int, barred: Collection[Virtual]) -> None:
        while len(self._held) + wanted > self._registers:
            self._evict(max((v for v in self._held if v not in barred), key=self._idleness))

    def _spread(self, barred: Collection[Virtual]) -> None:
        if len(self._held) + _ROOM > self._registers:
            furthest = max(self._held, key=lambda v: 0 if v in self._busy else self._uses[v][-1])
            needed = self._uses[furthest][-1]
            if furthest not in barred and self._position + _FAR < needed < len(self._body):
                self._evict(furthest)

    def _evict(self, virtual: Virtual) -> None:
        del self._held[virtual]
        if virtual in self._unused:
            self._unused.remove(virtual)
            self.dropped.append(virtual)

    def _idleness(self, virtual: Virtual) -> int:
        needed = self._uses[virtual][-1]
        if virtual in self._busy:
            weight = _BUSY_ADDRESS
        elif virtual.spilled or virtual.recipe or self._copy_of(virtual, needed):
            weight = _NEEDS_NO_STORE if virtual.tag else _NEEDS_NO_STORE_OR_CLEAR
        else:
            weight = _NEEDS_STORE
        return (needed - self._position + 1) * weight

    def _copy_of(self, virtual: Virtual, needed: int) -> Copy | None:
        """A place that holds the value from now until that position."""
        for copy in self._copies.get(virtual, ()):
            reachable = not copy.address or copy.address[0] in self._held
            if reachable and copy.start < self._position and needed <= copy.stop:
                return copy
        return None


def _uses(block: Block, live_out: Distances) -> dict[Virtual, list[int]]:
    """The positions where each value is used, the first one last."""
    body = block.body
    uses = {virtual: [len(body) + distance] for virtual, distance in live_out.items()}
    for position in reversed(range(len(body))):
        for virtual in body[position].ins:
            uses.setdefault(virtual, []).append(position)
    return uses


def _address(placed: Placed, access: Instruction) -> None:
    placed.touch, placed.word = access.touch, access.word
    if len(access.ins) + len(access.outs) == 1:
        placed.ins, placed.base = (*placed.ins, SP), Area.BUFFERS
