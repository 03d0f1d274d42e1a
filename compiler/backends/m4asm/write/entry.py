"""An export's AAPCS wrapper.

From its sp up, its frame has: parameters for the export's function, the context, the pools, the
caller's registers, and the C arguments, all in a row.
"""

from dataclasses import dataclass

from maskc.compiler.backends.m4asm import context
from maskc.compiler.backends.m4asm.code import WORD, whole_words
from maskc.compiler.backends.m4asm.context import Shared
from maskc.compiler.backends.m4asm.immediates import move_constant
from maskc.compiler.backends.m4asm.write.listing import Listing
from maskc.compiler.backends.m4asm.write.runtime import FIRST_FILL
from maskc.compiler.backends.m4asm.write.text import computation
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.codemap import REGISTER_PARAMETERS, WIPE, Entry
from maskc.compiler.ir.types import Residue, storage_bytes

_SAVED = 9 * WORD
"""r4 to r11, and lr."""
_ARGUMENT_REGISTERS = 4 * WORD
_ALIGNMENT = 8


@dataclass(frozen=True, slots=True)
class _Source:
    """A word of the C arguments, by its offset; a constant is added, or `width` bits are kept."""

    offset: int
    addend: int = 0
    width: int = 32


class Wrapper:
    """`below` is the stack that the export's function needs."""

    def __init__(self, export: ir.Export, symbol: str, shared: Shared, below: int) -> None:
        self.listing = Listing(symbol)
        self._export, self._shared, self._at = export, shared, export.function.at
        self._sources: list[_Source] = []
        self._results: list[tuple[int, int]] = []
        self._rng = self._read_signature()
        self._has_context = export.function in shared.with_context
        self._context = WORD * max(len(self._sources) - REGISTER_PARAMETERS, 0)
        self._pools_start = self._size = self._context + shared.context_size * self._has_context
        self._pools: dict[int, int] = {}
        for modulus, capacity in sorted(export.pools.items()) if self._has_context else ():
            self._pools[modulus] = self._size
            self._size += whole_words(capacity)
        in_place = [_Source(offset) for offset in range(0, _ARGUMENT_REGISTERS, WORD)]
        self._direct = not self._has_context and self._sources == in_place[: len(self._sources)]
        """The arguments are where the function wants them, and are not needed again."""
        top = _ARGUMENT_REGISTERS * (not self._direct) + _SAVED + self._size
        stack = top + below + -(top + below) % _ALIGNMENT * bool(self._pools)
        self._below = stack - top
        if self._direct:
            self._add("push {r4-r11, lr}")
        else:
            self._enter()
        self._add(f"bl {shared.symbols[export.function]}")
        self._leave()
        failure = len(self.listing.lines)
        if self._has_context:
            self._fail()
        self.entry = Entry(symbol, self.listing.lines, failure, stack)

    def _read_signature(self) -> int:
        """Returns the offset of `rng`, the last argument."""
        offset, shares = 0, self._shared.options.shares
        for argument in self._export.arguments:
            if argument.by_value:
                scalar = argument.fields[0].type  # The function reduces a residue itself.
                width = 8 * storage_bytes(scalar) if isinstance(scalar, Residue) else scalar.width
                offset += -offset % (_ALIGNMENT if width > 32 else WORD)
                for low in range(0, width, 32):
                    self._sources.append(_Source(offset, width=min(width - low, 32)))
                    offset += WORD
                continue
            self._sources += [_Source(offset, start) for start in argument.offsets(shares)]
            if argument.access is Access.OUT:
                self._results.append((offset, argument.size(shares)))
            offset += WORD
            if argument.unsized:
                self._sources.append(_Source(offset))
                offset += WORD
        assert len(self._sources) == len(self._export.function.params), self._export.name
        return offset

    def _add(self, *lines: str) -> None:
        for line in lines:
            self.listing.add(line, self._at)

    def _point(self, register: str, offset: int) -> None:
        self.listing.add_constant(register, "sp", offset, self._at)

    def _constant(self, register: int, number: int) -> None:
        self._add(*(computation(p, False) for p in move_constant(register, number)))

    def _enter(self) -> None:
        self._add("push {r0-r3}", "push {r4-r11, lr}")
        self.listing.move_sp(-self._size, self._at)
        self._point("r11", self._size + _SAVED)
        if self._has_context:
            self._make_context()
        numbered = list(enumerate(self._sources))
        for number, source in numbered[REGISTER_PARAMETERS:]:
            self._add(f"ldr r0, [r11, #{source.offset}]")
            self._adjust("r0", source)
            self._add(f"str r0, [sp, #{WORD * (number - REGISTER_PARAMETERS)}]")
        for number, source in numbered[:REGISTER_PARAMETERS]:
            self._add(f"ldr r{number}, [r11, #{source.offset}]")
        for number, source in numbered[:REGISTER_PARAMETERS]:
            self._adjust(f"r{number}", source)

    def _adjust(self, register: str, source: _Source) -> None:
        if source.addend:
            self.listing.add_constant(register, register, source.addend, self._at)
        if source.width < 32:
            self._add(f"ubfx {register}, {register}, #0, #{source.width}")

    def _make_context(self) -> None:
        failure = self.listing.name("failed")
        self._point("r12", self._context)
        self._add(f"adr.w r0, {failure}", "adds r0, r0, #1", f"str r0, [r12, #{context.FAILURE}]")
        if not self._pools:
            return
        self._add(f"ldr r0, [r11, #{self._rng}]", f"str r0, [r12, #{context.RNG}]")
        self._point("r0", -self._below)
        self._add(f"str r0, [r12, #{context.FLOOR}]", "movs r1, #0")
        for modulus, start in self._pools.items():
            at = self._shared.pools[modulus].left
            self._point("r0", start)
            self._constant(2, self._export.pools[modulus])
            fields = (("r1", context.LEFT), ("r0", context.START), ("r2", context.CAPACITY))
            self._add(*(f"str {register}, [r12, #{at + field}]" for register, field in fields))
        if 0 in self._pools:
            self._add(f"bl {FIRST_FILL}")

    def _wipe(self, start: int, stop: int) -> None:
        if start < stop:
            self._point("r0", start)
            self._constant(1, stop - start)
            self._add(f"bl {WIPE}")

    def _leave(self) -> None:
        """Hardened functions have wiped their own frames and registers."""
        options = self._shared.options
        wipes = options.order > 0 or bool(self._pools)
        if options.hardened:
            self._wipe(self._pools_start, self._size)
        elif wipes:
            self._wipe(-self._below, self._size)
        self._add("movs r0, #0")
        self.listing.label(self.listing.name("exit"))
        if wipes:
            self._add("movs r1, #0", "movs r2, #0", "orr r3, r1, r2", "umull r12, lr, r1, r2")
        self.listing.move_sp(self._size, self._at)
        if self._direct:
            self._add("pop {r4-r11, pc}")
        else:
            self._add("pop {r4-r11, lr}", f"add sp, sp, #{_ARGUMENT_REGISTERS}", "bx lr")

    def _fail(self) -> None:
        """r4 keeps the status: the wipe leaves it alone."""
        out = self.listing
        out.label(out.name("failed"))
        out.add_constant("r12", "r12", -self._context, self._at)
        self._add("mov sp, r12", "mov r4, r0")
        if self._shared.options.hardened:  # A word may hold the bytes of several shares.
            self._point("r0", -self._below)
            self._zero_bytes("stack", self._below + self._size)
        else:
            self._wipe(-self._below, self._size)
        self._point("r11", self._size + _SAVED)
        for number, (offset, size) in enumerate(self._results):
            self._add(f"ldr r0, [r11, #{offset}]")
            self._zero_bytes(f"result{number}", size)
        self._add("mov r0, r4", f"b {out.name('exit')}")

    def _zero_bytes(self, name: str, size: int) -> None:
        """At r0."""
        if size:
            loop = self.listing.name(name)
            self._constant(1, size)
            self._add("movs r2, #0")
            self.listing.label(loop)
            self._add("strb r2, [r0], #1", "subs r1, r1, #1", f"bne {loop}")
