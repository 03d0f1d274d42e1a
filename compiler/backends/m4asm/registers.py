"""Allocates registers within one block: the value whose next use is furthest away makes room."""

from maskc.compiler.backends.m4asm.code import (
    CONTEXT,
    LR,
    PUBLIC,
    SP,
    TIED,
    WORD,
    Area,
    Block,
    Instruction,
    Placed,
    Virtual,
    clash,
)
from maskc.compiler.backends.m4asm.copies import Copy, find_copies
from maskc.compiler.backends.m4asm.liveness import Distances
from maskc.compiler.backends.m4asm.moves import fetch, shuffle
from maskc.compiler.ir.codemap import REGISTER_PARAMETERS
from maskc.compiler.ir.source import Location

# What choosing a register costs, in sixteenths of a cycle.
_CLEAR = 16
_SPOILS_CLEAN = 5
_SPOILS_SHARE = 3
_MISSES_WISH = 12
_TAKES_WISH = 2
_MISSES_BURST = 10

_FAR = 80
_ROOM = 5
"""While fewer registers than _ROOM are free, a value that is not needed for _FAR instructions
gives up its own as soon as that saves anything: the gain repeats, and the spill does not."""


class BlockAllocator:
    """`tags` is a guess at what each register held last, kept up to date; `wishes` says where a
    value is wanted later."""

    def __init__(
        self,
        block: Block,
        live_out: Distances,
        usable: tuple[int, ...],
        tags: list[int],
        wishes: dict[Virtual, int],
    ) -> None:
        self._block = block
        self._usable = usable
        self._tags = tags
        self._wishes = wishes
        self._wished = set(wishes.values())
        self._code = block.code
        self._position = 0
        self._bus = PUBLIC
        self._burst = 0
        """Where the latest load that cannot join an earlier one is."""
        self._touched = [-1] * len(tags)
        self._copies = find_copies(block.body)
        self._uses = self._find_uses(live_out)
        self._where = {v: r for v, r in block.entry.items() if v in self._uses}
        self._holders: list[Virtual | None] = [None] * len(tags)
        for virtual, register in self._where.items():
            self._holders[register] = virtual
        self.unused = set(self._where)
        self.dropped: list[Virtual] = []
        """What came in a register and lost it before its first use."""

    def _find_uses(self, live_out: Distances) -> dict[Virtual, list[int]]:
        """Positions, the next one last."""
        body = self._block.body
        uses = {virtual: [len(body) + distance] for virtual, distance in live_out.items()}
        for position in reversed(range(len(body))):
            for virtual in body[position].ins:
                if virtual in uses:
                    uses[virtual].append(position)
                else:
                    uses[virtual] = [position]
        return uses

    def run(self) -> None:
        for position, instruction in enumerate(self._block.body):
            self._position = position
            if instruction.op == "call":
                self._call(instruction)
            elif instruction.op == "reserve":
                self._reserve(instruction)
            else:
                self._ordinary(instruction)
        self._block.exit = {v: r for v, r in self._where.items() if self._uses[v]}

    def _ordinary(self, instruction: Instruction) -> None:
        where, ins, outs = self._where, instruction.ins, instruction.outs
        for virtual in ins:
            if virtual not in where:
                self._reload(virtual, ins, instruction.at)
        sources = [where[virtual] for virtual in ins]
        if tied := TIED.get(instruction.op, 0):
            targets = self._tie(instruction, sources, tied)
            self._consume(ins)
            del sources[:tied]
        else:
            self._consume(ins)
            targets = []
            for out in outs:
                barred = [r for r, v in zip(sources, ins, strict=True) if clash(v.tag, out.tag)]
                targets.append(self._choose(out, barred + targets, instruction.touch is not None))
        for register in sources:
            self._touched[register] = self._position
        for out, register in zip(outs, targets, strict=True):
            self._hold(out, register)
        placed = Placed(
            instruction.op,
            tuple(targets),
            tuple(sources),
            instruction.at,
            instruction.imm,
            instruction.suffix,
            outs,
            True,
            clear=instruction.clear,
        )
        if instruction.touch:
            self._address(placed, instruction)
            if not outs:
                placed.data, placed.defines = ins[:1], False
            self._bus = placed.tag
        self._code.append(placed)
        for out in outs:
            if out not in self._uses:
                self._release(out)

    @staticmethod
    def _address(placed: Placed, source: Instruction) -> None:
        placed.touch = source.touch
        if len(source.ins) + len(source.outs) == 1:
            placed.ins, placed.base = (*placed.ins, SP), Area.BUFFERS

    def _tie(self, instruction: Instruction, sources: list[int], tied: int) -> list[int]:
        targets: list[int] = []
        for virtual, out, register in zip(
            instruction.ins[:tied], instruction.outs, sources, strict=False
        ):
            last = self._uses[virtual][0] == self._position
            if not last or register in targets:
                register = self._choose(out, sources + targets, False)
                if virtual.recipe:
                    self._code += fetch(register, virtual, instruction.at)
                else:
                    source = (self._where[virtual],)
                    move = Placed("mov", (register,), source, instruction.at, data=(virtual,))
                    self._code.append(move)
            targets.append(register)
        return targets

    def _consume(self, ins: tuple[Virtual, ...]) -> None:
        for virtual in ins:
            uses = self._uses[virtual]
            uses.pop()
            if not uses and virtual in self._where:
                self._release(virtual)
        if self.unused:
            self.unused.difference_update(ins)

    def _hold(self, virtual: Virtual, register: int) -> None:
        self._where[virtual], self._holders[register] = register, virtual
        self._tags[register], self._touched[register] = virtual.tag, self._position

    def _release(self, virtual: Virtual) -> None:
        self._holders[self._where.pop(virtual)] = None

    def _evict(self, register: int) -> None:
        if virtual := self._holders[register]:
            self._release(virtual)
            if virtual in self.unused:
                self.unused.remove(virtual)
                self.dropped.append(virtual)

    def _copy_of(self, virtual: Virtual, needed: int) -> Copy | None:
        for copy in self._copies.get(virtual, ()):
            reachable = not copy.address or copy.address[0] in self._where
            if reachable and copy.start < self._position and needed <= copy.stop:
                return copy
        return None

    def _reload(self, virtual: Virtual, operands: tuple[Virtual, ...], at: Location) -> None:
        barred = [self._where[v] for v in operands if v in self._where]
        copy = None if virtual.spilled else self._copy_of(virtual, self._position)
        address = tuple(self._where[v] for v in copy.address) if copy else ()
        register = self._choose(virtual, barred, virtual.recipe is None)
        if copy:
            placed = Placed(copy.op, (register,), address, at, copy.source.imm, data=(virtual,))
            self._address(placed, copy.source)
            self._code.append(placed)
            self.unused.difference_update(copy.address)
            for base in address:
                self._touched[base] = self._position
        else:
            self._code += fetch(register, virtual, at)
        self._hold(virtual, register)
        if not virtual.recipe:
            self._bus = virtual.tag

    def _choose(self, virtual: Virtual, barred: list[int], loading: bool) -> int:
        register, cost = self._cheapest(virtual, barred, loading)
        if register is None:
            candidates = (r for r in self._usable if r not in barred)
            register = max(candidates, key=lambda r: self._idle(r, virtual.tag))
            self._evict(register)
        elif cost >= _MISSES_BURST and self._make_room(barred):
            return self._choose(virtual, barred, loading)
        if loading and self._touched[register] >= self._burst:
            self._burst = self._position
        return register

    def _cheapest(
        self, virtual: Virtual, barred: list[int], loading: bool
    ) -> tuple[int | None, int]:
        """Among the free registers. A load or a clear takes the one that has been idle longest, so
        that it can join an earlier one; anything else the latest, for the short encodings."""
        holders, tags, touched, tag = self._holders, self._tags, self._touched, virtual.tag
        wish = self._wishes.get(virtual)
        # The load that clears the bus clears the register too.
        clear = _CLEAR if tag and not (loading and clash(self._bus, tag)) else 0
        best, least = None, (1 << 30, 0)
        for register in self._usable:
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
        if len(self._usable) - len(self._where) >= _ROOM:
            return False
        furthest = max(self._where, key=lambda v: self._uses[v][-1])
        register, needed = self._where[furthest], self._uses[furthest][-1]
        if register in barred or not self._position + _FAR < needed < len(self._block.body):
            return False
        self._evict(register)
        return True

    def _idle(self, register: int, tag: int) -> int:
        """The time until the register's value is used, weighted by how cheaply it comes back."""
        virtual = self._holders[register]
        assert virtual is not None
        needed = self._uses[virtual][-1]
        cheap = virtual.spilled or virtual.recipe or self._copy_of(virtual, needed)
        weight = (6 if cheap else 4) - clash(virtual.tag, tag)
        return (needed - self._position + 1) * weight

    def _call(self, instruction: Instruction) -> None:
        args, context = instruction.ins[: instruction.imm], instruction.ins[instruction.imm :]
        registers = dict(enumerate(args[:REGISTER_PARAMETERS]))
        if context:
            registers[CONTEXT] = context[0]
        memory = [(WORD * n, arg) for n, arg in enumerate(args[REGISTER_PARAMETERS:])]
        self._code += shuffle(self._where, registers, memory, self._usable, instruction.at)
        call = Placed("call", (), tuple(registers), instruction.at, suffix=instruction.suffix)
        self._code.append(call)
        self._consume(instruction.ins)
        for register in self._usable:
            self._evict(register)
            self._tags[register] = PUBLIC

    def _reserve(self, instruction: Instruction) -> None:
        (context,), (pointer,), at = instruction.ins, instruction.outs, instruction.at
        source = self._where.get(context)
        if source != CONTEXT:
            self._evict(CONTEXT)
            if source is None:
                self._code += fetch(CONTEXT, context, at)
            else:
                self._code.append(Placed("mov", (CONTEXT,), (source,), at, data=(context,)))
                self._release(context)
            self._hold(context, CONTEXT)
        self._consume(instruction.ins)
        self._evict(LR)
        outs: tuple[int, ...] = (LR,)
        if instruction.pool:
            self._evict(CONTEXT)
            outs += (CONTEXT,)
        placed = Placed("reserve", outs, (CONTEXT,), at, instruction.imm, "", (pointer,), True)
        placed.pool = instruction.pool
        self._code.append(placed)
        self._hold(pointer, LR)
        if pointer not in self._uses:
            self._release(pointer)
