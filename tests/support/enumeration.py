"""The definitions of NI, SNI, PINI and MIMO-SNI, decided exactly on the graphs of `graphs.py`.

Each value is a truth table over all input shares and all randoms. A set of bits can be simulated
from some shares exactly if the bias of each XOR of those bits depends on no other share.
"""

from functools import cache, reduce
from itertools import combinations, product
from operator import xor

import numpy as np

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Claim

MAX_RANDOMS = 10


class TooLarge(Exception):
    pass


class Enumeration:
    def __init__(self, function, shares):
        self.shares = shares
        self.inputs = [p for p in function.params if p.access is Access.IN]
        self._bits = len(self.inputs) * shares
        self._randoms = 0
        self.internal, self.wires = set(), []
        state = {
            param: [
                self._probe(_variable(MAX_RANDOMS + k * shares + i, self._bits))
                for i in range(shares)
            ]
            for k, param in enumerate(self.inputs)
        }
        self._run(function.body, state)
        self.outputs = [state[p] for p in function.params if p.access is Access.OUT]
        self._support = cache(self._support)

    def holds(self, claim, transitions=False):
        order = self.shares - 1
        probes = [(value,) for value in sorted(self.internal)]
        if transitions:
            probes += [
                pair for a, b in combinations(self.wires, 2) for pair in zip(a, b, strict=True)
            ]
        for inside in range(order + 1):
            for chosen in combinations(probes, inside):
                for indices in self._output_probes(claim, order - inside):
                    seen = {self.outputs[k][i] for k, each in enumerate(indices) for i in each}
                    if not _enough(claim, self._needs(seen.union(*chosen)), inside, indices):
                        return False
        return True

    def _output_probes(self, claim, left):
        subsets = [c for size in range(left + 1) for c in combinations(range(self.shares), size)]
        if claim is Claim.PINI:
            return [(subset,) * len(self.outputs) for subset in subsets]
        choices = product(subsets, repeat=len(self.outputs))
        return [c for c in choices if claim is Claim.MIMO_SNI or sum(map(len, c)) <= left]

    def _needs(self, values):
        subsets = (c for size in range(len(values)) for c in combinations(values, size + 1))
        bits = set().union(*(self._support(reduce(xor, subset)) for subset in subsets))
        return [
            {bit % self.shares for bit in bits if bit // self.shares == k}
            for k in range(len(self.inputs))
        ]

    def _support(self, table):
        data = table.to_bytes(1 << (MAX_RANDOMS + self._bits - 3), "little")
        ones = np.unpackbits(np.frombuffer(data, np.uint8)).reshape(1 << self._bits, -1)
        bias, rows = ones.sum(axis=1, dtype=np.uint16), np.arange(1 << self._bits)
        return frozenset(b for b in range(self._bits) if (bias != bias[rows ^ 1 << b]).any())

    def _probe(self, table):
        self.internal.add(table)
        return table

    def _random(self):
        if self._randoms == MAX_RANDOMS:
            raise TooLarge
        self._randoms += 1
        return self._probe(_variable(self._randoms - 1, self._bits))

    def _run(self, block, state):
        for s in block:
            match s:
                case ir.Load():
                    self._define(state, s.result, state[s.place.buffer])
                case ir.Store():
                    state[s.place.buffer] = state[s.value]
                case ir.Compute():
                    self._define(state, s.result, self._linear(s, state))
                case ir.Apply():
                    (result,) = s.results
                    start, stop = result.shares.start, result.shares.stop
                    out = getattr(self, f"_{s.gadget.name}")(
                        *(state[a][start:stop] for a in s.args)
                    )
                    self._define(state, result, [0] * start + out + [0] * (self.shares - stop))
                case ir.For():
                    for _ in range(s.stop.bits):
                        self._run(s.body, state)
                case ir.Call():
                    pairs = list(zip(s.function.params, s.args, strict=True))
                    inner = {param: state.get(place.buffer) for param, place in pairs}
                    self._run(s.function.body, inner)
                    state.update({place.buffer: inner[param] for param, place in pairs})

    def _define(self, state, value, sharing):
        state[value] = [self._probe(share) for share in sharing]
        if not value.isolated and sharing not in self.wires:
            self.wires.append(sharing)

    def _linear(self, s, state):
        if s.op is Op.RANDOM:
            return [self._random() for _ in range(self.shares)]
        if s.op is Op.SHARE:
            return [share * (i == s.args[1].bits) for i, share in enumerate(state[s.args[0]])]
        return [a ^ b for a, b in zip(*(state[arg] for arg in s.args), strict=True)]

    def _add(self, out, i, term):
        out[i] = self._probe(out[i] ^ self._probe(term))

    def _refresh(self, a, pairs=None):
        out = list(a)
        for i, j in pairs or combinations(range(len(a)), 2):
            r = self._random()
            self._add(out, i, r)
            self._add(out, j, r)
        return out

    def _linear_refresh(self, a):
        return self._refresh(a, [(0, j) for j in range(1, len(a))])

    def _isw(self, a, b):
        p, out = self._probe, [self._probe(x & y) for x, y in zip(a, b, strict=True)]
        for i, j in combinations(range(len(a)), 2):
            r = self._random()
            self._add(out, i, r)
            self._add(out, j, p(r ^ p(a[i] & b[j])) ^ p(a[j] & b[i]))
        return out

    def _pini(self, a, b):
        p, out = self._probe, [self._probe(x & y) for x, y in zip(a, b, strict=True)]
        for pair in combinations(range(len(a)), 2):
            r = self._random()
            for i, j in (pair, pair[::-1]):
                self._add(out, i, p(~a[i] & r) ^ p(a[i] & p(b[j] ^ r)))
        return out


@cache
def _variable(position, input_bits):
    column = np.arange(1 << (MAX_RANDOMS + input_bits)) >> position & 1
    return int.from_bytes(np.packbits(column, bitorder="little").tobytes(), "little")


def _enough(claim, needs, inside, indices):
    if claim is Claim.PINI:
        return len(set().union(*needs) - set(indices[0])) <= inside
    if claim is Claim.MIMO_SNI:
        return sum(map(len, needs)) <= inside
    allowed = inside + (sum(map(len, indices)) if claim is Claim.NI else 0)
    return all(len(need) <= allowed for need in needs)
