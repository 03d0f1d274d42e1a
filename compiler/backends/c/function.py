"""One function of the machine IR as C.

A share-wise function sees one share only, so the compiler may do with it what it likes. In any
other, each secret result is pinned and each secret access is volatile. An operation that mixes
labels has its operands pinned since the last branch too, or the compiler could hoist it.
"""

from collections.abc import Iterator
from pathlib import PurePath

from maskc.compiler.backends.c import lifetimes, operations
from maskc.compiler.backends.c.operations import ZERO, is_vector, value_type
from maskc.compiler.backends.c.unit import Unit
from maskc.compiler.backends.interface import call_syntax, storage_type
from maskc.compiler.backends.names import Scope, comment
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.types import Scalar, Word, storage_bytes

_MAX_CELLS = 16
"""A longer array stays in memory."""
_STRAIGHT = (ir.Compute, ir.Load, ir.Store, ir.Draw, ir.Declare)
"""Any other statement may branch."""


class FunctionWriter:
    def __init__(self, function: ir.Function, unit: Unit) -> None:
        self._function, self._unit = function, unit
        self._pinning = unit.masked and not function.sharewise
        self._scope = Scope()
        self._names: dict[ir.Value | ir.Buffer | ir.Reserve, str] = {}
        self._counters: dict[ir.Value, str] = {}
        statements = list(walk.statements(function.body))
        self._used: set[ir.Value | ir.Buffer | ir.Reserve] = {
            *(value for s in statements for value in walk.used(s)),
            *(s.reserve for s in statements if isinstance(s, ir.Draw)),
            *walk.read(function.body),
            *walk.written(function.body).intersection(function.params),
        }
        self._cells = _promotable(statements)
        self._narrow = any(_is_narrow(b) for s in statements for b, _ in walk.accesses(s)) or any(
            isinstance(s, ir.Draw) and s.size < 4 for s in statements
        )
        self._anchored: set[ir.Value] = set()
        """The secrets that were pinned or loaded since the last branch."""
        self._lines: list[tuple[str, Location]] = []
        self._at, self._depth = NOWHERE, 1
        self._commented: tuple[str, int, str] | None = None

    def lines(self) -> list[tuple[str, Location]]:
        """Each with the place in the spec that it stands for."""
        function, unit = self._function, self._unit
        params = ["maskc_state *state", *map(self._parameter, function.params)]
        self._emit("maskc_mark(state);" if unit.masked else "(void)state;")
        if unit.masked and function.sharewise and self._narrow:
            self._emit("maskc_clear_registers();")
        for param in function.params:
            self._silence(param)
        self._declare_vectors()
        self._block(function.body)
        self._at = NOWHERE
        if function in unit.fallible:
            self._emit("return MASKC_OK;")
        returns = "int" if function in unit.fallible else "void"
        head = f"static {'MASKC_NOINLINE ' if unit.masked else ''}{returns} {unit.names[function]}"
        opening = [*call_syntax(head, params).split("\n"), "{"]
        if function.sharewise and unit.masked:
            opening.append("    /* Runs once for each share, and sees no other. */")
        if any(ZERO in line for line, _ in self._lines):
            opening.append(f"    const uint32_t {ZERO} = maskc_hidden_zero();")
            opening.append(f"    (void){ZERO};")
        return [*((line, NOWHERE) for line in opening), *self._lines, ("}", NOWHERE)]

    def _parameter(self, param: ir.Value | ir.Buffer) -> str:
        if isinstance(param, ir.Value):
            return f"{value_type(param.type)} {self._name(param)}"
        const = "const " if param.access is Access.IN else ""
        restrict = "" if self._function in self._unit.exported else "restrict "
        return f"{const}{storage_type(param.type)} *{restrict}{self._name(param)}"

    def _declare_vectors(self) -> None:
        """Without a vector unit they live in memory, where a compiler gives each variable a place
        of its own. So variables are reused."""
        variables: dict[tuple[Scalar, int], str] = {}
        for value, slot in lifetimes.slots(self._function.body, is_vector).items():
            if (value.type, slot) not in variables:
                variables[value.type, slot] = name = self._scope.numbered("lanes")
                self._emit(f"{value_type(value.type)} __attribute__((unused)) {name};")
            self._names[value] = variables[value.type, slot]

    def _name(self, item: ir.Value | ir.Buffer) -> str:
        if isinstance(item, ir.Const):
            return operations.literal(item)
        if isinstance(item, ir.Buffer) and item.table is not None:
            return self._unit.names[item]
        if item not in self._names:
            self._names[item] = self._scope.numbered(item.name[:32])
        return self._names[item]

    def _emit(self, text: str) -> None:
        self._lines.append(("    " * self._depth + text, self._at))

    def _silence(self, item: ir.Value | ir.Buffer) -> None:
        if item not in self._used:
            self._emit(f"(void){self._name(item)};")

    def _block(self, block: ir.Block) -> None:
        self._anchored.clear()
        for statement in block:
            self._at = at = statement.at
            if at.line and (at.path, at.line, at.gadget) != self._commented:
                self._commented = (at.path, at.line, at.gadget)
                origin = comment(f"{PurePath(at.path).name}:{at.line} {at.gadget}")
                self._emit(f"/* {origin} */")
            self._statement(statement)
            if isinstance(statement, _STRAIGHT):
                self._anchored.update(walk.defined(statement))
            else:
                self._anchored.clear()

    def _nested(self, head: str, block: ir.Block) -> None:
        self._emit(f"{head} {{")
        self._depth += 1
        self._block(block)
        self._depth -= 1
        self._emit("}")

    def _statement(self, s: ir.Statement) -> None:
        match s:
            case ir.Compute():
                self._compute(s)
            case ir.Load():
                self._load(s)
            case ir.Store():
                self._store(s)
            case ir.Declare():
                self._declare(s.buffer)
            case ir.Call():
                self._call(s)
            case ir.For():
                self._for(s)
            case ir.Loop():
                self._nested("for (;;)", s.body)
            case ir.If():
                self._nested(f"if ({self._name(s.condition)})", s.then)
                if s.otherwise:
                    self._lines.pop()
                    self._nested("} else", s.otherwise)
            case ir.Jump():
                succeeds = s.exit is ir.Exit.RETURN and self._function in self._unit.fallible
                self._emit("return MASKC_OK;" if succeeds else f"{s.exit.value};")
            case ir.Check():
                status = self._unit.status_macro(s.status)
                self._emit(f"if (!{self._name(s.condition)}) return {status};")
            case ir.Reserve():
                self._reserve(s)
            case ir.Draw():
                self._read(s.result, f"{self._names[s.reserve]} + {s.offset}", s.size, True)
            case _:
                raise TypeError(f"{type(s).__name__} is not machine IR")

    def _define(self, value: ir.Value, expression: str, barrier: str | None = None) -> None:
        name = self._name(value)
        text = f"{value_type(value.type)} {name} = {expression};"
        self._emit(f"{text} {barrier}({name});" if barrier else text)
        if not barrier:
            self._silence(value)

    def _pin(self, value: ir.Value) -> str | None:
        return "MASKC_PIN" if self._pinning and value.secret else None

    def _anchor(self, value: ir.Value) -> None:
        if value.secret and value not in self._anchored:
            self._anchored.add(value)
            name = self._name(value)
            self._emit(
                f"MASKC_LANES({value.type.width}, {name}, copy, {name}, {name});"
                if is_vector(value.type)
                else f"MASKC_PIN({name});"
            )

    def _compute(self, s: ir.Compute) -> None:
        operands = [self._name(arg) for arg in s.args]
        if self._pinning and len({arg.label or arg for arg in s.args if arg.secret}) > 1:
            for arg in s.args:
                self._anchor(arg)
        if is_vector(s.result.type):
            self._compute_lanes(s, operands)
            return
        if len(s.results) > 1:
            names = [self._name(result) for result in s.results]
            expressions = operations.limb_expressions(s, operands, names)
        else:
            expressions = [operations.expression(s, operands, self._pinning)]
        for result, expression in zip(s.results, expressions, strict=True):
            barrier = "MASKC_PIN" if s.op is Op.OPAQUE else self._pin(result)
            if not result.secret and any(a.secret for a in s.args):
                barrier = f"MASKC_REVEAL{result.type.width}"
            self._define(result, expression, barrier)

    def _compute_lanes(self, s: ir.Compute, operands: list[str]) -> None:
        head = f"MASKC_LANES({s.result.type.width}, {self._name(s.result)}"
        if s.op is Op.SELECT:
            assert not s.args[0].secret
            then, otherwise = (f"{{ {head}, copy, {arm}, {arm}); }}" for arm in operands[1:])
            self._emit(f"if ({operands[0]}) {then} else {otherwise}")
        else:
            self._emit(f"{head}, {s.op.value}, {operands[0]}, {operands[-1]});")

    def _position(self, place: ir.Place) -> str:
        """Signed where that is the same, since compilers vectorise no index that may wrap."""
        offset = signed(place.offset % (1 << 32), 32)
        if place.index is None:
            return str(offset)
        if isinstance(place.index, ir.Const):
            return str((place.index.bits + offset) % (1 << 32))
        index = self._counters.get(place.index) or self._name(place.index)
        if not offset:
            return index
        if place.index in self._counters and abs(offset) < 1 << 24:
            return f"{index} {'+' if offset > 0 else '-'} {abs(offset)}"
        return f"{self._name(place.index)} {'+' if offset > 0 else '-'} {abs(offset)}u"

    def _address(self, place: ir.Place) -> str:
        name, position = self._name(place.buffer), self._position(place)
        return name if position == "0" else f"&{name}[{position}]"

    def _element(self, place: ir.Place) -> str:
        name, position = self._name(place.buffer), self._position(place)
        return f"{name}_at{position}" if place.buffer in self._cells else f"{name}[{position}]"

    def _is_direct(self, place: ir.Place, span: int, value: ir.Value) -> bool:
        guarded = self._pinning and place.buffer.secret
        return place.buffer in self._cells or (
            span == 1 and not guarded and not is_vector(value.type)
        )

    def _declare(self, buffer: ir.Buffer) -> None:
        name, c_type, length = self._name(buffer), storage_type(buffer.type), buffer.length or 1
        if buffer in self._cells:
            cells = ", ".join(f"{name}_at{i} = 0" for i in range(length))
            self._emit(f"{c_type} __attribute__((unused)) {cells};")
        else:
            self._emit(f"{c_type} {name}[{length}];")
            self._silence(buffer)

    def _load(self, s: ir.Load) -> None:
        buffer = s.place.buffer
        if self._is_direct(s.place, s.span, s.result):
            self._define(s.result, self._element(s.place), self._pin(s.result))
        else:
            size = s.span * storage_bytes(buffer.type)
            self._read(s.result, self._address(s.place), size, buffer.secret)

    def _read(self, result: ir.Value, address: str, size: int, secret: bool) -> None:
        if not is_vector(result.type):
            load = "maskc_load_{}({})" if secret and self._pinning else "MASKC_AT({}, {})"
            terms = [
                f"({value_type(result.type)}){load.format(piece, at)} << {shift}"
                if shift
                else load.format(piece, at)
                for piece, at, shift in _pieces(address, size)
            ]
            self._define(result, " | ".join(terms))
        elif 8 * size == result.type.width:
            self._emit(f"MASKC_LOAD_LANES({8 * size}, {self._name(result)}, {address});")
        else:
            self._emit(f"{self._name(result)} = {self._name(ir.const(result.type, 0))};")
            self._emit(f"maskc_copy_bytes(&{self._name(result)}, {address}, {size});")

    def _store(self, s: ir.Store) -> None:
        buffer, value = s.place.buffer, self._name(s.value)
        size, address = s.span * storage_bytes(buffer.type), self._address(s.place)
        if self._is_direct(s.place, s.span, s.value):
            cast = f"({storage_type(buffer.type)})" if 8 * size < s.value.type.width else ""
            self._emit(f"{self._element(s.place)} = {cast}{value};")
        elif not is_vector(s.value.type):
            for piece, at, shift in _pieces(address, size):
                part = f"({value} >> {shift})" if shift else value
                if buffer.secret and self._pinning:
                    cast = "(uint32_t)" if piece.width < s.value.type.width == 64 else ""
                    self._emit(f"maskc_store_{piece}({at}, {cast}{part});")
                else:
                    cast = f"({value_type(piece)})" if piece != s.value.type else ""
                    self._emit(f"MASKC_SET({piece}, {at}) = {cast}{part};")
        elif 8 * size == s.value.type.width:
            self._emit(f"MASKC_STORE_LANES({8 * size}, {address}, {value});")
        else:
            self._emit(f"maskc_copy_bytes({address}, &{value}, {size});")

    def _call(self, s: ir.Call) -> None:
        args = (self._address(a) if isinstance(a, ir.Place) else self._name(a) for a in s.args)
        call = f"{self._unit.names[s.function]}({', '.join(['state', *args])})"
        self._emit(f"MASKC_TRY({call});" if s.function in self._unit.fallible else f"{call};")

    def _for(self, s: ir.For) -> None:
        start, stop = (
            str(signed(v.bits, 32)) if isinstance(v, ir.Const) else f"(int32_t){self._name(v)}"
            for v in (s.start, s.stop)
        )
        self._counters[s.counter] = name = self._scope.numbered(s.counter.name[:32] or "i")
        self._names[s.counter] = f"(uint32_t){name}"
        self._nested(f"for (int32_t {name} = {start}; {name} < {stop}; {name}++)", s.body)

    def _reserve(self, s: ir.Reserve) -> None:
        refill = self._unit.samplers[s.pool].name if s.pool else "maskc_refill"
        self._names[s] = name = self._scope.numbered("fresh")
        self._emit(f"MASKC_RESERVE({name}, {self._unit.pools.index(s.pool)}, {s.size}, {refill});")
        if s not in self._used:
            self._emit(f"(void){name};")


