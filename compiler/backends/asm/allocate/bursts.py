"""Moves loads up and stores down to where they cost least. Other instructions keep their order.

A load right after another costs one cycle, not two, and each change of label on the bus costs a
clear. But a move makes an interval longer, so it goes only as far as there is a register to spare.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from maskc.compiler.backends.asm.code import (
    ACCESSES,
    BARRIERS,
    LOADS,
    OPAQUE,
    PUBLIC,
    SP,
    STORES,
    ZERO,
    Block,
    Placed,
    Virtual,
    clash,
)

_WINDOW = 32
"""Instructions: how far an access moves, and how far the bus is looked at."""

# In quarters of a cycle.
_LONE_LOAD = 4
_SWITCH_TO_STORE = 4
_SWITCH_TO_LOAD = 3
"""Cheaper than before a store: the load that clears the bus also clears a register."""


@dataclass(eq=False, slots=True)
class _Step:
    placed: Placed
    live: int
    """At most so many intervals are live before it,"""
    peak: int
    """and it needs at most so many registers."""
    bus: int | None
    """The tag that it leaves on the bus, if it uses that."""
    loads: bool

    def crowd(self, more: int) -> None:
        self.live += more
        self.peak += more


_EDGE = _Step(Placed("fence", (), ()), 0, 0, PUBLIC, False)
"""Stands for whatever is beyond the block or the window."""


def gather(block: Block, registers: int) -> None:
    mover = _Mover([_EDGE, *_steps(block)], registers)
    mover.hoist_loads()
    mover.sink_stores({ZERO, SP, *block.exit.values()})
    block.code = [step.placed for step in mover.steps[1:-1]]


def _steps(block: Block) -> list[_Step]:
    """A step for each instruction, and a last one for the end of the block."""
    given = set(block.entry.values())
    makers = {t: placed for placed in reversed(block.code) for t in placed.outs if t not in given}
    live = set(block.exit.values())
    steps = [_Step(_EDGE.placed, len(live), len(live), PUBLIC, False)]
    for placed in reversed(block.code):
        live.update(placed.outs)
        op, peak = placed.op, len(live)
        for interval in placed.ins:
            if interval > SP and interval not in live:
                live.add(interval)
                peak += op == "reserve" or interval in placed.spared
        for interval in placed.outs:
            if makers.get(interval) is placed:
                live.remove(interval)
        bus = placed.tag if op in ACCESSES else PUBLIC if op in OPAQUE else None
        steps.append(_Step(placed, len(live), max(peak, len(live)), bus, op in LOADS))
    return steps[::-1]


class _Mover:
    def __init__(self, steps: list[_Step], registers: int) -> None:
        self.steps, self._registers = steps, registers

    def hoist_loads(self) -> None:
        steps = self.steps
        for position in range(len(steps)):
            if steps[position].loads:
                _, distance = min(self._earlier_places(position))
                load, place = steps.pop(position), position - distance
                if distance:
                    load.live, load.peak = steps[place].live, steps[place].live + 1
                for passed in steps[place:position]:
                    passed.crowd(1)
                steps.insert(place, load)

    def _earlier_places(self, position: int) -> Iterator[tuple[int, int]]:
        """The cost and the distance of each place next to an access, and of where the load is."""
        steps, load = self.steps, self.steps[position]
        before, after = self._access(position, -1), self._access(position, 1)
        following = _EDGE  # A later load that is next to it now may yet move.
        for distance in range(_WINDOW):
            previous = steps[position - distance - 1]
            blocked = _keeps_order(previous.placed, load.placed)
            if previous.bus is not None or following.bus is not None:
                joins = following.loads or (previous.loads and not blocked)
                yield _detour(before, load, after) + _LONE_LOAD * (not joins), distance
            if blocked or previous.peak >= self._registers:
                return
            if previous.bus is not None:
                before, after = self._access(position - distance - 1, -1), previous
            following = previous

    def sink_stores(self, live_out: set[int]) -> None:
        steps = self.steps
        last = {t: step for step in steps for t in step.placed.ins if t not in live_out}
        for position in reversed(range(len(steps))):
            if steps[position].placed.op not in STORES:
                continue
            store = steps[position]
            ends = {t: last[t] for t in store.placed.ins if t in last}
            _, distance = min(self._later_places(position, list(ends.values())))
            if not distance:
                continue
            longer = [t for t, end in ends.items() if end is store]
            for passed in steps[position + 1 : position + distance + 1]:
                longer += [t for t, end in ends.items() if end is passed]
                passed.crowd(len(longer))
            last.update(dict.fromkeys(longer, store))
            steps.insert(position + distance, steps.pop(position))
            store.live = store.peak = steps[position + distance + 1].live + len(longer)

    def _later_places(self, position: int, ends: list[_Step]) -> Iterator[tuple[int, int]]:
        """Likewise. `ends` are the last uses of the store's operands."""
        steps, store = self.steps, self.steps[position]
        before, after = self._access(position, -1), self._access(position, 1)
        previous, longer = steps[position - 1], ends.count(store)
        for distance in range(_WINDOW):
            following = steps[position + distance + 1]
            if previous.bus is not None or not distance:
                splits = previous.loads and following.loads
                yield _detour(before, store, after) + _LONE_LOAD * splits, distance
            longer += ends.count(following)
            crowded = following.peak + longer > self._registers
            if crowded or _keeps_order(store.placed, following.placed):
                return
            if following.bus is not None:
                before, after = following, self._access(position + distance + 1, 1)
            previous = following

    def _access(self, position: int, direction: int) -> _Step:
        """The nearest use of the bus in that direction."""
        for distance in range(1, _WINDOW):
            if (step := self.steps[position + direction * distance]).bus is not None:
                return step
        return _EDGE


def _detour(before: _Step, access: _Step, after: _Step) -> int:
    """The cost of the extra bus clears if the access is put between these two."""
    return _switch(before, access) + _switch(access, after) - _switch(before, after)


def _switch(old: _Step, new: _Step) -> int:
    if old.bus and new.bus and clash(old.bus, new.bus):
        return _SWITCH_TO_LOAD if new.loads else _SWITCH_TO_STORE
    return 0


def _keeps_order(first: Placed, second: Placed) -> bool:
    """One of the two is an access."""
    if first.op in BARRIERS or second.op in BARRIERS:
        return True
    if first.op not in STORES:
        written, read = first.outs, second.ins
    elif second.op in ACCESSES:
        return _overlap(first, second)
    else:
        written, read = second.outs, first.ins
    return bool(written) and (written[0] in read or written[-1] in read)


def _overlap(one: Placed, other: Placed) -> bool:
    if one.touch and other.touch:
        return one.touch.overlaps(other.touch)
    return one.base is other.base and (isinstance(one.base, Virtual) or one.imm == other.imm)
