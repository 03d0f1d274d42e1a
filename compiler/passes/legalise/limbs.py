"""Splits values and buffers into the integers that the target has."""

from dataclasses import replace

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import BITWISE, Op
from maskc.compiler.ir.types import INDEX, Residue, Scalar, Word, random_bytes, storage_bytes
from maskc.compiler.options import Options
from maskc.compiler.passes.analysis import facts
from maskc.compiler.passes.legalise import limb_arithmetic as wide
from maskc.compiler.passes.legalise.limb_arithmetic import Limbs
from maskc.compiler.passes.rewriting.rewriter import Rewriter
from maskc.compiler.passes.rewriting.trim import trim


def split_limbs(program: ir.Program, options: Options) -> None:
    layout = _Layout(options.target.limb)
    for function in walk.functions(program):
        _Splitter(layout, function).rewrite(function)
        trim(function, overwritten_stores=False)


class _Layout:
    def __init__(self, limb: int) -> None:
        self._limb = limb
        self._tables: dict[ir.Buffer, ir.Buffer] = {}
        self.signatures: dict[ir.Function, list[ir.Parameter]] = {}
        """The parameters that each function had."""

    def limb(self, scalar: Scalar) -> Word:
        if isinstance(scalar, Word) and scalar.vector:
            return scalar
        return INDEX if scalar.width <= 32 else Word(self._limb)

    def count(self, scalar: Scalar) -> int:
        return 1 if scalar.width <= 32 else -(-scalar.width // self.limb(scalar).width)

    def element(self, scalar: Scalar) -> tuple[Word, int]:
        """What holds a scalar in memory, and how many of those it takes."""
        bits = 8 * storage_bytes(scalar)
        return (Word(bits), 1) if bits <= self._limb else (INDEX, bits // 32)

    def buffer(self, old: ir.Buffer) -> ir.Buffer:
        word, parts = self.element(old.type)
        new = replace(old, type=word, length=None if old.length is None else old.length * parts)
        if old.table is None:
            return new
        if old not in self._tables:
            new.table = tuple(
                (x >> word.width * i) % word.modulus for x in old.table for i in range(parts)
            )
            self._tables[old] = new
        return self._tables[old]


class _Splitter(Rewriter):
    def __init__(self, layout: _Layout, function: ir.Function) -> None:
        super().__init__()
        self._layout = layout
        self._limbs: dict[ir.Value, Limbs] = {}
        self._unmasked: dict[tuple[ir.Value, Op], Limbs] = {}
        """A leaf's NOT or random before its top bits are cleared, for the users that clear them."""
        layout.signatures[function], function.params = function.params, []
        for param in layout.signatures[function]:
            if isinstance(param, ir.Buffer):
                self.places[param] = ir.Place(layout.buffer(param))
                function.params.append(self.places[param].buffer)
            else:
                limb, count = layout.limb(param.type), layout.count(param.type)
                limbs = [ir.Value(limb, name=param.name) for _ in range(count)]
                self._limbs[param] = self._canonical(limbs, param.type)
                function.params += limbs

    def _canonical(self, limbs: Limbs, scalar: Scalar) -> Limbs:
        """Records that these limbs hold a value of that type."""
        size = limbs[0].type.width
        top = min((scalar.modulus - 1) >> size * (len(limbs) - 1), limbs[-1].type.modulus - 1)
        self.out.assume(limbs[-1], facts.between(limbs[-1].type, 0, top))
        return limbs

    def limbs(self, old: ir.Value) -> Limbs:
        if isinstance(old, ir.Const):
            limb = self._layout.limb(old.type)
            return [
                ir.const(limb, old.bits >> limb.width * i)
                for i in range(self._layout.count(old.type))
            ]
        return self._limbs.get(old) or [self.values[old]]

    def value(self, old: ir.Value) -> ir.Value:
        return self.limbs(old)[0]

    def base(self, old: ir.Buffer) -> ir.Place:
        return self.places.get(old) or ir.Place(self._layout.buffer(old))

    def place(self, old: ir.Place) -> ir.Place:
        _, parts = self._layout.element(old.buffer.type)
        position = old.index and self.out.binary(Op.MUL, self.value(old.index), parts)
        return self.out.place(self.base(old.buffer), old.offset * parts, position)

    def declare(self, s: ir.Declare) -> None:
        self.places[s.buffer] = ir.Place(self.out.declare(self._layout.buffer(s.buffer)))

    def _pieces(self, old: ir.Place, span: int, limb: Scalar) -> list[tuple[ir.Place, int]]:
        """The place and the span of each limb in memory."""
        word, parts = self._layout.element(old.buffer.type)
        start, total, step = self.place(old), parts * span, max(limb.width // word.width, 1)
        return [(self.out.place(start, i), min(step, total - i)) for i in range(0, total, step)]

    def load(self, s: ir.Load) -> None:
        out, scalar = self.out, s.result.type
        out.label, limb = s.result.label, self._layout.limb(scalar)
        pieces = self._pieces(s.place, s.span, limb)
        limbs = [out.load(place, limb, span, s.result.name) for place, span in pieces]
        self._canonical(limbs, s.place.buffer.type if s.span == 1 else scalar)
        self._limbs[s.result] = self._fitted(limbs, scalar)

    def store(self, s: ir.Store) -> None:
        limbs = self.limbs(s.value)
        for (place, span), limb in zip(
            self._pieces(s.place, s.span, limbs[0].type), limbs, strict=False
        ):
            self.out.store(place, limb, span, s.foreign)

    def call(self, s: ir.Call) -> None:
        args: list[ir.Value | ir.Place] = []
        for param, arg in zip(self._layout.signatures[s.function], s.args, strict=True):
            args += (
                [self.place(arg)]
                if isinstance(arg, ir.Place)
                else self._fitted(self.limbs(arg), param.type)
            )
        self.out.emit(ir.Call(s.function, tuple(args)))

    def _fitted(self, limbs: Limbs, scalar: Scalar, fill: ir.Value | None = None) -> Limbs:
        """As many limbs as the type has, of its size."""
        limb, count = self._layout.limb(scalar), self._layout.count(scalar)
        kept = [self.out.op(Op.RESIZE, limb, value) for value in limbs[:count]]
        return kept + [fill or ir.const(limb, 0)] * (count - len(kept))

    def compute(self, s: ir.Compute) -> None:
        out, result = self.out, s.result
        if s.pinned and result.type == INDEX and self.kept(s, [*map(self.value, s.args)]):
            self._limbs[result] = [result]
            return
        out.label, out.pinned = result.label, s.pinned
        limbs = self._draw(result) if s.op is Op.RANDOM else self._operation(s)
        for user in _CLEARED_BY.get(s.op, ()) if s.pinned else ():
            self._unmasked[result, user] = limbs
        spare = result.type.width % limbs[0].type.width
        if spare and isinstance(result.type, Word) and s.op not in _STAY_CANONICAL:
            limbs = [*limbs[:-1], out.binary(Op.AND, limbs[-1], (1 << spare) - 1)]
        elif spare and s.pinned:
            self._canonical(limbs, result.type)
        for limb in limbs:
            if limb.secret and not limb.name:
                limb.name = result.name
        self._limbs[result] = [out.relabelled(x, result.kind) for x in limbs] if s.pinned else limbs
        out.pinned = False

    def _draw(self, result: ir.Value) -> Limbs:
        scalar, limb = result.type, self._layout.limb(result.type)
        residue = isinstance(scalar, Residue)
        reserve = ir.Reserve(scalar.modulus if residue else 0, random_bytes(scalar))
        limbs, at = [], self.out.at
        for start in range(0, scalar.width, limb.width):
            piece = Word(min(limb.width, scalar.width - start))
            size = min(limb.width // 8, storage_bytes(scalar if residue else piece))
            limbs.append(self.out.fresh(limb, result.kind, "random"))
            self.out.at = replace(at, hint=(*at.hint, start))
            self.out.emit(ir.Draw(limbs[-1], reserve, start // 8, size))
            self.out.assume(limbs[-1], facts.between(limb, 0, (1 << 8 * size) - 1))
        self.out.at = at
        return self._canonical(limbs, scalar) if residue else limbs

    def _operation(self, s: ir.Compute) -> Limbs:
        out, op, scalar = self.out, s.op, s.result.type
        args = [self.limbs(arg) for arg in s.args]
        if s.pinned and len(args) == 2:
            side = int((s.args[0], op) not in self._unmasked)
            args[side] = self._unmasked.get((s.args[side], op), args[side])
        a, b = args[0], args[-1]
        zero: ir.Value = ir.const(a[0].type, 0)
        if op in BITWISE:
            return [out.op(op, zero.type, *limbs) for limbs in zip(*args, strict=True)]
        match op:
            case Op.COPY | Op.LIFT | Op.RESIZE:
                return self._fitted(a, scalar)
            case Op.EXTEND:
                if len(a) == 1:
                    a = [out.op(Op.RESIZE, self._layout.limb(scalar), a[0])]
                limbs, sign = wide.sign_extended(out, a, s.args[0].type.width)
                return self._fitted(limbs, scalar, sign)
            case Op.ADD | Op.SUB:
                return wide.add(out, op, a, b)
            case Op.NEG:
                return wide.add(out, Op.SUB, [zero] * len(a), a)
            case Op.MUL:
                return wide.multiply(out, a, b)
            case Op.SELECT:
                return wide.select(out, a[0], args[1], b)
            case Op.EQ | Op.LTU:
                return [(wide.equal if op is Op.EQ else wide.less)(out, a, b)]
            case Op.LTS:
                return [out.op(op, INDEX, a[0], b[0])]
            case Op.SHL | Op.SHR | Op.SAR if isinstance(amount := s.args[1], ir.Const):
                if op is Op.SAR:
                    a, zero = wide.sign_extended(out, a, scalar.width)
                return wide.window(
                    out, a, -amount.bits if op is Op.SHL else amount.bits, len(a), zero
                )
            case Op.SHL | Op.SHR:
                return wide.shift(out, op, a, b)
            case Op.SAR | Op.ROTR:
                return [out.op(op, zero.type, a[0], out.resize(b[0], 32))]
        return [out.op(op, zero.type, *(limbs[0] for limbs in args))]


_CLEARED_BY = {Op.NOT: (Op.AND,), Op.RANDOM: (Op.ADD, Op.SUB)}
_STAY_CANONICAL = frozenset({Op.AND, Op.OR, Op.XOR, Op.SHR, Op.SELECT, Op.COPY, Op.LIFT})
