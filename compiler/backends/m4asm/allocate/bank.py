"""What is in which register during one block, and which register the next value should get."""

from collections import Counter

from maskc.compiler.backends.m4asm.allocate.copies import Copy, find_copies
from maskc.compiler.backends.m4asm.allocate.liveness import Distances
from maskc.compiler.backends.m4asm.code import PUBLIC, Block, Virtual, clash

# What taking a free register costs, in sixteenths of a cycle.
_CLEAR = 16
_MISSES_WISH = 12
_MISSES_BURST = 10
_SPOILS_CLEAN = 5
_SPOILS_SHARE = 3
_TAKES_WISH = 2

# How readily a value gives up its register, for each instruction until its next use.
_NEEDS_NO_STORE = 24
_NEEDS_STORE = 8
_NEEDS_CLEAR = -6
_BUSY_ADDRESS = 1
_BUSY_EVERY = 64
"""An address is busy if, once in so many instructions, a value can be read through it again
instead of being spilled."""

_FAR = 40
_ROOM = 4
"""While fewer registers than _ROOM are free, a value that is not needed for _FAR instructions
gives up its own as soon as that saves anything: the gain repeats, and the spill does not."""


class Bank:
    """`tags` is a guess at what each register held last, and is kept up to date; `wishes` says
    where a value is wanted later."""

    def __init__(
        self,
        block: Block,
        live_out: Distances,
        usable: tuple[int, ...],
        tags: list[int],
        wishes: dict[Virtual, int],
    ) -> None:
        self.usable = usable
        self.position = 0
        self.bus = PUBLIC
        self.uses = _uses(block, live_out)
        self.where = {v: register for v, register in block.entry.items() if v in self.uses}
        self.dropped: list[Virtual] = []
        """What came in a register and lost it before its first use."""
        self._unused = set(self.where)
        self._length = len(block.body)
        self._tags = tags
        self._wishes = wishes
        self._wished = set(wishes.values())
        self._touched = [-1] * len(tags)
        self._holders: list[Virtual | None] = [None] * len(tags)
        for virtual, register in self.where.items():
            self._holders[register] = virtual
        self._burst = 0
        """Where the latest load that cannot join an earlier one is."""
        self._copies = find_copies(block.body)
        dependants = Counter(
            base
            for virtual, copies in self._copies.items()
            if len(self.uses.get(virtual, ())) > 1
            for base in copies[-1].address
        )
        self._busy = {
            base for base, count in dependants.items() if count > 3 + self._length // _BUSY_EVERY
        }

    def read(self, virtual: Virtual) -> int:
        register = self.where[virtual]
        self._touched[register] = self.position
        self._unused.discard(virtual)
        return register

    def consume(self, operands: tuple[Virtual, ...]) -> None:
        """Moves past one use of each, and frees the registers of those that have no more."""
        for virtual in operands:
            uses = self.uses[virtual]
            uses.pop()
            self._unused.discard(virtual)
            if not uses and virtual in self.where:
                self.release(virtual)

    def hold(self, virtual: Virtual, register: int) -> None:
        self._tags[register], self._touched[register] = virtual.tag, self.position
        if virtual in self.uses:
            self.where[virtual], self._holders[register] = register, virtual

    def release(self, virtual: Virtual) -> None:
        self._holders[self.where.pop(virtual)] = None

    def evict(self, register: int) -> None:
        if virtual := self._holders[register]:
            self.release(virtual)
            if virtual in self._unused:
                self._unused.remove(virtual)
                self.dropped.append(virtual)

    def reset(self) -> None:
        """For a call."""
        self.bus = PUBLIC
        for register in self.usable:
            self.evict(register)
            self._tags[register] = PUBLIC

    def copy_of(self, virtual: Virtual, needed: int) -> Copy | None:
        """A place that holds the value from now until that position."""
        for copy in self._copies.get(virtual, ()):
            reachable = not copy.address or copy.address[0] in self.where
            if reachable and copy.start < self.position and needed <= copy.stop:
                return copy
        return None

    def choose(self, virtual: Virtual, barred: list[int], loading: bool) -> int:
        register, cost = self._cheapest(virtual, barred, loading)
        if register is None:
            held = (v for v, r in self.where.items() if r not in barred)
            register = self.where[max(held, key=lambda v: self._idleness(v, virtual.tag))]
            self.evict(register)
        elif cost >= _MISSES_BURST and self._make_room(barred):
            return self.choose(virtual, barred, loading)
        if loading:
            self.bus = virtual.tag
            if self._touched[register] >= self._burst:
                self._burst = self.position
        return register

    def _cheapest(
        self, virtual: Virtual, barred: list[int], loading: bool
    ) -> tuple[int | None, int]:
        """Among the free registers. A load or a clear takes the one that has been idle longest, so
        that it can join an earlier one; anything else the latest, for the short encodings."""
        holders, tags, touched, tag = self._holders, self._tags, self._touched, virtual.tag
        wish = self._wishes.get(virtual)
        # The load that clears the bus clears the register too.
        clear = _CLEAR if tag and not (loading and clash(self.bus, tag)) else 0
        best, least = None, (1 << 30, 0)
        for register in self.usable:
            if holders[register] is not None or register in barred:
                continue
            old = tags[register]
            if old == PUBLIC:
                cost = _SPOILS_CLEAN
            elif old == tag:
                cost = 0
            else:
                cost = clear + (_SPOILS_SHARE if old > 0 else 0)
            if loading and touched[register] >= self._burst:
                cost += _MISSES_BURST
            if register != wish:
                cost += _MISSES_WISH if wish is not None else 0
                cost += _TAKES_WISH if register in self._wished else 0
            key = (cost, touched[register] if loading or cost >= _CLEAR else -touched[register])
            if key < least:
                best, least = register, key
        return best, least[0]

    def _make_room(self, barred: list[int]) -> bool:
        if len(self.usable) - len(self.where) >= _ROOM:
            return False
        furthest = max(self.where, key=lambda v: 0 if v in self._busy else self.uses[v][-1])
        register, needed = self.where[furthest], self.uses[furthest][-1]
        if register in barred or not self.position + _FAR < needed < self._length:
            return False
        self.evict(register)
        return True

    def _idleness(self, virtual: Virtual, newcomer: int) -> int:
        needed = self.uses[virtual][-1]
        if virtual in self._busy:
            weight = _BUSY_ADDRESS
        else:
            stored = virtual.spilled or virtual.recipe or self.copy_of(virtual, needed)
            weight = _NEEDS_NO_STORE if stored else _NEEDS_STORE
            weight += _NEEDS_CLEAR * clash(virtual.tag, newcomer)
        return (needed - self.position + 1) * weight


def _uses(block: Block, live_out: Distances) -> dict[Virtual, list[int]]:
    """The positions where each value is used, the first one last."""
    body = block.body
    uses = {virtual: [len(body) + distance] for virtual, distance in live_out.items()}
    for position in reversed(range(len(body))):
        for virtual in body[position].ins:
            uses.setdefault(virtual, []).append(position)
    return uses
