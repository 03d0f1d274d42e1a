"""Machine IR for a core: seeded random programs, and a way to run hand-made ones."""

import random

from maskc.compiler.backends import assembly_of
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access, Argument, Field
from maskc.compiler.ir.interpreter import Failure, Interpreter
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.targets import Family
from maskc.compiler.ir.types import Claim, Kind, Private, Share, Status, Word
from maskc.compiler.options import Leakage, Options, Target
from maskc.verify.execution.emulated import EmulatedRunner
from maskc.verify.execution.marshal import Raw
from maskc.verify.execution.runner import Fill, entries

U32 = Word(32)
SHARES = 2
EDGES = [0, 1, 2, 3, 5, 0xFF, 0x100, 0xFFF, 0xFFFF, 0x8000_0000, 0xFFFF_FFFF, 0xFFFF_FF00, 3329]


def number(bits):
    return ir.const(U32, bits)


def value(label=None):
    return ir.Value(U32, Kind.SECRET if label else Kind.PUBLIC, label=label)


def options(leakage=Leakage.TRANSITION, target=Target.M4):
    return Options(order=SHARES - 1, target=target, leakage=leakage)


def export_of(function, pools=None):
    """A secret buffer holds its shares one after the other."""
    arguments = []
    for position, param in enumerate(function.params):
        if isinstance(param, ir.Buffer):
            kind = Kind.BOOLEAN if param.secret else Kind.PUBLIC
            shape = (param.length // (SHARES if param.secret else 1),)
            field, access = Field((), param.type, False, shape, kind), param.access
        else:
            field, access = Field((), U32, False, (), Kind.PUBLIC), Access.IN
        arguments.append(Argument(f"a{position}", access, (field,)))
    return ir.Export(function.name, function, tuple(arguments), Claim.PINI, pools or {})


def program_of(exports):
    return ir.Program("test", SHARES - 1, list(exports))


def assemble(exports, leakage=Leakage.TRANSITION, toolchain=None, target=Target.M4):
    program = program_of(exports)
    symbols = {export.name: f"test_{export.name}" for export in exports}
    assembly = assembly_of(program, options(leakage, target), symbols)
    files = {"test.S": assembly.text}
    return assembly, EmulatedRunner(
        files, entries(program, symbols), SHARES, toolchain, core=target.core
    )


PATTERN = b"\x5b"
"""Every random byte, so that the order in which they are used does not matter."""


def raw(buffer, elements):
    return Raw(b"".join(e.to_bytes(buffer.type.width // 8, "little") for e in elements))


def agrees(export, assembly, runner, generator):
    params = export.function.params
    args = [
        [generator.getrandbits(p.type.width) for _ in range(p.length)]
        if isinstance(p, ir.Buffer)
        else generator.choice([*EDGES, generator.getrandbits(32)])
        for p in params
    ]

    def memory():
        return [raw(p, a) if isinstance(a, list) else a for p, a in zip(params, args, strict=True)]

    outcome = runner.call(export.name, *memory(), fill=Fill(source=lambda size: PATTERN * size))
    status = Status.OK
    try:
        interpreter = Interpreter(lambda n: int.from_bytes(PATTERN * (n.bit_length() // 8)))
        interpreter.run(export.function, args)
    except Failure as failure:
        status = failure.status
    assert outcome.status is status, export.name
    assert outcome.stack <= assembly.stack[export.name], export.name
    for got, expected in zip(outcome.raw.values(), memory(), strict=True):
        assert isinstance(expected, int) or got.data == expected.data, export.name


class Text:
    """A block under construction, and the values and buffers that are visible in it."""

    def __init__(self, parent=None):
        self.block = []
        self.values = list(parent.values) if parent else []
        self.buffers = list(parent.buffers) if parent else []
        self.counters = list(parent.counters) if parent else []

    def compute(self, op, *args, label=None, results=1):
        made = tuple(value(label) for _ in range(results))
        args = tuple(number(arg) if isinstance(arg, int) else arg for arg in args)
        self.block.append(ir.Compute(op, made, args, pinned=label is not None))
        self.values += made
        return made[0]

    def load(self, place, label=None, span=1):
        self.block.append(ir.Load(value(label), place, span))
        self.values.append(self.block[-1].result)
        return self.values[-1]

    def store(self, place, stored, span=1, foreign=False):
        self.block.append(ir.Store(place, stored, span, foreign))


def random_export(seed, size=60, core=Target.M4.core):
    return _Generator(seed, size, core).export(f"f{seed}")


class _Generator:
    """Every place of a secret buffer keeps to one share, so that all stores are legal."""

    def __init__(self, seed, size, core):
        self.core = core
        self.random = random.Random(seed)
        self.size = size
        self.callees = []
        self.privates = 0
        self.reach = self.random.choice([4, 12, 40])

    def export(self, name):
        for position in range(self.random.randrange(3)):
            self.callees.append(self.function(f"{name}_{position}", self.size // 3))
        return export_of(self.function(name, self.size), {0: 32})

    def buffer(self, length, access=Access.INOUT):
        pick = self.random.choice
        kind = pick([Kind.PUBLIC, Kind.SECRET])
        copies = 1 if kind is Kind.PUBLIC else SHARES
        return ir.Buffer("b", Word(pick([8, 16, 32, 32])), length * copies, kind, access)

    def function(self, name, size):
        pick, text = self.random.choice, Text()
        buffers = [ir.Buffer("p", U32, 16), ir.Buffer("s", U32, 16 * SHARES, Kind.SECRET)]
        buffers += [self.buffer(pick([16, 16, 2048])) for _ in range(pick([0, 1, 3]))]
        text.values = [value() for _ in range(pick([1, 2, 3, 13]))]
        params = [*buffers, *text.values]
        table = tuple(self.random.getrandbits(16) for _ in range(16))
        text.buffers = [*buffers, ir.Buffer("t", Word(16), 16, access=Access.IN, table=table)]
        self.statements(text, size, 0, False)
        return ir.Function(name, params, text.block)

    def operand(self, text, public=False):
        fitting = [v for v in text.values[-self.reach :] if not (public and v.secret)]
        if not fitting or self.random.random() < 0.15:
            return number(self.random.choice([*EDGES, self.random.getrandbits(32)]))
        return self.random.choice(fitting)

    def label(self):
        self.privates += self.random.random() < 0.5
        return self.random.choice([Share(0), Share(0), Share(1), Share(1), Private(self.privates)])

    def place(self, text, buffer, span=1):
        """With the label of what it holds."""
        share = self.random.randrange(SHARES) if buffer.secret else 0
        length = buffer.length // (SHARES if buffer.secret else 1)
        index, room = None, length - span + 1
        if span > 1 and self.core.family is not Family.THUMB2:  # It takes no unaligned access.
            start = -share * length % 4 + 4 * self.random.randrange(length // 4 - 1)
            return ir.Place(buffer, share * length + start), Share(share) if buffer.secret else None
        if length >= 16 and span <= 8 and self.random.random() < 0.6:
            room -= 7
            if text.counters and self.random.random() < 0.7:
                index = self.random.choice(text.counters)
                if self.random.random() < 0.5:
                    other = text.compute(Op.SUB, 3, self.random.choice(text.counters))
                    index = text.compute(Op.ADD, index, other)
            else:
                index = text.compute(Op.AND, self.operand(text, True), 7)
        offset = self.random.choice([0, self.random.randrange(room)])
        label = Share(share) if buffer.secret else None
        return ir.Place(buffer, share * length + offset, index), label

    def access(self, text, stores):
        buffers = [b for b in text.buffers if not (stores and b.table)]
        buffer = self.random.choice(buffers + buffers[-2:])
        most = 32 // buffer.type.width if buffer.length >= 16 else 1
        span = self.random.randint(1, most)
        place, label = self.place(text, buffer, span)
        if not stores:
            text.load(place, label, span)
            return
        stored = self.operand(text, not label)
        if stored.secret and stored.label != label:
            stored = text.compute(Op.XOR, stored, self.operand(text), label=label)
        text.store(place, stored, span, foreign=bool(label) and self.random.random() < 0.2)

    def arithmetic(self, text):
        pick, public = self.random.choice, self.random.random() < 0.3
        args = [self.operand(text, public) for _ in range(8)]
        label = self.label() if any(arg.secret for arg in args) else None
        a, b = args[:2]

        def compute(op, *operands, results=1):
            return text.compute(op, *operands, label=label, results=results)

        match self.random.randrange(12):
            case 0 | 1 | 2:
                compute(pick([Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR]), a, b)
            case 3 | 4:
                shift = pick([Op.SHL, Op.SHR, Op.SAR, Op.ROTR])
                inner = pick(
                    [
                        lambda: compute(shift, a, pick([0, 1, 8, 16, 31])),
                        lambda: compute(Op.NOT, a),
                        lambda: compute(Op.MUL, a, args[2]),
                    ]
                )()
                text.values.pop()
                compute(
                    pick([Op.ADD, Op.SUB, Op.AND, Op.OR, Op.XOR]), *pick([(inner, b), (b, inner)])
                )
            case 5:
                steps = [(Op.SHL, 16), (Op.SHL, 24), (Op.SAR, 16), (Op.SAR, 24), (Op.SHR, 3)]
                steps += [(Op.SHR, 20), (Op.AND, 0xFFFF), (Op.AND, 0xFF), (Op.ROTR, 9)]
                for op, amount in self.random.choices(steps, k=3):
                    a = compute(op, a, amount)
                    text.values.pop()
                text.values.append(a)
            case 6 if self.random.random() < 0.5:
                n, pair = pick([1, 7, 31]), []
                for x, y in ((a, b), (b, a)):
                    pair.append(compute(Op.XOR, compute(Op.SHL, x, n), compute(Op.SHR, y, 32 - n)))
                text.values[-6:] = pair
            case 6:
                compute(pick([Op.SHL, Op.SHR, Op.SAR, Op.ROTR]), a, compute(Op.AND, b, 31))
            case 7:
                bit = compute(pick([Op.EQ, Op.LTU, Op.LTS]), a, b)
                compute(*pick([(Op.SELECT, bit, *args[2:4]), (Op.NEG, bit)]))
            case 8:
                compute(Op.MULADD, a, b, pick([0, args[2]]), pick([0, args[3]]), results=2)
                if self.random.random() < 0.5:
                    product = [text.values.pop(-2), text.values.pop()]
                    compute(Op.ADD_LIMBS, *product, *args[4:6], results=2)
            case 9:
                limbs = pick([2, 2, 3, 4])
                compute(pick([Op.ADD_LIMBS, Op.SUB_LIMBS]), *args[: 2 * limbs], results=limbs)
            case 10 if not label:
                op = pick([Op.DIVU, Op.REMU, Op.DIVS, Op.REMS])
                result = compute(op if self.core.divides else Op.MUL, a, compute(Op.OR, b, 1))
                compute(Op.CLZ if self.core.counts_zeros else Op.NOT, result)
            case _:
                compute(pick([Op.COPY, Op.NEG, Op.NOT]), a)

    def condition(self, text):
        op = self.random.choice([Op.EQ, Op.LTU, Op.LTS])
        bit = text.compute(op, self.operand(text, True), self.operand(text, True))
        return text.compute(Op.XOR, bit, 1) if self.random.random() < 0.3 else bit

    def declare(self, text):
        buffer = self.buffer(self.random.choice([1, 1, 2, 3, 5, 16, 67, 1200]))
        text.block.append(ir.Declare(buffer))
        if buffer.length < 16:
            for offset in range(buffer.length):
                text.store(ir.Place(buffer, offset), self.operand(text, True))
        else:
            counter = value()
            store = ir.Store(ir.Place(buffer, 0, counter), counter)
            text.block.append(ir.For(counter, number(0), number(buffer.length), [store]))
        text.buffers.append(buffer)

    def draw(self, text):
        reserve = ir.Reserve(0, self.random.choice([4, 12, 32]))
        text.block.append(reserve)
        for offset in range(0, reserve.size, 4):
            drawn = value(self.label())
            text.block.append(ir.Draw(drawn, reserve, offset, self.random.choice([1, 2, 4, 4])))
            text.values.append(drawn)

    def call(self, text):
        callee, args, free = self.random.choice(self.callees), [], list(text.buffers)
        for param in callee.params:
            if isinstance(param, ir.Value):
                args.append(self.operand(text, True))
                continue
            shape = (param.type, param.length, param.kind, None)
            fitting = [b for b in free if (b.type, b.length, b.kind, b.table) == shape]
            if not fitting:
                return
            args.append(ir.Place(self.random.choice(fitting)))
            free.remove(args[-1].buffer)
        text.block.append(ir.Call(callee, tuple(args)))

    def nested(self, text, size, depth, in_loop, counter=None):
        inner = Text(text)
        if counter:
            inner.values.append(counter)
            inner.counters.append(counter)
        self.statements(inner, self.random.randrange(size // 2 + 1), depth + 1, in_loop)
        return inner

    def branch(self, text, size, depth, in_loop):
        condition = self.condition(text)
        arms = [self.nested(text, n, depth, in_loop).block for n in (size, size // 3)]
        exits = [ir.Exit.BREAK, ir.Exit.CONTINUE] * 3 * in_loop + [ir.Exit.RETURN]
        if self.random.random() < (0.6 if in_loop else 0.1):
            arm = self.random.choice(arms)
            arm[:] = [*self.random.choice([arm, []]), ir.Jump(self.random.choice(exits))]
        text.block.append(ir.If(condition, *arms))

    def counted(self, text, size, depth):
        def bound(constants):
            if self.random.random() < 0.7:
                return number(self.random.choice(constants))
            return text.compute(Op.AND, self.operand(text, True), 3)

        start, stop, counter = bound([0, 0, 1]), bound([0, 2, 3, 4, 4]), value()
        body = self.nested(text, size, depth, True, counter).block
        text.block.append(ir.For(counter, start, stop, body))

    def endless(self, text, size, depth):
        fuel = ir.Place(ir.Buffer("fuel", U32, 1))
        text.block += [ir.Declare(fuel.buffer), ir.Store(fuel, number(3))]
        inner = Text(text)
        left = inner.load(fuel)
        inner.block.append(ir.If(inner.compute(Op.EQ, left, 0), [ir.Jump(ir.Exit.BREAK)], []))
        inner.store(fuel, inner.compute(Op.SUB, left, 1))
        text.block.append(ir.Loop(inner.block + self.nested(inner, size, depth, True).block))

    def statements(self, text, size, depth, in_loop):
        nests = depth < 3
        choices = [
            (40, lambda: self.arithmetic(text)),
            (18, lambda: self.access(text, False)),
            (18, lambda: self.access(text, True)),
            (3, lambda: self.declare(text)),
            (2, lambda: self.draw(text)),
            (3 * bool(self.callees), lambda: self.call(text)),
            (0.2, lambda: text.block.append(ir.Check(self.condition(text), Status.INDEX))),
            (3 * nests, lambda: self.branch(text, size, depth, in_loop)),
            (3 * nests, lambda: self.counted(text, size, depth)),
            (1 * nests, lambda: self.endless(text, size, depth)),
        ]
        weights, actions = zip(*choices, strict=True)
        for action in self.random.choices(actions, weights, k=size):
            action()
        for _ in range(min(size, 3)):
            self.access(text, True)
