"""Refuses a loop that surely reaches an index out of range, as no call could get through it.

This runs the plain IR on what is known at compile time. It gives up on a loop wherever something
unknown could end the loop first, and leaves that index to be checked at run time. An unknown
`fail` is no such end: the call would not succeed that way either.
"""

from collections.abc import Iterable
from enum import Enum, auto
from functools import cache
from itertools import count

from maskc.compiler.frontend.diagnostics import Collector
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import DIVISIONS, EFFECTS, Op, evaluator, signed
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import INDEX, Status

_MOST_STEPS, _FEWEST_STEPS, _SPARE_STEPS = 4096, 64, 16_384
"""Statements followed in one loop: the most while the spec has spare ones, and then the fewest.
The first and last rounds are tried before the others."""
_AFFINE = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.SHL, Op.LTU, Op.NOT})

_Known = dict[ir.Value | ir.Buffer, int]
"""Values, and the contents of public scalar variables."""


class _End(Enum):
    UNSURE = auto()


_Outcome = ir.Exit | _End | None


def refuse(exports: Iterable[ir.Function], errors: Collector) -> None:
    search = _Search(errors)
    for function in walk.reachable(exports):
        search.survey(function.body, {})


class _Search:
    def __init__(self, errors: Collector) -> None:
        self._errors = errors
        self._rounds: list[tuple[Location, str]] = []
        self._steps, self._spare = 0, _SPARE_STEPS
        self._is_affine = cache(_is_affine)
        self._writes = cache(lambda s: walk.written([s]))
        self._leaves = cache(_may_leave)
        self._checks = cache(self._has_check)

    def _has_check(self, s: ir.Statement) -> bool:
        if isinstance(s, ir.Check):
            return s.status is Status.INDEX
        blocks = [s.function.body] if isinstance(s, ir.Call) else walk.children(s)
        return any(self._checks(inner) for block in blocks for inner in block)

    def survey(self, block: ir.Block, known: _Known) -> None:
        """Tries each loop in the block, with what is known on any path that leads to it."""
        for s in block:
            if not (children := walk.children(s)):
                self._track(s, known)
                continue
            if not isinstance(s, ir.If) and self._checks(s):
                self._steps = allowed = max(min(_MOST_STEPS, self._spare), _FEWEST_STEPS)
                self._statement(s, dict(known))
                self._spare -= allowed - self._steps
            if not isinstance(s, ir.If):
                self._forget(s, known)
            for child in children if self._checks(s) else ():
                self.survey(child, dict(known))
            self._forget(s, known)

    def _forget(self, s: ir.Statement, known: _Known) -> None:
        for buffer in self._writes(s):
            known.pop(buffer, None)

    def _track(self, s: ir.Statement, known: _Known) -> None:
        target: ir.Value | ir.Buffer
        number = None
        if isinstance(s, ir.Compute) and not s.result.secret:
            target, args = s.result, [_get(arg, known) for arg in s.args]
            if None not in args and s.op not in EFFECTS and (s.op not in DIVISIONS or args[1]):
                number = evaluator(s.op, target.type, s.args[0].type, len(args))(*args)
        elif isinstance(s, ir.Load) and not s.result.secret:
            target, place = s.result, s.place
            number = known.get(place.buffer)
            index = _get(place.index, known) if place.index else 0
            if place.buffer.table and index is not None:
                position = (index + place.offset) % INDEX.modulus
                number = next(iter(place.buffer.table[position : position + 1]), None)
        elif isinstance(s, ir.Store) and s.place.buffer.length == 1:
            target, number = s.place.buffer, _get(s.value, known)
        else:
            if isinstance(s, ir.Call):
                self._forget(s, known)
            return
        known.pop(target, None)
        if number is not None:
            known[target] = number

    def _block(self, block: ir.Block, known: _Known) -> _Outcome:
        self._steps -= len(block) + 1
        return next(filter(None, (self._statement(s, known) for s in block)), None)

    def _statement(self, s: ir.Statement, known: _Known) -> _Outcome:
        match s:
            case ir.Check() if _get(s.condition, known) == 0:
                if s.status is Status.INDEX:
                    hint = "check the bounds of the loop: a range excludes its end"
                    notes = tuple(reversed(self._rounds))
                    self._errors.add(InputError("this index goes out of range", s.at, hint, notes))
                return _End.UNSURE
            case ir.Jump():
                return s.exit
            case ir.If() if (holds := _get(s.condition, known)) is not None:
                return self._block(s.then if holds else s.otherwise, known)
            case ir.For() | ir.Loop() if self._checks(s):
                return self._loop(s, known)
            case ir.If() | ir.For() | ir.Loop():
                return self._skip(s, known)
            case ir.Call() if self._checks(s):
                self._call(s, known)
        self._track(s, known)
        return None

    def _skip(self, s: ir.Statement, known: _Known) -> _Outcome:
        self._forget(s, known)
        return _End.UNSURE if self._leaves(s) else None

    def _call(self, s: ir.Call, known: _Known) -> None:
        pairs = zip(s.function.params, s.args, strict=True)
        values = ((param, _get(arg, known)) for param, arg in pairs if isinstance(arg, ir.Value))
        if self._steps > 0 and (given := {p: n for p, n in values if n is not None}):
            self._within(s.at, "through this call", s.function.body, given)

    def _loop(self, s: ir.For | ir.Loop, known: _Known) -> _Outcome:
        rounds: Iterable[int] = count()
        if isinstance(s, ir.For):
            start, stop = _get(s.start, known), _get(s.stop, known)
            if start is None or stop is None:
                return self._skip(s, known)
            rounds = range(signed(start, 32), signed(stop, 32))
            if rounds and self._steps > -_MOST_STEPS and not any(map(self._leaves, s.body)):
                anywhere = dict(known)
                self._forget(s, anywhere)
                for number in (rounds[-1], rounds[0]):
                    self._round(s, number, dict(anywhere))
                if self._is_affine(s):
                    return self._skip(s, known)
        for number in rounds:
            outcome = self._round(s, number, known) if self._steps > 0 else _End.UNSURE
            if outcome is _End.UNSURE:
                return self._skip(s, known)
            if outcome in (ir.Exit.BREAK, ir.Exit.RETURN):
                return outcome if outcome is ir.Exit.RETURN else None
        return None

    def _round(self, s: ir.For | ir.Loop, number: int, known: _Known) -> _Outcome:
        if isinstance(s, ir.Loop):
            return self._within(s.at, f"in round {number + 1} of this loop", s.body, known)
        known[s.counter] = number % INDEX.modulus
        return self._within(s.at, f"when `{s.counter.name}` is {number}", s.body, known)

    def _within(self, at: Location, note: str, block: ir.Block, known: _Known) -> _Outcome:
        self._rounds.append((at, note))
        outcome = self._block(block, known)
        self._rounds.pop()
        return outcome


def _get(value: ir.Value, known: _Known) -> int | None:
    return value.bits if isinstance(value, ir.Const) else known.get(value)


def _may_leave(s: ir.Statement) -> bool:
    """Whether a jump may leave the statement."""
    if isinstance(s, ir.For | ir.Loop):
        inner = walk.statements(s.body)
        return any(isinstance(t, ir.Jump) and t.exit is ir.Exit.RETURN for t in inner)
    return isinstance(s, ir.Jump) or any(_may_leave(t) for b in walk.children(s) for t in b)


def _is_affine(loop: ir.For) -> bool:
    """Whether its indices move one way, so that the rounds between its ends show nothing new."""
    counted = {loop.counter}
    for s in walk.statements(loop.body):
        if isinstance(s, ir.Store) and s.place.buffer.length == 1 and not s.value.secret:
            return False
        if counted.isdisjoint(walk.used(s)):
            continue
        if isinstance(s, ir.Compute) and s.op in _AFFINE:
            counted.add(s.result)
        elif isinstance(s, ir.Compute | ir.If | ir.Call) or _reads_table(s):
            return False
    return True


def _reads_table(s: ir.Statement) -> bool:
    return isinstance(s, ir.Load) and s.place.buffer.table is not None
