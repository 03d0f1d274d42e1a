"""Runs the machine IR on the reference's terms, and checks each value against its label."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import reduce
from itertools import count as forever
from operator import or_

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.exits import jumps
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.types import Label, Private, Residue, Share, random_bytes, storage_bytes
from maskc.verify.lowering.context import Context, Frame, Mismatch, Run
from maskc.verify.lowering.memory import Address, Pointer, Scratch, Storage, moved, unit_of
from maskc.verify.terms.table import Probes, meet
from maskc.verify.terms.term import Limbs, Term, count
from maskc.verify.terms.words import value

_MAX_STEPS = 20_000_000


class Machine:
    def __init__(self, context: Context, leaf: bool = False) -> None:
        """In a `leaf` there are no barriers: every loop is run."""
        self._c, self._words, self._leaf = context, context.words, leaf
        self._line: dict[Label, Probes] = {}
        """For each private label of this straight line, the probes that see all that has it."""
        self._routine: Probes = None
        """Likewise, for all that an inlined routine has handled."""
        self._drawn: Counter[tuple[Hashable, int]] = Counter()
        self._reserved: dict[ir.Reserve, object] = {}
        self._made_from: dict[Term, int] = {}
        self._steps = 0

    def run(self, block: ir.Block, frame: Frame) -> Run:
        c, words = self._c, self._words
        for s in block:
            words.at = s.at
            match s:
                case ir.Compute():
                    args = [c.public(frame, arg) for arg in s.args]
                    for result, limbs in zip(s.results, words.operation(s, args), strict=True):
                        self._define(frame, result, limbs, sum(args, ()))
                case ir.Load():
                    self._load(s, frame)
                case ir.Store():
                    self._store(s, frame)
                case ir.Draw():
                    self._draw(s, frame)
                case ir.Declare():
                    self._declare(s.buffer, frame)
                case ir.Reserve():
                    self._reserved[s] = object()
                    self.require_whole()
                case ir.Check() if value(c.public(frame, s.condition)) == 1:
                    pass
                case ir.Check():
                    self.require_whole()
                    yield s, frame
                case ir.Jump():
                    return s.exit
                case _:
                    self._line = {}
                    exit = yield from self._control(s, frame)
                    self._line = {}
                    if exit:
                        return exit
        return None

    def _control(self, s: ir.Statement, frame: Frame) -> Run:
        c = self._c
        source = c.programs.named(s.stands_for) if isinstance(s, ir.For) else None
        match s:
            case ir.If() if (taken := value(c.public(frame, s.condition))) is not None:
                return (yield from self.run(s.then if taken else s.otherwise, frame))
            case ir.For() if not isinstance(source, ir.Statement):
                start, stop = (value(c.public(frame, bound)) for bound in (s.start, s.stop))
                self._require(
                    start is not None and stop is not None, "this loop is not the graph's"
                )
                steps = range(signed(start or 0, 32), signed(stop or 0, 32))
                return (yield from self._repeat(s, frame, steps))
            case ir.Loop() if self._leaf:
                return (yield from self._repeat(s, frame, forever()))
            case ir.Call() if c.programs.inlines(s.function):
                yield from self._inline(s, frame)
            case _:
                self.require_whole()
                yield s, frame
        return None

    def _repeat(self, s: ir.For | ir.Loop, frame: Frame, steps: Iterable[int]) -> Run:
        self._require(self._leaf or not jumps(s.body), "this jump is not the graph's")
        for step in steps:
            self._steps, self._line = self._steps + len(s.body) + 1, {}
            self._require(self._steps < _MAX_STEPS, "this loop is too long to run")
            if isinstance(s, ir.For):
                frame.values[s.counter] = [self._words.number(step)]
            exit = yield from self.run(s.body, frame)
            if exit in (ir.Exit.BREAK, ir.Exit.RETURN):
                return exit if exit is ir.Exit.RETURN else None
        return None

    def _inline(self, s: ir.Call, frame: Frame) -> Run:
        """A routine has one label, so one probe must see all that a call of it handles."""
        callee, inner = s.function, Frame(share=frame.share or 0)
        self._require(callee.sharewise and not jumps(callee.body), "this call is not the graph's")
        for param, arg in zip(callee.params, s.args, strict=True):
            if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
                inner.pointers[param] = self._c.pointer(frame, arg)
            elif isinstance(param, ir.Value) and isinstance(arg, ir.Value):
                inner.values[param] = [self._c.public(frame, arg)]
                inner.share = value(inner.values[param][0]) or 0  # The share's index comes last.
        outer, self._routine = self._routine, None
        yield from self.run(callee.body, inner)
        self._routine = outer
        return None

    def _require(self, holds: object, message: str) -> None:
        if not holds:
            raise Mismatch(message, self._words.at)

    def _define(self, frame: Frame, result: ir.Value, limbs: Limbs, operands: Limbs = ()) -> None:
        limbs += (self._words.zero,) * (count(result.type) - len(limbs))
        frame.values[result] = [limbs]
        probes, label = self._words.probes(limbs), result.label
        if probes is None:
            return
        if self._c.in_place and (shown := self._words.probes(operands)) is not None:
            probes &= shown
        self._require(probes, "the proof covers no probe on this value")
        self._require(label, "a secret is labelled public")
        if isinstance(label, Private):
            self._line[label] = meet(self._line.get(label), probes)
            self._require(
                self._line[label], f"no probe of the proof sees all that is labelled {label}"
            )
        elif frame.share is not None:
            if self._leaf and not operands and not self._c.hardened:
                return  # A kernel is one step of a leaf: its operands meet only in that step.
            self._routine = meet(self._routine, probes)
            self._require(self._routine, "a routine for one share handles more than that")
        else:
            self._require(label in probes, f"this value is not {label}")
        if not self._c.hardened and not self._leaf:
            self._require_one_node(limbs, operands)

    def _require_one_node(self, limbs: Limbs, operands: Limbs) -> None:
        """Without transitions the proof has no probe on share i of all the wires at once. So a
        value that only the machine IR has may mix no more sources than one value of the graph
        does."""
        wires, made = self._c.sources, self._made_from
        limbs = tuple(limb for limb in limbs if limb.constant is None)
        if operands and any(limb not in wires for limb in limbs):
            mask = reduce(or_, map(self._sources, operands))
            made.update(dict.fromkeys(limbs, mask))
            inside_leaf = any(isinstance(p, Private) for p in self._words.probes(limbs) or ())
            covered = inside_leaf or mask.bit_count() < 2
            covered = covered or any(not mask & ~other for other in self._c.nodes)
            self._require(covered, "it joins wires that the graph keeps apart")

    def _sources(self, limb: Term) -> int:
        return self._c.sources.get(limb) or self._made_from.get(limb, 0)

    def _declare(self, buffer: ir.Buffer, frame: Frame) -> None:
        c, size = self._c, (buffer.length or 0) * storage_bytes(buffer.type)
        storage = c.storages.get(c.programs.named(buffer.stands_for))
        if storage is None or frame.share is not None:
            frame.pointers[buffer] = Pointer(Scratch(size, unit_of(buffer.type)))
            return
        stride, like = storage.stride.constant or 0, storage.buffer
        needed = ((storage.shares - 1) * stride + (like.length or 0)) * storage_bytes(like.type)
        self._require(like not in c.programs.visible and size >= needed, "the buffer is too short")
        storage.holder, storage.machine = buffer, c.blank(storage.shares)
        frame.pointers[buffer] = Pointer(storage)

    def pointer(self, frame: Frame, place: ir.Place) -> Pointer:
        pointer = self._c.pointer(frame, place)
        target, buffer = pointer.target, place.buffer
        if isinstance(target, Storage):
            current = frame.share is not None or buffer.table or target.holder is buffer
            self._require(current, "two buffers stand for the same one")
        unit = target.unit if isinstance(target, Scratch) else unit_of(target.buffer.type)
        self._require(unit == unit_of(buffer.type), "the buffer has another type")
        return pointer

    def _locate(self, storage: Storage, address: Address) -> tuple[int, Address, Address]:
        self._require(address in storage.units, "the graph makes no such access")
        return storage.units[address]

    def _offset(self, scratch: Scratch, address: Address) -> int:
        self._require(not address[0] and address[1] < scratch.size, "the access is out of range")
        return address[1]

    def read(self, pointer: Pointer, size: int) -> Limbs:
        """Reads that many bytes."""
        words, target = self._words, pointer.target
        unit = target.unit if isinstance(target, Scratch) else unit_of(target.buffer.type)
        limbs = [words.zero] * -(-size // 4)
        for start in range(0, size, unit):
            address = moved(pointer.address, start)
            if isinstance(target, Scratch):
                term = target.stored.get(self._offset(target, address))
            else:
                share, address, _ = self._locate(target, address)
                self._require(share not in target.lost, "a result may have overwritten this")
                term = target.read(target.machine, share, address)
            if term is None:
                raise Mismatch("it reads what the graph has not written there", words.at)
            part = words.limb(Op.SHL, term, 8 * (start % 4))
            before = limbs[start // 4]
            limbs[start // 4] = joined = words.limb(Op.XOR, before, part)
            if joined.constant is None:
                self._made_from[joined] = self._sources(before) | self._sources(term)
        return tuple(limbs)

    def write(self, pointer: Pointer, limbs: Limbs, size: int, foreign: bool = False) -> None:
        target = pointer.target
        unit = target.unit if isinstance(target, Scratch) else unit_of(target.buffer.type)
        for start in range(0, size, unit):
            (term,) = self._words.window(limbs, 8 * start, 8 * unit)
            address = moved(pointer.address, start)
            if isinstance(target, Scratch):
                met = self._write_scratch(target, self._offset(target, address), term, foreign)
            else:
                met = self._write_storage(target, address, term, foreign)
            if self._c.hardened and (probes := self._words.probes((term,))) is not None:
                self._require(meet(met, probes), "in memory this value meets another label")

    def _write_scratch(self, scratch: Scratch, offset: int, term: Term, foreign: bool) -> Probes:
        """Gives the probes that see what it replaces."""
        old, scratch.stored[offset] = scratch.stored.get(offset), term
        return self._words.probes((old,) if old and not foreign else ())

    def _write_storage(self, storage: Storage, flat: Address, term: Term, foreign: bool) -> Probes:
        share, address, element = self._locate(storage, flat)
        buffer, content = storage.buffer, storage.machine[share]
        self._require(buffer.access is not Access.IN, "it writes to a read-only buffer")
        old = storage.read(storage.machine, share, address)
        met = frozenset[Hashable](() if share in storage.dirty else (Share(share),))
        if old and (seen := self._words.probes((old,))) is not None:
            # What the graph has only read keeps its share's label, also after the branch that did.
            met = seen if isinstance(content.lookup(address), Term) else seen | met
        storage.write(storage.machine, share, address, term)
        storage.overwrite(range(share, share + 1))
        if buffer in self._c.programs.visible:
            storage.pending[element][share, address] = term
        units = (storage.stride.constant or 0) * count(buffer.type)
        if share in storage.dirty and address[0] is None and len(content.stored) >= units:
            storage.dirty.remove(share)
        public = self._words.probes((old,)) is None if old else storage.cleared
        return None if foreign or public else met

    def require_whole(self) -> None:
        """The call may stop here, so each element that its caller sees is one of the graph's."""
        for storage in self._c.storages.values():
            for element, stores in storage.pending.items():
                whole = any(
                    changed <= stores.keys() and stores.items() <= update.items()
                    for update, changed in storage.updates[element]
                )
                self._require(whole, f"a stop here leaves `{storage.buffer.name}` half updated")
            storage.pending.clear()

    def _load(self, s: ir.Load, frame: Frame) -> None:
        size = s.span * storage_bytes(s.place.buffer.type)
        self._define(frame, s.result, self.read(self.pointer(frame, s.place), size))

    def _store(self, s: ir.Store, frame: Frame) -> None:
        size = s.span * storage_bytes(s.place.buffer.type)
        self.write(self.pointer(frame, s.place), self._c.public(frame, s.value), size, s.foreign)

    def _draw(self, s: ir.Draw, frame: Frame) -> None:
        """verify/stages.py shows that no two draws read the same bytes."""
        *named, start = s.at.hint or (0,)
        key = (named[0], frame.share or 0) if named[-1:] == [-1] else tuple(named)
        key_or_place: Hashable = key or (s.at.path, s.at.line, s.at.column)
        number, randoms = self._drawn[key_or_place, start], self._c.randoms[key_or_place]
        self._drawn[key_or_place, start] += 1
        self._require(number < len(randoms) and not start % 32, "the graph has no such random")
        random, pool = randoms[number], s.reserve.pool
        if isinstance(random.scalar, Residue):
            slot = self._reserved[s.reserve], s.offset - start // 8
            random.slot = random.slot or slot
            whole = random.slot == slot and not slot[1] % random_bytes(random.scalar)
            self._require(pool == random.scalar.modulus and whole, "it is not such a residue")
        else:
            self._require(pool == 0, "a word is drawn from a pool of residues")
        self._require(start + 8 * s.size <= 32 * len(random.bits), "it draws too much")
        self._define(frame, s.result, self._words.window(random.bits, start, 8 * s.size))
