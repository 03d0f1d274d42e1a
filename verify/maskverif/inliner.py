"""A procedure as a Circuit: calls inlined, vectors spelt out, and each subterm a value."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.circuit import Circuit, Sharing
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.source import InputError, Location
from maskc.compiler.ir.types import BIT, Kind, Private, Scalar
from maskc.verify.maskverif.reader import File, Node, Operator, Procedure, locate, word

MAX_STEPS = 400_000
"""Names and operations of one procedure, with its calls inlined."""
MAX_CALL_DEPTH = 64
MAX_SHARES = 64

_BINARY = {"+": Op.XOR, "^": Op.XOR, "*": Op.AND, "&": Op.AND}
_BASES = {"b": 2, "d": 10, "x": 16}
_EXPRESSIONS = ("vector", "constant", "unary", "binary", "application")


@dataclass(frozen=True)
class Inlined:
    """Values with one label are a joint probe. Each other value that is not hidden is a probe."""

    circuit: Circuit
    hidden: frozenset[ir.Value]
    opaque: dict[ir.Value, Operator]
    """The results of declared operators. In the circuit, COPY stands in for them."""


@dataclass(eq=False)
class _Cell:
    name: str
    type: Scalar
    value: ir.Value | None = None


_Cells = list[_Cell]


def inline(file: File, procedure: Procedure, transitions: bool) -> Inlined:
    run = _Run(file, transitions)
    frame = _Frame(run, procedure, 0)
    publics, inputs, outputs = frame.ports()
    shares = next((len(cells) for _, cells in inputs + outputs), 1)
    if any(len(cells) != shares for _, cells in inputs) or shares > MAX_SHARES:
        message = f"the inputs must have the same number of shares, and at most {MAX_SHARES}"
        raise InputError(message, procedure.at)
    for ports, kind in ((publics, Kind.PUBLIC), (inputs, Kind.SECRET)):
        for cell in (cell for _, cells in ports for cell in cells):
            cell.value = ir.Value(cell.type, kind, cell.name)
    operands = [frame.sharing(*port, Kind.PUBLIC) for port in publics]
    operands += [frame.sharing(*port, Kind.BOOLEAN) for port in inputs]
    frame.run_body()
    results = tuple(frame.sharing(*port, Kind.BOOLEAN) for port in outputs)
    circuit = Circuit(procedure.name, shares, tuple(operands), results, tuple(run.body))
    return Inlined(circuit, frozenset(run.hidden | run.silent.keys()), run.opaque)


class _Run:
    def __init__(self, file: File, transitions: bool) -> None:
        self.operators, self.transitions = file.operators, transitions
        self.body: list[ir.Compute] = []
        self.opaque: dict[ir.Value, Operator] = {}
        self.hidden: set[ir.Value] = set()
        self.silent: dict[ir.Value, tuple[ir.Value, ...]] = {}
        """`<-` only names an expression: a statement that leaks it later leaks its subterms."""
        self._labels = count()
        self._steps = 0

    def spend(self, steps: int, at: Location) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            message = f"this proc has more than {MAX_STEPS:,} names and operations, with its calls"
            raise InputError(message, at, "verify its parts one by one")

    def emit(self, op: Op, scalar: Scalar, args: Sequence[ir.Value], at: Location) -> ir.Value:
        self.spend(1 + len(args), at)
        self.body.append(ir.Compute(op, (ir.Value(scalar, Kind.SECRET),), tuple(args), at=at))
        return self.body[-1].result

    def joint(self, values: Iterable[ir.Value], name: str, at: Location) -> None:
        label = Private(next(self._labels))
        for value in values:
            copy = self.emit(Op.COPY, value.type, [value], at)
            copy.label, copy.name = label, name

    def expose(self, values: Iterable[ir.Value]) -> None:
        pending = list(values)
        while pending:
            pending += self.silent.pop(pending.pop(), ())


class _Frame:
    def __init__(self, run: _Run, procedure: Procedure, depth: int) -> None:
        self._run, self._procedure, self._depth = run, procedure, depth
        self._names: dict[str, _Cells] = {}
        self._parts = {part.data: part.children for part in procedure.tree.children[2:-1]}

    def ports(self, given: Iterable[_Cells] = ()) -> list[list[tuple[str, _Cells]]]:
        """Declares the public inputs, inputs and outputs: new cells, or a caller's."""
        actual, sections = iter(given), []
        for section in ("publics", "inputs", "outputs"):
            ports = []
            for node in self._parts[section]:
                cells = self._declare(node)
                name = str(node.children[1])
                ports += [(c.name, [c]) for c in cells] if section == "publics" else [(name, cells)]
            sections.append(ports)
        formal = [cells for ports in sections for _, cells in ports]
        bound = {
            a: b
            for own, other in zip(formal, actual, strict=False)
            for a, b in zip(own, other, strict=False)
        }
        self._names = {
            name: [bound.get(c, c) for c in cells] for name, cells in self._names.items()
        }
        return sections

    def sharing(self, name: str, cells: _Cells, kind: Kind) -> Sharing:
        values = tuple(self._value(cell, self._procedure.at) for cell in cells)
        return Sharing(ir.Port(name, cells[0].type, kind), values)

    def run_body(self) -> None:
        for node in self._parts["locals"]:
            self._declare(node)
        for node in self._parts["randoms"]:
            for cell in self._declare(node):
                cell.value = self._run.emit(Op.RANDOM, cell.type, [], self._at(node))
                cell.value.name = cell.name
        for s in self._parts["body"]:
            if s.data == "call":
                self._call(*s.children)
            elif s.data == "leak":
                self._leak(*s.children)
            else:
                self._assign(s.data, *s.children)

    def _at(self, node: Node) -> Location:
        return locate(self._procedure.at.path, node)

    def _declare(self, node: Node) -> _Cells:
        scalar, name, *rest = node.children
        members = list(map(str, rest)) if node.data == "named" else self._spelt(name, rest)
        cells = [_Cell(member, word(scalar)) for member in members or [str(name)]]
        self._run.spend(len(cells), self._at(name))
        for key, value in [(str(name), cells), *((c.name, [c]) for c in cells if members)]:
            if self._names.setdefault(key, value) is not value:
                hint = "rename one; `a[0]` is the name `a0`"
                raise InputError(f"`{key}` is declared twice", self._at(name), hint)
        return cells

    def _spelt(self, name: Node, spans: Iterable[Node]) -> list[str]:
        names = []
        for low, high in (span.children for span in spans if span is not None):
            first, last = int(low), int(low if high is None else high)
            step = 1 if first <= last else -1
            self._run.spend(abs(last - first), self._at(low))
            names += [f"{name}{i}" for i in range(first, last + step, step)]
        return names

    def _cells(self, vector: Node) -> _Cells:
        """A name that is not declared is a bit."""
        base, direction, amount = vector.children
        names = [base]
        if not isinstance(base, str):
            head, *rest = base.children
            names = self._spelt(head, rest) if base.data == "indexed" else base.children
        groups = [self._names.setdefault(str(n), [_Cell(str(n), BIT)]) for n in names]
        if not isinstance(base, str) and any(len(group) > 1 for group in groups):
            raise InputError("a whole sharing cannot be an element of a vector", self._at(vector))
        cells = [cell for group in groups for cell in group]
        self._run.spend(len(cells), self._at(vector))
        turn = 0 if direction is None else int(amount) * (1 if direction == "<<" else -1)
        return cells[turn % len(cells) :] + cells[: turn % len(cells)]

    def _value(self, cell: _Cell, at: Location) -> ir.Value:
        if cell.value is None:
            raise InputError(f"`{cell.name}` has no value here", at, "assign it first")
        return cell.value

    def _assign(self, kind: str, target: Node, expression: Node) -> None:
        run, cells, at = self._run, self._cells(target), self._at(target)
        start = len(run.body)
        values = self._evaluate(expression, len(cells))
        if expression.data in ("vector", "constant"):
            values = [run.emit(Op.COPY, value.type, [value], at) for value in values]
        steps = run.body[start:]
        if kind == "silent":
            run.silent |= {s.result: s.args for s in steps}
        elif kind == "boxed":
            run.hidden |= {s.result for s in steps} - set(values)
        else:
            run.expose(arg for s in steps for arg in s.args)
        for cell, value in zip(cells, values, strict=True):
            self._require_type([value], cell.type, at)
            if run.transitions and cell.value is not None and kind != "silent":
                run.joint([cell.value, value], f"the overwriting of {cell.name}", at)
            cell.value, value.name = value, cell.name

    def _leak(self, name: Node, *expressions: Node) -> None:
        values = [value for expression in expressions for value in self._hidden(expression)]
        self._run.joint(values, str(name), self._at(name))

    def _hidden(self, expression: Node) -> list[ir.Value]:
        start = len(self._run.body)
        values = self._evaluate(expression, 1)
        self._run.hidden.update(s.result for s in self._run.body[start:])
        return values

    def _call(self, results: Node, name: Node, operands: Node) -> None:
        at = self._at(name)
        self._run.spend(1, at)
        if self._depth >= MAX_CALL_DEPTH:
            raise InputError(f"calls are nested more than {MAX_CALL_DEPTH} deep", at)
        targets = results.children if results.data == "vectors" else [results]
        given = [self._cells(vector) for vector in (*operands.children, *targets)]
        callee = _Frame(self._run, self._procedure.callable[name], self._depth + 1)
        sections = callee.ports(given)
        wanted = [[cell.type for cell in cells] for ports in sections for _, cells in ports]
        if len(targets) != len(sections[-1]) or wanted != [[c.type for c in g] for g in given]:
            hint = "give a vector of the declared length and type for each input and output"
            raise InputError(f"this call does not fit the header of `{name}`", at, hint)
        callee.run_body()

    def _evaluate(self, expression: Node, size: int) -> list[ir.Value]:
        """Operands come before their operation, without recursion: chains may be very long."""
        values: dict[int, list[ir.Value]] = {}
        for node in expression.iter_subtrees():
            if node.data in _EXPRESSIONS:
                operands = [values[id(child)] for child in node.children if id(child) in values]
                values[id(node)] = self._node(node, operands, size)
        return values[id(expression)]

    def _node(self, node: Node, operands: list[list[ir.Value]], size: int) -> list[ir.Value]:
        token = node.children[1 if node.data == "binary" else 0]
        at = self._at(token)
        if node.data == "vector":
            cells = self._cells(node)
            if len(cells) != size:
                raise InputError(f"this has {len(cells)} elements, where {size} are needed", at)
            return [self._value(cell, at) for cell in cells]
        if node.data == "constant":
            return [ir.const(word(node.children[1]), int(token[2:], _BASES[token[1]]))] * size
        operator = self._operator(token, len(operands), at)
        for values, scalar in zip(operands, operator.operands, strict=True):
            self._require_type(values, scalar, at)
        op = Op.COPY if token[0] == "#" else _BINARY.get(token[0], Op.NOT)
        rows = ([values[i] for values in operands] for i in range(size))
        results = [self._run.emit(op, operator.result, args, at) for args in rows]
        self._run.opaque |= dict.fromkeys(results if token[0] == "#" else (), operator)
        return results

    def _operator(self, token: str, arity: int, at: Location) -> Operator:
        if token[0] != "#":
            scalar = word(token[1:] or None)
            return Operator(token, (scalar,) * arity, scalar, False)
        operator = self._run.operators.get(token)
        if operator is None or len(operator.operands) != arity:
            hint = f"declare it, such as `op {token} : w32 -> w32 -> w32 end`"
            raise InputError(f"there is no operator `{token}` of {arity} operands", at, hint)
        return operator

    def _require_type(self, values: list[ir.Value], scalar: Scalar, at: Location) -> None:
        if wrong := next((value for value in values if value.type != scalar), None):
            hint = "declare word variables under `shares:`, and use such as `^w32` on them"
            raise InputError(f"expected w{scalar.width}, found w{wrong.type.width}", at, hint)
