"""Folds an instruction into those that use it. That removes a value, and never makes a new one."""

from collections import defaultdict
from collections.abc import Callable

from maskc.compiler.backends.asm.code import (
    COMMUTATIVE,
    LOADS,
    SETS_FLAGS,
    SHIFTS,
    STORES,
    TIED,
    Block,
    Instruction,
    Virtual,
    clash,
)
from maskc.compiler.backends.asm.places import Places

_SHIFTABLE = COMMUTATIVE - {"mul"} | {"sub", "subs", "sbc", "sbcs", "bic", "orn", "cmp"}
_INVERTED = {"and": "bic", "orr": "orn", "bic": "and", "orn": "orr"}
_BITS = {"ldrb": 8, "ldrh": 16, "strb": 8, "strh": 16}
_INDEXING = ("", "lsl #1", "lsl #2", "lsl #3")


def combine(blocks: list[Block], constant: Callable[[int], Virtual], places: Places) -> None:
    exported = {arg for block in blocks for arg in block.args.values()}
    homes = {out: block for block in blocks for i in block.body for out in i.outs}
    for block in blocks:
        exported.update(v for i in block.body for v in i.ins if homes.get(v) is not block)
    for block in blocks:
        _Combiner(block, exported, constant, places).run()


def _width(instruction: Instruction) -> int:
    return int(instruction.suffix[1:])


