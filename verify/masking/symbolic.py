"""Runs the spec and the gadget graph on the same terms, along every path, with loops unrolled."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Status, storage_bytes
from maskc.verify.composition.disclosure import revealed
from maskc.verify.terms.term import Limbs, Term, count
from maskc.verify.terms.words import Words, value

_STEPS = 6_000
_QUESTIONS = 12
_MISSES = 24

_Array = tuple[list[Limbs | None], int]
"""Its elements, and where a parameter starts in them."""


class _Undecided(Exception):
    pass


class _Stopped(Exception):
    pass


@dataclass
class _Outcome:
    status: Status = Status.OK
    reveals: list[Limbs] = field(default_factory=list)
    results: list[Limbs | None] = field(default_factory=list)


def untested_places(plain: ir.Function, graph: ir.Function) -> list[Location] | None:
    """Where the two meet on samples alone, if they are equal but for that. Else None."""
    try:
        return _Comparison(plain, graph).run()
    except _Undecided:
        return None


class _Comparison:
    def __init__(self, plain: ir.Function, graph: ir.Function) -> None:
        self._functions, self.words, self.steps = (plain, graph), Words(_QUESTIONS), _STEPS
        self.randoms: dict[object, Limbs] = {}
        self._taken: dict[Term, bool] = {}
        self._paths: list[dict[Term, bool]] = [{}]

    def run(self) -> list[Location]:
        words, inputs = self.words, list(self._inputs())
        while self._paths:
            self._taken = self._paths.pop()
            ours, theirs = (self._outcome(function, inputs) for function in self._functions)
            left = list(ours.reveals)
            for limbs in theirs.reveals:
                match = next((x for x in left if words.same(limbs, x)), None)
                if match is None:
                    raise _Undecided
                left.remove(match)
            pairs = zip(ours.results, theirs.results, strict=True)
            equal = ours.status or all(a and b and words.same(b, a) for a, b in pairs)
            if ours.status != theirs.status or not equal:
                raise _Undecided
        return list(words.tested)

    def _inputs(self) -> Iterator[list[Limbs | None]]:
        for param in self._functions[0].params:
            length = param.length if isinstance(param, ir.Buffer) else 1
            if length is None or length > _STEPS // 10:
                raise _Undecided
            given = isinstance(param, ir.Value) or param.access is not Access.OUT
            yield [
                self.words.any(param.type, public=True) if given else None for _ in range(length)
            ]

    def _outcome(self, function: ir.Function, inputs: list[list[Limbs | None]]) -> _Outcome:
        self.words.assuming = function is self._functions[1]
        arrays, run = [list(elements) for elements in inputs], _Run(self)
        with suppress(_Stopped):
            run.call(function, [(array, 0) for array in arrays])
        run.outcome.results = [element for array in arrays for element in array]
        return run.outcome

    def holds(self, condition: Limbs) -> bool:
        """Takes one side of an open question, and leaves the other for a later path."""
        (bit,) = condition
        if bit.constant is None and bit not in self._taken:
            self._paths.append(self._taken | {bit: False})
            self._taken[bit] = True
        return self._taken[bit] if bit.constant is None else bool(bit.constant)


class _Run:
    def __init__(self, comparison: _Comparison) -> None:
        self._c, self._words, self.outcome = comparison, comparison.words, _Outcome()
        self._values: dict[ir.Value, Limbs] = {}
        self._arrays: dict[ir.Buffer, _Array] = {}
        self._drawn: Counter[object] = Counter()

    def call(self, function: ir.Function, args: list[_Array]) -> None:
        for param, (elements, start) in zip(function.params, args, strict=True):
            if isinstance(param, ir.Buffer):
                self._arrays[param] = elements, start
            else:
                self._values[param] = _written(elements[start])
        self._block(function.body)

    def _get(self, item: ir.Value) -> Limbs:
        return self._words.literal(item) if isinstance(item, ir.Const) else self._values[item]

    def _known(self, item: ir.Value | None) -> int:
        number = value(self._get(item)) if item else 0
        if number is None:
            raise _Undecided
        return signed(number, 32)

    def _at(self, place: ir.Place) -> _Array:
        buffer = place.buffer
        if buffer.table is not None and buffer not in self._arrays:
            self._arrays[buffer] = (
                [self._words.number(x, count(buffer.type)) for x in buffer.table],
                0,
            )
        elements, start = self._arrays[buffer]
        position = start + place.offset + self._known(place.index)
        if not 0 <= position < len(elements):
            raise _Undecided
        return elements, position

    def _block(self, block: ir.Block) -> ir.Exit | None:
        for s in block:
            self._c.steps, self._words.at = self._c.steps - 1, s.at
            if self._c.steps < 0 or self._words.misses > _MISSES:
                raise _Undecided
            if exit := self._statement(s):
                return exit
            self.outcome.reveals += [self._values[item] for item in revealed(s)]
        return None

    def _statement(self, s: ir.Statement) -> ir.Exit | None:
        words = self._words
        match s:
            case ir.Compute(op=Op.RANDOM):
                site = s.at.path, s.at.line, s.at.column, s.result.type
                self._drawn[site] += 1
                fresh = words.any(s.result.type, public=True)
                self._values[s.result] = self._c.randoms.setdefault(
                    (site, self._drawn[site]), fresh
                )
            case ir.Compute() if s.op not in (Op.SHARE, Op.RELABEL):
                (self._values[s.result],) = words.operation(s, [self._get(arg) for arg in s.args])
            case ir.Load(span=1):
                elements, position = self._at(s.place)
                self._values[s.result] = words.window(
                    _written(elements[position]), 0, s.result.type.width
                )
            case ir.Store(span=1):
                elements, position = self._at(s.place)
                elements[position] = words.window(
                    self._get(s.value), 0, 8 * storage_bytes(s.place.buffer.type)
                )
            case ir.Declare():
                self._arrays[s.buffer] = [None] * (s.buffer.length or 0), 0
            case ir.Call() if not s.function.sharewise or (
                s.function.origin and s.function.origin.plain
            ):
                origin = s.function.origin
                args: list[_Array] = [
                    self._at(a) if isinstance(a, ir.Place) else ([self._get(a)], 0) for a in s.args
                ]
                self.call(origin.plain if origin and origin.plain else s.function, args)
            case ir.Apply() if plain := s.gadget.origin.plain:
                cells: list[_Array] = [([None], 0) for _ in s.results]
                operands: list[_Array] = [([self._get(arg)], 0) for arg in s.args]
                self.call(plain, [*cells, *operands])
                self._values.update(
                    (r, _written(c[0][0])) for r, c in zip(s.results, cells, strict=True)
                )
            case ir.RefreshArray():
                (target, to), (source, start) = self._arrays[s.target], self._arrays[s.source]
                length = self._known(s.length)
                target[to : to + length] = source[start : start + length]
            case ir.For() | ir.Loop():
                return self._loop(s)
            case ir.If():
                return self._block(s.then if self._c.holds(self._get(s.condition)) else s.otherwise)
            case ir.Check():
                if not self._c.holds(self._get(s.condition)):
                    self.outcome.status = s.status
                    raise _Stopped
            case ir.Jump():
                return s.exit
            case _:  # Its value depends on the sharing, which these terms do not have.
                raise _Undecided
        return None

    def _loop(self, s: ir.For | ir.Loop) -> ir.Exit | None:
        counted = isinstance(s, ir.For)
        for step in (
            range(self._known(s.start), self._known(s.stop))
            if isinstance(s, ir.For)
            else range(_STEPS)
        ):
            self._c.steps -= 1
            if isinstance(s, ir.For):
                self._values[s.counter] = self._words.number(step)
            if (exit := self._block(s.body)) in (ir.Exit.BREAK, ir.Exit.RETURN):
                return exit if exit is ir.Exit.RETURN else None
        if not counted:
            raise _Undecided
        return None


def _written(element: Limbs | None) -> Limbs:
    if element is None:
        raise _Undecided
    return element
