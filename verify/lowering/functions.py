"""Checks each function of the machine IR against what it stands for, callers first."""

from collections.abc import Iterator
from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access, share_stride
from maskc.compiler.ir.circuit import trace
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import INDEX, Kind, Scalar, Share, Word, storage_bytes
from maskc.compiler.options import Options
from maskc.verify.lowering.calls import as_function
from maskc.verify.lowering.context import Context, Frame, Grouped, Mismatch, Programs
from maskc.verify.lowering.leaves import run_leaf
from maskc.verify.lowering.lockstep import Lockstep
from maskc.verify.lowering.machine import Machine
from maskc.verify.lowering.memory import Pointer, Scratch, unit_of
from maskc.verify.terms.term import Limbs, count


@dataclass(frozen=True)
class Verdict:
    mismatch: Mismatch | None = None
    tested: tuple[Location, ...] = ()
    """Where arithmetic on what one probe sees was compared on samples, and not proved equal."""


def check_lowering(
    graph: ir.Program, machine: ir.Program, options: Options, grouped: Grouped
) -> dict[ir.Function, Verdict]:
    programs, verdicts = Programs(graph, machine, options, grouped), {}
    pairs = zip(graph.exports, machine.exports, strict=True)
    exports = {theirs.function: ours for ours, theirs in pairs}
    for function in reversed(walk.functions(machine)):
        if function in exports or not programs.inlines(function):
            # Each attempt is sound alone. The second tries harder to find what is equal.
            verdict = _attempt(programs, function, exports.get(function), eager=False)
            if verdict.mismatch:
                verdict = _attempt(programs, function, exports.get(function), eager=True)
            verdicts[function] = verdict
    return verdicts


def _attempt(
    programs: Programs, function: ir.Function, export: ir.Export | None, eager: bool
) -> Verdict:
    try:
        contexts = list(_check(programs, function, export, eager))
    except Mismatch as mismatch:
        return Verdict(mismatch)
    except (LookupError, ValueError, StopIteration, RuntimeError):
        message = "its parameters, its names or its hints do not fit the graph"
        return Verdict(Mismatch(message, function.at))
    return Verdict(None, tuple(at for context in contexts for at in context.words.tested))


def _check(
    programs: Programs, function: ir.Function, export: ir.Export | None, eager: bool
) -> Iterator[Context]:
    source = export.function if export else programs.named(function.stands_for)
    if isinstance(source, ir.Gadget):
        for shares in programs.leaves[function]:
            yield _leaf(Context(programs, function, shares, eager), function, source)
    elif ours := as_function(source):
        # Its own frame outlives a layer of products, so it may hold no share.
        own = (value for s in walk.statements(function.body) for value in walk.defined(s))
        _require(not ours.uniform or not any(v.secret for v in own), "it must only call", function)
        lanes = 1 if function.sharewise else programs.options.shares
        context = Context(programs, function, lanes, eager)
        _Function(context, ours, function, export).check()
        yield context
    else:
        raise Mismatch("it stands for nothing in the graph", function.at)


def _require(holds: object, message: str, function: ir.Function) -> None:
    if not holds:
        raise Mismatch(message, function.at)


class _Parameters:
    """Gives the parameters of a function of the machine IR their values, in order."""

    def __init__(self, context: Context, function: ir.Function) -> None:
        self._c, self._function, self._left = context, function, iter(function.params)
        self.frame = Frame()

    def buffer(self, pointer: Pointer, secret: bool) -> ir.Buffer:
        param = next(self._left)
        if not isinstance(param, ir.Buffer) or param.secret != secret:
            raise Mismatch("a parameter is not the graph's", self._function.at)
        self.frame.pointers[param] = pointer
        return param

    def public(self, limbs: Limbs) -> None:
        while limbs:
            param = next(self._left)
            if not isinstance(param, ir.Value) or param.secret:
                raise Mismatch("a parameter is not the graph's", self._function.at)
            self.frame.values[param] = [self._c.words.window(limbs, 0, param.type.width)]
            limbs = limbs[count(param.type) :]

    def cell(
        self, scalar: Scalar, columns: list[list[Limbs]], stride: int, secret: bool
    ) -> Scratch:
        """With each share of each column, at that stride."""
        size, shares = storage_bytes(scalar), len(columns[0])
        self.require_apart(scalar, len(columns), stride if shares > 1 else None)
        cell = Scratch(size * ((shares - 1) * stride + len(columns)), unit_of(scalar))
        for lane, column in enumerate(columns):
            for index, share in enumerate(column):
                start = (index * stride + lane) * size
                cell.stored.update(zip(range(start, start + size, 4), share, strict=False))
        self.buffer(Pointer(cell), secret)
        return cell

    def require_apart(self, scalar: Scalar, length: int, stride: int | None) -> None:
        if stride is not None:
            _require(stride >= length, "two shares overlap", self._function)
            whole = share_stride(scalar, stride) == stride or not self._c.programs.options.hardened
            _require(whole, "two shares lie in one word", self._function)

    def finish(self) -> None:
        _require(not list(self._left), "it has a parameter that the graph lacks", self._function)


