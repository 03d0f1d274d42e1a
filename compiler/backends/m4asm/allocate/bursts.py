"""Gathers allocated loads and stores into bursts. The other instructions keep their order.

A load right after another costs one cycle, not two, and each change of label on the bus costs a
clear. So a store waits until the bus has its label, and a load brings later ones along.
"""

from maskc.compiler.backends.m4asm.code import LOADS, PUBLIC, STORES, Placed, Virtual, clash

_WINDOW = 48
_MAX_WAITING = 24
_OPAQUE = frozenset({"call", "reserve", "check"})


def gather(code: list[Placed]) -> list[Placed]:
    return _Gatherer(code).run()


def _overlap(one: Placed, other: Placed) -> bool:
    if one.touch and other.touch:
        return one.touch.overlaps(other.touch)
    return one.base is other.base and (isinstance(one.base, Virtual) or one.imm == other.imm)


class _Gatherer:
    def __init__(self, code: list[Placed]) -> None:
        self._code = code
        self._done: list[Placed] = []
        self._waiting: list[Placed] = []
        self._taken: set[Placed] = set()
        self._bus = PUBLIC
        self._tags: dict[int, int] = {}

    def run(self) -> list[Placed]:
        for position, placed in enumerate(self._code):
            if placed.op in STORES:
                self._store(placed)
            elif placed.op in LOADS:
                if placed not in self._taken:
                    self._burst(position)
            else:
                if self._waiting:
                    opaque = placed.op in _OPAQUE
                    self._flush(self._waiting if opaque else self._blocking(placed))
                self._done.append(placed)
                self._tags.update(dict.fromkeys(placed.outs, placed.tag))
                if placed.op in _OPAQUE and placed.op != "check":
                    self._bus = PUBLIC
        self._flush(self._waiting)
        return self._done

    def _blocking(self, placed: Placed) -> list[Placed]:
        """The waiting stores that must come before it."""
        moves = placed.op in LOADS or placed.op in STORES
        return [
            store
            for store in self._waiting
            if any(out in store.ins for out in placed.outs) or (moves and _overlap(store, placed))
        ]

    def _store(self, store: Placed) -> None:
        self._flush(self._waiting if len(self._waiting) > _MAX_WAITING else self._blocking(store))
        if store.clear or (store.tag and store.tag == self._bus):
            self._issue(store)
        else:
            self._waiting.append(store)

    def _issue(self, access: Placed) -> None:
        if clash(self._bus, access.tag):
            separator = next((store for store in self._waiting if not store.tag), None)
            if separator:
                self._waiting.remove(separator)
                self._done.append(separator)
        self._done.append(access)
        self._bus = access.tag

    def _flush(self, stores: list[Placed]) -> None:
        """These, and all others that have their labels."""
        if stores:
            for tag in sorted({s.tag: None for s in stores}, key=lambda t: (t != self._bus, not t)):
                self._flush_tag(tag)

    def _flush_tag(self, tag: int) -> None:
        stores = [store for store in self._waiting if store.tag == tag]
        self._waiting = [store for store in self._waiting if store.tag != tag]
        for store in stores:
            self._issue(store)

    def _movable(self, start: int) -> list[Placed]:
        """The load at `start`, and the later ones that can run there, in any order."""
        loads: list[Placed] = []
        stores: list[Placed] = []
        written: set[int] = set()
        read: set[int] = set()
        for placed in self._code[start : start + _WINDOW]:
            if placed.op in _OPAQUE:
                break
            if placed in self._taken:
                read.update(placed.outs)
                continue
            if placed.op in STORES:
                stores.append(placed)
            elif placed.op in LOADS:
                (target,) = placed.outs
                free = (
                    target not in read and target not in written and written.isdisjoint(placed.ins)
                )
                if free and not any(_overlap(placed, store) for store in stores):
                    loads.append(placed)
            read.update(placed.ins)
            written.update(placed.outs)
        return loads

    def _burst(self, start: int) -> None:
        first, *others = self._movable(start)
        self._flush(self._blocking(first))
        loads = [first]
        for load in others:
            blocking = self._blocking(load)
            if all(store.tag in (self._bus, PUBLIC) for store in blocking):
                self._flush(blocking)
                loads.append(load)
        self._taken.update(loads)
        upcoming = (
            p for p in self._code[start : start + _WINDOW] if p.op in LOADS or p.op in STORES
        )
        following = next(
            (p.tag for p in (*self._waiting, *upcoming) if p.tag and p not in self._taken), None
        )
        public = [load for load in loads if not load.tag]

        def rank(load: Placed) -> tuple[bool, bool, int, bool]:
            """Within a label, a dirty register first: one clear serves it and the bus."""
            dirty = clash(self._tags.get(load.outs[0], PUBLIC), load.tag)
            return load.tag != self._bus, load.tag == following, load.tag, not dirty

        ordered = sorted((load for load in loads if load.tag), key=rank)
        self._tags.update((load.outs[0], load.tag) for load in loads)
        for load in ordered:
            if public and clash(self._bus, load.tag):
                self._done.append(public.pop())
            self._done.append(load)
            self._bus = load.tag
        if public:
            self._done += public
            self._bus = PUBLIC
        self._flush_tag(self._bus)
