"""A leaf gadget as a straight line on shares: the form that is verified and then inlined."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op, evaluator, signed
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Label, Private, Share

MAX_STEPS = 2_000_000


@dataclass(frozen=True, slots=True)
class Sharing:
    """A port and its values: one for each share, or just one if the port is public."""

    port: ir.Port
    values: tuple[ir.Value, ...]


@dataclass(frozen=True, eq=False)
class Circuit:
    """Every value that depends on a share or a random has a label. Share i of each input and
    output has the label Share(i); a public output is a COPY with no label."""

    name: str
    shares: int
    inputs: tuple[Sharing, ...]
    outputs: tuple[Sharing, ...]
    body: tuple[ir.Compute, ...]

    @cached_property
    def results(self) -> frozenset[ir.Value]:
        """The copies that only give an output its label."""
        outputs = {value for sharing in self.outputs for value in sharing.values}
        return frozenset(s.result for s in self.body if s.op is Op.COPY and s.result in outputs)


@cache
def trace(gadget: ir.Gadget, shares: int, grouped: bool = True) -> Circuit:
    """Runs the gadget's control flow, and records its operations exactly as they are written.

    Without `grouped`, its `at` and `together` blocks are ignored.
    """
    tracer = _Tracer(grouped)
    inputs = tuple(Sharing(port, _input_values(port, shares)) for port in gadget.inputs)
    outputs: list[list[ir.Value]] = [
        [ir.const(port.type, 0)] * (1 if port.kind is Kind.PUBLIC else shares)
        for port in gadget.outputs
    ]
    args: list[_Argument] = [(cells, 0) for cells in outputs]
    args += [s.values[0] if s.port.kind is Kind.PUBLIC else (list(s.values), 0) for s in inputs]
    tracer.call(gadget.body(shares), args)
    results = []
    for port, cells in zip(gadget.outputs, outputs, strict=True):
        labels = [None if port.kind is Kind.PUBLIC else Share(i) for i in range(len(cells))]
        values = (tracer.labelled(v, label, gadget) for v, label in zip(cells, labels, strict=True))
        results.append(Sharing(port, tuple(values)))
    return Circuit(gadget.name, shares, inputs, tuple(results), tuple(tracer.body))


def _input_values(port: ir.Port, shares: int) -> tuple[ir.Value, ...]:
    if port.kind is Kind.PUBLIC:
        return (ir.Value(port.type, name=port.name),)
    return tuple(
        ir.Value(port.type, Kind.SECRET, f"{port.name}{i}", label=Share(i)) for i in range(shares)
    )


_Memory = tuple[list[ir.Value], int]
_Argument = ir.Value | _Memory


class _Tracer:
    def __init__(self, grouped: bool) -> None:
        self.body: list[ir.Compute] = []
        self._grouped = grouped
        self._group: Label = None
        self._privates = count()
        self._steps = 0
        self._values: dict[ir.Value, ir.Value] = {}
        self._memory: dict[ir.Buffer, _Memory] = {}

    def call(self, function: ir.Function, args: list[_Argument]) -> None:
        for param, arg in zip(function.params, args, strict=True):
            if isinstance(param, ir.Buffer) and isinstance(arg, tuple):
                self._memory[param] = arg
            elif isinstance(param, ir.Value) and isinstance(arg, ir.Value):
                self._values[param] = arg
        self._run(function.body)

    def labelled(self, value: ir.Value, label: Label, gadget: ir.Gadget) -> ir.Value:
        if value.label == label:
            return value
        kind = Kind.PUBLIC if label is None else Kind.SECRET
        copy = ir.Value(value.type, kind, value.name, label=label)
        self.body.append(ir.Compute(Op.COPY, (copy,), (value,), pinned=True, at=gadget.at))
        return copy

    def _run(self, block: ir.Block) -> ir.Exit | None:
        for statement in block:
            self._count_step(statement)
            if exit := self._step(statement):
                return exit
        return None

    def _count_step(self, s: ir.Statement) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise InputError(
                f"this gadget takes more than {MAX_STEPS:,} steps", s.at, "split it into gadgets"
            )

    def _step(self, s: ir.Statement) -> ir.Exit | None:
        match s:
            case ir.Compute():
                self._values[s.result] = self._compute(s)
            case ir.Load():
                cells, position = self._locate(s.place, s)
                self._values[s.result] = cells[position]
            case ir.Store():
                cells, position = self._locate(s.place, s)
                cells[position] = self._get(s.value)
            case ir.Declare():
                zero: ir.Value = ir.const(s.buffer.type, 0)
                self._memory[s.buffer] = [zero] * (s.buffer.length or 0), 0
            case ir.Call():
                self.call(
                    s.function,
                    [
                        self._locate(a, s) if isinstance(a, ir.Place) else self._get(a)
                        for a in s.args
                    ],
                )
            case ir.For() | ir.Loop():
                return self._loop(s)
            case ir.If():
                return self._run(s.then if self._known(s.condition, s) else s.otherwise)
            case ir.Group():
                return self._in_group(s)
            case ir.Jump():
                return s.exit
            case ir.Check():
                if not self._known(s.condition, s):
                    raise InputError("this gadget always fails here", s.at, "check its indices")
            case _:
                raise InputError("a gadget cannot call a gadget", s.at, "call both from a `fn`")
        return None

    def _loop(self, s: ir.For | ir.Loop) -> ir.Exit | None:
        steps: Iterable[int] = count()
        if isinstance(s, ir.For):
            steps = range(self._known(s.start, s), self._known(s.stop, s))
        for i in steps:
            self._count_step(s)
            if isinstance(s, ir.For):
                self._values[s.counter] = ir.const(s.counter.type, i)
            exit = self._run(s.body)
            if exit in (ir.Exit.BREAK, ir.Exit.RETURN):
                return exit if exit is ir.Exit.RETURN else None
        return None

    def _in_group(self, s: ir.Group) -> ir.Exit | None:
        outer = self._group
        if self._grouped:
            self._group = Share(self._known(s.index, s)) if s.index else self._private()
        exit = self._run(s.body)
        self._group = outer
        return exit

    def _compute(self, s: ir.Compute) -> ir.Value:
        args = tuple(self._get(arg) for arg in s.args)
        bits = [arg.bits for arg in args if isinstance(arg, ir.Const)]
        if args and len(bits) == len(args):
            function = evaluator(s.op, s.result.type, args[0].type, len(args))
            return ir.const(s.result.type, function(*bits))
        labels = {arg.label for arg in args} - {None}
        label: Label = None
        if labels or s.op is Op.RANDOM:
            local = len(labels) == 1 and all(isinstance(label, Share) for label in labels)
            label = self._group or (labels.pop() if local else self._private())
        kind = Kind.PUBLIC if label is None else Kind.SECRET
        result = ir.Value(s.result.type, kind, s.result.name, label=label)
        self.body.append(ir.Compute(s.op, (result,), args, pinned=True, at=s.at))
        return result

    def _private(self) -> Private:
        return Private(next(self._privates))

    def _get(self, value: ir.Value) -> ir.Value:
        return self._values.get(value, value)

    def _known(self, value: ir.Value, s: ir.Statement) -> int:
        value = self._get(value)
        if not isinstance(value, ir.Const):
            raise InputError(
                "a gadget's indices and conditions must be known at compile time",
                s.at,
                "make this depend only on generics, constants and loop counters",
            )
        return signed(value.bits, 32) if value.type.width == 32 else value.bits

    def _locate(self, place: ir.Place, s: ir.Statement) -> _Memory:
        buffer = place.buffer
        if buffer.table is not None and buffer not in self._memory:
            self._memory[buffer] = [ir.const(buffer.type, bits) for bits in buffer.table], 0
        cells, start = self._memory[buffer]
        return cells, start + place.offset + (self._known(place.index, s) if place.index else 0)
