"""Turns a function's structured statements into blocks; promoted elements become parameters."""

from collections.abc import Callable
from dataclasses import dataclass, field

from maskc.compiler.backends.asm.code import (
    MASK,
    OPPOSITE,
    PUBLIC,
    WORD,
    Block,
    End,
    Instruction,
    Virtual,
)
from maskc.compiler.backends.asm.context import Shared
from maskc.compiler.backends.asm.select.addresses import Addresses
from maskc.compiler.backends.asm.select.buffers import Cell, Locals
from maskc.compiler.backends.asm.select.builder import Builder, OpenLoop
from maskc.compiler.backends.asm.select.conditions import Conditions
from maskc.compiler.backends.asm.select.memory import Memory
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.codemap import Point
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import storage_bytes

Cells = dict[Cell, Virtual]
Path = tuple[Block, Cells]
"""The last block of a path that is yet to be joined, and what the promoted elements hold there."""


@dataclass(slots=True)
class Lowered:
    blocks: list[Block]
    context: Virtual
    constant: Callable[[int], Virtual]
    cheaper_tests: list[tuple[Block, Virtual, Instruction]] = field(default_factory=list)
    """If that counter is needed anyway, this comparison may end that block."""


@dataclass(slots=True)
class _Exits:
    breaks: list[Path] = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)


def lower(function: ir.Function, shared: Shared, local: Locals, reach: int) -> Lowered:
    return _Control(function, shared, local, reach).lowered


