"""Instructions for loads, stores, random draws and calls."""

from maskc.compiler.backends.asm.code import (
    MIXED,
    WORD,
    Area,
    Instruction,
    Recipe,
    Touch,
    Virtual,
)
from maskc.compiler.backends.asm.context import Shared
from maskc.compiler.backends.asm.select.addresses import Addresses, Form
from maskc.compiler.backends.asm.select.buffers import Locals, size_of
from maskc.compiler.backends.asm.select.builder import Builder, Terms
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.types import storage_bytes

_WIDTHS = {1: "b", 2: "h", 4: ""}
Address = tuple[object, Terms, int]
"""The space that it is in, its variable part and its constant."""


class Memory:
    """`reach` is how much of Area.BUFFERS an offset from sp is sure to reach."""

    def __init__(
        self, builder: Builder, addresses: Addresses, shared: Shared, local: Locals, reach: int
    ) -> None:
        self._b = builder
        self._addresses = addresses
        self._shared = shared
        self._local = local
        self._reach = reach
        self._frame = builder.made(Recipe(Area.BUFFERS, 0))
        self._pointers: dict[ir.Buffer | ir.Reserve, Virtual] = {}
        self._spaces: dict[ir.Buffer, object] = {}
        self.context = Virtual()

    def receive(self, function: ir.Function) -> dict[Virtual, int]:
        """Defines the parameters, and returns those that are in registers."""
        b, registers = self._b, {}
        for number, param in enumerate(function.params):
            if isinstance(param, ir.Buffer):
                virtual = self._pointers[param] = Virtual()
                if function in self._shared.exported:  # A result may be a parameter's buffer.
                    self._spaces[param] = (param.type, param.length)
            else:
                virtual = b.define(param, 0)
            if number < b.isa.core.parameters:
                registers[virtual] = number
            else:
                terms = ((b.made(Recipe(Area.INCOMING, 0)), 1),)
                offset = WORD * (number - b.isa.core.parameters)
                self._read(virtual, (Area.INCOMING, terms, offset), WORD)
        return registers

    def _address(self, place: ir.Place) -> Address:
        buffer, start = place.buffer, 0
        if buffer.table is not None:
            base = self._b.made(Recipe(self._shared.table(buffer), 0))
        elif buffer in self._pointers:
            base = self._pointers[buffer]
        else:
            base, start = self._frame, self._local.offsets[buffer]
        size = storage_bytes(buffer.type)
        index = Form() if place.index is None else self._addresses.form(place.index)
        form = Form({}, start + size * place.offset).plus(index, size)
        return self._spaces.get(buffer, buffer), self._addresses.ordered(base, form), form.constant

    def _access(
        self, op: str, outs: tuple[Virtual, ...], data: tuple[Virtual, ...], at: Address, size: int
    ) -> Instruction:
        space, terms, constant = at
        near = 0 <= constant <= self._reach and (size == WORD or self._b.isa.rich)
        if len(terms) == 1 and terms[0][0] is self._frame and near:
            instruction = self._b.emit(op + _WIDTHS[size], outs, data, constant)
        else:
            pointer, offset = self._addresses.near(terms, constant, size)
            instruction = self._b.emit(op + _WIDTHS[size], outs, (*data, pointer), offset)
        # Buffers in the frame may share bytes, and those of an export may be one and the same.
        shares = terms[0][0] is self._frame and space in self._local.overlapping
        instruction.touch = Touch(Area.BUFFERS if shares else space, terms[1:], constant, size)
        return instruction

    def _read(self, out: Virtual, at: Address, size: int) -> None:
        if size in _WIDTHS:
            self._access("ldr", (out,), (), at, size)
            return
        low, high = (Virtual(out.tag, out.label, out.depth) for _ in range(2))
        self._read(low, at, 2)
        self._read(high, (*at[:2], at[2] + 2), 1)
        self._b.scaled("orr", out, low, high, 16)

    def _write(self, datum: Virtual, at: Address, size: int, s: ir.Store) -> None:
        b = self._b
        if size not in _WIDTHS:
            high = Virtual(datum.tag, datum.label, len(b.loops))
            b.emit("lsr", (high,), (datum,), 16)
            self._write(datum, at, 2, s)
            self._write(high, (*at[:2], at[2] + 2), 1, s)
            return
        clear = None
        if s.foreign and datum.tag:
            clear = self._access("str", (), (b.constant(0),), at, size)
            clear.clear = True
        store = self._access("str", (), (datum,), at, size)
        store.after = clear
        if size < WORD and s.place.buffer.secret and self._shared.options.hardened:
            for public in (i for i in (clear, store) if i and not i.ins[0].tag):
                public.word = MIXED

    def load(self, s: ir.Load) -> None:
        out = self._b.define(s.result, len(self._b.loops))
        self._read(out, self._address(s.place), s.span * storage_bytes(s.place.buffer.type))

    def store(self, s: ir.Store) -> None:
        size = s.span * storage_bytes(s.place.buffer.type)
        self._write(self._b.use(s.value), self._address(s.place), size, s)

    def reserve(self, s: ir.Reserve) -> None:
        pointer = self._pointers[s] = Virtual(depth=len(self._b.loops))
        self._b.emit("reserve", (pointer,), (self.context,), s.size).pool = s.pool

    def draw(self, s: ir.Draw) -> None:
        start = 0 if s.reserve.pool else self._shared.runtime.context_size
        at = (s.reserve, ((self._pointers[s.reserve], 1),), start + s.offset)
        self._read(self._b.define(s.result, len(self._b.loops)), at, s.size)

    def call(self, s: ir.Call) -> None:
        args = [
            self._pointer(arg) if isinstance(arg, ir.Place) else self._b.use(arg) for arg in s.args
        ]
        context = [self.context] if s.function in self._shared.runtime.with_context else []
        self._call(self._shared.symbols[s.function], args, context)

    def wipe(self, buffer: ir.Buffer) -> None:
        args = [self._pointer(ir.Place(buffer)), self._b.constant(size_of(buffer))]
        self._call(self._shared.wipe, args, [])

    def _pointer(self, place: ir.Place) -> Virtual:
        return self._addresses.exact(*self._address(place)[1:], len(self._b.loops))

    def _call(self, symbol: str, args: list[Virtual], context: list[Virtual]) -> None:
        self._b.emit("call", (), (*args, *context), len(args), symbol)
        self._b.anchors = {}
        self._b.end_private_labels()
