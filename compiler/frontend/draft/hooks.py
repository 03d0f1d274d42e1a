"""What a draft asks of the interpreter that runs it: printing, asserting, and generated code.

Each is a call of a function without a body. Only a session that is given `Hooks` makes any, and no
such session is compiled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from maskc.compiler.frontend.draft import memory, stores
from maskc.compiler.frontend.draft.emitter import Emitter
from maskc.compiler.frontend.draft.operands import Exact, Operand, Ref
from maskc.compiler.frontend.draft.types import BYTE, ArrayType, RecordType, Type, shown
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import signed
from maskc.compiler.ir.source import Location


@dataclass(frozen=True)
class Print:
    at: Location
    parts: tuple[Type | str, ...]
    """Text, or the type of a value. Each leaf of a value is passed as a buffer and its length."""


@dataclass(frozen=True)
class Mismatch(Print):
    """An `assert` does not hold. The parts are the sides of its comparison, if it is one."""

    message: str


@dataclass(frozen=True)
class Outside:
    """Generated code runs this export. The parameters are those of its draft."""

    name: str


@dataclass
class Hooks:
    outside: bool
    """Whether the spec's exports run as generated code."""
    meanings: dict[ir.Function, Print | Outside] = field(default_factory=dict)

    def show(self, emit: Emitter, items: Sequence[Operand | str], failure: str | None) -> None:
        """Prints the items, or with `failure` ends a test on them."""
        parts: list[Type | str] = []
        function, args = ir.Function("print", [], [], emit.at), list[ir.Value | ir.Place]()
        for item in items:
            if isinstance(item, str | Exact):
                parts.append(item if isinstance(item, str) else shown(item.number))
                continue
            parts.append(item.type)
            ref: Ref = stores.in_memory(emit, item)
            for place, count in memory.extents(emit, ref):
                args += [start := memory.run_time_place(emit, place), count]
                buffer = ir.Buffer("shown", start.buffer.type, None, access=Access.IN)
                function.params += [buffer, ir.Value(count.type)]
        head = emit.at, tuple(parts)
        self.meanings[function] = Print(*head) if failure is None else Mismatch(*head, failure)
        emit.add(ir.Call(function, tuple(args)))


def text(type: Type, columns: Sequence[Sequence[int]]) -> str:
    """A value as a spec would write it, from the numbers in each leaf of its type."""
    if isinstance(type, ArrayType):
        if type.element == BYTE:
            return f'hex"{bytes(columns[0]).hex()}"'
        return f"[{', '.join(text(type.element, row) for row in rows(type, columns))}]"
    if isinstance(type, RecordType):
        rest = iter(columns)
        values = [text(m.type, [next(rest) for _ in m.type.leaves]) for m in type.members]
        if not type.name:
            return f"({', '.join(values)})"
        fields = (f"{m.name}: {value}" for m, value in zip(type.members, values, strict=True))
        return f"{type.name} {{ {', '.join(fields)} }}"
    number = columns[0][0]
    if type.signed or type.is_residue or type.width < 8:
        return str(signed(number, type.width) if type.signed else number)
    return f"0x{number:0{-(-type.width // 4)}x}"


def rows(type: ArrayType, columns: Sequence[Sequence[int]]) -> Iterator[list[Sequence[int]]]:
    """The columns of each element."""
    sized = list(zip(columns, (leaf.count for leaf in type.element.leaves), strict=True))
    length = next((len(column) // size for column, size in sized if size), type.length or 0)
    for i in range(length):
        yield [column[i * size : (i + 1) * size] for column, size in sized]
