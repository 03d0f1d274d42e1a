"""The straight code between calling conventions. compiler/ir/codemap.py says what each does."""

from collections.abc import Iterable

from maskc.compiler.backends.asm.code import WORD
from maskc.compiler.backends.asm.context import Shared
from maskc.compiler.backends.asm.write.listing import Listing
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.codemap import FAIL
from maskc.compiler.ir.runtime import DIRECT, GAP, Call, Pool, Slot


def refill_frame(shared: Shared) -> int:
    return shared.isa.words(WORD * (shared.isa.core.parameters + 2))


def _load(out: Listing, register: str, slot: Slot, base: str = "") -> None:
    out.access("ldr", register, base or out.core.context, WORD * slot)


def _store(out: Listing, register: str, slot: Slot, base: str = "") -> None:
    out.access("str", register, base or out.core.context, WORD * slot)


def _zero(out: Listing, registers: Iterable[str]) -> None:
    """The scratch register is among them, and comes first: a high register is copied from it."""
    for register in dict.fromkeys((out.core.scratch, *registers)):
        out.move(register, None)


def _clear(out: Listing, shared: Shared) -> None:
    """The latches, the flags and the read bus."""
    if shared.options.hardened:
        out.clear(out.core.scratch, out.core.context, flags=True)
        _load(out, out.core.scratch, Slot.FLOOR)


def entry(export: ir.Export, symbol: str, shared: Shared, below: int) -> tuple[Listing, int]:
    """An export's entry, and the stack that it uses. `below` is the stack of the first function
    that it calls."""
    out, call = shared.listing(symbol, export.function.at), shared.runtime.calls.get(export.name)
    core = out.core
    if call is None:
        frame = shared.isa.words(WORD * len(core.saved))
        out.open_frame(core.saved, frame - WORD * len(core.saved))
        for number in reversed(range(DIRECT)):
            if core.registers[number] != core.arguments[number]:
                out.move(core.registers[number], core.arguments[number])
        out.call(shared.symbols[export.function])
        out.move(core.arguments[0], None)
        out.close_frame(core.saved, frame - WORD * len(core.saved), returns=True)
        return out, frame + below + core.interrupt
    under = GAP + below + core.interrupt
    top = WORD * len(core.arguments + core.saved) + call.size
    under += -(top + under) % core.alignment  # `fill` is a C function.
    draft = shared.listing(symbol)
    _around(out, call, under, shared, _around(draft, call, under, shared, 0))
    return out, top + under


def _around(out: Listing, call: Call, under: int, shared: Shared, distance: int) -> int:
    """Gives the distance to the label at which a failure resumes, and must be told it."""
    core, resume, masks = out.core, out.name("resume"), shared.options.mask_interrupts
    first, second, third = core.registers[:3]
    out.open_frame(core.arguments, 0)
    out.open_frame(core.saved, call.size)
    if core.quiet:
        _zero(out, core.quiet)
    out.add_constant(third, "sp", -under)
    _store(out, third, Slot.FLOOR, "sp")
    out.resume(third, resume, distance)
    position = len(out.lines)
    _store(out, third, Slot.RESUME, "sp")
    if core.platform:
        _store(out, core.platform, Slot.PLATFORM, "sp")
    if masks:
        out.disable_interrupts(third)
        _store(out, third, Slot.INTERRUPTS, "sp")
    for register in (first, second, core.context):
        out.move(register, "sp")
    out.move_sp(-GAP)
    out.call(call.start.name)
    out.move_sp(GAP)
    out.label(resume)
    out.move(first, "sp")
    out.move(second, "sp")
    out.call(call.finish.name)
    if not shared.options.hardened:
        _zero(out, (r for r in core.registers[1:] if r not in core.saved))
    _load(out, first, Slot.STATUS, "sp")
    if masks:
        _load(out, second, Slot.INTERRUPTS, "sp")
    out.close_frame(core.saved, call.size, returns=False)
    out.move_sp(WORD * len(core.arguments))
    if masks:
        out.restore_interrupts(second)
    out.leave(core.link)
    return out.distance(position, resume)


def fail(shared: Shared) -> Listing:
    out, core = shared.listing(FAIL), shared.isa.core
    out.unwind(f".cfi_undefined {core.link}")
    _store(out, core.registers[0], Slot.STATUS)
    _zero(out, (r for r in core.registers[1:] if r != core.context))
    _clear(out, shared)
    _load(out, core.scratch, Slot.RESUME)
    out.move("sp", core.context)
    out.leave(core.scratch)
    return out


def refill(pool: Pool, shared: Shared) -> Listing:
    """Saves the registers around a pool's refill. In hardened code a public value passes through
    each bus and latch between any two of them."""
    out, core = shared.listing(pool.shim), shared.isa.core
    context, scratch, kept = core.context, core.scratch, core.registers[: core.parameters]
    size, doubtful = refill_frame(shared) - 2 * WORD, shared.places.doubtful
    if not shared.options.hardened:
        out.open_frame((*kept, context, core.link), size - WORD * len(kept))
        out.move(kept[0], context)
        out.call(pool.refill.name)
        out.close_frame((*kept, context, core.link), size - WORD * len(kept), returns=True)
        return out
    out.open_frame((context, core.link), size)
    _zero(out, ())
    _clear(out, shared)
    for number, register in enumerate(kept):
        for datum in (context, register):
            out.access("str", datum, "sp", WORD * number)
        out.clear(register, context)
    out.access("str", context, "sp", size)
    out.move(kept[0], context)
    out.call(pool.refill.name)
    out.access("ldr", context, "sp", size)
    for number, register in enumerate(kept):
        out.access("ldr", register, "sp", WORD * number)
        if doubtful:
            out.access("ldr", scratch, "sp", size)
        out.access("str", context, "sp", WORD * number)
        if doubtful:
            out.clear(scratch, context)
    out.close_frame((context, core.link), size, returns=True)
    return out


def fill(shared: Shared) -> Listing:
    """The source runs below all the stack that the export uses, so that nothing which it leaves
    there ever meets a share. It may save the registers that it must keep."""
    out, core = shared.listing(shared.runtime.fill.name), shared.isa.core
    masks, (first, words, count, source) = shared.options.mask_interrupts, core.arguments[:4]
    sp, back, *others = (r for r in core.saved[:-1] if r not in (core.context, *core.quiet))
    out.move(sp, "sp")
    out.move(back, core.link)
    out.unwind(f".cfi_def_cfa {sp}, 0", f".cfi_register {core.link}, {back}")
    lost = [r for r in core.registers[:-1] if r not in core.saved]
    if not shared.options.hardened:
        _zero(out, (r for r in (*others, *lost[2:]) if r in core.registers))
    out.move(count, core.registers[1])
    out.move(words, core.registers[0])
    _load(out, first, Slot.FLOOR)
    _load(out, source, Slot.RNG)
    if core.platform:
        _load(out, core.platform, Slot.PLATFORM)
    out.move("sp", first)
    if masks:
        _load(out, first, Slot.INTERRUPTS)
        out.restore_interrupts(first)
    out.access("ldr", first, source, WORD)
    out.access("ldr", source, source, 0)
    out.call(source)
    if masks:
        out.disable_interrupts()
    _store(out, first, Slot.REFUSED)
    _zero(out, (*lost[1:], *core.quiet, *([core.platform] if core.platform else [])))
    _clear(out, shared)
    out.move("sp", sp)
    out.leave(back)
    return out
