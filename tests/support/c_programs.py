"""Machine IR for the C target, built by hand or at random."""

import random
import shutil

import pytest

from maskc.compiler import backends
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Claim, Kind, Status, Word
from maskc.compiler.options import Options
from maskc.verify.execution.emulated import EmulatedRunner
from maskc.verify.execution.native import NativeRunner
from maskc.verify.execution.runner import entries
from maskc.verify.execution.toolchain import Toolchain

U32, U64 = Word(32), Word(64)
VECTORS = (Word(128, vector=True), Word(256, vector=True))
STRICT = "-std=c99 -Wall -Wextra -pedantic -Werror"


def compilers(*cases, slow=()):
    """(command, arm) pairs; None is ziglang."""

    def case(cc, arm, *marks):
        missing = cc is not None and not shutil.which(cc.split()[0])
        marks = (*marks, pytest.mark.skipif(missing, reason=f"needs {cc}"))
        return pytest.param(cc and f"{cc} {STRICT}", arm, marks=marks, id=f"{cc}-{arm}")

    params = [case(*c) for c in cases] + [case(*c, pytest.mark.slow) for c in slow]
    return pytest.mark.parametrize(("cc", "arm"), params)


def export_of(name, params, body, pools=None):
    """Its arguments are public, so that a test sees the buffers as they are."""
    arguments = tuple(
        Argument(p.name, p.access, (Field((), p.type, False, (p.length,), Kind.PUBLIC),))
        if isinstance(p, ir.Buffer)
        else Argument(p.name, Access.IN, (Field((), p.type, False, (), Kind.PUBLIC),))
        for p in params
    )
    return ir.Export(name, ir.Function(name, params, body), arguments, Claim.PINI, pools or {})


def compiled(program, cc=None, arm=False):
    output = backends.emit(program, Options(order=program.order))
    kind = EmulatedRunner if arm else NativeRunner
    exports = entries(program, output.symbols)
    return kind(output.files, exports, program.shares, Toolchain.find(cc)), output


