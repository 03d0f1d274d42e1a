"""Addresses as linear forms, so that constants become offsets and counters stepped pointers."""

from maskc.compiler.backends.asm.code import MASK, Virtual
from maskc.compiler.backends.asm.select.builder import Anchors, Builder, OpenLoop, Terms
from maskc.compiler.ir import affine
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.affine import Affine

MAX_TERMS = 4
Form = Affine[Virtual]


class Addresses:
    def __init__(self, builder: Builder) -> None:
        self._b = builder
        self._forms: dict[ir.Value, Form] = {}
        self._ranks: dict[Virtual, int] = {}

    def note(self, s: ir.Compute) -> None:
        form = affine.computed(s, self.form)
        if form and len(form.terms) <= MAX_TERMS:
            self._forms[s.result] = form

    def form(self, value: ir.Value) -> Form:
        if value in self._forms:
            return self._forms[value]
        virtual = self._b.use(value)
        if virtual.constant is not None:
            return affine.constant(virtual.constant)
        return Form({virtual: 1})

    def ordered(self, base: Virtual, form: Form) -> Terms:
        """The base, then the other terms from the outermost loop in, each loop's counter first."""
        if not form.terms:
            return ((base, 1),)

        def rank(term: tuple[Virtual, int]) -> tuple[int, bool, int]:
            virtual = term[0]
            age = self._ranks.setdefault(virtual, len(self._ranks))
            return virtual.depth, self._counted_by(virtual) is None, age

        return ((base, 1), *sorted(form.terms.items(), key=rank))

    def _counted_by(self, virtual: Virtual) -> OpenLoop | None:
        loop = self._b.loops[virtual.depth - 1] if virtual.depth else None
        return loop if loop and loop.counter is virtual else None

    def exact(self, terms: Terms, constant: int, depth: int) -> Virtual:
        """A register with the whole address, for use inside `depth` loops."""
        base = terms[0][0]
        if len(terms) == 1 and base.recipe:
            return self._b.made(base.recipe._replace(offset=constant))
        pointer, offset = self.near(terms, constant)
        if not offset:
            return pointer
        out = Virtual(depth=depth)
        return self._b.binary("add", out, pointer, self._b.constant(offset)).outs[0]

    def near(self, terms: Terms, constant: int, size: int = 1) -> tuple[Virtual, int]:
        """A register, and the offset from it that a load or a store can reach."""
        base = terms[0][0]
        if len(terms) == 1:
            high = self._high(constant, size)
            if base.recipe:
                return self._b.made(base.recipe._replace(offset=high)), constant - high
            if not high:
                return base, constant
        anchors = self._anchors(terms).setdefault(terms, [])
        for pointer, anchored in anchors:
            if self._b.isa.reaches(constant - anchored, size):
                return pointer, constant - anchored
        pointer, offset = self._make(terms, constant, size)
        anchors.append((pointer, constant - offset))
        return pointer, offset

    def _high(self, constant: int, size: int) -> int:
        """The part of the constant that does not fit in an instruction's offset."""
        low = constant % self._b.isa.window(size)
        return constant - low * self._b.isa.reaches(low, size)

    def _anchors(self, terms: Terms) -> Anchors:
        b, last = self._b, terms[-1][0]
        if loop := self._counted_by(last):
            return loop.anchors
        depth = max(last.depth, terms[0][0].depth)
        return b.loops[depth].anchors if depth < len(b.loops) else b.anchors

    def _make(self, terms: Terms, constant: int, size: int) -> tuple[Virtual, int]:
        b = self._b
        base, (last, multiple) = terms[0][0], terms[-1]
        out = Virtual(depth=max(last.depth, base.depth))
        if len(terms) == 1:
            b.binary("add", out, base, b.constant(high := self._high(constant, size)))
            return out, constant - high
        if loop := self._counted_by(last):
            assert loop.start is not None
            first = Form(dict(terms[1:-1]), constant).plus(self.form(loop.start), multiple)
            pointer = self.exact(self.ordered(base, first), first.constant, loop.before.depth)
            self.step(loop, out, pointer, multiple)
            return out, 0
        pointer, offset = self.near(terms[:-1], constant, size)
        shift = abs(multiple).bit_length() - 1
        if abs(multiple) == 1 << shift:
            b.scaled("add" if multiple > 0 else "sub", out, pointer, last, shift)
        elif b.isa.rich:
            b.emit("mla", (out,), (last, b.constant(multiple), pointer))
        else:
            (distance,) = b.emit(
                "mul", (Virtual(depth=out.depth),), (last, b.constant(multiple))
            ).outs
            b.emit("add", (out,), (pointer, distance))
        return out, offset

    @staticmethod
    def step(loop: OpenLoop, stepped: Virtual, first: Virtual, step: int) -> None:
        loop.head.params.append(stepped)
        loop.head.steps[stepped] = step & MASK
        loop.before.args[stepped] = first
