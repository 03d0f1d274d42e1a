"""Walks one function of the machine IR and its code together, each statement once.

The IR runs ahead to its next barrier (a call, a Reserve, a Check or a control statement), giving
each value a term. The code then catches up, and must arrive at the matching call or branch having
made the same stores. A loop is cut at its head by an invariant, and a callee is known only by the
calling convention, so the time is close to linear in the length of the code.
"""

from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.codemap import CodeMap, Home, Join, Point
from maskc.compiler.ir.ops import signed
from maskc.compiler.ir.resources import Model, Resource
from maskc.compiler.ir.types import INDEX
from maskc.verify.isa.model import WORD, Primitive
from maskc.verify.machine import joins
from maskc.verify.machine.code import Routine
from maskc.verify.machine.cursor import Cursor
from maskc.verify.machine.findings import Rejected, Rule, Violation
from maskc.verify.machine.frame import Frame, mask
from maskc.verify.machine.ledger import Ledger
from maskc.verify.machine.memory import Memory
from maskc.verify.machine.processor import Processor, State, describe
from maskc.verify.machine.reserves import Reserves
from maskc.verify.machine.terms import Term, Terms
from maskc.verify.machine.values import Values, cell_at

P = Primitive
_INHERITED = ir.Buffer("earlier code", INDEX, None)


@dataclass(frozen=True)
class Linkage:
    """What all the functions of one executable have in common."""

    codemap: CodeMap
    symbols: dict[str, int]
    resources: Model
    exported: frozenset[ir.Function]


@dataclass
class _Exits:
    breaks: list[State] = field(default_factory=list)
    continues: list[State] = field(default_factory=list)


def check_function(function: ir.Function, routine: Routine, linkage: Linkage) -> list[Violation]:
    ledger = Ledger(routine.site, routine.core.in_place)
    stopped = []
    try:
        _Walk(function, routine, linkage, ledger).run()
    except Rejected as rejected:
        stopped.append(rejected.violation)
    return sorted(dict.fromkeys([*ledger.settle(), *stopped]), key=lambda v: v.site.index)