def random_program(seed, exports=4, size=60):
    generator = random.Random(seed)
    built = []
    for number in range(exports):
        callee = _Builder(generator, "int", []).function(size // 2)
        callee.sharewise = number % 2 == 0
        function = _Builder(generator, f"f{number}", [callee]).function(size)
        built.append(export_of(function.name, function.params, function.body))
    return ir.Program("random", 1, built)


class _Builder:
    LENGTH = 48

    def __init__(self, generator, name, callees):
        self.random, self.name, self.callees = generator, name, callees
        self.buffers = [
            ir.Buffer("auto", Word(width), self.LENGTH, Kind.SECRET) for width in (8, 16, 32, 64)
        ]
        for buffer in self.buffers:
            buffer.name += str(buffer.type.width)
        table = tuple(generator.getrandbits(16) for _ in range(self.LENGTH))
        self.table = ir.Buffer("const", Word(16), self.LENGTH, access=Access.IN, table=table)
        self.values = [ir.Value(U32, name="while"), ir.Value(U64, name="rng")]
        self.params = [*self.buffers, *self.values]
        self.counters, self.block = [], []
        self.cell = ir.Buffer("cell", U32, 2, Kind.SECRET)

    def function(self, size):
        self.block.append(ir.Declare(self.cell))
        self.block += [ir.Store(ir.Place(self.cell, i), self.pick(U32)) for i in range(2)]
        self.fill(size)
        return ir.Function(self.name, self.params, self.block)

    def fill(self, size):
        steps = [self.arithmetic] * 8 + [self.load] * 3 + [self.store, self.vector, self.control]
        for _ in range(size):
            self.random.choice(steps)()

    def pick(self, scalar, public=False):
        known = [v for v in self.values if v.type == scalar and not (public and v.secret)]
        if known and self.random.random() < 0.8:
            return self.random.choice(known[-6:])
        edges = [0, 1, 2, -1, scalar.modulus // 2, scalar.modulus // 2 - 1]
        return ir.const(scalar, self.random.choice([*edges, self.random.getrandbits(256)]))

    def compute(self, op, scalar, *args, count=1):
        kind = Kind.SECRET if any(arg.secret for arg in args) else Kind.PUBLIC
        results = tuple(ir.Value(scalar, kind, "x") for _ in range(count))
        self.block.append(ir.Compute(op, results, args))
        self.values += results
        return results[0]

    def bit(self, public=False):
        scalar, op = self.random.choice([U32, U64]), self.random.choice([Op.EQ, Op.LTU, Op.LTS])
        return self.compute(op, U32, self.pick(scalar, public), self.pick(scalar, public))

    def arithmetic(self):
        choice, scalar = self.random.choice, self.random.choice([U32, U64])
        args = [self.pick(scalar) for _ in range(8)]
        before = len(self.values)
        match self.random.randrange(8):
            case 0:
                op = choice([Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR])
                self.compute(op, scalar, *args[:2])
            case 1:
                self.compute(choice([Op.NEG, Op.NOT, Op.COPY]), scalar, args[0])
            case 2:
                self.compute(Op.RESIZE, U64 if scalar == U32 else U32, args[0])
            case 3:
                most = ir.const(U32, scalar.width - 1)
                amount = choice([most, self.compute(Op.AND, U32, self.pick(U32), most)])
                self.compute(choice([Op.SHL, Op.SHR, Op.SAR, Op.ROTR]), scalar, args[0], amount)
            case 4:
                self.compute(Op.SELECT, scalar, self.bit(), *args[:2])
            case 5:
                self.compute(Op.MULADD, scalar, *args[:4], count=2)
            case 6:
                k = self.random.randint(2, 4)
                self.compute(choice([Op.ADD_LIMBS, Op.SUB_LIMBS]), scalar, *args[: 2 * k], count=k)
            case 7:
                divisor = self.compute(Op.OR, U32, self.pick(U32, True), ir.const(U32, 1))
                op = choice([Op.DIVU, Op.REMU, Op.DIVS, Op.REMS])
                self.compute(op, U32, self.pick(U32, True), divisor)
                self.compute(Op.CLZ, U32, self.pick(U32, True))
        for value in self.values[before:]:
            self.absorb(value)

    def absorb(self, value):
        """Adds a value into the output, so that no wrong result goes unseen."""
        place = ir.Place(self.buffers[2 if value.type == U32 else 3], self.random.randrange(48))
        old, new = ir.Value(value.type, Kind.SECRET), ir.Value(value.type, Kind.SECRET)
        self.block += [ir.Load(old, place), ir.Compute(Op.ADD, (new,), (old, value))]
        self.block.append(ir.Store(place, new))

    def access(self, scalar, buffers):
        buffer = self.random.choice([b for b in buffers if b.type.width <= scalar.width])
        if buffer is self.cell:
            return ir.Place(buffer, self.random.randrange(2)), 1
        most = scalar.width // buffer.type.width
        span = most if scalar.vector else self.random.randint(1, most)
        if self.counters and self.random.random() < 0.7:
            return ir.Place(buffer, self.random.randint(2, 9), self.counters[-1]), span
        return ir.Place(buffer, self.random.randrange(self.LENGTH - span + 1)), span

    def load(self, scalar=None):
        scalar = scalar or self.random.choice([U32, U64])
        place, span = self.access(
            scalar, [*self.buffers, self.table] + [self.cell] * (scalar == U32)
        )
        self.values.append(ir.Value(scalar, place.buffer.kind, "é"))
        self.block.append(ir.Load(self.values[-1], place, span))

    def store(self, scalar=None):
        scalar = scalar or self.random.choice([U32, U64])
        place, span = self.access(scalar, self.buffers + [self.cell] * (scalar == U32))
        self.block.append(ir.Store(place, self.pick(scalar), span))

    def vector(self):
        scalar = self.random.choice(VECTORS)
        self.load(scalar)
        op = self.random.choice([Op.AND, Op.OR, Op.XOR])
        self.compute(Op.NOT, scalar, self.compute(op, scalar, self.pick(scalar), self.pick(scalar)))
        self.store(scalar)

    def nested(self, counter=None, last=()):
        saved = self.block, self.values, self.counters
        self.block, self.values = [], self.values + [counter] * bool(counter)
        self.counters = self.counters + [counter] * bool(counter)
        self.fill(4)
        if counter:
            leave = ir.Jump(self.random.choice([ir.Exit.BREAK, ir.Exit.CONTINUE]))
            self.block.append(ir.If(self.bit(public=True), [leave], []))
            self.fill(1)
        block = [*self.block, *last]
        self.block, self.values, self.counters = saved
        return block

    def control(self):
        match self.random.randrange(5):
            case 0:
                self.block.append(ir.If(self.bit(public=True), self.nested(), self.nested()))
            case 1:
                counter = ir.Value(U32, name="for")
                stop = self.compute(Op.AND, U32, self.pick(U32, True), ir.const(U32, 3))
                self.block.append(ir.For(counter, ir.const(U32, -2), stop, self.nested(counter)))
            case 2:
                self.block.append(ir.Loop(self.nested(last=[ir.Jump(ir.Exit.BREAK)])))
            case 3:
                low = self.compute(Op.AND, U32, self.params[-2], ir.const(U32, 15))
                passes = self.compute(Op.LTU, U32, ir.const(U32, 0), low)
                self.block.append(ir.Check(passes, self.random.choice([Status.FAIL, Status.INDEX])))
            case 4 if self.callees:
                args = (*map(ir.Place, self.buffers), self.pick(U32, True), self.pick(U64, True))
                self.block.append(ir.Call(self.random.choice(self.callees), args))
