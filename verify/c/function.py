"""Walks one C function beside its machine IR.

A name is declared once in a function, and a scalar is never assigned again, so a name is a value.
Vectors share variables: for each variable the walk knows which value it holds.

A routine for one share needs no barriers. In any other function each secret result is pinned, each
secret access is volatile, and an operation that mixes labels has operands that were pinned or
loaded since the last branch: nothing else would keep it behind that branch.
"""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import BITWISE, Op, signed
from maskc.compiler.ir.types import storage_bytes
from maskc.verify.c import operations
from maskc.verify.c.operations import element_type, integer, is_vector, joined, value_type
from maskc.verify.c.syntax import Cursor, Statement

_LOCAL = re.compile(r"\w+_(at)?\d+")
"""No global or macro has such a name, so a local hides none."""
_VECTOR = re.compile(r"maskc_v\d+ \w+")
_VECTOR_TARGET = re.compile(r"(?:MASKC_(?:LOAD_)?LANES\(\d+, |\()(\w+)")


@dataclass(frozen=True)
class Globals:
    names: Mapping[ir.Function | ir.Buffer, str]
    fallible: Set[ir.Function]
    """Those that return a status."""
    pools: Sequence[int]
    """In the order of each wrapper's table."""
    statuses: Mapping[int, str]
    """The macro for each."""


def refill(pool: int) -> str:
    return f"maskc_refill_mod{pool}" if pool else "maskc_refill"


def _is_narrow(buffer: ir.Buffer) -> bool:
    return buffer.secret and buffer.type.width < 32


