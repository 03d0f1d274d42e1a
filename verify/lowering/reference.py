"""What the gadget graph means on shares, as docs/architecture.md defines it."""

from functools import reduce
from operator import or_

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.circuit import trace
from maskc.compiler.ir.exits import is_straight, jumps
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.types import Claim, Kind, Residue, Scalar, Share, Word, storage_bytes
from maskc.verify.composition.nodes import span
from maskc.verify.lowering.context import Application, Context, Frame, Mismatch, Run
from maskc.verify.lowering.leaves import draw, run_leaf
from maskc.verify.lowering.memory import Address, Pointer, Storage, Stores, moved
from maskc.verify.terms.term import FULL, Limbs, Term, count
from maskc.verify.terms.words import value

_TERMS = frozenset({Op.XOR, Op.ADD, Op.SUB, Op.COPY, Op.SELECT})
"""A public operand of these is itself a sharing. Any other operation gives it to every share."""


class Reference:
    def __init__(self, context: Context) -> None:
        self._c, self._words = context, context.words
        self._all = range(context.programs.options.shares)
        self.uncleared: set[ir.Buffer] = set()
        """The results that are zeroed before they are first written."""
        self.strides: dict[ir.Buffer, int] = {}
        """Of the local buffers."""

    def run(self, block: ir.Block, frame: Frame) -> Run:
        c = self._c
        for s in block:
            self._words.at = s.at
            for buffer in self.uncleared & walk.written([s]) if self.uncleared else ():
                self._clear(buffer)
            if isinstance(s, ir.RefreshArray):
                s = s.as_loop(self._all)
            match s:
                case ir.Compute():
                    self._compute(s, frame)
                case ir.Load():
                    self._load(s, frame)
                case ir.Store():
                    self._store(s, frame)
                case ir.Apply():
                    self._apply(s, frame)
                case ir.Declare():
                    stride = self._words.constant(self.strides.get(s.buffer, s.buffer.length or 0))
                    frame.pointers[s.buffer] = Pointer(storage := c.storage(s.buffer, stride))
                    storage.reference = c.blank(storage.shares)
                case ir.Call() if not c.programs.calls(s.function):
                    yield from self._inline(s, frame)
                case ir.For() if ir.identity(s) not in c.looped and not c.programs.calls(s):
                    yield from self.iterate(s, frame, self.steps(s, frame))
                case ir.If() if (taken := value(c.public(frame, s.condition))) is not None:
                    if exit := (yield from self.run(s.then if taken else s.otherwise, frame)):
                        return exit
                case ir.Check() if value(c.public(frame, s.condition)) == 1:
                    pass
                case ir.Jump():
                    return s.exit
                case _:
                    yield s, frame
        return None

    def steps(self, s: ir.For, frame: Frame) -> range:
        start, stop = (value(self._c.public(frame, bound)) for bound in (s.start, s.stop))
        if start is None or stop is None:
            raise Mismatch("a loop of unknown length is missing, or is unrolled", s.at)
        return range(signed(start, 32), signed(stop, 32))

    def iterate(self, s: ir.For, frame: Frame, steps: range, first: Term | None = None) -> Run:
        """Runs the body with the counter at `first` plus each step."""
        if steps and jumps(s.body):
            raise Mismatch("a loop that may end early is unrolled", s.at)
        for step in steps:
            counter = self._words.limb(Op.ADD, first or self._words.zero, step)
            frame.values[s.counter] = [(counter,)]
            yield from self.run(s.body, frame)
        return None

    def _inline(self, s: ir.Call, frame: Frame) -> Run:
        if not is_straight(s.function):
            raise Mismatch(f"`{s.function.name}` is not called", s.at)
        inner = Frame(verbatim=s.function.sharewise)
        for param, arg in zip(s.function.params, s.args, strict=True):
            if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
                inner.pointers[param] = self._c.pointer(frame, arg)
            elif isinstance(param, ir.Value) and isinstance(arg, ir.Value):
                public = not param.secret
                inner.values[param] = (
                    [self._c.public(frame, arg)] if public else self.wire(frame, arg)
                )
        return self.run(s.function.body, inner)

    def wire(self, frame: Frame, item: ir.Value, first: int = 0) -> list[Limbs]:
        """A public value lies on index `first`."""
        if item.secret:
            return frame.values[item]
        public = self._c.public(frame, item)
        return [self._term(frame, public, lane, first) for lane in range(self._c.lanes)]

    def _term(self, frame: Frame, public: Limbs, lane: int, first: int) -> Limbs:
        words = self._words
        if frame.verbatim:
            return public
        here = words.apply(Op.EQ, Word(1), [(self._c.indices[lane],), words.number(first)])
        return words.apply(Op.SELECT, Word(32), [here, public, words.number(0, len(public))])

    def define(self, frame: Frame, wire: ir.Value, shares: list[Limbs], sources: int) -> None:
        c = self._c
        frame.values[wire] = shares
        c.nodes.add(sources)
        for lane, share in enumerate(shares):
            self._words.show(share, c.probe() if wire.isolated else Share(lane))
            self._trace(share, sources)

    def _trace(self, share: Limbs, sources: int) -> None:
        for limb in () if self._c.hardened else share:
            if limb.constant is None:
                self._c.sources.setdefault(limb, sources)

    def _compute(self, s: ir.Compute, frame: Frame) -> None:
        c, words, wire = self._c, self._words, s.result
        if not wire.secret:
            frame.values[wire] = words.operation(s, [c.public(frame, arg) for arg in s.args])
            return
        if c.lanes < len(self._all) and not frame.verbatim and wire.shares != self._all:
            raise Mismatch("a routine for any share works on some shares only", s.at)
        shares, sources = [], c.bit(s) if s.op is Op.RANDOM else 0
        for lane in range(c.lanes):
            if not frame.verbatim and lane not in wire.shares:
                shares.append(words.number(0, count(wire.type)))
            elif s.op is Op.RANDOM:
                shares.append(draw(c, (id(s), lane), wire.type))
            else:
                args = [frame.values[a][lane] if a.secret else c.public(frame, a) for a in s.args]
                sources |= reduce(or_, (c.sources.get(limb, 0) for a in args for limb in a))
                shares.append(self._one_share(s, frame, args, lane))
        self.define(frame, wire, shares, sources)

    def _one_share(self, s: ir.Compute, frame: Frame, args: list[Limbs], lane: int) -> Limbs:
        words, op, scalar, first = self._words, s.op, s.result.type, s.result.shares.start
        if op is Op.SHARE:
            return args[0]
        if op is Op.RELABEL and isinstance(scalar, Residue):
            op = Op.REDUCE
        elif op is Op.NOT:
            ones = self._term(frame, words.literal(ir.const(scalar, -1)), lane, first)
            return words.apply(
                Op.SUB if s.result.kind is Kind.ARITH else Op.XOR, scalar, [ones, *args]
            )
        elif op in _TERMS:
            for position in range(op is Op.SELECT, len(args)):
                if not s.args[position].secret:
                    args[position] = self._term(frame, args[position], lane, first)
        return words.apply(op, scalar, args, [arg.type for arg in s.args])

    def _apply(self, s: ir.Apply, frame: Frame) -> None:
        c, words, indices = self._c, self._words, span(s) or self._all
        if c.lanes < len(self._all) or frame.verbatim:
            raise Mismatch("a leaf is in a routine for one share", s.at)
        inputs = [
            [c.public(frame, arg)]
            if port.kind is Kind.PUBLIC
            else self.wire(frame, arg, indices.start)[indices.start : indices.stop]
            for arg, port in zip(s.args, s.gadget.inputs, strict=True)
        ]
        if (key := ir.identity(s)) in c.applied:
            outputs = [
                [words.any(r.type, not r.secret) for _ in (indices if r.secret else [0])]
                for r in s.results
            ]
            c.applications[key].append(Application(s.gadget, len(indices), outputs, inputs))
        else:
            isolated = s.isolated
            grouped = not isolated and c.programs.grouped(s.gadget, len(indices))
            circuit = trace(s.gadget, len(indices), grouped)
            first = None if isolated else indices.start
            apart = s.gadget.claim is Claim.PROBING and any(r.isolated for r in s.results)
            (outputs,) = run_leaf(
                c, circuit, [inputs], lambda n, _: (key, n), first, grouped, apart
            )
        for result, shares in zip(s.results, outputs, strict=True):
            if result.secret:
                whole = [words.number(0, count(result.type))] * c.lanes
                whole[indices.start : indices.stop] = shares
                self.define(frame, result, whole, c.bit(object()))
            else:
                frame.values[result] = shares

    def _elements(self, s: ir.Load | ir.Store, frame: Frame) -> tuple[Storage, list[Address]]:
        pointer, size = self._c.pointer(frame, s.place), storage_bytes(s.place.buffer.type)
        assert isinstance(pointer.target, Storage)
        return pointer.target, [moved(pointer.address, size * i) for i in range(s.span)]

    def _units(self, storage: Storage, share: int, element: Address) -> list[Address]:
        """Also tells the machine IR where they are."""
        scalar, flat = storage.buffer.type, self._c.flat(storage, share, element)
        units = [moved(element, offset) for offset in range(0, storage_bytes(scalar), 4)]
        for number, unit in enumerate(units):
            storage.units[moved(flat, 4 * number)] = share, unit, element
        return units

    def _load(self, s: ir.Load, frame: Frame) -> None:
        words, scalar = self._words, s.place.buffer.type
        storage, elements = self._elements(s, frame)
        shares, step = [], 8 * storage_bytes(scalar)
        for share in range(storage.shares):
            total = words.number(0, count(s.result.type))
            for position, element in enumerate(elements):
                bits = self._element(storage, share, element, s.place.buffer)
                if s.result.secret:
                    probe = self._c.probe() if s.result.isolated else Share(share)
                    words.show(bits, probe)
                    self._trace(bits, self._c.bit(storage))
                else:
                    words.show(bits, None)
                if s.place.buffer in self._c.programs.untrusted:
                    bits = self.reduced(bits, scalar)
                part = words.window(bits, -step * position, s.result.type.width)
                total = words.apply(Op.XOR, s.result.type, [total, part])
            shares.append(total)
        if s.result.secret:
            self.define(frame, s.result, shares, self._c.bit(storage))
        else:
            frame.values[s.result] = shares

    def reduced(self, bits: Limbs, scalar: Scalar) -> Limbs:
        op = Op.REDUCE if isinstance(scalar, Residue) else Op.RESIZE
        result = self._words.apply(op, scalar, [bits], [Word(8 * storage_bytes(scalar))])
        for limb, raw in zip(result, bits, strict=False):
            self._words.accompany(limb, raw)
        return result

    def _element(self, storage: Storage, share: int, element: Address, buffer: ir.Buffer) -> Limbs:
        units = self._units(storage, share, element)
        found = [storage.read(storage.reference, share, unit) for unit in units]
        if None in found:
            for unit, limb in zip(units, self._unwritten(buffer, element), strict=True):
                key = storage.reference[share].lookup(unit)
                storage.initial.setdefault((share, key), limb)
            found = [storage.read(storage.reference, share, unit) for unit in units]
        return tuple(limb for limb in found if limb)

    def _unwritten(self, buffer: ir.Buffer, element: Address) -> Limbs:
        words, scalar, table = self._words, buffer.type, buffer.table
        size = storage_bytes(scalar)
        if table and element[0] is None and element[1] // size < len(table):
            return words.number(table[element[1] // size], count(scalar))
        if table and max(table) <= FULL:
            (above,) = words.unknown(max(table) - min(table), None)
            return words.window((words.limb(Op.ADD, above, min(table)),), 0, scalar.width)
        loose = buffer in self._c.programs.untrusted
        largest = max(table) if table else (1 << 8 * size if loose else scalar.modulus) - 1
        return words.unknown(largest, limbs=count(scalar))

    def _store(self, s: ir.Store, frame: Frame) -> None:
        c, scalar = self._c, s.place.buffer.type
        storage, elements = self._elements(s, frame)
        secret, step = s.place.buffer.secret, 8 * storage_bytes(scalar)
        shares = self.wire(frame, s.value) if secret else [c.public(frame, s.value)]
        storage.sources |= reduce(or_, (c.sources.get(x, 0) for bits in shares for x in bits))
        c.nodes.add(storage.sources | c.bit(storage))
        storage.cleared |= s.value.isolated
        for position, element in enumerate(elements):
            stores: Stores = {}
            for share, bits in enumerate(shares):
                limbs = self._words.window(bits, step * position, step)
                units = self._units(storage, share, element)
                stores.update(zip(((share, unit) for unit in units), limbs, strict=True))
            self._write(storage, element, stores)

    def _write(self, storage: Storage, element: Address, stores: Stores) -> None:
        changed = {at for at, term in stores.items() if storage.write(storage.reference, *at, term)}
        if storage.buffer in self._c.programs.visible:
            storage.updates[element].append((stores, changed))

    def _clear(self, buffer: ir.Buffer) -> None:
        self.uncleared.remove(buffer)
        storage, size = self._c.storages[buffer], storage_bytes(buffer.type)
        for share in range(storage.shares):
            for offset in range(0, size * (storage.stride.constant or 0), size):
                for unit in self._units(storage, share, (None, offset)):
                    storage.write(storage.reference, share, unit, self._words.zero)
