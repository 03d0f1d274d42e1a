"""Whether a user's linked firmware holds the instructions that were checked.

It starts from an export's symbol and follows calls and table addresses, so local symbols may be
stripped. Instructions are compared by what they do, since assemblers differ in their encodings.
"""

import re
from collections.abc import Iterator
from itertools import groupby, islice

from maskc.compiler.ir.codemap import CodeMap
from maskc.verify.execution.image import Image
from maskc.verify.isa.decode import decode
from maskc.verify.isa.model import FLAGS, NAMES, NUMBERS, PC, X0, Effect, Instruction
from maskc.verify.machine.code import Routine
from maskc.verify.machine.findings import Rejected, Rule, Site, Violation
from maskc.verify.machine.terms import Term, Terms

_VENEER = 12
_LONGEST = 4
"""Bytes in an instruction."""


def compare(codemap: CodeMap, export: str, checked: Image, firmware: Image) -> Iterator[Violation]:
    symbol = codemap.entries[export].symbol
    try:
        _Comparison(codemap, checked, firmware).run(symbol)
    except Rejected as rejected:
        yield rejected.violation


class _Comparison:
    def __init__(self, codemap: CodeMap, checked: Image, firmware: Image) -> None:
        self._checked, self._firmware = checked, firmware
        self._lines = codemap.lines
        symbols = (symbol for symbol in self._lines if symbol in checked.symbols)
        self._routines = {checked.symbols[symbol]: symbol for symbol in symbols}
        self._core = checked.core
        self._pending: list[tuple[str, int]] = []
        self._terms = Terms(checked.core)
        self._registers = [self._terms.atom(False) for _ in NAMES]
        self._registers[X0] = self._zero = self._terms.constant(0)

    def run(self, symbol: str) -> None:
        self._pending.append((symbol, self._firmware.symbols[symbol]))
        done = set()
        while self._pending:
            if (found := self._pending.pop()) not in done:
                done.add(found)
                self._routine(*found)

    def _routine(self, symbol: str, address: int) -> None:
        ours = Routine.load(self._checked, symbol, self._lines.get(symbol, ()))
        count = len(ours.instructions)
        code = self._firmware.read(address, _LONGEST * count)
        theirs = list(islice(decode(code, address, self._core), count))
        if len(theirs) < count:
            raise Rejected(Rule.FIRMWARE, Site(symbol), f"its code at {address:#x} is cut short")
        for table, run in groupby(range(count), lambda index: ours.hint(index).table):
            indices = list(run)
            span = slice(indices[0], indices[-1] + 1)
            for index, other in zip(indices, theirs[span], strict=True):
                same = other.effect and self._same(ours, theirs, index, other.effect)
                if same and table and index == indices[-1]:
                    same = self._same_table(ours.instructions[span], theirs[span], table)
                if not same:
                    detail = f"the firmware has `{other.text}` at {other.address:#x}"
                    raise Rejected(Rule.FIRMWARE, ours.site(index), detail)

    def _same(self, ours: Routine, theirs: list[Instruction], index: int, other: Effect) -> bool:
        effect = ours.effect(index)
        (shape, writes), (other_shape, other_writes) = self._meaning(effect), self._meaning(other)
        if shape != other_shape or writes.keys() != other_writes.keys():
            return False
        if ours.hint(index).table:
            return PC not in writes
        relative = bool(re.match(r"adr|auipc|.*, pc\b", ours.instructions[index].text))
        for number, term in writes.items():
            mine, yours = term.constant, other_writes[number].constant
            if mine is not None and yours is not None and (number == PC or relative):
                if not self._same_target(ours, theirs, mine, yours):
                    return False
            elif term is not other_writes[number]:
                return False
        return effect.strays == other.strays or PC in writes

    def _same_target(self, ours: Routine, theirs: list[Instruction], mine: int, yours: int) -> bool:
        if mine in ours.indices:
            return theirs[ours.indices[mine]].address == yours
        if mine in self._routines:
            self._pending.append((self._routines[mine], self._past_veneer(yours)))
        return mine in self._routines

    def _past_veneer(self, address: int) -> int:
        """A linker's long branch may change r12, and must do nothing else but jump."""
        registers = list(self._registers)
        for instruction in decode(self._firmware.read(address, 3 * _LONGEST), address, self._core):
            if not (effect := instruction.effect) or effect.condition or effect.calls:
                break
            written = {n: self._terms.evaluate(e, registers.__getitem__) for n, e in effect.writes}
            for transfer in effect.transfers:
                at = self._terms.evaluate(transfer.address, registers.__getitem__).constant
                if at is None or transfer.store or transfer.size != 4:
                    return address
                word = int.from_bytes(self._firmware.read(at, 4), "little")
                written[transfer.register] = self._terms.constant(word)
            if written.keys() == {PC} and (target := written[PC].constant) is not None:
                return target & ~1
            if written.keys() != {_VENEER} or written[_VENEER].constant is None:
                break
            registers[_VENEER] = written[_VENEER]
        return address

    def _same_table(self, ours: list[Instruction], theirs: list[Instruction], table: str) -> bool:
        """Each register ends as in ours, or with an address as far from equal bytes."""
        start, size = self._checked.symbols[table], self._checked.sizes[table]
        content = self._checked.read(start, size)
        for mine, yours in zip(self._after(ours), self._after(theirs), strict=True):
            if mine.constant is None or yours.constant is None or mine is yours is self._zero:
                if mine is not yours:
                    return False
            elif self._firmware.read(yours.constant - mine.constant + start, size) != content:
                return False
        return True

    def _after(self, instructions: list[Instruction]) -> list[Term]:
        registers = list(self._registers)
        for instruction in instructions:
            for number, value in instruction.effect.writes if instruction.effect else ():
                if number not in FLAGS:
                    registers[number] = self._terms.evaluate(value, registers.__getitem__)
        return registers

    def _meaning(self, effect: Effect) -> tuple[object, dict[int, Term]]:
        """All but what it writes, and then that. A call's return address follows from its place."""
        terms, read = self._terms, self._registers.__getitem__
        transfers = [
            (
                t.store,
                t.register,
                t.size,
                terms.evaluate(t.address, read),
                terms.evaluate(t.result, read),
            )
            for t in effect.transfers
        ]
        condition = effect.condition and terms.evaluate(effect.condition, read)
        operands = [number for number in effect.operands if number is not None]
        ignored = (X0, NUMBERS[self._core.link]) if effect.calls else (X0,)
        writes = {n: terms.evaluate(e, read) for n, e in effect.writes if n not in ignored}
        return (transfers, condition, operands, effect.calls), writes
