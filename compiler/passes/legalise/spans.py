"""Moves neighbouring bytes and halfwords as one word, where all belong to one share or to none."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import BITWISE, Op
from maskc.compiler.ir.types import INDEX
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis.alignment import Alignment
from maskc.compiler.passes.rewriting.algebra import constant
from maskc.compiler.passes.rewriting.dead_code import remove_dead_code
from maskc.compiler.passes.rewriting.emitter import index


def merge_spans(program: ir.Program, options: Options) -> None:
    alignment = Alignment(program) if options.target.core else None

    def whole(place: ir.Place) -> bool:
        return not alignment or alignment.divisor(place) == 4

    for function in walk.functions(program):
        changed = False
        for block in walk.blocks(function.body):
            lines = (_Line(line, function.sharewise, whole) for line in _lines(block))
            merged = [s for line in lines for s in line.merged()]
            changed |= merged != block
            block[:] = merged
        if changed:
            remove_dead_code(function, overwritten_stores=False)


def _lines(block: ir.Block) -> Iterator[ir.Block]:
    for _, line in groupby(block, lambda s: isinstance(s, ir.Compute | ir.Load | ir.Store)):
        yield list(line)


class _Line:
    def __init__(self, line: ir.Block, one_share: bool, whole: Callable[[ir.Place], bool]) -> None:
        """`whole` tells where a word may be moved."""
        self._line, self._one_share, self._whole = line, one_share, whole
        self._accesses = [s for s in line if isinstance(s, ir.Load | ir.Store)]
        self._positions: dict[ir.Statement, int] = {s: i for i, s in enumerate(self._accesses)}
        self._definitions: dict[ir.Value, ir.Statement] = {}
        self._new: ir.Block = []
        self._loads: list[ir.Load] = []
        """The loads that the merged statements repeat."""

    def merged(self) -> ir.Block:
        narrow = [s for s in self._accesses if self._is_narrow(s)]
        if len(narrow) < 2:
            return self._line
        self._definitions = {v: s for s in self._line for v in walk.defined(s)}
        replacements: dict[ir.Statement, ir.Block] = {}
        for stores in self._neighbouring([s for s in narrow if isinstance(s, ir.Store)]):
            self._new, self._loads = [], []
            word = self._packed([s.value for s in stores], stores[0].place.buffer.type.width)
            last = max(stores, key=self._positions.__getitem__)
            if word is not None and self._can_wait([*stores, *self._loads], last, set(stores)):
                replacements |= {s: [] for s in stores}
                replacements[last] = [
                    *self._new,
                    ir.Store(stores[0].place, word, len(stores), at=last.at),
                ]
        replacements = replacements or dict(self._joined_loads())
        return [new for s in self._line for new in replacements.get(s, (s,))]

    def _is_narrow(self, s: ir.Load | ir.Store) -> bool:
        buffer = s.place.buffer
        return s.span == 1 and buffer.type.width < 32 and (self._one_share or not buffer.secret)

    def _neighbouring(self, stores: list[ir.Store]) -> Iterator[list[ir.Store]]:
        waiting: dict[ir.Place, ir.Store] = {}
        for s in stores:
            waiting[s.place] = s
            count = 32 // s.place.buffer.type.width
            places = [
                ir.Place(s.place.buffer, s.place.offset - i, s.place.index) for i in range(count)
            ]
            if all(place in waiting for place in places) and self._whole(places[-1]):
                yield [waiting.pop(place) for place in reversed(places)]

    def _can_wait(
        self, moved: Sequence[ir.Load | ir.Store], until: ir.Statement, together: set[ir.Store]
    ) -> bool:
        """Whether each access may happen just before `until`, with the loads first."""
        end = self._positions[until]
        for s in moved:
            for other in self._accesses[self._positions[s] + 1 : end + 1]:
                writes = isinstance(s, ir.Store) or isinstance(other, ir.Store)
                if writes and other not in together and _may_overlap(s, other):
                    return False
        return True

    def _computed(self, value: ir.Value, *ops: Op) -> ir.Compute | None:
        s = self._definitions.get(value)
        return s if isinstance(s, ir.Compute) and s.op in ops and not s.pinned else None

    def _emit(self, op: Op, like: ir.Compute, *args: ir.Value) -> ir.Value:
        held = next((arg for arg in args if arg.secret), args[0])
        result = ir.Value(INDEX, held.kind, label=held.label)
        self._new.append(ir.Compute(op, (result,), args, at=like.at))
        return result

    def _packed(self, parts: list[ir.Value], width: int) -> ir.Value | None:
        """A word with the low `width` bits of each part, if that takes no work for each part."""
        if any(part.type != INDEX for part in parts):
            return None
        if all(isinstance(part, ir.Const) for part in parts):
            return index(
                sum((constant(p) or 0) % (1 << width) << width * i for i, p in enumerate(parts))
            )
        if (loaded := self._loaded(parts, width)) is not None:
            return loaded
        shifts = [self._computed(part, Op.SHR) for part in parts[1:]]
        if all(s and s.args == (parts[0], index(width * i)) for i, s in enumerate(shifts, 1)):
            return parts[0]
        steps = [s for part in parts if (s := self._computed(part, *BITWISE))]
        if len(steps) < len(parts) or len({s.op for s in steps}) > 1:
            return None
        operands = [
            self._packed(list(args), width) for args in zip(*(s.args for s in steps), strict=True)
        ]
        words = [word for word in operands if word is not None]
        return self._emit(steps[0].op, steps[0], *words) if len(words) == len(operands) else None

    def _loaded(
        self, parts: list[ir.Value], width: int, into: ir.Value | None = None
    ) -> ir.Value | None:
        loads = [s for part in parts if isinstance(s := self._definitions.get(part), ir.Load)]
        if len(loads) < len(parts) or not all(map(self._is_narrow, loads)):
            return None
        first = loads[0].place
        places = [ir.Place(first.buffer, first.offset + i, first.index) for i in range(len(loads))]
        if first.buffer.type.width != width or [s.place for s in loads] != places:
            return None
        if not self._whole(first):
            return None
        word = into or ir.Value(INDEX, parts[0].kind, parts[0].name, label=parts[0].label)
        self._new.append(ir.Load(word, first, len(loads), at=loads[0].at))
        self._loads += loads
        return word

    def _fields(self, value: ir.Value, depth: int = 4) -> dict[int, ir.Value] | None:
        """The value as an XOR of parts, each by the distance that it is shifted."""
        if depth and (s := self._computed(value, Op.XOR)):
            a, b = (self._fields(arg, depth - 1) for arg in s.args)
            return a | b if a and b and a.keys().isdisjoint(b) else None
        if depth and (s := self._computed(value, Op.SHL)) and (by := constant(s.args[1])):
            inner = self._fields(s.args[0], depth - 1)
            return inner and {start + by: part for start, part in inner.items()}
        return {0: value}

    def _joined_loads(self) -> Iterator[tuple[ir.Statement, ir.Block]]:
        previous = None
        for s in self._line:
            if isinstance(s, ir.Load | ir.Store):
                previous = s
            elif previous and isinstance(s, ir.Compute) and self._joins_loads(s, previous):
                yield s, self._new

    def _joins_loads(self, s: ir.Compute, previous: ir.Statement) -> bool:
        """Whether `s` only puts neighbouring elements side by side, which one load then does."""
        if s.op is not Op.XOR or s.result.type != INDEX:
            return False
        fields = self._fields(s.result, 8) or {}
        width = 32 // max(len(fields), 1)
        if len(fields) not in (2, 4) or sorted(fields) != list(range(0, 32, width)):
            return False
        self._new, self._loads = [], []
        loaded = self._loaded([fields[start] for start in sorted(fields)], width, s.result)
        return loaded is not None and self._can_wait(self._loads, previous, set())


def _may_overlap(a: ir.Load | ir.Store, b: ir.Load | ir.Store) -> bool:
    x, y = a.place, b.place
    if x.buffer is not y.buffer:
        # An export's result may be one of its parameters, which it reads before it writes.
        result = isinstance(b, ir.Store) and y.buffer.access is Access.OUT
        return result and isinstance(a, ir.Load) and x.buffer.length == y.buffer.length
    return x.index is not y.index or (x.offset < y.offset + b.span and y.offset < x.offset + a.span)
