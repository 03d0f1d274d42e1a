"""The text form of the IR, at any stage."""

from collections.abc import Iterable, Iterator

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk


def show_program(program: ir.Program) -> str:
    return "\n".join(show_function(function) for function in walk.functions(program))


def show_function(function: ir.Function) -> str:
    printer = _Printer()
    params = ", ".join(printer.declaration(param) for param in function.params)
    head = f"{'sharewise ' if function.sharewise else ''}fn {function.name}({params})"
    head = f"sealed {head}" if function.sealed else head
    if function.claim:
        head += f" is {function.claim.value}"
    return "".join(f"{line}\n" for line in printer.nested(head, function.body))


class _Printer:
    def __init__(self) -> None:
        self._names: dict[ir.Value | ir.Buffer, str] = {}

    def name(self, item: ir.Value | ir.Buffer | ir.Place) -> str:
        if isinstance(item, ir.Const):
            return str(item.bits) if item.bits < 4096 else hex(item.bits)
        if isinstance(item, ir.Place):
            if item.index is None:
                return f"{self.name(item.buffer)}[{item.offset}]"
            offset = f" + {item.offset}" if item.offset else ""
            return f"{self.name(item.buffer)}[{self.name(item.index)}{offset}]"
        return self._names.setdefault(item, f"{item.name}%{len(self._names)}")

    def names(self, items: Iterable[ir.Value | ir.Place]) -> str:
        return ", ".join(self.name(item) for item in items)

    def declaration(self, item: ir.Value | ir.Buffer) -> str:
        kind = f"{item.kind.value} " if item.secret else ""
        if isinstance(item, ir.Buffer):
            length = "" if item.length is None else f"; {item.length}"
            return f"{self.name(item)}: {item.access.value} {kind}[{item.type}{length}]"
        text = f"{self.name(item)}: {item.label or kind.strip() or 'public'} {item.type}"
        if item.shares:
            text += f"@{item.shares.start}..{item.shares.stop}"
        return text + (" isolated" if item.isolated else "")

    def nested(self, head: str, block: ir.Block) -> Iterator[str]:
        yield head + " {"
        for statement in block:
            yield from (f"  {line}" for line in self._lines(statement))
        yield "}"

    def _lines(self, s: ir.Statement) -> Iterator[str]:
        match s:
            case ir.For():
                span = f"{self.name(s.start)}..{self.name(s.stop)}"
                yield from self.nested(f"for {self.name(s.counter)} in {span}", s.body)
            case ir.Loop():
                yield from self.nested("loop", s.body)
            case ir.If():
                yield from self.nested(f"if {self.name(s.condition)}", s.then)
                if s.otherwise:
                    yield from self.nested("else", s.otherwise)
            case ir.Group():
                yield from self.nested(
                    f"at {self.name(s.index)}" if s.index else "together", s.body
                )
            case _:
                results = ", ".join(self.declaration(value) for value in walk.defined(s))
                yield (f"{results} = " if results else "") + self._action(s)

    def _action(self, s: ir.Statement) -> str:
        match s:
            case ir.Compute():
                return f"{'pinned ' if s.pinned else ''}{s.op.value} {self.names(s.args)}".strip()
            case ir.Load():
                return self.name(s.place) + _span(s.span)
            case ir.Store():
                foreign = " (foreign)" if s.foreign else ""
                return f"{self.name(s.place)}{_span(s.span)} = {self.name(s.value)}{foreign}"
            case ir.Declare():
                return f"var {self.declaration(s.buffer)}"
            case ir.Call():
                return f"{s.function.name}({self.names(s.args)})"
            case ir.Apply():
                return f"{s.gadget.name}({self.names(s.args)})" + _comment(s.reason)
            case ir.RefreshArray():
                mapped = f"map {s.gadget.name}({self.name(s.source)})"
                return f"{self.name(s.target)} = {mapped}" + _comment(s.reason)
            case ir.Jump():
                return s.exit.value
            case ir.Check():
                return f"check {self.name(s.condition)} else {s.status.name}"
            case ir.Reserve():
                return f"reserve {s.size} bytes of pool {s.pool}"
            case ir.Draw():
                return f"draw {s.size} bytes at {s.offset} of pool {s.reserve.pool}"
        raise TypeError(s)


def _span(span: int) -> str:
    return f" x{span}" if span > 1 else ""


def _comment(reason: str) -> str:
    return f"  // {reason}" if reason else ""
