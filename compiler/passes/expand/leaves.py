"""A leaf's text in the share IR: inlined from its circuit, or rolled as a function."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit
from maskc.compiler.ir.exits import returns_early
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Kind, Label, Private, Scalar, Share
from maskc.compiler.passes.rewriting.emitter import Emitter
from maskc.compiler.passes.rewriting.rewriter import Rewriter

Stride = Callable[[Scalar, int], int]
"""From the elements of one share to the distance between two shares."""


def inline_leaf(
    out: Emitter,
    s: ir.Apply,
    circuit: Circuit,
    inputs: Sequence[Sequence[ir.Value]],
    first: int,
    privates: Iterator[Private],
) -> list[list[ir.Value]]:
    """The circuit's share 0 is share `first`. Next to an isolated wire, every label is private."""
    isolated = s.isolated
    values = {
        old: new
        for sharing, shares in zip(circuit.inputs, inputs, strict=True)
        for old, new in zip(sharing.values, shares, strict=True)
    }
    labels: dict[Label, Label] = {None: None}
    labels |= {Share(i): Share(first + i) for i in range(circuit.shares) if not isolated}
    out.pinned = True
    at = out.at
    for number, step in enumerate(circuit.body):
        out.at = replace(at, hint=(ir.identity(s), number)) if step.op is Op.RANDOM else at
        result, args = step.result, [values.get(arg, arg) for arg in step.args]
        if result.label not in labels or (isolated and result.secret):
            labels[result.label] = next(privates)
        out.label = labels[result.label]
        if step.op is not Op.COPY:
            values[result] = out.op(step.op, result.type, *args, kind=result.kind, name=result.name)
        else:
            values[result] = args[0]
    out.at = at
    outputs: list[list[ir.Value]] = []
    for wire, sharing in zip(s.results, circuit.outputs, strict=True):
        outputs.append([])
        for i, value in enumerate(sharing.values):
            out.label = next(privates) if wire.isolated else Share(first + i)
            kind = Kind.SECRET if wire.secret else Kind.PUBLIC
            outputs[-1].append(out.relabelled(values.get(value, value), kind))
    out.pinned = False
    return outputs


class RolledLeaf(Rewriter):
    """No share index is known here, so each secret has a label of its own."""

    def __init__(self, gadget: ir.Gadget, privates: Iterator[Private], stride: Stride) -> None:
        super().__init__()
        self._gadget, self._privates, self._stride = gadget, privates, stride

    def _step(self, buffer: ir.Buffer) -> int:
        """Each secret element has a label of its own, and so needs a word of its own."""
        return self._stride(buffer.type, 1) if buffer.secret else 1

    def _spread(self, buffer: ir.Buffer) -> ir.Buffer:
        return replace(buffer, length=(buffer.length or 0) * self._step(buffer))

    def declare(self, s: ir.Declare) -> None:
        self.places[s.buffer] = ir.Place(self.out.declare(self._spread(s.buffer)))

    def place(self, old: ir.Place) -> ir.Place:
        base = self.base(old.buffer)
        step = self._step(base.buffer)
        position = old.index and self.out.binary(Op.MUL, self.value(old.index), step)
        return self.out.place(base, old.offset * step, position)

    def function(self, shares: int, name: str, circuit: Circuit | None = None) -> ir.Function:
        """With its circuit, the loops are written out, and values stay in registers."""
        out, text = self.out, self._gadget.body(shares)
        out.at = self._gadget.at
        ports = (*self._gadget.outputs, *self._gadget.inputs)
        params: list[ir.Parameter] = []
        for old, port in zip(text.params, ports, strict=True):
            param = replace(old, kind=Kind.PUBLIC if port.kind is Kind.PUBLIC else Kind.SECRET)
            params.append(self._spread(param) if isinstance(param, ir.Buffer) else param)
        if circuit:
            self._straight(circuit, params)
        else:
            self._rolled(text, params)
        steps = tuple(self._step(p) if isinstance(p, ir.Buffer) else 1 for p in params)
        hint = ir.Counterpart(id(self._gadget), 1, steps)
        return ir.Function(name, params, out.block, self._gadget.at, stands_for=hint)

    def _straight(self, circuit: Circuit, params: list[ir.Parameter]) -> None:
        out, values = self.out, dict[ir.Value, ir.Value]()
        for sharing, param in zip(circuit.inputs, params[len(circuit.outputs) :], strict=True):
            for i, share in enumerate(sharing.values):
                out.label = next(self._privates)
                place = (
                    ir.Place(param, i * self._step(param)) if isinstance(param, ir.Buffer) else None
                )
                values[share] = out.load(place, share.type) if place else cast(ir.Value, param)
        for s in circuit.body:
            out.at, out.label = replace(s.at, gadget=self._gadget.name), next(self._privates)
            args = [values.get(arg, arg) for arg in s.args]
            out.pinned = s.op is Op.RANDOM or any(arg.secret for arg in args)
            result = s.result
            made = s.op is not Op.COPY and out.op(
                s.op, result.type, *args, kind=result.kind, name=result.name
            )
            values[result], out.pinned = made or args[0], False
        for sharing, param in zip(circuit.outputs, params, strict=False):
            assert isinstance(param, ir.Buffer)
            for i, share in enumerate(sharing.values):
                value = values.get(share, share)
                value = value if param.secret else out.relabelled(value, Kind.PUBLIC)
                out.store(ir.Place(param, i * self._step(param)), value, foreign=param.secret)

    def _rolled(self, text: ir.Function, params: list[ir.Parameter]) -> None:
        out = self.out
        # A public result may be built up in place, from values that are not public yet.
        drafts = {
            param: out.declare(self._spread(replace(param, kind=Kind.SECRET)))
            for param in params
            if isinstance(param, ir.Buffer) and not param.secret
        }
        args = (ir.Place(drafts.get(p, p)) if isinstance(p, ir.Buffer) else p for p in params)
        self.call(ir.Call(text, tuple(args)))
        for result, draft in drafts.items():
            out.label = next(self._privates)
            value = out.load(ir.Place(draft), draft.type)
            out.store(ir.Place(result), out.relabelled(value, Kind.PUBLIC))

    def statement(self, s: ir.Statement) -> None:
        self.out.at = replace(s.at, gadget=self._gadget.name)
        self.out.label = next(self._privates)
        super().statement(s)

    def compute(self, s: ir.Compute) -> None:
        out, args = self.out, [self.value(arg) for arg in s.args]
        out.pinned = s.op is Op.RANDOM or any(arg.secret for arg in args)
        self.values[s.result] = self.operation(s, args)
        out.pinned = False

    def load(self, s: ir.Load) -> None:
        self.values[s.result] = self.out.load(
            self.place(s.place), s.result.type, name=s.result.name
        )

    def store(self, s: ir.Store) -> None:
        place = self.place(s.place)
        self.out.store(place, self.value(s.value), foreign=place.buffer.secret)

    def call(self, s: ir.Call) -> None:
        body = s.function.body
        straight = replace(
            s.function, body=body[:-1] if body and isinstance(body[-1], ir.Jump) else body
        )
        if returns_early(straight):
            raise InputError(
                f"`{self._gadget.name}` returns early, so it cannot stay rolled at this order",
                s.function.at,
                "return only at the end of the gadget and of the functions that it calls",
            )
        self.inline(ir.Call(straight, s.args))