class _Control:
    def __init__(self, function: ir.Function, shared: Shared, local: Locals, reach: int) -> None:
        self._b = b = Builder(function.at, shared.options.hardened, shared.isa)
        self._local = local
        self._wipes = shared.options.hardened
        self._addresses = Addresses(b)
        self._arithmetic = shared.backend.arithmetic(b, shared.places)
        self._memory = Memory(b, self._addresses, shared, local, reach)
        self._conditions = Conditions(b)
        self._cells: Cells = {}
        self._exits: list[_Exits] = []
        self._returns: list[Path] = []
        self.lowered = Lowered(b.blocks, self._memory.context, b.constant)

        first = b.block
        first.entry = self._memory.receive(function)
        if function in shared.runtime.with_context:
            first.entry[self._memory.context] = shared.isa.context
        paths = self._run(function.body)
        b.at = function.at
        if self._returns or not paths:
            self._join([(block, {}) for block, _ in self._returns + paths], None)

    def _run(self, block: ir.Block) -> list[Path]:
        """Returns the path that reaches the block's end, if one does."""
        for s in block:
            self._b.at = s.at
            if not self._statement(s):
                return []
        return [self._here()]

    def _here(self) -> Path:
        return self._b.block, self._cells

    def _statement(self, s: ir.Statement) -> bool:
        """Returns whether control reaches the next statement."""
        match s:
            case ir.Compute():
                self._arithmetic.compute(s)
                if not s.results[0].secret and not any(arg.secret for arg in s.args):
                    self._conditions.note(s)
                    self._addresses.note(s)
            case ir.Load() if s.place.buffer in self._local.promoted:
                cell = self._cells.get((s.place.buffer, s.place.offset))
                self._b.alias(s.result, cell or self._b.constant(0))
            case ir.Load():
                self._memory.load(s)
            case ir.Store() if s.place.buffer in self._local.promoted:
                self._assign(s)
            case ir.Store():
                self._memory.store(s)
            case ir.Draw():
                self._memory.draw(s)
            case ir.Reserve():
                self._memory.reserve(s)
            case ir.Call():
                self._memory.call(s)
            case ir.Declare():
                if self._wipes and s.buffer in self._local.inherited:
                    self._memory.wipe(s.buffer)
            case ir.Check():
                failing = OPPOSITE[self._conditions.test(s.condition)]
                self._b.emit("check", (), (), int(s.status), failing)
                self._b.end_private_labels()
            case ir.If():
                return self._if(s)
            case ir.For():
                return self._for(s)
            case ir.Loop():
                return self._loop(s)
            case ir.Jump():
                self._pending(s.exit).append(self._here())
                return False
            case _:
                raise AssertionError(f"{type(s).__name__} is not machine IR")
        return True

    def _pending(self, exit: ir.Exit) -> list[Path]:
        if exit is ir.Exit.RETURN:
            return self._returns
        return self._exits[-1].breaks if exit is ir.Exit.BREAK else self._exits[-1].continues

    def _assign(self, s: ir.Store) -> None:
        b, size = self._b, storage_bytes(s.place.buffer.type)
        virtual = b.use(s.value)
        if size < WORD:
            mask = (1 << 8 * size) - 1
            if virtual.constant is not None:
                virtual = b.constant(virtual.constant & mask)
            else:
                whole, virtual = virtual, Virtual(virtual.tag, virtual.label, len(b.loops))
                self._arithmetic.conjoin(virtual, whole, b.constant(mask))
        self._cells[s.place.buffer, s.place.offset] = virtual

    def _start(self, sources: list[Block], cells: Cells) -> Block:
        b = self._b
        b.block = Block(len(b.loops), b.at, sources=sources)
        b.blocks.append(b.block)
        b.anchors = {}
        b.end_private_labels()
        self._cells = dict(cells)
        return b.block

    def _branch(self, condition: str) -> Path:
        """Ends the block with a branch, and continues on the side where the condition fails.
        `_land` starts the other side."""
        block, cells = self._here()
        block.end, block.condition = End.BRANCH, condition
        self._start([block], cells)
        return block, cells

    def _land(self, fork: Path) -> None:
        fork[0].target = self._start([fork[0]], fork[1])

    def _parameter(self, block: Block, cell: Cell) -> Virtual:
        label = self._local.labels.get(cell)
        param = Virtual(self._b.tag(label) if label else PUBLIC, label, block.depth)
        block.params.append(param)
        block.cells[param] = cell
        self._cells[cell] = param
        return param

    def _goto(self, path: Path, target: Block) -> None:
        block, cells = path
        block.end, block.target = End.GOTO, target
        for param, cell in target.cells.items():
            arg = cells.get(cell) or self._b.constant(0)
            if arg is not param and arg in target.cells:
                # So that no move on this edge reads a slot that another writes.
                copy = Virtual(arg.tag, arg.label, block.depth)
                block.body.append(Instruction("mov", (copy,), (arg,), block.at))
                arg = copy
            block.args[param] = arg

    def _join(
        self,
        paths: list[Path],
        point: tuple[ir.Statement, Point] | None,
        changed: tuple[Cell, ...] = (),
    ) -> bool:
        order = {block: index for index, block in enumerate(self._b.blocks)}
        paths = sorted(paths, key=lambda path: order[path[0]])
        merged = {cell: virtual for _, cells in paths for cell, virtual in cells.items()}
        if point:
            self._b.at = point[0].at
        block = self._start([source for source, _ in paths], merged)
        block.point = point
        for cell, virtual in merged.items():
            if cell in changed or any(cells.get(cell) is not virtual for _, cells in paths):
                self._parameter(block, cell)
        for path in paths:
            self._goto(path, block)
        return bool(paths)

    def _if(self, s: ir.If) -> bool:
        fork = self._branch(OPPOSITE[self._conditions.test(s.condition)])
        paths = self._run(s.then)
        self._land(fork)
        paths += self._run(s.otherwise)
        return bool(paths) and self._join(paths, (s, Point.END))

    def _open(self, s: ir.For | ir.Loop) -> OpenLoop:
        b, before = self._b, self._here()
        inside = list(walk.statements(s.body))
        outer = self._local.promoted - {t.buffer for t in inside if isinstance(t, ir.Declare)}
        stores = (t.place for t in inside if isinstance(t, ir.Store) and t.place.buffer in outer)
        head = self._start([before[0]], before[1])
        head.depth += 1
        head.point = (s, Point.HEAD)
        for cell in dict.fromkeys((place.buffer, place.offset) for place in stores):
            self._parameter(head, cell)
        self._goto(before, head)
        b.loops.append(OpenLoop(before[0], head))
        self._exits.append(_Exits())
        return b.loops[-1]

    def _close(self, loop: OpenLoop) -> _Exits:
        loop.head.last = self._b.blocks[-1]
        self._b.loops.pop()
        return self._exits.pop()

    def _leave(self, s: ir.Statement, loop: OpenLoop, paths: list[Path], known: Cells) -> bool:
        """What was declared inside the loop ends with it."""
        paths = [(block, {c: v for c, v in cells.items() if c in known}) for block, cells in paths]
        return bool(paths) and self._join(paths, (s, Point.END), tuple(loop.head.cells.values()))

    def _loop(self, s: ir.Loop) -> bool:
        loop = self._open(s)
        known = dict(self._cells)
        paths = self._run(s.body)
        exits = self._close(loop)
        for path in paths + exits.continues:
            self._goto(path, loop.head)
        return self._leave(s, loop, exits.breaks, known)

    def _for(self, s: ir.For) -> bool:
        b, skip = self._b, None
        start, stop = b.use(s.start), b.use(s.stop)
        if not s.trips:
            skip = self._branch(OPPOSITE[self._conditions.compare(Op.LTS, start, stop)])
        trips = self._trips(start, stop)
        loop = self._open(s)
        known = dict(self._cells)
        loop.counter, loop.start = b.define(s.counter, len(b.loops)), s.start
        left = Virtual(depth=len(b.loops))
        self._addresses.step(loop, loop.counter, start, 1)
        self._addresses.step(loop, left, trips, -1)

        paths = self._run(s.body)
        if continues := self._exits[-1].continues:
            self._join(paths + continues, (s, Point.NEXT))
        b.at = s.at
        if paths or continues:
            self._repeat(loop, left, stop)
        leaving = self._close(loop).breaks
        if paths or continues:
            loop.head.done = self._start([], known)
            leaving.append(self._here())
        if skip:
            self._land(skip)
            leaving.append(self._here())
        return self._leave(s, loop, leaving, known)

    def _trips(self, start: Virtual, stop: Virtual) -> Virtual:
        if start.constant == 0:
            return stop
        if start.constant is not None and stop.constant is not None:
            return self._b.constant(stop.constant - start.constant)
        return self._b.binary("sub", Virtual(depth=len(self._b.loops)), stop, start).outs[0]

    def _repeat(self, loop: OpenLoop, left: Virtual, stop: Virtual) -> None:
        b, latch = self._b, self._b.block
        self._goto(self._here(), loop.head)
        latch.end, latch.condition = End.REPEAT, "ne"
        b.emit("fence", (), ())
        for param, step in loop.head.steps.items():
            latch.args[param] = Virtual(depth=param.depth)
            if param is not left:
                b.binary("add", latch.args[param], param, b.constant(step & MASK))
        b.emit("fence", (), ())
        b.emit("subs" if b.isa.rich else "sub", (latch.args[left],), (left,), 1)
        if not b.isa.rich:
            latch.counted = left
        elif loop.counter and stop.constant is not None and b.isa.takes("cmp", stop.constant):
            test = Instruction("cmp", (), (latch.args[loop.counter],), b.at, stop.constant)
            self.lowered.cheaper_tests.append((latch, loop.counter, test))
