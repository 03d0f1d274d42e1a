"""Makes virtual registers and instructions, and knows the loops around the current point."""

from dataclasses import dataclass, field

from maskc.compiler.backends.asm.code import (
    COMMUTATIVE,
    MASK,
    PUBLIC,
    Block,
    Instruction,
    Recipe,
    Virtual,
)
from maskc.compiler.backends.asm.isa import Isa
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.source import Location
from maskc.compiler.ir.types import Label, Share

Terms = tuple[tuple[Virtual, int], ...]
Anchors = dict[Terms, list[tuple[Virtual, int]]]
"""For a sum of terms: registers that hold it plus a constant, with that constant."""

_COMPLEMENTED = {"and": "bic", "orr": "orn"}
_NEGATED = {"add": "sub", "sub": "add"}


@dataclass(eq=False, slots=True)
class OpenLoop:
    before: Block
    head: Block
    counter: Virtual | None = None
    start: ir.Value | None = None
    anchors: Anchors = field(default_factory=dict)
    """The address registers that are valid throughout the loop."""


class Builder:
    def __init__(self, at: Location, hardened: bool, isa: Isa) -> None:
        self.at, self.isa = at, isa
        self.block = Block(0, at)
        self.blocks = [self.block]
        self.loops: list[OpenLoop] = []
        self.anchors: Anchors = {}
        """The address registers that are valid in the current straight line."""
        self._hardened = hardened
        self._virtuals: dict[ir.Value, Virtual] = {}
        self._recipes: dict[Recipe, Virtual] = {}
        self._private: dict[Label, int] = {}
        self._last_tag = self._line_start = 0

    def end_private_labels(self) -> None:
        """A private label holds for one straight line, so each gets a new tag from here on."""
        self._private = {}
        self._line_start = self._last_tag

    def unique_tag(self) -> int:
        self._last_tag -= 1
        return self._last_tag if self._hardened else PUBLIC

    def tag(self, label: Label) -> int:
        """Of a secret."""
        if not self._hardened:
            return PUBLIC
        if isinstance(label, Share):
            return label.index + 1
        if label is None:
            return self.unique_tag()
        if label not in self._private:
            self._private[label] = self.unique_tag()
        return self._private[label]

    def define(self, value: ir.Value, depth: int) -> Virtual:
        tag = self.tag(value.label) if value.secret else PUBLIC
        self._virtuals[value] = virtual = Virtual(tag, value.label, depth, value)
        return virtual

    def like(self, source: Virtual, depth: int) -> Virtual:
        """A virtual register for a value computed from this one alone. It gets a new private tag,
        since that of the original may still change."""
        return Virtual(self.unique_tag() if source.tag < 0 else source.tag, source.label, depth)

    def alias(self, value: ir.Value, virtual: Virtual) -> None:
        self._virtuals[value] = virtual

    def use(self, value: ir.Value) -> Virtual:
        if isinstance(value, ir.Const):
            return self.constant(value.bits)
        virtual = self._virtuals[value]
        if self._line_start <= virtual.tag < 0:
            virtual.tag = self.unique_tag()  # It has outlived its label.
        return virtual

    def constant(self, number: int) -> Virtual:
        return self.made(Recipe(None, number & MASK))

    def made(self, recipe: Recipe) -> Virtual:
        if recipe not in self._recipes:
            self._recipes[recipe] = Virtual(recipe=recipe)
        return self._recipes[recipe]

    def emit(
        self,
        op: str,
        outs: tuple[Virtual, ...],
        ins: tuple[Virtual, ...],
        imm: int | None = None,
        suffix: str = "",
    ) -> Instruction:
        """Emits the instruction, hoisted out of the loops that its result does not depend on."""
        instruction = Instruction(op, outs, ins, self.at, imm, suffix)
        self.block_at(outs[0].depth if outs else len(self.loops)).body.append(instruction)
        return instruction

    def block_at(self, depth: int) -> Block:
        return self.loops[depth].before if depth < len(self.loops) else self.block

    def binary(self, op: str, out: Virtual, a: Virtual, b: Virtual) -> Instruction:
        """With an immediate where one fits."""
        if (first := a.constant) is not None:
            if op in COMMUTATIVE:
                a, b = b, a
            elif op == "sub" and self.isa.takes("rsb", first):
                return self.emit("rsb", (out,), (b,), first)
        if (bits := b.constant) is not None:
            forms = (op, bits), (_NEGATED.get(op), -bits), (_COMPLEMENTED.get(op), ~bits)
            for form, immediate in forms:
                if form and self.isa.takes(form, immediate & MASK):
                    return self.emit(form, (out,), (a,), immediate & MASK)
        return self.emit(op, (out,), (a, b))

    def scaled(self, op: str, out: Virtual, a: Virtual, b: Virtual, shift: int) -> None:
        """With the second operand shifted left."""
        if shift and not self.isa.rich:
            b, shift = (
                self.binary("lsl", self.like(b, out.depth), b, self.constant(shift)).outs[0],
                0,
            )
        self.emit(op, (out,), (a, b), suffix=f"lsl #{shift}" if shift else "")

    def compare(self, a: Virtual, b: Virtual, depth: int) -> Instruction:
        op = "cmp" if self.isa.rich else "test"
        if b.constant is not None and self.isa.takes("cmp", b.constant):
            instruction = Instruction(op, (), (a,), self.at, b.constant)
        else:
            instruction = Instruction(op, (), (a, b), self.at)
        self.block_at(depth).body.append(instruction)
        return instruction
