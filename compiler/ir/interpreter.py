"""The reference meaning of the IR, at any stage. Each function runs as generated Python."""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import HELPERS, Op, expression
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Residue, Status, random_bytes, storage_bytes

Argument = int | list[int]


class Failure(Exception):
    """A Check failed."""

    def __init__(self, status: Status, at: Location) -> None:
        super().__init__(status, at)
        self.status, self.at = status, at


class Interpreter:
    """`uniform(n)` draws from [0, n). An unexpanded gadget computes its plain value."""

    def __init__(self, uniform: Callable[[int], int] | None = None) -> None:
        self.scope: dict[str, Any] = HELPERS | {
            "uniform": uniform or random.SystemRandom().randrange,
            "Failure": Failure,
        }
        self._compiled: dict[ir.Function, str] = {}

    def run(self, function: ir.Function, args: Sequence[Argument]) -> None:
        """Takes bits for each value parameter, and a list for each buffer, updated in place."""
        flat = [part for arg in args for part in ((arg, 0) if isinstance(arg, list) else (arg,))]
        self.scope[self.compiled(function)](*flat)

    def compiled(self, function: ir.Function) -> str:
        if function not in self._compiled:
            self._compiled[function] = name = f"f{len(self._compiled)}"
            exec("\n".join(self.translator(function).lines(name)), self.scope)
        return self._compiled[function]

    def translator(self, function: ir.Function) -> "Translator":
        return Translator(self, function)

    def held(self, item: object) -> str:
        """A name under which generated code finds `item`."""
        name = f"k{len(self.scope)}"
        self.scope[name] = item
        return name


class Translator:
    """A buffer parameter is a list and the position where it starts."""

    def __init__(self, interpreter: Interpreter, function: ir.Function) -> None:
        self._interpreter = interpreter
        self._function = function
        self._names: dict[ir.Value | ir.Buffer, str] = {}

    def lines(self, name: str) -> Iterator[str]:
        params = (
            f"{self._name(p)}, {self._name(p)}_at" if isinstance(p, ir.Buffer) else self._name(p)
            for p in self._function.params
        )
        yield from self._nested(f"def {name}({', '.join(params)})", self._function.body)

    def _name(self, item: ir.Value | ir.Buffer) -> str:
        if isinstance(item, ir.Const):
            return hex(item.bits)
        if item not in self._names:
            table = item.table if isinstance(item, ir.Buffer) else None
            held = None if table is None else self._interpreter.held(table)
            self._names[item] = held or f"v{len(self._names)}"
        return self._names[item]

    def _position(self, place: ir.Place) -> str:
        position = str(place.offset)
        if place.index is not None:
            index = self._name(place.index)
            position = f"({index} + {position} & 0xffffffff)" if place.offset else index
        if place.buffer in self._function.params:
            return f"{self._name(place.buffer)}_at + {position}"
        return position

    def _element(self, place: ir.Place, span: int) -> str:
        position = self._position(place)
        end = f":{position} + {span}" if span > 1 else ""
        return f"{self._name(place.buffer)}[{position}{end}]"

    def _nested(self, head: str, block: ir.Block, first: str = "pass") -> Iterator[str]:
        yield f"{head}:"
        yield f" {first}"
        for statement in block:
            yield from (f" {line}" for line in self._statement(statement))

    def _statement(self, s: ir.Statement) -> Iterator[str]:
        name = self._name
        match s:
            case ir.Compute(op=Op.RANDOM):
                yield f"{name(s.result)} = uniform({hex(s.result.type.modulus)})"
            case ir.Compute():
                value = expression(s.op, s.result.type, s.args[0].type, [name(a) for a in s.args])
                yield f"{', '.join(name(result) for result in s.results)} = {value}"
            case ir.Load():
                value = self._element(s.place, s.span)
                if s.span > 1:
                    value = f"join({value}, {_bits(s.place)})"
                yield f"{name(s.result)} = {value}"
            case ir.Store():
                # Machine IR stores the low bytes of a register.
                value = f"{name(s.value)} % {hex(1 << _bits(s.place))}"
                if s.span > 1:
                    value = f"split({name(s.value)}, {_bits(s.place)}, {s.span})"
                yield f"{self._element(s.place, s.span)} = {value}"
            case ir.Declare():
                yield f"{name(s.buffer)} = [0] * {s.buffer.length}"
            case ir.Call():
                args = (
                    f"{name(a.buffer)}, {self._position(a)}" if isinstance(a, ir.Place) else name(a)
                    for a in s.args
                )
                yield f"{self._interpreter.compiled(s.function)}({', '.join(args)})"
            case ir.Apply():
                yield from self._gadget(s)
            case ir.RefreshArray():
                yield f"for i in range({name(s.length)}):"
                source, target = ir.Place(s.source), ir.Place(s.target)
                yield (
                    f" {name(s.target)}[{self._position(target)} + i]"
                    f" = {name(s.source)}[{self._position(source)} + i]"
                )
            case ir.For():
                counter = name(s.counter)
                bounds = f"signed({name(s.start)}, 32), signed({name(s.stop)}, 32)"
                head = f"for {counter} in range({bounds})"
                yield from self._nested(head, s.body, f"{counter} &= 0xffffffff")
            case ir.Loop():
                yield from self._nested("while True", s.body)
            case ir.If():
                yield from self._nested(f"if {name(s.condition)}", s.then)
                yield from self._nested("else", s.otherwise)
            case ir.Group():
                for inner in s.body:
                    yield from self._statement(inner)
            case ir.Jump():
                yield s.exit.value
            case ir.Check():
                failure = self._interpreter.held((s.status, s.at))
                yield f"if not {name(s.condition)}: raise Failure(*{failure})"
            case ir.Reserve():
                yield from self._reserve(s)
            case ir.Draw():
                shifted = f"pool{s.reserve.pool} >> {8 * s.offset}"
                yield f"{name(s.result)} = ({shifted}) % {hex(1 << 8 * s.size)}"

    def _reserve(self, s: ir.Reserve) -> Iterator[str]:
        if s.pool == 0:
            yield f"pool0 = uniform(1 << {8 * s.size})"
            return
        size = random_bytes(Residue(s.pool))
        residues = f"[uniform({s.pool}) for _ in range({s.size // size})]"
        yield f"pool{s.pool} = join({residues}, {8 * size})"

    def _gadget(self, s: ir.Apply) -> Iterator[str]:
        plain = s.gadget.origin.plain
        outputs = [f"out{i}" for i in range(len(s.results))]
        args = [self._name(arg) for arg in s.args]
        if plain is None:  # Inexact: its text, on a single share.
            ports = zip(s.gadget.body(1).params[len(outputs) :], args, strict=True)
            args = [f"[{a}], 0" if isinstance(p, ir.Buffer) else a for p, a in ports]
        yield from (f"{output} = [0]" for output in outputs)
        callee = self._interpreter.compiled(plain or s.gadget.body(1))
        yield f"{callee}({', '.join([*(f'{output}, 0' for output in outputs), *args])})"
        for result, output in zip(s.results, outputs, strict=True):
            yield f"{self._name(result)} = {output}[0]"


def _bits(place: ir.Place) -> int:
    return 8 * storage_bytes(place.buffer.type)