def _pieces(address: str, size: int) -> Iterator[tuple[Word, str, int]]:
    """The type, address and bit position of the accesses that move `size` bytes."""
    offset = 0
    for piece in (8, 4, 2, 1):
        if size & piece:
            at = f"(uint8_t *)({address}) + {offset}" if offset else address
            yield Word(8 * piece), at, 8 * offset
            offset += piece


def _is_narrow(buffer: ir.Buffer) -> bool:
    """Whether a compiler might keep its shares in a part of a register."""
    return buffer.secret and buffer.type.width < 32


def _promotable(statements: list[ir.Statement]) -> set[ir.Buffer]:
    """Local buffers whose elements can be variables of their own, and so live in registers."""
    buffers = {
        s.buffer
        for s in statements
        if isinstance(s, ir.Declare) and (s.buffer.length or 0) <= _MAX_CELLS
        if not _is_narrow(s.buffer)
    }
    for s in statements:
        if isinstance(s, ir.Load | ir.Store):
            place, value = s.place, s.result if isinstance(s, ir.Load) else s.value
            if (
                s.span > 1
                or is_vector(value.type)
                or place.index is not None
                or place.offset >= (place.buffer.length or 0)
            ):
                buffers.discard(place.buffer)
        elif isinstance(s, ir.Call):
            buffers.difference_update(arg.buffer for arg in s.args if isinstance(arg, ir.Place))
    return buffers
