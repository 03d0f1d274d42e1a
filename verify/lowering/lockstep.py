"""Takes the reference and the machine IR from one barrier to the next."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.exits import jumps
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, INDEX
from maskc.verify.lowering.calls import Calls
from maskc.verify.lowering.context import Barrier, Context, Frame, Mismatch, Run
from maskc.verify.lowering.machine import Machine
from maskc.verify.lowering.memory import Scratch, Storage
from maskc.verify.lowering.reference import Reference
from maskc.verify.terms.term import Term
from maskc.verify.terms.words import value

_LARGEST = (1 << 31) - 1


class Lockstep:
    def __init__(self, context: Context) -> None:
        self._c, self._words = context, context.words
        self.reference, self.machine = Reference(context), Machine(context)
        self._calls = Calls(context, self.reference, self.machine)
        self.results: list[Storage] = []
        """The parameters, which must agree at each return."""
        self._carried: list[Storage] = []
        """What the innermost loop writes, which must agree at each jump."""

    def function(self, graph: Run, machine: Run) -> None:
        self._block(graph, machine, self.results)

    def _block(self, graph: Run, machine: Run, written: Sequence[Storage]) -> None:
        while True:
            ours = self._advance(graph, assuming=False)
            theirs = self._next(machine)
            if not isinstance(ours, tuple) or not isinstance(theirs, tuple):
                break
            rest = self._barrier(ours, theirs, lambda: self._next(machine))
            graph = _chained(rest, graph) if rest else graph
        at = next((x[0].at for x in (ours, theirs) if isinstance(x, tuple)), self._words.at)
        if ours is not theirs or isinstance(ours, tuple):
            raise Mismatch("the machine IR takes another path than the graph", at)
        leaving = {None: written, ir.Exit.RETURN: self.results}
        self.machine.require_whole()
        self._calls.require_equal(leaving.get(ours, self._carried))

    def _advance(self, run: Run, assuming: bool) -> Barrier | ir.Exit | None:
        self._words.assuming = assuming
        try:
            return next(run)
        except StopIteration as stop:
            exit: ir.Exit | None = stop.value
            return exit

    def _next(self, machine: Run) -> Barrier | ir.Exit | None:
        """The call of a leaf is no barrier: the reference has already applied it."""
        while isinstance(found := self._advance(machine, assuming=True), tuple):
            s, frame = found
            if not isinstance(s, ir.Call) or not self._calls.leaf(s, frame):
                break
        return found

    def _barrier(
        self, ours: Barrier, theirs: Barrier, following: Callable[[], object]
    ) -> Run | None:
        """Matches one control statement or call on both sides. May return more statements for the
        reference to run."""
        (s, frame), (t, lowered) = ours, theirs
        self._words.at = t.at
        match s, t:
            case ir.Check(), ir.Check() if s.status == t.status:
                self._words.suppose(self._agreed(s.condition, frame, t.condition, lowered))
            case ir.If(), ir.If():
                self._agreed(s.condition, frame, t.condition, lowered)
                self._branch(s, frame, t, lowered)
            case ir.Loop(), ir.Loop():
                with self._loop(s, frame, t, lowered) as written:
                    self._both(s.body, frame, t.body, lowered, written)
            case ir.For(), ir.For(stands_for=ir.Counterpart() as hint):
                return self._count(s, frame, t, lowered, hint.copies)
            case ir.Call() | ir.For() | ir.Loop(), ir.Call() if t.function.sharewise:
                self._calls.per_share(s, frame, theirs, following)
            case ir.Call(), ir.Call():
                self._calls.masked(s, frame, t, lowered)
            case _:
                raise Mismatch("the machine IR takes another path than the graph", t.at)
        return None

    def _agreed(self, ours: ir.Value, frame: Frame, theirs: ir.Value, lowered: Frame) -> Term:
        limbs = self._c.public(frame, ours)
        if not self._words.same(self._c.public(lowered, theirs), limbs):
            raise Mismatch("a condition or a bound is not the graph's", self._words.at)
        return limbs[0]

    def _both(
        self, ours: ir.Block, frame: Frame, theirs: ir.Block, lowered: Frame, written: list[Storage]
    ) -> None:
        self._block(self.reference.run(ours, frame), self.machine.run(theirs, lowered), written)

    def _written(
        self, s: ir.Statement, frame: Frame, t: ir.Statement, lowered: Frame
    ) -> list[Storage]:
        """What either may write, of all that exists by now."""
        targets = []
        for statement, names in ((s, frame), (t, lowered)):
            inner = {x.buffer for x in walk.statements([statement]) if isinstance(x, ir.Declare)}
            targets += [names.pointers[b].target for b in walk.written([statement]) - inner]
        if any(isinstance(target, Scratch) for target in targets):
            raise Mismatch("it carries memory that the graph lacks", t.at)
        return [storage for storage in self._c.storages.values() if storage in targets]

    def _branch(self, s: ir.If, frame: Frame, t: ir.If, lowered: Frame) -> None:
        written = self._written(s, frame, t, lowered)
        for ours, theirs in ((s.then, t.then), (s.otherwise, t.otherwise)):
            with self._words.scope(), _restored(written):
                self._both(ours, frame, theirs, lowered, written)
        self._forget(written)

    def _forget(self, written: Iterable[Storage]) -> None:
        for storage in written:
            self._c.forget(storage)
            storage.overwrite(range(storage.shares))

    @contextmanager
    def _loop(
        self, s: ir.For | ir.Loop, frame: Frame, t: ir.For | ir.Loop, lowered: Frame
    ) -> Iterator[list[Storage]]:
        """The invariant is that both runs hold the same in all that the loop writes."""
        outer, written = self._carried, self._written(s, frame, t, lowered)
        self._calls.require_equal(written)
        self._forget(written)
        self._carried = written
        with self._words.scope(), _restored(written):
            yield written
        self._carried = outer
        self._forget(written)

    def _count(self, s: ir.For, frame: Frame, t: ir.For, lowered: Frame, copies: int) -> Run | None:
        c, words = self._c, self._words
        start, stop = (c.public(lowered, bound) for bound in (t.start, t.stop))
        if value(start) is None or value(stop) is None or jumps(s.body):
            self._agreed(s.start, frame, t.start, lowered)
            self._agreed(s.stop, frame, t.stop, lowered)
            with self._loop(s, frame, t, lowered) as written:
                counter = self._counter(start[0], stop[0])
                frame.values[s.counter] = lowered.values[t.counter] = [(counter,)]
                self._both(s.body, frame, t.body, lowered, written)
            return None
        steps, rounds = self.reference.steps(s, frame), self.reference.steps(t, lowered)
        if copies < 1 or len(rounds) * copies > len(steps):
            raise Mismatch("the loop runs longer than the graph's", t.at)
        if rounds:
            with self._loop(s, frame, t, lowered) as written:
                (done,) = words.unknown(len(rounds) - 1, None)
                lowered.values[t.counter] = [(words.limb(Op.ADD, done, rounds.start),)]
                first = words.limb(Op.MUL, done, copies)
                ours = self.reference.iterate(s, frame, steps[:copies], first)
                self._block(ours, self.machine.run(t.body, lowered), written)
        return self.reference.iterate(s, frame, steps[len(rounds) * copies :])

    def _counter(self, start: Term, stop: Term) -> Term:
        words = self._words
        if start.largest > _LARGEST:
            return words.any(INDEX, public=True)[0]
        least = start.constant or 0
        (above,) = words.unknown(max(min(stop.largest, _LARGEST) - 1 - least, 0), None)
        counter = words.limb(Op.ADD, above, least)
        words.suppose(words.apply(Op.LTU, BIT, [(counter,), (stop,)], [INDEX, INDEX])[0])
        return counter


def _chained(first: Run, second: Run) -> Run:
    yield from first
    return (yield from second)


@contextmanager
def _restored(storages: Sequence[Storage]) -> Iterator[None]:
    """Undoes, on leaving, what has been stored in these meanwhile."""
    before = [(s.reference, s.machine, set(s.dirty)) for s in storages]
    for storage in storages:
        storage.reference = [content.copy() for content in storage.reference]
        storage.machine = [content.copy() for content in storage.machine]
    yield
    for storage, state in zip(storages, before, strict=True):
        storage.reference, storage.machine, storage.dirty = state
