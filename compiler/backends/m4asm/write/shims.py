"""The straight code between calling conventions. compiler/ir/codemap.py says what each does."""

from maskc.compiler.backends.m4asm.code import WORD
from maskc.compiler.backends.m4asm.context import Shared
from maskc.compiler.backends.m4asm.write.listing import Listing
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.codemap import FAIL
from maskc.compiler.ir.runtime import GAP, INTERRUPT, SAVED, Pool, Slot

_ARGUMENTS = [f"r{n}" for n in range(4)]
_PRESERVED = [*(f"r{n}" for n in range(4, 12)), "lr"]
_KEPT = [f"r{n}" for n in range(11)]
"""By a refill."""
REFILL_FRAME = WORD * (len(_KEPT) + 2)


def _slot(slot: Slot, base: str = "r11") -> str:
    return f"[{base}, #{WORD * slot}]"


def _clear(out: Listing, shared: Shared, *registers: str) -> None:
    """These registers, the latches, the flags and the read bus. r11 is the context."""
    out.add(*(f"mov {register}, #0" for register in registers))
    if shared.options.hardened:
        out.add("orr r12, r11, r11", "cmp r11, #0", f"ldr r12, {_slot(Slot.FLOOR)}")


def entry(export: ir.Export, symbol: str, shared: Shared, below: int) -> tuple[Listing, int]:
    """With the stack that it uses. `below` is that of the first function that it calls."""
    out, call = Listing(symbol, export.function.at), shared.runtime.calls.get(export.name)
    if call is None:
        out.push(_PRESERVED)
        out.add(f"bl {shared.symbols[export.function]}", "movs r0, #0")
        out.pop([*_PRESERVED[:-1], "pc"])
        return out, SAVED + below + INTERRUPT
    top = WORD * len(_ARGUMENTS) + SAVED + call.size
    stack = top + GAP + below + INTERRUPT
    stack += -stack % 8  # `fill` is a C function.
    resume, masks = out.name("resume"), shared.options.mask_interrupts
    out.push(_ARGUMENTS)
    out.push(_PRESERVED)
    out.move_sp(-call.size)
    out.add_constant("r2", "sp", top - stack)
    out.add(f"adr.w r3, {resume}", "adds r3, r3, #1")
    for register, slot in (("r2", Slot.FLOOR), ("r3", Slot.RESUME), ("r9", Slot.PLATFORM)):
        out.add(f"str {register}, {_slot(slot, 'sp')}")
    if masks:
        out.add("mrs r2, primask", f"str r2, {_slot(Slot.INTERRUPTS, 'sp')}", "cpsid i")
    out.add("mov r0, sp", "mov r1, sp", "mov r11, sp")
    out.move_sp(-GAP)
    out.add(f"bl {call.start.name}")
    out.move_sp(GAP)
    out.label(resume)
    out.add("mov r0, sp", "mov r1, sp", f"bl {call.finish.name}")
    if not shared.options.hardened:
        out.add("movs r1, #0", "movs r2, #0", "movs r3, #0", "mov r12, #0")
    out.add(f"ldr r0, {_slot(Slot.STATUS, 'sp')}")
    if masks:
        out.add(f"ldr r1, {_slot(Slot.INTERRUPTS, 'sp')}")
    out.move_sp(call.size)
    out.pop(_PRESERVED)
    out.move_sp(WORD * len(_ARGUMENTS))
    out.add(*["msr primask, r1"] * masks, "bx lr")
    return out, stack


def fail(shared: Shared) -> Listing:
    out = Listing(FAIL)
    out.unwind(".cfi_undefined lr")
    out.add(f"str r0, {_slot(Slot.STATUS)}")
    _clear(out, shared, *_KEPT[1:], "r12", "lr")
    out.add("mov sp, r11", f"ldr pc, {_slot(Slot.RESUME)}")
    return out


def refill(pool: Pool, shared: Shared) -> Listing:
    """Hardened, something public passes each place between any two registers."""
    out = Listing(pool.shim)
    out.push(["r11", "lr"])
    if not shared.options.hardened:
        out.push(_KEPT)
        out.add("mov r0, r11", f"bl {pool.refill.name}")
        out.pop(_KEPT)
        out.pop(["r11", "pc"])
        return out
    latches = ["orr r12, r11, r11"] * shared.places.doubtful
    context = f"[sp, #{WORD * len(_KEPT)}]"
    out.move_sp(-WORD * len(_KEPT))
    _clear(out, shared, "r12")
    for number, register in enumerate(_KEPT):
        word = f"[sp, #{WORD * number}]"
        out.add(f"str r11, {word}", f"str {register}, {word}", f"orr {register}, r11, r11")
    out.add(f"str r11, {context}", f"bl {pool.refill.name}", f"ldr r11, {context}")
    for number, register in enumerate(_KEPT):
        word = f"[sp, #{WORD * number}]"
        out.add(f"ldr {register}, {word}", *[f"ldr r12, {context}"] * bool(latches))
        out.add(f"str r11, {word}", *latches)
    out.move_sp(WORD * len(_KEPT))
    out.pop(["r11", "pc"])
    return out


def fill(shared: Shared) -> Listing:
    """The source runs below all the stack that the export uses, so that nothing which it leaves
    there ever meets a share. It may save r4 to r11."""
    out, masks = Listing(shared.runtime.fill.name), shared.options.mask_interrupts
    out.add("mov r4, sp", "mov r5, lr")
    out.unwind(".cfi_def_cfa r4, 0", ".cfi_register lr, r5")
    if not shared.options.hardened:
        out.add(*(f"mov {register}, #0" for register in ("r6", "r7", "r8", "r10", "r12")))
    out.add("mov r2, r1", "mov r1, r0", f"ldr r0, {_slot(Slot.FLOOR)}")
    out.add(f"ldr r3, {_slot(Slot.RNG)}", f"ldr r9, {_slot(Slot.PLATFORM)}", "mov sp, r0")
    if masks:
        out.add(f"ldr r0, {_slot(Slot.INTERRUPTS)}", "msr primask, r0")
    out.add("ldr r0, [r3, #4]", "ldr r3, [r3]", "blx r3", *["cpsid i"] * masks)
    out.add(f"str r0, {_slot(Slot.REFUSED)}")
    _clear(out, shared, "r1", "r2", "r3", "r12", "r9")
    out.add("mov sp, r4", "bx r5")
    return out
