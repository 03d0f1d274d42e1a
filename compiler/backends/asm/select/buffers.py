"""Where a function's local buffers live: in registers, or at which offset of Area.BUFFERS."""

from dataclasses import dataclass, field

from maskc.compiler.backends.asm.code import whole_words
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.types import Label, Private, storage_bytes
from maskc.compiler.options import Options

MAX_PROMOTED = 8
"""A buffer of more elements stays in memory: it would not fit in registers through a loop."""
MIN_SHARED = 128
"""A buffer of fewer bytes shares its space with no other, which saves wiping it in between."""

Cell = tuple[ir.Buffer, int]


def size_of(buffer: ir.Buffer) -> int:
    """In bytes, rounded up to whole words."""
    return whole_words((buffer.length or 0) * storage_bytes(buffer.type))


@dataclass(slots=True)
class _Life:
    """In positions of statements. A use inside a loop lasts until that loop ends."""

    start: int
    depth: int
    end: int | None = None
    addressed: bool = False

    def meets(self, other: "_Life") -> bool:
        return self.start <= (other.end or 0) and other.start <= (self.end or 0)


@dataclass(slots=True)
class Locals:
    offsets: dict[ir.Buffer, int] = field(default_factory=dict)
    size: int = 0
    promoted: set[ir.Buffer] = field(default_factory=set)
    labels: dict[Cell, Label] = field(default_factory=dict)
    """The one label of all the secrets that an element of a promoted buffer ever holds."""
    overlapping: set[ir.Buffer] = field(default_factory=set)
    inherited: set[ir.Buffer] = field(default_factory=set)
    """Secret buffers whose space may hold another buffer's secrets when they are declared."""


class _Survey:
    def __init__(self, hardened: bool) -> None:
        self.lives: dict[ir.Buffer, _Life] = {}
        self.labels: dict[Cell, Label] = {}
        self._hardened = hardened
        self._position = 0
        self._loops: list[list[_Life]] = []

    def block(self, block: ir.Block) -> None:
        for s in block:
            self._position += 1
            if isinstance(s, ir.Compute):
                continue
            if isinstance(s, ir.Declare):
                self.lives[s.buffer] = _Life(self._position, len(self._loops))
            elif isinstance(s, ir.For | ir.Loop):
                self._loops.append([])
                self.block(s.body)
                for life in self._loops.pop():
                    life.end = self._position
            for buffer, _ in walk.accesses(s):
                if buffer in self.lives:
                    self._use(self.lives[buffer], s)
            if isinstance(s, ir.If):
                self.block(s.then)
                self.block(s.otherwise)

    def _use(self, life: _Life, s: ir.Statement) -> None:
        life.end = self._position
        if life.depth < len(self._loops):
            self._loops[life.depth].append(life)
        if not isinstance(s, ir.Load | ir.Store) or s.place.index is not None or s.span > 1:
            life.addressed = True
            return
        value = s.result if isinstance(s, ir.Load) else s.value
        if value.secret:
            label = self.labels.setdefault((s.place.buffer, s.place.offset), value.label)
            if self._hardened and (label != value.label or isinstance(label, Private | None)):
                life.addressed = True
        elif isinstance(s, ir.Load) and s.place.buffer.secret:
            life.addressed = True


def place_locals(function: ir.Function, options: Options) -> Locals:
    survey = _Survey(options.hardened)
    survey.block(function.body)
    found = Locals(labels=survey.labels)
    small, large = [], {}
    for buffer, life in survey.lives.items():
        if life.end is None:
            continue
        if not life.addressed and (buffer.length or 0) <= MAX_PROMOTED:
            found.promoted.add(buffer)
        elif size_of(buffer) < MIN_SHARED:
            small.append(buffer)
        else:
            large[buffer] = life
    for buffer in sorted(small, key=lambda b: (size_of(b) >= MIN_SHARED, not b.secret)):
        found.offsets[buffer] = found.size
        found.size += size_of(buffer)
    _pack(large, found)
    return found


def _pack(lives: dict[ir.Buffer, _Life], found: Locals) -> None:
    """First fit, the largest first; then mirrored, so that the small ones are in reach of sp."""
    spans: dict[ir.Buffer, range] = {}
    for buffer in sorted(lives, key=lambda b: -size_of(b)):
        start, size = 0, size_of(buffer)
        taken = (span for other, span in spans.items() if lives[other].meets(lives[buffer]))
        for span in sorted(taken, key=lambda span: span.start):
            if span.start < start + size:
                start = max(start, span.stop)
        spans[buffer] = range(start, start + size)
    found.size += max((span.stop for span in spans.values()), default=0)
    for buffer, span in spans.items():
        found.offsets[buffer] = found.size - span.stop
        life = lives[buffer]
        for other, place in spans.items():
            if other is not buffer and place.start < span.stop and span.start < place.stop:
                found.overlapping.add(buffer)
                earlier = lives[other].start < life.start or min(life.depth, lives[other].depth)
                if earlier and buffer.secret and other.secret:
                    found.inherited.add(buffer)