class _Function:
    def __init__(
        self, context: Context, ours: ir.Function, theirs: ir.Function, export: ir.Export | None
    ) -> None:
        self._c, self._ours, self._theirs, self._export = context, ours, theirs, export
        self._frame, self._params = Frame(verbatim=ours.sharewise), _Parameters(context, theirs)
        self._lockstep = Lockstep(context)

    def check(self) -> None:
        c, ours, theirs, lockstep = self._c, self._ours, self._theirs, self._lockstep
        sealed = all(callee.sealed for callee in walk.reachable([theirs]))
        _require(sealed or not ours.sealed, "it is not sealed", theirs)
        _require(not (theirs.sharewise and self._export), "an export handles all shares", theirs)
        if theirs.sharewise:
            c.indices = list(c.words.any(INDEX, public=True))
        self._bind()
        for s in walk.statements(theirs.body):
            if isinstance(s, ir.Declare) and (hint := s.buffer.stands_for) and hint.strides:
                local, stride = c.programs.named(hint), hint.strides[0] or 0
                if isinstance(local, ir.Buffer) and local.secret:
                    self._params.require_apart(local.type, local.length or 0, stride)
                    lockstep.reference.strides[local] = stride
        lockstep.results = list(c.storages.values())
        lockstep.function(
            lockstep.reference.run(ours.body, self._frame),
            lockstep.machine.run(theirs.body, self._params.frame),
        )

    def _bind(self) -> None:
        c, words, hint = self._c, self._c.words, self._theirs.stands_for
        params, last = self._ours.params, list(c.indices if self._theirs.sharewise else ())
        strides = hint.strides if hint and not self._theirs.sharewise else (1,) * len(params)
        rows = {
            own[-1]: argument.fields[0].elements()
            for argument, own in (self._export.parameters() if self._export else ())
            if argument.unsized
        }
        for param, stride in zip(params, strides, strict=True):
            if isinstance(param, ir.Buffer):
                self._buffer(param, stride)
            elif param.secret:
                shares = [words.any(param.type) for _ in range(c.lanes)]
                self._lockstep.reference.define(self._frame, param, shares, c.bit(param))
                self._params.cell(param.type, [shares], stride or 0, secret=True)
            elif param in c.programs.untrusted:
                self._params.public(bits := words.any(Word(8 * storage_bytes(param.type)), True))
                self._frame.values[param] = [self._lockstep.reference.reduced(bits, param.type)]
            else:
                self._params.public(bits := words.any(param.type, public=True))
                scalars = (words.limb(Op.MUL, bits[0], rows[param]),) if param in rows else bits
                self._frame.values[param] = [scalars]
        for position, (param, stride) in enumerate(zip(params, strides, strict=True)):
            if isinstance(param, ir.Buffer) and param.secret and stride is None:
                storage, length = c.storages[param], params[position + 1 :][:1]
                if self._export and param not in self._export.strided():
                    assert isinstance(length[0], ir.Value)
                    storage.stride = self._frame.values[length[0]][0][0]
                else:
                    last.append(storage.stride)
        for term in last:
            self._params.public((term,))
        self._params.finish()
        for results, others in self._export.overlaps() if self._export else ():
            for result, other in zip(results, others, strict=False):
                if isinstance(other, ir.Buffer) and other.access is Access.IN:
                    c.storages[result].covered.append(c.storages[other])

    def _buffer(self, param: ir.Buffer, stride: int | None) -> None:
        c, words = self._c, self._c.words
        if self._export and param.secret:
            wanted = None if param.length is None else share_stride(param.type, param.length)
            _require(stride == wanted, "its shares are not where C has them", self._theirs)
        unknown = words.any(INDEX, public=True)[0]
        storage = c.storage(param, unknown if stride is None else words.constant(stride))
        c.forget(storage)
        self._frame.pointers[param] = Pointer(storage)
        storage.holder = self._params.buffer(Pointer(storage), param.secret)
        if self._export and param.secret and param.access is Access.OUT:
            storage.dirty = set(range(storage.shares)) if param.length else set()
            if id(param) in c.looped:
                self._lockstep.reference.uncleared.add(param)


def _leaf(context: Context, function: ir.Function, gadget: ir.Gadget) -> Context:
    """Runs its loops, and compares the outcome with the circuit that is proved."""
    words, hint, params = context.words, function.stands_for, _Parameters(context, function)
    _require(not function.sharewise, "a leaf handles several shares", function)
    assert hint
    inputs = [
        [words.any(port.type, public=True)]
        if port.kind is Kind.PUBLIC
        else [words.any(port.type) for _ in range(context.lanes)]
        for _ in range(hint.copies)
        for port in gadget.inputs
    ]
    width = len(gadget.inputs)
    copies = [inputs[i * width : (i + 1) * width] for i in range(hint.copies)]
    for shares in inputs:
        for index, share in enumerate(shares):
            words.show(share, Share(index))
    circuit = trace(gadget, context.lanes, grouped=False)
    outputs = run_leaf(
        context, circuit, copies, lambda _, s: (s.at.path, s.at.line, s.at.column), 0, False
    )
    strides, expected = iter(hint.strides), []
    for number, port in enumerate(gadget.outputs):
        columns, secret = [run[number] for run in outputs], port.kind is not Kind.PUBLIC
        cell = params.cell(port.type, columns, next(strides) or 0, secret)
        expected.append((cell, cell.stored))
        cell.stored = {}
    for number, (port, stride) in enumerate(zip(gadget.inputs, strides, strict=True)):
        columns = [copy[number] for copy in copies]
        if port.kind is Kind.PUBLIC:
            params.public(columns[0][0])
        else:
            cell = params.cell(port.type, columns, stride or 0, secret=True)
            expected.append((cell, dict(cell.stored)))
    params.finish()
    words.assuming = True
    for s, _ in Machine(context, leaf=True).run(function.body, params.frame):
        raise Mismatch("a leaf takes a path that depends on its operands", s.at)
    for cell, stored in expected:
        equal = all(
            at in cell.stored and words.same((cell.stored[at],), (x,)) for at, x in stored.items()
        )
        _require(equal, "it does not compute the leaf that is proved", function)
    return context