class _Walk:
    def __init__(
        self, function: ir.Function, routine: Routine, linkage: Linkage, ledger: Ledger
    ) -> None:
        self._function, self._linkage = function, linkage
        self._runtime = linkage.codemap.runtime
        self._hints = linkage.codemap.functions[function]
        self._frame = Frame(function, self._hints, function in linkage.exported)
        self._core = core = routine.core
        self._terms = terms = Terms(core)
        self._memory = memory = Memory(routine, self._frame, terms, ledger, bool(linkage.resources))
        self._values = Values(self._frame, terms, ledger, memory)
        self._processor = Processor(
            routine, terms, ledger, linkage.resources, memory, self._values.ahead
        )
        self._code = Cursor(self._processor, memory, linkage.symbols, self._runtime.wipe.name)
        self._context, self._return_address = terms.atom(False), terms.atom(False)
        self._reserves = Reserves(self._code, self._values, self._runtime, self._context)
        self._loops: list[tuple[ir.For | ir.Loop, _Exits, joins.Invariant]] = []

    def run(self) -> None:
        if state := self._block(self._function.body, self._enter()):
            self._return(state)

    def _enter(self) -> State:
        terms, values = self._terms, self._values
        homes: list[Home] = [*self._processor.core_places, *self._frame.slots]
        # What a sealed function inherits counts as a secret with no label, so nothing may meet it.
        sealed = self._function.sealed
        places = {home: terms.atom(True) if sealed else self._code.unknown() for home in homes}
        spans = self._frame.extents.values() if sealed else ()
        inherited = reduce(or_, map(mask, spans), 0)
        places["sp"] = terms.apply(P.ADD, self._memory.sp, self._frame.size)
        places[self._core.link] = self._return_address
        if self._function in self._runtime.with_context:
            places[self._core.context] = self._context
        for number, param in enumerate(self._function.params):
            places[self._argument(number, self._frame.size)] = term = terms.atom(False)
            if isinstance(param, ir.Buffer):
                values.starts[param] = term
            else:
                values.terms[param] = term
        for table in walk.read(self._function.body):
            if table.table is not None:
                # The linker drops a table whose loads were all unused.
                address = self._linkage.symbols.get(self._linkage.codemap.tables.get(table, ""))
                values.starts[table] = terms.constant(address) if address else terms.atom(False)
        return State(0, places, dirty={_INHERITED: inherited} if inherited else {})

    def _block(self, block: ir.Block, state: State | None) -> State | None:
        """Returns the state at the end of the block, if a path reaches it."""
        for s in block:
            if state is None:
                break
            self._memory.position = self._frame.positions[s]
            state = self._statement(s, state)
            self._memory.position = self._frame.end(s)
        return state

    def _statement(self, s: ir.Statement, state: State) -> State | None:
        match s:
            case ir.Call():
                self._call(s, state)
            case ir.Reserve():
                return self._reserves.take(s, state)
            case ir.Check():
                return self._check(s, state)
            case ir.If():
                return self._if(s, state)
            case ir.For():
                return self._for(s, state)
            case ir.Loop():
                return self._meet(s, Point.END, self._loop(s, state))
            case ir.Jump():
                self._jump(s.exit, state)
                return None
            case _:
                self._values.run(s, state.cells)
        return state

    def _call(self, s: ir.Call, state: State) -> None:
        code = self._code
        index = code.call(state, self._linkage.codemap.symbols[s.function])
        if self._function.sealed and not s.function.sealed:
            raise code.mismatch(index, "a sealed function calls one that is not")
        for number, arg in enumerate(s.args):
            term = self._values.address(arg) if isinstance(arg, ir.Place) else self._values.of(arg)
            code.expect(state, index, self._argument(number, 0), term)
        if s.function in self._runtime.with_context:
            code.expect(state, index, self._core.context, self._context)
        for buffer, access in walk.accesses(s):
            if access is not Access.IN:
                self._memory.occupy(state, index, buffer)
        code.hand_over(state, index)
        self._new_line()

    def _check(self, s: ir.Check, state: State) -> State:
        """A Check ends the segment, so that the code cannot reveal before it what the IR reveals
        after."""
        state, failed, _ = self._code.decide(state, self._truth(s.condition))
        index = self._code.leave(failed)
        self._code.expect(failed, index, self._core.context, self._context)
        self._code.expect(
            failed, index, self._core.registers[0], self._terms.constant(s.status & WORD)
        )
        self._terms.segment += 1
        return state

    def _return(self, state: State) -> None:
        code = self._code
        index = code.leave(state, self._return_address)
        code.expect(state, index, "sp", self._terms.apply(P.ADD, self._memory.sp, self._frame.size))
        code.demand_clean(state, index, "on return")
        if self._linkage.resources and self._function not in self._linkage.exported:
            self._memory.demand_wiped(state, index)
            for slot in self._frame.slots:
                name, term = f"on return, {describe(slot)}", state.places[slot]
                self._processor.ledger.demand_public(
                    index, Rule.RESIDUE, Resource.MEMORY, name, term
                )

    def _if(self, s: ir.If, state: State) -> State | None:
        paths = []
        then, otherwise, _ = self._code.decide(state, self._truth(s.condition))
        for arm, start in ((s.then, then), (s.otherwise, otherwise)):
            self._new_line()
            if end := self._block(arm, start):
                paths.append(self._arrive(s, Point.END, end))
            self._values.leave(arm)
        return self._meet(s, Point.END, paths)

    def _for(self, s: ir.For, state: State) -> State | None:
        start, stop = self._values.of(s.start), self._values.of(s.stop)
        paths = []
        constant = isinstance(s.start, ir.Const) and isinstance(s.stop, ir.Const)
        if not constant or signed(start.offset, 32) >= signed(stop.offset, 32):
            state, skipped, _ = self._code.decide(state, self._terms.apply(P.LTS, start, stop))
            paths.append(self._arrive(s, Point.END, skipped))
        return self._meet(s, Point.END, paths + self._loop(s, state))

    def _loop(self, s: ir.For | ir.Loop, state: State) -> list[State]:
        """Returns the states in which paths leave the loop."""
        invariant, exits = self._open(s, state), _Exits()
        if isinstance(s, ir.For):
            counter = self._terms.apply(P.ADD, self._values.of(s.start), invariant.iterations)
            self._values.terms[s.counter] = counter
        self._loops.append((s, exits, invariant))
        end = self._block(s.body, invariant.head.fork(invariant.head.index))
        if end and (exits.continues or isinstance(s, ir.Loop)):
            self._jump(ir.Exit.CONTINUE, end)
            end = None
        self._loops.pop()
        if isinstance(s, ir.For) and (end := end or self._meet(s, Point.NEXT, exits.continues)):
            exits.breaks.append(self._repeat(s, end, invariant))
        self._values.leave(s.body)
        return exits.breaks

    def _open(self, s: ir.For | ir.Loop, state: State) -> joins.Invariant:
        self._arrive(s, Point.HEAD, state)
        self._new_line()
        self._memory.mark_dirty(state, walk.written(s.body))
        stores = (t.place for t in walk.statements(s.body) if isinstance(t, ir.Store))
        changing = dict.fromkeys(cell_at(p) for p in stores if p.buffer in self._frame.promoted)
        # The hints leave out what every loop keeps.
        saved = [place for place, term in state.places.items() if term is self._return_address]
        stacked = [p for p in state.places if isinstance(p, int) and p >= self._frame.size]
        join = self._join(s, Point.HEAD)
        join = replace(join, kept=("sp", *join.kept, *saved[-1:], *stacked))
        return joins.Invariant.assume(self._processor, state, join, changing)

    def _repeat(self, s: ir.For, state: State, invariant: joins.Invariant) -> State:
        """The counter is below `stop`, so the loop ends exactly when the next one equals it."""
        following = self._terms.apply(P.ADD, self._values.of(s.counter), 1)
        last = self._terms.apply(P.EQ, following, self._values.of(s.stop))
        done, again, index = self._code.decide(state, last)
        invariant.restore(self._arrive(s, Point.HEAD, again), index)
        return self._arrive(s, Point.END, done)

    def _jump(self, exit: ir.Exit, state: State) -> None:
        if exit is ir.Exit.RETURN:
            self._memory.position = len(self._frame.positions)
            self._return(state)
            return
        loop, exits, invariant = self._loops[-1]
        if exit is ir.Exit.BREAK:
            exits.breaks.append(self._arrive(loop, Point.END, state))
        elif isinstance(loop, ir.For):
            exits.continues.append(self._arrive(loop, Point.NEXT, state))
        else:
            invariant.restore(self._arrive(loop, Point.HEAD, state), state.index)

    def _join(self, s: ir.Statement, point: Point) -> Join:
        if (s, point) not in self._hints.joins:
            raise self._code.mismatch(0, f"the code map does not say where paths meet for {s.at}")
        return self._hints.joins[s, point]

    def _arrive(self, s: ir.Statement, point: Point, state: State) -> State:
        self._code.reach(state, self._join(s, point).index)
        self._memory.forget()
        return state

    def _meet(self, s: ir.Statement, point: Point, paths: list[State]) -> State | None:
        self._new_line()
        return joins.merge(self._processor, paths, self._join(s, point)) if paths else None

    def _new_line(self) -> None:
        self._terms.segment += 1
        self._memory.forget()

    def _truth(self, condition: ir.Value) -> Term:
        return self._terms.truth(self._values.of(condition))

    def _argument(self, number: int, offset: int) -> Home:
        stacked = number - self._core.parameters
        return self._core.registers[number] if stacked < 0 else offset + 4 * stacked
