"""Which register each interval of one block should get, so that few need to be cleared or moved."""

from bisect import bisect_right
from collections.abc import Collection, Iterable

from maskc.compiler.backends.asm.allocate.moves import argument_registers, move
from maskc.compiler.backends.asm.code import ACCESSES, PUBLIC, SP, ZERO, Placed, Virtual, clash
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.ir.source import Location

# What taking a free register costs, in sixteenths of a cycle.
_MOVE = 16
_CLEAR = 14
_USES_CLEAN = 8
_PAIRED_CLEAR = 3
"""If it can be the second register of an earlier clear."""
_REPLACES_SHARE = 2
_FIXED = {ZERO: ZERO, SP: SP}


class RegisterChooser:
    """`preferences` has the register in which an interval is wanted at the end, and `live_out` all
    that are needed there. `tags` is a guess at what each register held last, and is kept up to
    date."""

    def __init__(
        self,
        code: list[Placed],
        live_out: Iterable[int],
        preferences: dict[int, int],
        usable: tuple[int, ...],
        tags: list[int],
        isa: Isa,
    ) -> None:
        self.where = dict(_FIXED)
        self._isa, self._reserved = isa, (isa.pointer, isa.scratch)
        """The two registers that a Reserve overwrites."""
        self.position = -1
        self._usable, self._tags = usable, tags
        self._free = set(usable)
        self._holders: dict[int, tuple[int, Virtual | None]] = {}
        """For each register, the interval and the value that it was last given."""
        self._touched = [-1] * (SP + 1)
        self._bus = PUBLIC
        self._single = -1
        """Where the latest clear is, if it has room for a second register."""
        self._ends = {t: n for n, placed in enumerate(code) for t in (*placed.ins, *placed.outs)}
        self._ends |= dict.fromkeys((*_FIXED, *live_out), len(code))
        self._preferences = preferences | _conventions(code, isa)
        self._claims: dict[int, list[int]] = {}
        """For each register, where it is asked for."""
        for position, placed in enumerate(code):
            for register in (*self._reserved, isa.context) if placed.op == "reserve" else ():
                self._claims.setdefault(register, []).append(position)
            for interval in placed.outs:
                if interval in self._preferences:
                    self._claims.setdefault(self._preferences[interval], []).append(position)

    def hold(self, interval: int, register: int, virtual: Virtual | None) -> None:
        self.where[interval], self._holders[register] = register, (interval, virtual)
        self._free.discard(register)
        self._tags[register] = virtual.tag if virtual else PUBLIC
        self._touched[register] = self.position

    def release(self, intervals: Iterable[int]) -> None:
        """Frees the registers of those intervals whose last use has passed."""
        for interval in intervals:
            if self._ends.get(interval, -1) <= self.position and interval in self.where:
                self._free.add(self.where.pop(interval))

    def place(self, placed: Placed) -> list[Placed]:
        """Puts an ordinary instruction on registers. Returns the move that must come first."""
        where, outs = self.where, placed.outs
        in_place = self._isa.in_place(placed.op, placed.imm)
        barred = [where[interval] for interval in placed.spared]
        sources = tuple([where[interval] for interval in placed.ins])
        for register in sources:
            self._touched[register] = self.position
        self.release([interval for interval in placed.ins if interval not in outs])
        first = self._holders[sources[0]][1] if in_place else None
        free = [
            register for register in sources if register in self._free and register not in barred
        ]
        cleared = False
        if placed.op in ACCESSES:  # The load that clears the bus clears the register too.
            cleared, self._bus = clash(self._bus, placed.tag), placed.tag
        for number, interval in enumerate(outs):
            virtual = placed.data[number] if placed.data else None
            if interval not in where:
                if placed.op == "mov" and sources:
                    self._preferences.setdefault(interval, sources[0])
                if in_place and free:
                    barred = [r for r in self._usable if r not in free]
                tag = virtual.tag if virtual and not cleared else PUBLIC
                where[interval] = self._choose(interval, tag, barred)
            self.hold(interval, where[interval], virtual)
        placed.ins, placed.outs = sources, tuple([where[interval] for interval in outs])
        self.release(outs)
        if not in_place or (placed.outs[0] in sources and placed.outs[0] not in barred):
            return []
        placed.ins = (placed.outs[0], *sources[1:])
        return [move(placed.outs[0], sources[0], first, placed.at)]

    def place_reserve(self, reserve: Placed) -> list[Placed]:
        """A Reserve needs the context in a fixed register. Returns the moves that must come
        first."""
        home, (pointer, count) = self._isa.context, self._reserved
        (context,), at = reserve.ins, reserve.at
        source, moves = self.where[context], []
        if source != home:
            moves += [*self._vacate(home, at), move(home, source, None, at)]
            self._free.add(source)
            self.hold(context, home, None)
        moves += [*self._vacate(pointer, at), *self._vacate(count, at)]
        self.release(reserve.ins)
        self.hold(reserve.outs[0], pointer, None)
        self._tags[count], self._touched[count] = PUBLIC, self.position
        self.release(reserve.outs)
        self._bus = PUBLIC
        reserve.outs, reserve.ins = self._reserved, (home,)
        return moves

    def reset(self) -> None:
        """After a call every register is free and public."""
        self.where, self._free = dict(_FIXED), set(self._usable)
        self._bus, self._single = PUBLIC, -1
        self._tags[:] = [PUBLIC] * len(self._tags)

    def _vacate(self, register: int, at: Location) -> list[Placed]:
        if register in self._free or register not in self._usable:
            return []
        interval, virtual = self._holders[register]
        elsewhere = self._free.difference(self._reserved)
        target = self._choose(interval, self._tags[register], self._reserved if elsewhere else ())
        self._free.add(register)
        self._touched[register] = self.position
        self.hold(interval, target, virtual)
        return [move(target, register, virtual, at)]

    def _choose(self, interval: int, tag: int, barred: Collection[int]) -> int:
        """The cheapest free register. Of equal public ones it takes the lowest, which has short
        encodings. Of others it takes the one idle longest, whose clear can join an earlier
        clear."""
        preferred, end = self._preferences.get(interval), self._ends[interval]
        offers = []
        for register in self._free.difference(barred) if barred else self._free:
            old, touched = self._tags[register], self._touched[register]
            if old == PUBLIC:
                cost, touched = _USES_CLEAN, -1
            elif old == tag:
                cost, touched = 0, -touched
            else:
                cost = _REPLACES_SHARE if old > 0 else 0
                cost += (_PAIRED_CLEAR if touched < self._single else _CLEAR) if tag else 0
            if register != preferred and (preferred is not None or register in self._claims):
                cost += _MOVE * ((preferred is not None) + self._claimed(register, end))
            offers.append((cost, touched, register))
        _, touched, register = min(offers)
        if clash(self._tags[register], tag):
            paired = touched < self._single or self._isa.cleared_at_once < 2
            self._single = -1 if paired else self.position
        return register

    def _claimed(self, register: int, end: int) -> bool:
        claims = self._claims.get(register, [])
        return bisect_right(claims, self.position) < bisect_right(claims, end - 1)


def _conventions(code: list[Placed], isa: Isa) -> dict[int, int]:
    """The registers in which calls and Reserves want their operands."""
    preferences: dict[int, int] = {}
    for placed in code:
        if placed.op == "call":
            preferences |= {placed.ins[n]: r for n, r in argument_registers(placed, isa).items()}
        elif placed.op == "reserve":
            preferences[placed.ins[0]] = isa.context
    return preferences
