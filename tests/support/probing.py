"""Runs the machine IR on every sharing and every random, and compares what probes see.

It shares nothing with the verifier: it knows operations and labels, not gadgets or claims.
"""

import itertools
import math
from collections import defaultdict

import numpy as np

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op, signed
from maskc.compiler.ir.types import Kind, Share

MAX_CASES = 1 << 19
_WORD = 0xFFFFFFFF

_MEANING = {
    Op.COPY: lambda a: a,
    Op.ADD: lambda a, b: a + b,
    Op.SUB: lambda a, b: a - b,
    Op.MUL: lambda a, b: a * b,
    Op.NEG: lambda a: -a,
    Op.AND: lambda a, b: a & b,
    Op.OR: lambda a, b: a | b,
    Op.XOR: lambda a, b: a ^ b,
    Op.NOT: lambda a: ~a,
    Op.SHL: lambda a, b: a << b,
    Op.SHR: lambda a, b: a >> b,
    Op.SAR: lambda a, b: a.astype(np.int32) >> b.astype(np.int32),
    Op.ROTR: lambda a, b: a >> b | a << (-b & 31),
    Op.EQ: lambda a, b: a == b,
    Op.LTU: lambda a, b: a < b,
    Op.LTS: lambda a, b: a.astype(np.int32) < b.astype(np.int32),
    Op.SELECT: np.where,
}


def _array(number):
    return np.array([number], np.uint32)


def _scalar(array):
    assert (array == array[0]).all(), "control depends on the shares"
    return int(array[0])


class _Run:
    """One call of a function for the Cortex-M4, on an array of cases at once.

    `seen` holds the values that each probe sees: one value, or with `groups` one whole label.
    """

    def __init__(self, uniform, groups, random_bits):
        self.seen = defaultdict(list)
        self._uniform, self._groups, self._random_bits = uniform, groups, random_bits
        self._lines = itertools.count()

    def call(self, function, args):
        scope = dict(zip(function.params, args, strict=True))
        share = _scalar(args[-1]) if function.sharewise else None
        self._block(function.body, scope, share, function)

    def _block(self, block, scope, share, function):
        def get(value):
            return _array(value.bits) if isinstance(value, ir.Const) else scope[value]

        def locate(place):
            table = place.buffer.table
            cells, start = ([*map(_array, table)], 0) if table else scope[place.buffer]
            position = place.offset + (_scalar(get(place.index)) if place.index else 0)
            return cells, start + (position & _WORD)

        def define(s, value, array):
            scope[value] = array = array.astype(np.uint32)
            label = value.label if share is None else Share(share)
            if value.secret and self._groups:
                self.seen[label if isinstance(label, Share) else (label, line)].append(array)
            elif value.secret:
                self.seen[len(self.seen), value.name, str(s.at)].append(array)

        line = next(self._lines)
        for s in block:
            match s:
                case ir.Compute(op=Op.MULADD):
                    a, b, c, d = (get(arg).astype(np.uint64) for arg in s.args)
                    for limb, result in enumerate(s.results):
                        define(s, result, a * b + c + d >> 32 * limb)
                case ir.Compute():
                    define(s, s.result, _MEANING[s.op](*map(get, s.args)))
                case ir.Draw():
                    bits = min(_used_bits(s, function), self._random_bits)
                    define(s, s.result, self._uniform(s.reserve.pool or 1 << bits))
                case ir.Load():
                    (cells, at), width = locate(s.place), s.place.buffer.type.width
                    define(s, s.result, sum(cells[at + i] << width * i for i in range(s.span)))
                case ir.Store():
                    (cells, at), width = locate(s.place), s.place.buffer.type.width
                    for i in range(s.span):
                        cells[at + i] = get(s.value) >> width * i & (1 << width) - 1
                case ir.Declare():
                    scope[s.buffer] = [None] * s.buffer.length, 0
                case ir.Call():
                    self.call(
                        s.function,
                        [locate(a) if isinstance(a, ir.Place) else get(a) for a in s.args],
                    )
                case ir.For():
                    for i in range(*(signed(_scalar(get(v)), 32) for v in (s.start, s.stop))):
                        scope[s.counter] = _array(i & _WORD)
                        self._block(s.body, scope, share, function)
                case ir.If():
                    side = s.then if _scalar(get(s.condition)) else s.otherwise
                    self._block(side, scope, share, function)
                case ir.Check():
                    assert _scalar(get(s.condition))
                case _:
                    assert isinstance(s, ir.Reserve), s
            if isinstance(s, ir.Call) or walk.children(s):
                line = next(self._lines)


