"""The runtime of the assembly targets, as machine IR: it starts and ends a call, and fills pools.

It is compiled and checked like the spec's own functions. A core adds only the shims that
`codemap` describes. One call's stack, from high addresses to low, is

    the C arguments, all in a row | the caller's registers | the pools | the context | frames
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import partial, reduce

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access, argument_words
from maskc.compiler.ir.builder import Builder, Operand
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.targets import Core
from maskc.compiler.ir.types import (
    INDEX,
    Kind,
    Private,
    Residue,
    Status,
    Word,
    random_bytes,
    storage_bytes,
)

GAP = 48
"""Bytes below the context that only `finish` uses, so that it can wipe all that lies lower."""
DIRECT = 4
"""The most parameters that an unmasked export takes with no context."""
TRIES = 128
"""For one residue. Each fails with a probability of at most one half."""
_WIPED_AT_ONCE = 32


class Slot(IntEnum):
    """The first words of the context."""

    STATUS = 0
    RESUME = 1
    """Where the entry goes on after a failure."""
    FLOOR = 2
    """The lowest address that the call uses. `fill` runs below it."""
    RNG = 3
    REFUSED = 4
    """What `fill` last returned."""
    PLATFORM = 5
    """What the caller had in `Core.platform`."""
    INTERRUPTS = 6
    """The caller's interrupt mask."""


LEFT, START, LEVEL, CAPACITY = range(4)
"""A pool's words in the context: how many of its first bytes are unused, its address, how far the
next refill goes, and its size."""


@dataclass(frozen=True)
class Pool:
    words: int
    """The index of its first word in the context."""
    first: ir.Function
    refill: ir.Function
    """The functions that replace a pool's used bytes. Both take the context. The first has no old
    randoms to wipe."""
    shim: str


@dataclass(frozen=True)
class Call:
    """What surrounds one export. Both functions take the context, as a buffer and as an address."""

    start: ir.Function
    finish: ir.Function
    size: int
    """Bytes of the context and the pools."""


def _words(name: str, kind: Kind = Kind.PUBLIC) -> ir.Buffer:
    return ir.Buffer(name, INDEX, None, kind)


def _number(name: str) -> ir.Value:
    return ir.Value(INDEX, name=name)


