"""Runs the spec and what is made of it in the interpreter, on the same seeded inputs.

The gadget graph runs on one share, which is quick and shows each reveal. A conversion reads its
operand share by share, so the machine IR also runs, on real shares.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.interpreter import Argument, Failure, Interpreter, Translator
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Scalar, Status
from maskc.verify.composition.disclosure import is_inexact, revealed, statements
from maskc.verify.execution.machine_ir import MachineRunner
from maskc.verify.execution.plain import PlainRunner

_MOST_TRIALS = 32
_MOST_ON_SHARES = 8
_LENGTHS = (0, 1, 2, 3, 5, 8, 15, 16, 17, 31, 32, 33, 40, 64, 65, 70, 130, 200)


class Difference(Exception):
    """The argument says what differs, and for which inputs."""


class Exhausted(Exception):
    pass


@dataclass
class _Outcome:
    status: Status | None = Status.OK
    """None if the budget ran out."""
    reveals: Counter[tuple[int, int, int]] = field(default_factory=Counter)
    """Of each line, column and value."""
    args: list[Argument] = field(default_factory=list)


class Metered(Interpreter):
    """Counts statements, notes reveals, and gives each `random` of the spec its own stream."""

    def __init__(self, steps: list[int], uniform: Callable[[int], int] | None = None) -> None:
        """`steps` holds the one number of statements that may still run."""
        super().__init__(uniform)
        self.steps, self.outcome = steps, _Outcome()
        self._streams: dict[object, random.Random] = {}
        self.scope |= {"steps": self.steps, "Exhausted": Exhausted}
        self.scope |= {"note": self._note, "draw": self._draw}

    def translator(self, function: ir.Function) -> Translator:
        return _Watching(self, function)

    def _note(self, line: int, column: int, bits: int) -> None:
        self.outcome.reveals[line, column, bits] += 1

    def _draw(self, line: int, column: int, modulus: int) -> int:
        stream = self._streams.setdefault((line, column), random.Random(line << 16 | column))
        return stream.randrange(modulus)

    def trial(self, function: ir.Function, args: Sequence[Argument]) -> _Outcome:
        copies = [list(arg) if isinstance(arg, list) else arg for arg in args]
        self.outcome, self._streams = _Outcome(args=copies), {}
        try:
            self.run(function, copies)
        except Failure as failure:
            self.outcome.status = failure.status
        except Exhausted:
            self.outcome.status = None
        return self.outcome


class _Watching(Translator):
    def _nested(self, head: str, block: ir.Block, first: str = "pass") -> Iterator[str]:
        lines = super()._nested(head, block, first)
        yield from (next(lines), next(lines))
        if not head.startswith(("if", "else")):
            yield f" steps[0] -= {len(block) + 1}"
            yield " if steps[0] < 0: raise Exhausted"
        yield from lines

    def _statement(self, s: ir.Statement) -> Iterator[str]:
        site = f"{s.at.line}, {s.at.column}"
        if isinstance(s, ir.Compute) and s.op is Op.RANDOM:
            yield f"{self._name(s.result)} = draw({site}, {s.result.type.modulus})"
        else:
            yield from super()._statement(s)
        yield from (f"note({site}, {self._name(value)})" for value in revealed(s))


class Trials:
    """For one program, so that each function is translated once."""

    def __init__(
        self, plain: ir.Program, graph: ir.Program, machine: ir.Program, steps: int
    ) -> None:
        self._steps, self._interpreters = steps, (Metered([0]), Metered([0]))
        self._plain = {function.name: function for function in walk.functions(plain)}
        self._inner: dict[ir.Function, int] = {}
        self._exports = dict(zip(graph.exports, plain.exports, strict=True))
        self._left = [0]
        metered = partial(Metered, self._left)
        self._runners = PlainRunner(plain, 0, metered), MachineRunner(machine, 0, metered)

    def export(self, export: ir.Export) -> int:
        """How many trials ran to their end."""
        ours = self._exports[export]
        return self._compare(ours.function, export.function, _rows(ours), self._steps)

    def on_shares(self, export: ir.Export) -> int:
        """How many did for the machine IR. None can where the masks decide the result."""
        ours, generator = self._exports[export], random.Random(1)
        if any(map(_depends_on_masks, statements(ours.function))):
            return 0
        self._left[0] = self._steps
        for number in range(_MOST_ON_SHARES):
            args = sample(ours.function, _rows(ours), generator, 4 * number)
            values = list(_by_argument(ours, args))
            try:
                wanted, got = (runner.call(ours.name, *values) for runner in self._runners)
                right = wanted.status == got.status and (
                    got.status or wanted.results == got.results
                )
            except Exhausted:
                return number
            except (IndexError, ArithmeticError, ValueError) as error:
                raise Difference(f"{error}, on shares of {_shown(ours.function, args)}") from None
            if not right:
                raise Difference(f"the result differs on shares of {_shown(ours.function, args)}")
        return _MOST_ON_SHARES

    def callees(self, export: ir.Export) -> list[ir.Function]:
        """Those that are tested on their own. Passes fit one to the public values it is given."""
        for theirs in walk.reachable([export.function])[:-1]:
            ours = self._plain.get(theirs.name)
            if ours and theirs not in self._inner and _signature(ours) == _signature(theirs):
                fitted = any(isinstance(p, ir.Value) and not p.secret for p in ours.params)
                self._inner[theirs] = (
                    0 if fitted else self._compare(ours, theirs, {}, self._steps // 32)
                )
        return [f for f in walk.reachable([export.function]) if self._inner.get(f)]

    def _compare(
        self, plain: ir.Function, graph: ir.Function, rows: dict[ir.Parameter, int], steps: int
    ) -> int:
        generator = random.Random(0)
        for interpreter in self._interpreters:
            interpreter.steps[0] = steps
        for number in range(_MOST_TRIALS):
            args = sample(plain, rows, generator, number)
            ours = self._interpreters[0].trial(plain, args)
            if ours.status is None:
                return number
            try:
                theirs = self._interpreters[1].trial(graph, args)
            except (IndexError, ZeroDivisionError) as error:
                raise Difference(f"{error}, for {_shown(plain, args)}") from None
            if problem := _difference(plain, ours, theirs):
                raise Difference(f"{problem}, for {_shown(plain, args)}")
            if theirs.status is None:
                return number
        return _MOST_TRIALS


def _depends_on_masks(s: ir.Statement) -> bool:
    return is_inexact(s) or (
        isinstance(s, ir.Compute) and s.op in (Op.RANDOM, Op.SHARE, Op.RELABEL)
    )


def _rows(export: ir.Export) -> dict[ir.Parameter, int]:
    """For each run-time length, the scalars in one element of its array."""
    return {own[-1]: a.fields[0].elements() for a, own in export.parameters() if a.unsized}


def _by_argument(export: ir.Export, args: Sequence[Argument]) -> Iterator[object]:
    given = dict(zip(export.function.params, args, strict=True))
    for argument, own in export.parameters():
        if argument.access is not Access.OUT:
            members = {
                ".".join(f.path): given[p] for f, p in zip(argument.fields, own, strict=False)
            }
            yield members if argument.struct else members[""]


def _signature(function: ir.Function) -> list[object]:
    return [(p.type, p.secret, isinstance(p, ir.Buffer) and p.length) for p in function.params]


def sample(
    function: ir.Function, rows: dict[ir.Parameter, int], generator: random.Random, number: int
) -> list[Argument]:
    """Public values are mostly small, since they may be indices. Lengths tend to agree."""
    usual = generator.choice(_LENGTHS[: 6 + number])
    lengths: dict[ir.Parameter, int] = defaultdict(
        lambda: generator.choice([usual, usual, generator.choice(_LENGTHS)])
    )

    def scalar(type: Scalar, style: int) -> int:
        top = type.modulus - 1
        edges = (0, 1, top, top // 2, top // 2 + 1)
        if style == 0:
            return (
                generator.choice(edges) if generator.random() < 0.7 else generator.randint(0, top)
            )
        return generator.randint(0, top if style < 3 else min(top, 1 << 2 * style - 6))

    args: list[Argument] = []
    for position, param in enumerate(function.params):
        style = generator.randrange(3 if param.secret else 8)
        if isinstance(param, ir.Value) and number < 8 and not (param.secret or param in rows):
            args.append(number % param.type.modulus)
            continue
        if isinstance(param, ir.Value):
            args.append(
                lengths[param] * rows[param] if param in rows else scalar(param.type, style)
            )
            continue
        if (length := param.length) is None:
            length = lengths[after := function.params[position + 1]] * rows[after]
        args.append([scalar(param.type, style) for _ in range(length)])
    return args


def _difference(function: ir.Function, ours: _Outcome, theirs: _Outcome) -> str:
    for line, _, _ in theirs.reveals - ours.reveals:
        return f"line {line} reveals what the spec does not"
    if theirs.status is None:
        return ""
    if ours.status != theirs.status:
        return f"the status is {theirs.status.name}, not {ours.status and ours.status.value}"
    for param, a, b in zip(function.params, ours.args, theirs.args, strict=True):
        read_only = isinstance(param, ir.Value) or param.access is Access.IN
        if a != b and (read_only or not ours.status):
            return f"`{param.name}` is not the spec's"
    return ""


def _shown(function: ir.Function, args: Sequence[Argument]) -> str:
    def text(arg: Argument) -> str:
        return f"{arg[:4]}{'...' * (len(arg) > 4)}" if isinstance(arg, list) else str(arg)

    given = (
        f"{param.name} = {text(arg)}"
        for param, arg in zip(function.params, args, strict=True)
        if isinstance(param, ir.Value) or param.access is not Access.OUT
    )
    return ", ".join(given) or "no arguments"