class FunctionCheck:
    def __init__(self, function: ir.Function, unit: Globals) -> None:
        self._function, self._unit, self._pinned = function, unit, not function.sharewise
        self._c = Cursor(())
        self._declared: set[str] = set()
        self._names: dict[object, str] = {}
        self._counters: dict[ir.Value, str] = {}
        self._cells: dict[ir.Buffer, list[str]] = {}
        """Arrays whose elements are variables."""
        self._vectors: dict[str, str] = {}
        """The type of each vector variable."""
        self._holds: dict[str, ir.Value] = {}
        self._anchored: set[ir.Value] = set()
        """The secrets that were pinned or loaded since the last branch."""

    def run(self, definition: Statement, exported: bool) -> None:
        function = self._function
        self._c = Cursor(definition.blocks[0], definition.line)
        self._c.expect("maskc_state *state")
        for param in function.params:
            if isinstance(param, ir.Buffer):  # An export's result may be one of its parameters.
                pointee = "const " * (param.access is Access.IN) + element_type(param.type)
                self._names[param] = self._declare(f"{pointee} *{'restrict ' * (not exported)}")
            else:
                self._names[param] = self._declare(f"{value_type(param.type)} ")
        self._c.expect_only()
        self._c = c = Cursor(definition.blocks[1], definition.line)
        c.accept("const uint32_t hidden_zero = maskc_hidden_zero()")
        c.expect("maskc_mark(state)")
        if not self._pinned and any(
            any(_is_narrow(buffer) for buffer, _ in walk.accesses(s))
            or (isinstance(s, ir.Draw) and s.size < 4)
            for s in walk.statements(function.body)
        ):
            c.expect("maskc_clear_registers()")
        while _VECTOR.fullmatch(c.next.text):
            c_type, _name = c.next.text.split()
            self._vectors[self._declare(f"{c_type} ")] = c_type
        self._statements(function.body)
        c.expect_only(*["return MASKC_OK"] * (function in self._unit.fallible))

    def _new(self, name: str) -> str:
        if name in self._declared or not _LOCAL.fullmatch(name):
            raise self._c.error(f"expected a new local, found `{self._c.next.text}`")
        self._declared.add(name)
        return name

    def _declare(self, before: str, after: str = "") -> str:
        name = self._new(self._c.next.name)
        self._c.expect(before + name + after)
        return name

    def _name(self, value: ir.Value) -> str:
        if isinstance(value, ir.Const):
            return operations.constant(value)
        name = self._names[value]
        if is_vector(value.type) and self._holds[name] is not value:
            raise self._c.error(f"`{name}` is overwritten while its value is needed")
        return name

    def _statements(self, block: ir.Block) -> None:
        self._anchored.clear()
        for s in block:
            match s:
                case ir.Compute():
                    self._compute(s)
                case ir.Load():
                    self._load(s)
                case ir.Draw():
                    self._read(s.result, f"({self._names[s.reserve]} + {s.offset})", s.size, True)
                case ir.Store():
                    self._store(s)
                case ir.Declare():
                    self._buffer(s.buffer)
                case _:
                    self._control(s)
                    self._anchored.clear()
                    continue
            self._anchored.update(walk.defined(s))

    def _nested(self, block: ir.Block, statements: Sequence[Statement]) -> None:
        outer, self._c = self._c, Cursor(statements, self._c.next.line)
        self._statements(block)
        self._c.expect_only()
        self._c = outer

    def _control(self, s: ir.Statement) -> None:
        c, unit = self._c, self._unit
        match s:
            case ir.If():
                then, otherwise = c.expect(f"if {self._name(s.condition)}").blocks
                self._nested(s.then, then)
                self._nested(s.otherwise, otherwise)
            case ir.For():
                start, stop = (
                    integer(signed(v.bits, 32))
                    if isinstance(v, ir.Const)
                    else f"((int32_t){self._name(v)})"
                    for v in (s.start, s.stop)
                )
                self._counters[s.counter] = i = self._new(c.next.name)
                self._names[s.counter] = f"((uint32_t){i})"
                self._loop(s, f"for (int32_t {i} = {start}; ({i} < {stop}); ({i}++))")
            case ir.Loop():
                self._loop(s, "for (; ; )")
            case ir.Jump():
                status = s.exit is ir.Exit.RETURN and self._function in unit.fallible
                c.expect("return MASKC_OK" if status else s.exit.value)
            case ir.Check():
                then, otherwise = c.expect(f"if (!{self._name(s.condition)})").blocks
                Cursor(then).expect_only(f"return {unit.statuses[s.status]}")
                Cursor(otherwise).expect_only()
            case ir.Call():
                args = (
                    self._address(a) if isinstance(a, ir.Place) else self._name(a) for a in s.args
                )
                call = f"{unit.names[s.function]}({', '.join(['state', *args])})"
                c.expect(f"MASKC_TRY({call})" if s.function in unit.fallible else call)
            case ir.Reserve():
                name = c.next.text.removeprefix("MASKC_RESERVE(").partition(",")[0]
                self._names[s], number = self._new(name), unit.pools.index(s.pool)
                c.expect(f"MASKC_RESERVE({name}, {number}, {s.size}, {refill(s.pool)})")
            case _:
                raise c.error(f"{type(s).__name__} is not machine IR")

    def _loop(self, s: ir.For | ir.Loop, head: str) -> None:
        """The next iteration needs the vectors from before the loop again."""
        before = set(self._holds.values())
        self._nested(s.body, self._c.expect(head).blocks[0])
        for inner in walk.statements(s.body) if before else ():
            for value in before.intersection(walk.used(inner)):
                self._name(value)

    def _define(self, value: ir.Value, expression: str, barrier: str | None = None) -> str:
        self._names[value] = name = self._declare(f"{value_type(value.type)} ", f" = {expression}")
        if barrier:
            self._c.expect(f"{barrier}({name})")
        return name

    def _barrier(self, value: ir.Value) -> str | None:
        return "MASKC_PIN" if self._pinned and value.secret else None

    def _define_vector(self, value: ir.Value, assignment: Sequence[Statement]) -> str:
        """Call it once the operands are read: it may overwrite one."""
        found = _VECTOR_TARGET.match(assignment[0].text) if assignment else None
        if not found or self._vectors.get(found[1]) != value_type(value.type):
            raise self._c.error(f"expected an assignment to a {value_type(value.type)}")
        self._names[value], self._holds[found[1]] = found[1], value
        return found[1]

    def _compute(self, s: ir.Compute) -> None:
        c, operands = self._c, [self._name(arg) for arg in s.args]
        secrets = [arg for arg in s.args if arg.secret]
        if self._pinned and len({arg.label or arg for arg in secrets}) > 1:
            for arg in (arg for arg in secrets if arg not in self._anchored):
                x, width = self._name(arg), arg.type.width
                lanes = f"MASKC_LANES({width}, {x}, copy, {x}, {x})"
                c.expect(lanes if is_vector(arg.type) else f"MASKC_PIN({x})")
                self._anchored.add(arg)
        if is_vector(s.result.type):
            self._compute_vector(s, operands)
            return
        results: list[str] = []
        for result in s.results:
            barrier = "MASKC_PIN" if s.op is Op.OPAQUE else self._barrier(result)
            if secrets and not result.secret:
                barrier = f"MASKC_REVEAL{result.type.width}"
            expression = operations.expression(s, operands, results, self._pinned)
            results.append(self._define(result, expression, barrier))

    def _compute_vector(self, s: ir.Compute, operands: Sequence[str]) -> None:
        c, head = self._c, f"MASKC_LANES({s.result.type.width}"
        if s.op is Op.SELECT and not s.args[0].secret:
            arms = c.expect(f"if {operands[0]}").blocks
            name = self._define_vector(s.result, arms[0])
            for arm, x in zip(arms, operands[1:], strict=True):
                Cursor(arm).expect_only(f"{head}, {name}, copy, {x}, {x})")
        elif s.op in BITWISE or s.op is Op.COPY:
            name = self._define_vector(s.result, [c.next])
            c.expect(f"{head}, {name}, {s.op.value}, {operands[0]}, {operands[-1]})")
        else:
            raise c.error(f"vectors have no such `{s.op.value}`")

    def _buffer(self, buffer: ir.Buffer) -> None:
        c_type, length = f"{element_type(buffer.type)} ", buffer.length or 1
        if self._c.next.text.endswith(" = 0") and not _is_narrow(buffer):
            self._cells[buffer] = [self._declare(c_type, " = 0") for _ in range(length)]
        else:
            self._names[buffer] = self._declare(c_type, f"[{length}]")

    def _position(self, place: ir.Place) -> str:
        """The sum is in range mod 2^32. With a small offset, a signed sum is then the same."""
        index, offset = place.index, signed(place.offset % (1 << 32), 32)
        if index is None or isinstance(index, ir.Const):
            return integer(offset if index is None else (index.bits + offset) % (1 << 32))
        small = index in self._counters and abs(offset) < 1 << 24
        name, suffix = (self._counters[index], "") if small else (self._name(index), "u")
        return f"({name} {'+' if offset > 0 else '-'} {abs(offset)}{suffix})" if offset else name

    def _array(self, buffer: ir.Buffer) -> str:
        if buffer in self._cells:
            raise self._c.error(f"`{buffer.name}` must be an array")
        return self._names[buffer] if buffer.table is None else self._unit.names[buffer]

    def _address(self, place: ir.Place) -> str:
        name, position = self._array(place.buffer), self._position(place)
        return name if position == "0" else f"(&{name}[{position}])"

    def _plain_element(self, s: ir.Load | ir.Store, value: ir.Value) -> str | None:
        """None unless the access is an ordinary one, of one element."""
        place, cells = s.place, self._cells.get(s.place.buffer, ())
        if s.span > 1 or is_vector(value.type):
            return None
        if place.index is None and 0 <= place.offset < len(cells):
            return cells[place.offset]
        if self._pinned and place.buffer.secret:
            return None
        return f"{self._array(place.buffer)}[{self._position(place)}]"

    def _load(self, s: ir.Load) -> None:
        buffer = s.place.buffer
        if element := self._plain_element(s, s.result):
            self._define(s.result, element, self._barrier(s.result))
        else:
            size = s.span * storage_bytes(buffer.type)
            self._read(s.result, self._address(s.place), size, buffer.secret)

    def _read(self, result: ir.Value, address: str, size: int, secret: bool) -> None:
        c = self._c
        if not is_vector(result.type):
            terms = []
            for bits, at, shift in _pieces(address, size):
                guarded = secret and self._pinned
                term = f"maskc_load_u{bits}({at})" if guarded else f"MASKC_AT(u{bits}, {at})"
                terms.append(f"((({value_type(result.type)}){term}) << {shift})" if shift else term)
            self._define(result, joined("|", terms))
            return
        name = self._define_vector(result, [c.next])
        if 8 * size == result.type.width:
            c.expect(f"MASKC_LOAD_LANES({8 * size}, {name}, {address})")
        else:
            c.expect(f"({name} = {self._name(ir.const(result.type, 0))})")
            c.expect(f"maskc_copy_bytes((&{name}), {address}, {size})")

    def _store(self, s: ir.Store) -> None:
        c, buffer, value, width = self._c, s.place.buffer, self._name(s.value), s.value.type.width
        size = s.span * storage_bytes(buffer.type)

        def cut(text: str, bits: int) -> str:
            return f"((uint{bits}_t){text})" if bits < width else text

        if element := self._plain_element(s, s.value):
            c.expect(f"({element} = {cut(value, 8 * size)})")
        elif not is_vector(s.value.type):
            for bits, at, shift in _pieces(self._address(s.place), size):
                part = f"({value} >> {shift})" if shift else value
                if buffer.secret and self._pinned:
                    c.expect(f"maskc_store_u{bits}({at}, {cut(part, max(bits, 32))})")
                else:
                    c.expect(f"(MASKC_SET(u{bits}, {at}) = {cut(part, bits)})")
        elif 8 * size == width:
            c.expect(f"MASKC_STORE_LANES({width}, {self._address(s.place)}, {value})")
        else:
            c.expect(f"maskc_copy_bytes({self._address(s.place)}, (&{value}), {size})")


def _pieces(address: str, size: int) -> Iterator[tuple[int, str, int]]:
    """The width, address and bit position of each access, widest first, for up to eight bytes."""
    for piece in (8, 4, 2, 1):
        if size & piece:
            start = size - size % (2 * piece)
            yield 8 * piece, f"(((uint8_t *){address}) + {start})" if start else address, 8 * start