def _used_bits(draw, function):
    """Bits that are masked off at once are independent of all else, and need no enumeration."""
    bits = 0
    for s in walk.statements(function.body):
        if draw.result in walk.used(s):
            masks = isinstance(s, ir.Compute) and s.op is Op.AND and isinstance(s.args[1], ir.Const)
            bits |= s.args[1].bits if masks else _WORD
    return min(bits.bit_length(), 8 * draw.size)


def _share(field, secret, shares, uniform):
    modulus = field.type.modulus
    parts, last = [uniform(modulus) for _ in range(shares - 1)], _array(secret)
    for part in parts:
        last = last ^ part if field.kind is Kind.BOOLEAN else (last + modulus - part) % modulus
    return [*parts, last]


def _stride(field):
    return field.step() // field.limb_bytes


def _recombined(field, cells):
    for element in range(field.elements()):
        parts = np.broadcast_arrays(*cells[element :: _stride(field)])
        total = np.bitwise_xor.reduce(parts) if field.kind is Kind.BOOLEAN else sum(parts)
        assert all((part < field.type.modulus).all() for part in parts)
        assert len(np.unique(total % field.type.modulus)) == 1, "a result depends on the shares"
        yield int(total[0] % field.type.modulus)


def _execute(program, secrets, uniform, *settings):
    """The probes and the results, for an export whose parameters are all secret."""
    (export,), secrets = program.exports, iter(secrets)
    fields = [(a.access, field) for a in export.arguments for field in a.fields]
    memory = []
    for access, field in fields:
        if access is Access.OUT:
            memory.append([None] * field.copies(program.shares) * _stride(field))
        else:
            elements = range(field.elements())
            shared = [_share(field, next(secrets), program.shares, uniform) for _ in elements]
            padding = [None] * (_stride(field) - field.elements())
            memory.append([x for share in zip(*shared, strict=True) for x in (*share, *padding)])
    run = _Run(uniform, *settings)
    run.call(export.function, [(cells, 0) for cells in memory])
    results = [
        (field.kind, value)
        for (access, field), cells in zip(fields, memory, strict=True)
        if access is not Access.IN
        for value in _recombined(field, cells)
    ]
    return run.seen, results


def _fingerprint(arrays, cases):
    """A 16-bit hash of all that a probe sees, for each case."""
    mixed = np.full(1, 0x9E3779B97F4A7C15, np.uint64)
    for array in [*arrays, _array(0)]:
        mixed = (mixed ^ mixed >> 29 ^ array) * 0xBF58476D1CE4E5B9
    return np.broadcast_to(mixed >> 48, cases)


def examine(program, groups, random_bits=8):
    """Gives the results for each secret, and the probes that tell two secrets apart although the
    public results do not: single probes at order 1, and pairs of probes above it.

    A random word is zero above `random_bits`, which keeps narrow gates in wide words enumerable.

    Equal joint distributions give equal sums of the products of two fingerprints. These sums are
    exact in floating point, and unequal distributions agree on one with probability 2^-15.
    """
    ranges = []

    def counted(modulus):
        ranges.append(modulus)
        return _array(0)

    inputs = (a for a in program.exports[0].arguments if a.access is not Access.OUT)
    domains = [range(f.type.modulus) for a in inputs for f in a.fields for _ in range(f.elements())]
    _execute(program, [0] * len(domains), counted, groups, random_bits)
    cases = math.prod(ranges)
    assert cases <= MAX_CASES, f"2^{math.log2(cases):.0f} cases are too many"
    digits = np.indices(ranges, np.uint32).reshape(len(ranges), cases)
    table, first, leaks = {}, {}, set()
    for secrets in itertools.product(*domains):
        rows = iter(digits)
        seen, results = _execute(
            program, secrets, lambda _, rows=rows: next(rows), groups, random_bits
        )
        table[secrets] = tuple(value for _, value in results)
        prints = np.array([_fingerprint(arrays, cases) for arrays in seen.values()], np.float64)
        sums = prints.sum(axis=1) if program.order == 1 else prints @ prints.T
        public = tuple(value for kind, value in results if kind is Kind.PUBLIC)
        probes = list(seen)
        for where in np.argwhere(sums != first.setdefault(public, sums)):
            leaks.add(frozenset(probes[i] for i in where))
    return table, leaks