class Runtime:
    def __init__(self, program: ir.Program, core: Core, hardened: bool) -> None:
        self.core, self._shares = core, program.shares
        # Overwriting shows two random words to one probe, which takes a second probe to use.
        self._wipes_first = hardened and program.order > 1
        self.wipe, self._zero = _wipe(), _zero()
        self.fill = ir.Function("maskc_fill", [_words("words", Kind.SECRET), _number("count")], [])
        """A shim: it calls the user's source, and sets Slot.REFUSED."""
        self.pools: dict[int, Pool] = {}
        for modulus in sorted({m for export in program.exports for m in export.pools}):
            words = len(Slot) + 4 * len(self.pools)
            first = self._refill(modulus, words)
            refill = self._wiping(first, words) if self._wipes_first else first
            self.pools[modulus] = Pool(words, first, refill, f"maskc_pool_{modulus}")
        self.context_size = 4 * (len(Slot) + 4 * len(self.pools))
        """Pool 0 starts there."""
        self.with_context = {self.fill}
        self._note_contexts(walk.functions(program))
        self.calls = {e.name: self._call(e) for e in program.exports if not self._is_direct(e)}
        """A direct export has none: its entry only saves registers."""
        roots = [self.wipe, *(pool.refill for pool in self.pools.values())]
        roots += [e.function for e in program.exports]
        roots += [f for call in self.calls.values() for f in (call.start, call.finish)]
        self.functions = [f for f in walk.reachable(roots) if f is not self.fill]
        """With the program's own, callees first."""
        self._note_contexts(self.functions)

    def _note_contexts(self, functions: list[ir.Function]) -> None:
        for function in functions:
            for s in walk.statements(function.body):
                called = s.function if isinstance(s, ir.Call) else None
                if isinstance(s, ir.Reserve | ir.Check) or called in self.with_context:
                    self.with_context.add(function)
                    break

    def _is_direct(self, export: ir.Export) -> bool:
        simple = all(not a.struct and not a.by_value and not a.packed for a in export.arguments)
        few = len(export.function.params) <= DIRECT and export.function not in self.with_context
        return self._shares == 1 and simple and few

    def _call(self, export: ir.Export) -> Call:
        starts, size = {}, self.context_size
        for modulus, capacity in sorted(export.pools.items()):
            starts[modulus], size = size, size + capacity
        first = size // 4 + len(self.core.saved)
        padding = -first % (self.core.alignment // 4)
        first, size = first + padding, size + 4 * padding
        *places, rng = (first + word for word in argument_words(export.arguments, self.core))
        start = self._start(export, starts, places, rng)
        return Call(start, self._finish(export, size, places), size)

    def _start(
        self, export: ir.Export, starts: dict[int, int], places: list[int], rng: int
    ) -> ir.Function:
        context, address = _words("context"), _number("address")
        b = Builder(f"maskc_start_{export.name}", context, address)
        b.store(context, Slot.STATUS, 0)
        self._check_layouts(b, context, export, places)
        b.store(context, Slot.RNG, b.load(context, rng))
        for modulus, start in starts.items():
            pool, capacity = self.pools[modulus], export.pools[modulus]
            at = b.compute(Op.ADD, address, start)
            words: list[Operand] = [0, at, export.first_fetch(modulus), capacity]
            for field, value in enumerate(words):
                b.store(context, pool.words + field, value)
        for modulus in (m for m in starts if export.certain.get(m)):
            b.call(self.pools[modulus].first, ir.Place(context))
        args = []
        for argument, place in zip(export.arguments, places, strict=True):
            if argument.by_value:
                scalar = argument.fields[0].type  # The function reduces a residue itself.
                width = 8 * storage_bytes(scalar) if isinstance(scalar, Residue) else scalar.width
                for low in range(0, width, 32):
                    word, used = b.load(context, place + low // 32), min(width - low, 32)
                    args.append(b.compute(Op.AND, word, (1 << used) - 1) if used < 32 else word)
                continue
            pointer = b.load(context, place)
            offsets = argument.offsets(self._shares)
            args += [b.compute(Op.ADD, pointer, at) if at else pointer for at in offsets]
            args += [b.load(context, place + 1)] if argument.unsized else []
        for argument in export.strided().values():
            stride = b.load(context, places[export.arguments.index(argument)] + 2)
            args.append(b.compute(Op.MUL, stride, argument.fields[0].elements()))
        b.call(export.function, *args)
        return b.function

    def _check_layouts(
        self, b: Builder, context: ir.Buffer, export: ir.Export, places: list[int]
    ) -> None:
        """Each share must start a word."""
        faults = []
        for argument, place in zip(export.arguments, places, strict=True):
            if argument.packed:
                faults.append(b.compute(Op.AND, b.load(context, place), 3))
            if argument.strided:
                field, length, stride = (
                    argument.fields[0],
                    *(b.load(context, place + n) for n in (1, 2)),
                )
                faults.append(b.compute(Op.AND, stride, field.granule - 1))
                faults.append(b.compute(Op.LTU, stride, length))
                faults.append(b.compute(Op.LTU, argument.longest(self._shares), stride))
        if faults:
            b.require_zero(reduce(partial(b.compute, Op.OR), faults), Status.INDEX)

    def _finish(self, export: ir.Export, size: int, places: list[int]) -> ir.Function:
        context, address = _words("context"), _number("address")
        b = Builder(f"maskc_finish_{export.name}", context, address)
        if self._shares > 1 or export.pools:
            floor = b.load(context, Slot.FLOOR)
            b.call(self.wipe, floor, b.compute(Op.SUB, b.compute(Op.SUB, address, GAP), floor))
        if export.pools:
            pools = b.compute(Op.ADD, address, self.context_size)
            b.call(self.wipe, pools, size - self.context_size)
        with b.unless_zero(b.load(context, Slot.STATUS)):
            for argument, place in zip(export.arguments, places, strict=True):
                if argument.access is Access.OUT:
                    b.call(self._zero, b.load(context, place), argument.size(self._shares))
        return b.function

    def _refill(self, modulus: int, words: int) -> ir.Function:
        """The level doubles each time, so a short call fetches at most about twice its need."""
        context = _words("context")
        b = Builder(f"maskc_refill_{modulus}", context)
        left, start, level, capacity = (b.load(context, words + field) for field in range(4))
        b.store(context, words + LEFT, level)
        twice = b.compute(Op.ADD, level, level)
        following = b.compute(Op.SELECT, b.compute(Op.LTU, twice, capacity), twice, capacity)
        b.store(context, words + LEVEL, following)
        used, size = b.compute(Op.ADD, start, left), b.compute(Op.SUB, level, left)
        self._fetch(b, context, used, size)
        if modulus not in (0, 1 << 32):
            b.call(self._sample(Residue(modulus)), used, size, ir.Place(context))
        return b.function

    def _wiping(self, refill: ir.Function, words: int) -> ir.Function:
        context = _words("context")
        b = Builder(f"{refill.name}_again", context)
        left, start, level = (b.load(context, words + field) for field in (LEFT, START, LEVEL))
        b.call(self.wipe, b.compute(Op.ADD, start, left), b.compute(Op.SUB, level, left))
        b.call(refill, ir.Place(context))
        return b.function

    def _fetch(
        self, b: Builder, context: ir.Buffer, at: ir.Value | ir.Place, size: ir.Value | int
    ) -> None:
        b.call(self.fill, at, size // 4 if isinstance(size, int) else b.compute(Op.SHR, size, 2))
        b.require_zero(b.load(context, Slot.REFUSED), Status.RNG)

    def _sample(self, residue: Residue) -> ir.Function:
        """Turns words into residues in place. Where rejections are rare, a batch has one verdict,
        and all of it is drawn again."""
        words, size, context = _words("pool", Kind.SECRET), _number("size"), _words("context")
        b = Builder(f"maskc_sample_{residue.modulus}", words, size, context)
        retry, limbs = self._retry(residue), random_bytes(residue) // 4
        candidates = 1 << (32 if limbs == 1 else residue.width)
        rare = 128 * (candidates % residue.modulus) < candidates
        done: ir.Value | int = 0
        for batch in (8, 1) if rare else (1,):
            shift = (batch * limbs).bit_length() - 1
            with b.count(done, b.compute(Op.SHR, size, shift + 2)) as number:
                first = b.compute(Op.SHL, number, shift)
                rejected = _convert(b, residue, words, first, batch)
                with b.unless_zero(rejected), b.count(0, batch) as other:
                    index = b.compute(Op.ADD, first, b.compute(Op.MUL, other, limbs))
                    b.call(retry, ir.Place(words, 0, index), ir.Place(context))
            done = b.compute(Op.SHL, b.compute(Op.SHR, size, shift + 2), 3)
        return b.function

    def _retry(self, residue: Residue) -> ir.Function:
        words, context = _words("pool", Kind.SECRET), _words("context")
        b = Builder(f"maskc_retry_{residue.modulus}", words, context)
        with b.count(1, TRIES):
            if self._wipes_first:
                b.call(self.wipe, ir.Place(words), random_bytes(residue))
            self._fetch(b, context, ir.Place(words), random_bytes(residue))
            with b.unless_zero(b.compute(Op.XOR, _convert(b, residue, words, None, 1), 1)):
                b.leave()
        b.require_zero(1, Status.RNG)
        return b.function


def _convert(
    b: Builder, residue: Residue, words: ir.Buffer, index: ir.Value | None, count: int
) -> ir.Value:
    """Replaces `count` candidates, and reveals whether any is rejected.

    One word gives the high half of its product with the modulus, unless the low half is at the
    top of its range: Lemire, "Fast Random Integer Generation in an Interval". Two words are cut
    to the residue's width, and taken if they are below the modulus.
    """
    modulus, verdicts = residue.modulus, []
    for number in range(count):
        b.label = Private(number)
        if random_bytes(residue) == 4:
            word = b.load(words, number, index)
            low, high = b.computes(Op.MULADD, word, modulus, 0, 0, results=2)
            b.store(words, number, high, index)
            borrow = b.compute(Op.LTU, (1 << 32) // modulus * modulus - 1, low)
        else:
            low, high = (b.load(words, 2 * number + limb, index) for limb in range(2))
            high = b.compute(Op.AND, high, (1 << residue.width - 32) - 1)
            b.store(words, 2 * number + 1, high, index)
            top = modulus - 1
            borrow = b.compute(Op.SUB_LIMBS, top, top >> 32, 0, low, high, 0, results=3)
        b.label = None
        verdicts.append(b.compute(Op.AND, borrow, 1))
        if number:
            verdicts.append(b.compute(Op.OR, verdicts.pop(), verdicts.pop()))
    return verdicts[0]


def _wipe() -> ir.Function:
    """Zeroes `size` bytes, a multiple of four. It has no frame, so any function may call it."""
    words, size = _words("words", Kind.SECRET), _number("size")
    b = Builder("maskc_wipe", words, size)
    with b.count(0, b.compute(Op.SHR, size, 7)) as number:
        index = b.compute(Op.MUL, number, _WIPED_AT_ONCE)
        for offset in range(_WIPED_AT_ONCE):
            b.store(words, offset, 0, index)
    for run in (16, 8, 4, 2, 1):
        with b.unless_zero(b.compute(Op.AND, size, 4 * run)):
            index = b.compute(Op.AND, b.compute(Op.SHR, size, 2), -2 * run)
            for offset in range(run):
                b.store(words, offset, 0, index)
    return b.function


def _zero() -> ir.Function:
    """Byte by byte, since a result may be misaligned. Each word is zero before the next moves."""
    result, size = ir.Buffer("result", Word(8), None), _number("size")
    b = Builder("maskc_zero", result, size)
    with b.count(0, size) as index:
        b.store(result, 0, 0, index)
    return b.function