class _Combiner:
    def __init__(
        self,
        block: Block,
        exported: set[Virtual],
        constant: Callable[[int], Virtual],
        places: Places,
    ) -> None:
        self._constant, self._places = constant, places
        self._block = block
        self._exported = exported
        self._makers = {out: i for i in block.body for out in i.outs}
        self._users: dict[Virtual, list[Instruction]] = defaultdict(list)
        self._gone: set[Instruction] = set()
        for instruction in block.body:
            for virtual in instruction.ins:
                self._users[virtual].append(instruction)

    def run(self) -> None:
        body = self._block.body
        for instruction in body:
            if instruction.op in ("ubfx", "lsr", "asr", "rsb") and len(instruction.ins) == 1:
                self._absorb(instruction)
            elif instruction.op in ("umull", "umaal"):
                self._low_half(instruction)
            elif instruction.op == "adc" and instruction.after and instruction.after.op == "adds":
                self._accumulate(instruction.after, instruction)
            if instruction.op == "mov":
                self._rename(instruction)
        if self._places.isa.core.long_products:
            self._rotations(body)
        for ops, fold in (
            ({"ubfx"}, self._into_stores),
            ({"mvn"}, self._into_logic),
            ({"mul"}, self._into_sum),
            (SHIFTS, self._into_operands),
            ({"add"}, self._into_addresses),
        ):
            for instruction in reversed(body) if "mvn" in ops else body:
                if instruction.op in ops and self._foldable(instruction):
                    users = self._users[instruction.outs[0]]
                    if users and fold(instruction, list(users)):
                        self._remove(instruction)
        self._block.body = [i for i in body if i not in self._gone]

    def _foldable(self, instruction: Instruction) -> bool:
        out = instruction.outs[0]
        return out not in self._exported and not out.revealed and instruction not in self._gone

    def _rewrite(
        self, user: Instruction, op: str, ins: tuple[Virtual, ...], imm: int | None, suffix: str
    ) -> None:
        for virtual in user.ins:
            if virtual in self._makers:
                self._users[virtual].remove(user)
        user.op, user.ins, user.imm, user.suffix = op, ins, imm, suffix
        for virtual in ins:
            self._users[virtual].append(user)

    def _remove(self, instruction: Instruction) -> None:
        self._rewrite(instruction, instruction.op, (), None, "")
        self._gone.add(instruction)

    def _absorb(self, user: Instruction) -> None:
        """Merges two unary operations, such as a shift and a mask, that one instruction can do."""
        maker = self._makers.get(user.ins[0])
        if not maker or user.imm is None or maker.imm is None or maker.outs[0].revealed:
            return
        only = len(self._users[user.ins[0]]) == 1 and self._foldable(maker)
        if maker.op == user.op == "rsb" and maker.imm == user.imm == 0:
            self._rewrite(user, "mov", maker.ins, None, "")
        elif not only:
            return
        elif user.op == "ubfx" and maker.op == "lsr":
            width = min(_width(user), 32 - maker.imm)
            self._rewrite(user, "ubfx", maker.ins, maker.imm, f"#{width}")
        elif user.op == "ubfx" and maker.op in ("asr", "ror") and maker.imm + _width(user) <= 32:
            self._rewrite(user, "ubfx", maker.ins, maker.imm, user.suffix)
        elif user.op == "lsr" and maker.op == "ubfx" and user.imm < _width(maker):
            width = _width(maker) - user.imm
            self._rewrite(user, "ubfx", maker.ins, maker.imm + user.imm, f"#{width}")
        elif user.op in ("lsr", "asr") and maker.op == "lsl" and maker.imm <= user.imm:
            op = "ubfx" if user.op == "lsr" else "sbfx"
            self._rewrite(user, op, maker.ins, user.imm - maker.imm, f"#{32 - user.imm}")
        else:
            return
        if only:
            self._remove(maker)
        if user.op == "sbfx":
            self._extend(user)

    def _extend(self, field: Instruction) -> None:
        """A signed field needs no mask before it, and a load can extend the sign itself."""
        (source,) = field.ins
        maker, out = self._makers.get(source), field.outs[0]
        if not maker or len(self._users[source]) > 1 or not self._foldable(maker):
            return
        assert field.imm is not None
        if maker.op == "ubfx" and field.imm + _width(field) <= _width(maker):
            self._rewrite(field, "sbfx", maker.ins, field.imm + (maker.imm or 0), field.suffix)
            self._remove(maker)
        elif (
            maker.op in ("ldrb", "ldrh")
            and (field.imm, _width(field)) == (0, _BITS[maker.op])
            and source.tag == out.tag
            and not out.revealed
        ):
            maker.op, maker.outs = f"ldrs{maker.op[-1]}", field.outs
            self._makers[out] = maker
            self._remove(field)

    def _low_half(self, product: Instruction) -> None:
        high = product.outs[1]
        if high in self._exported or self._users[high]:
            return
        addends = [v for v in product.ins[:-2] if v.constant != 0]
        if len(addends) < 2:
            product.outs = product.outs[:1]
            ins = (*product.ins[-2:], *addends)
            self._rewrite(product, "mla" if addends else "mul", ins, None, "")

    def _accumulate(self, low: Instruction, high: Instruction) -> None:
        """A sum of two limbs, of which one term is a long product."""
        for first in low.ins:
            product = self._makers.get(first)
            if not product or product.op != "umull" or product.outs[0] is not first:
                continue
            if product.outs[1] not in high.ins or any(self._shared(v) for v in product.outs):
                continue
            outs = (*low.outs, *high.outs)
            addends = (self._addend(low, first), self._addend(high, product.outs[1]))
            alike = not any(clash(a.tag, out.tag) for a, out in zip(addends, outs, strict=True))
            if alike and self._places.fuses(product.ins, addends):
                self._rewrite(low, "umlal", (*addends, *product.ins), None, "")
                low.outs = outs
                self._makers[outs[1]] = low
                self._remove(high)
                self._remove(product)
                return

    def _addend(self, total: Instruction, term: Virtual) -> Virtual:
        return total.ins[total.ins[0] is term] if total.imm is None else self._constant(total.imm)

    def _rotations(self, body: list[Instruction]) -> None:
        """A long product by 2^n makes both shifts of a word at once; two rotate a pair of words."""
        halves: dict[
            tuple[Virtual, Virtual, int], tuple[Instruction, Instruction, Instruction]
        ] = {}
        for join in body:
            if join.op not in ("eor", "orr") or not _plain(join):
                continue
            makers = {
                m.op: m for v in join.ins if (m := self._makers.get(v)) and not self._shared(v)
            }
            left, right = makers.get("lsl"), makers.get("lsr")
            if not left or not right or not left.imm or left.imm + (right.imm or 0) != 32:
                continue
            (a,), (b,), (out,) = left.ins, right.ins, join.outs
            if out.revealed or any(v.tag != out.tag for v in join.ins):
                continue
            if (b, a, left.imm) not in halves:
                halves[a, b, left.imm] = (join, left, right)
                continue
            first, first_left, first_right = halves.pop((b, a, left.imm))
            if first.outs[0].tag == out.tag and self._places.fuses((a,), join.ins):
                factor = self._constant(1 << left.imm)
                first_left.outs = (*first_left.outs, *right.outs)
                self._rewrite(first_left, "umull", (b, factor), None, "")
                self._rewrite(first, "umlal", (*first_left.outs[::-1], a, factor), None, "")
                first.outs = (out, *first.outs)
                self._makers |= {out: first, right.outs[0]: first_left}
                for merged in (join, left, right, first_right):
                    self._remove(merged)

    def _shared(self, virtual: Virtual) -> bool:
        """Whether the value has another use, or a hint to the checker names it."""
        return len(self._users[virtual]) > 1 or virtual in self._exported or virtual.revealed

    def _rename(self, move: Instruction) -> None:
        """Removes a copy whose source has no other use: that is then made with the copy's label."""
        (source,), (out,) = move.ins, move.outs
        maker = self._makers.get(source)
        if not maker or maker.touch or maker.op in (*TIED, "reserve"):
            return
        if len(maker.outs) > 1 and self._places.doubtful:
            return  # Both halves of a product pass the result latch.
        if not self._shared(source) and not out.revealed:
            maker.outs = tuple(out if v is source else v for v in maker.outs)
            self._makers[out] = maker
            self._remove(move)

    def _into_stores(self, mask: Instruction, users: list[Instruction]) -> bool:
        (source,), (out,) = mask.ins, mask.outs
        if mask.imm or source.tag != out.tag:
            return False
        for user in users:
            narrow = user.op in STORES and _BITS.get(user.op, 32) <= _width(mask)
            if not narrow or out in user.ins[1:]:
                return False
        for user in users:
            self._rewrite(user, user.op, (source, *user.ins[1:]), user.imm, user.suffix)
        return True

    def _into_logic(self, inverse: Instruction, users: list[Instruction]) -> bool:
        for user in users:
            if user.op not in _INVERTED or not _plain(user):
                return False
            if user.op not in COMMUTATIVE and user.ins[1] is not inverse.outs[0]:
                return False
        for user in users:
            other = _other(user, inverse)
            self._rewrite(user, _INVERTED[user.op], (other, *inverse.ins), None, "")
        return True

    def _into_sum(self, product: Instruction, users: list[Instruction]) -> bool:
        user = users[0]
        if len(users) > 1 or not _plain(user):
            return False
        if user.op != "add" and (user.op != "sub" or user.ins[1] is not product.outs[0]):
            return False
        if not self._places.fuses(product.ins, [_other(user, product)]):
            return False
        op = "mla" if user.op == "add" else "mls"
        self._rewrite(user, op, (*product.ins, _other(user, product)), None, "")
        return True

    def _into_operands(self, shift: Instruction, users: list[Instruction]) -> bool:
        (out,) = shift.outs

        def accepts(user: Instruction) -> bool:
            if user.op == "mvn":
                return not user.suffix
            if user.op not in _SHIFTABLE or not _plain(user):
                return False
            tag = shift.ins[0].tag
            if tag and user.op in SETS_FLAGS and not (user.outs and user.outs[0].tag == tag > 0):
                return False  # The flags would follow a value that is no operand in the IR.
            return user.ins[1] is out or user.op in COMMUTATIVE or user.op == "sub"

        if shift.ins[0].tag and shift.ins[0].value is None:
            return False  # An intermediate has its label only by the result that it leads to.
        if shift.imm is None or not all(accepts(user) for user in users):
            return False
        for user in users:
            op = "rsb" if user.op == "sub" and user.ins[0] is out else user.op
            others = () if op == "mvn" else (_other(user, shift),)
            self._rewrite(user, op, (*others, *shift.ins), None, f"{shift.op} #{shift.imm}")
        return True

    def _into_addresses(self, total: Instruction, users: list[Instruction]) -> bool:
        (out,) = total.outs
        if len(total.ins) != 2 or total.suffix not in _INDEXING:
            return False
        for user in users:
            address = user.ins[1:] if user.op in STORES else user.ins if user.op in LOADS else ()
            if address != (out,) or user.imm or user.ins.count(out) > 1:
                return False
        for user in users:
            self._rewrite(user, user.op, (*user.ins[:-1], *total.ins), None, total.suffix)
        return True


def _plain(user: Instruction) -> bool:
    """It has two different registers as operands, and no shift."""
    return len(user.ins) == 2 and not user.suffix and user.ins[0] is not user.ins[1]


def _other(user: Instruction, maker: Instruction) -> Virtual:
    return user.ins[user.ins[0] is maker.outs[0]]
