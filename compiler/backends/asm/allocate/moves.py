"""Brings values from wherever they are into given registers and slots, all at once."""

from collections.abc import Sequence

from maskc.compiler.backends.asm.code import SP, WORD, Area, Placed, Virtual
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.ir.source import Location


def fetch(register: int, virtual: Virtual, at: Location, isa: Isa) -> list[Placed]:
    """Rematerialises the value, or reloads it. One that is ever reloaded is spilled right after its
    definition."""
    out = (register,)
    if virtual.recipe is None:
        virtual.spilled = True
        return [Placed("ldr", out, (SP,), at, 0, data=(virtual,), base=virtual)]
    base, offset = virtual.recipe
    if base is None:
        code = isa.constant(register, offset)
    elif isinstance(base, Area):
        odd = 0 if isa.rich else offset % WORD
        code = [Placed("address", out, (), imm=offset - odd, base=base)]
        code += [Placed("add", out, out, imm=odd)] if odd else []
    else:
        code = [Placed("table", out, (), imm=offset, suffix=base)]
    for placed in code:
        placed.at = at
    return code


def move(target: int, source: int, datum: Virtual | None, at: Location) -> Placed:
    return Placed("mov", (target,), (source,), at, data=(datum,) if datum else ())


def spill(register: int, datum: Virtual, slot: Virtual, at: Location) -> Placed:
    return Placed("str", (), (register, SP), at, 0, data=(datum,), base=slot)


def argument_registers(call: Placed, isa: Isa) -> dict[int, int]:
    """The register of each operand of a call that is passed in one, by the operand's position. An
    operand after the last argument is the context."""
    count = call.imm or 0
    registers = {number: number for number in range(min(count, isa.core.parameters))}
    return registers | dict.fromkeys(range(count, len(call.args)), isa.context)


def shuffle(
    where: dict[Virtual, int],
    registers: dict[int, Virtual],
    memory: Sequence[tuple[Virtual | int, Virtual]],
    usable: tuple[int, ...],
    at: Location,
    isa: Isa,
) -> list[Placed]:
    """`memory` pairs a slot, or an offset from sp, with its new content. None is a source."""
    code: list[Placed] = []
    where = dict(where)
    parked: dict[Virtual, Virtual] = {}

    def store(register: int, datum: Virtual, place: Virtual | int) -> None:
        if isinstance(place, int):
            code.append(Placed("str", (), (register, SP), at, place, data=(datum,)))
        else:
            code.append(spill(register, datum, place, at))

    def park(virtual: Virtual) -> int:
        parked[virtual] = Virtual(virtual.tag, virtual.label)
        store(where[virtual], virtual, parked[virtual])
        return where.pop(virtual)

    def spare() -> int | None:
        busy = {where[v] for v in registers.values() if v in where}
        return next((r for r in usable if r not in busy and r not in filled), None)

    filled: set[int] = set()
    for place, virtual in memory:
        if virtual in where:
            store(where[virtual], virtual, place)
    if absent := [(place, virtual) for place, virtual in memory if virtual not in where]:
        temporary = spare()
        if temporary is None:
            temporary = park(next(iter(registers.values())))
        for place, virtual in absent:
            code += fetch(temporary, virtual, at, isa)
            store(temporary, virtual, place)

    pending = {r: v for r, v in registers.items() if v in where and where[v] != r}
    while pending:
        sources = {where[v] for v in pending.values()}
        if (ready := next((r for r in pending if r not in sources), None)) is not None:
            virtual = pending.pop(ready)
            code.append(move(ready, where[virtual], virtual, at))
            filled.add(ready)
            continue
        virtual = next(iter(pending.values()))
        if (temporary := spare()) is None:
            park(virtual)
            pending = {r: v for r, v in pending.items() if v is not virtual}
        else:
            code.append(move(temporary, where[virtual], virtual, at))
            where[virtual] = temporary
    missing = [(r, v) for r, v in registers.items() if v not in where and r not in filled]
    for register, virtual in sorted(missing, key=lambda m: (m[1].recipe is not None, m[1].tag)):
        code += fetch(register, parked.get(virtual, virtual), at, isa)
    return code
