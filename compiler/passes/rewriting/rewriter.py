"""The base of most passes: emits a function again, statement by statement."""

from collections.abc import Iterable
from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import BITWISE, Op
from maskc.compiler.ir.types import Kind
from maskc.compiler.passes.rewriting.emitter import Emitter


class Rewriter:
    """Copies by default. `values` and `places` map the old function's names to the new one's."""

    def __init__(self, shares: range = range(0)) -> None:
        self.out = Emitter(shares)
        self.values: dict[ir.Value, ir.Value] = {}
        self.places: dict[ir.Buffer, ir.Place] = {}

    def rewrite(self, function: ir.Function) -> None:
        self.statements(function.body)
        function.body = self.out.block

    def value(self, old: ir.Value) -> ir.Value:
        return self.values.get(old, old)

    def base(self, old: ir.Buffer) -> ir.Place:
        return self.places.get(old) or ir.Place(old)

    def place(self, old: ir.Place) -> ir.Place:
        return self.out.place(
            self.base(old.buffer), old.offset, old.index and self.value(old.index)
        )

    def argument(self, old: ir.Value | ir.Place) -> ir.Value | ir.Place:
        return self.place(old) if isinstance(old, ir.Place) else self.value(old)

    def statements(self, block: Iterable[ir.Statement]) -> None:
        for statement in block:
            if self.out.block and isinstance(self.out.block[-1], ir.Jump):
                return
            self.out.at = statement.at
            self.statement(statement)

    def nested(self, block: ir.Block) -> ir.Block:
        with self.out.nested() as body:
            self.statements(block)
        return body

    def writes(self, block: ir.Block) -> list[ir.Buffer]:
        return [self.base(buffer).buffer for buffer in walk.written(block)]

    def statement(self, s: ir.Statement) -> None:
        match s:
            case ir.Compute():
                self.compute(s)
            case ir.Load():
                self.load(s)
            case ir.Store():
                self.store(s)
            case ir.Declare():
                self.declare(s)
            case ir.Call():
                self.call(s)
            case ir.Apply():
                self.apply(s)
            case ir.For():
                self.count(s)
            case ir.Loop():
                self.out.forget(self.writes(s.body))
                self.out.emit(ir.Loop(self.nested(s.body)))
            case ir.If():
                self.branch(s)
            case ir.Check():
                self.check(s)
            case ir.Group():
                self.statements(s.body)
            case ir.Jump():
                self.out.emit(ir.Jump(s.exit))
            case ir.RefreshArray():
                self.refresh_array(s)
            case ir.Draw():
                self.values[s.result] = result = replace(s.result)
                self.out.emit(ir.Draw(result, s.reserve, s.offset, s.size))
            case _:
                raise TypeError(s)

    def compute(self, s: ir.Compute) -> None:
        out, args, old = self.out, [self.value(arg) for arg in s.args], s.results[0]
        out.label, out.pinned = old.label, s.pinned
        if len(s.results) > 1:
            self.values.update(
                zip(s.results, out.several(s.op, len(s.results), *args), strict=True)
            )
        elif s.pinned:
            result = args[0] if s.op is Op.COPY else self.operation(s, args)
            self.values[old] = out.relabelled(result, old.kind)
        else:
            self.values[old] = self.operation(s, args)
        out.pinned = False

    def kept(self, s: ir.Compute, args: list[ir.Value]) -> bool:
        """Passes on a gate of a leaf as it is, if there is nothing to fold. That is most of a
        masked program. Only for a pass that emits no statement twice."""
        gate = s.pinned and s.op in BITWISE and all(arg.kind is Kind.SECRET for arg in args)
        if gate:
            self.out.block.append(ir.Compute(s.op, s.results, tuple(args), True, at=s.at))
        return gate

    def operation(self, s: ir.Compute, args: list[ir.Value]) -> ir.Value:
        """The new value of a statement with one result."""
        if s.op is Op.REVEAL and not args[0].secret:
            return args[0]
        kind = None if s.result.kind is Kind.PUBLIC else s.result.kind
        return self.out.op(s.op, s.result.type, *args, kind=kind, name=s.result.name)

    def load(self, s: ir.Load) -> None:
        self.out.label = s.result.label
        loaded = self.out.load(self.place(s.place), s.result.type, s.span, s.result.name)
        self.values[s.result] = loaded

    def store(self, s: ir.Store) -> None:
        self.out.store(self.place(s.place), self.value(s.value), s.span, s.foreign)

    def declare(self, s: ir.Declare) -> None:
        self.places[s.buffer] = ir.Place(self.out.declare(s.buffer))

    def call(self, s: ir.Call) -> None:
        self.out.emit(ir.Call(s.function, tuple(self.argument(arg) for arg in s.args)))

    def inline(self, s: ir.Call) -> None:
        """The callee must not return early."""
        args = [self.argument(arg) for arg in s.args]
        for param, arg in zip(s.function.params, args, strict=True):
            if isinstance(param, ir.Buffer) and isinstance(arg, ir.Place):
                self.places[param] = arg
            elif isinstance(param, ir.Value) and isinstance(arg, ir.Value):
                self.values[param] = arg
        self.statements(s.function.body)

    def apply(self, s: ir.Apply) -> None:
        results = tuple(self.out.fresh(old.type, old.kind, old.name) for old in s.results)
        self.values.update(zip(s.results, results, strict=True))
        self.out.emit(ir.Apply(s.gadget, results, tuple(map(self.value, s.args)), s.reason))

    def refresh_array(self, s: ir.RefreshArray) -> None:
        target, source = self.base(s.target).buffer, self.base(s.source).buffer
        self.out.emit(replace(s, target=target, source=source, length=self.value(s.length)))

    def count(self, s: ir.For) -> None:
        bounds = self.value(s.start), self.value(s.stop)
        loop = self.out.counting(*bounds, self.writes(s.body), s.counter.name, self.counterpart(s))
        with loop as counter:
            self.values[s.counter] = counter
            self.statements(s.body)

    def counterpart(self, s: ir.For) -> ir.Counterpart | None:
        return s.stands_for

    def unroll(self, s: ir.For, first: ir.Value, iterations: int) -> None:
        """Emits the body that many times, with the counter going up from `first`."""
        for step in range(iterations):
            self.values[s.counter] = self.out.binary(Op.ADD, first, step)
            self.statements(s.body)

    def branch(self, s: ir.If) -> None:
        condition = self.value(s.condition)
        if isinstance(condition, ir.Const):
            self.statements(s.then if condition.bits else s.otherwise)
        else:
            self.out.emit(ir.If(condition, self.nested(s.then), self.nested(s.otherwise)))

    def check(self, s: ir.Check) -> None:
        condition = self.value(s.condition)
        if self.out.facts(condition).constant != 1:
            self.out.emit(ir.Check(condition, s.status))
            self.out.holds(condition)


class Copier(Rewriter):
    """Copies a function under new parameters, and calls what `callee` gives instead."""

    def callee(self, function: ir.Function) -> ir.Function:
        return function

    def parameter(self, old: ir.Parameter) -> ir.Parameter:
        return replace(old)

    def copy(self, function: ir.Function) -> ir.Function:
        params = [self.parameter(param) for param in function.params]
        for old, new in zip(function.params, params, strict=True):
            if isinstance(old, ir.Buffer) and isinstance(new, ir.Buffer):
                self.places[old] = ir.Place(new)
            elif isinstance(old, ir.Value) and isinstance(new, ir.Value):
                self.values[old] = new
        copy = replace(function, params=params)
        self.rewrite(copy)
        return copy

    def call(self, s: ir.Call) -> None:
        super().call(ir.Call(self.callee(s.function), s.args))
