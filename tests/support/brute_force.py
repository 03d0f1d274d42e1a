"""The security claims of a leaf, straight from their definitions. It shares no code with the leaf
verifier: every set of probes is tried against every choice of shares, on full truth tables."""

from collections import Counter, defaultdict
from functools import cache, reduce
from itertools import combinations, product

import numpy as np

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import BITWISE, SHIFTS, Op, evaluator
from maskc.compiler.ir.types import Claim, Kind, Share


def cases(circuit):
    values = [v for s in circuit.inputs for v in s.values]
    values += [s.result for s in circuit.body if s.op is Op.RANDOM]
    return np.prod([float(v.type.modulus) for v in values])


def _apply(op, result, operand, arrays):
    return np.frompyfunc(evaluator(op, result, operand, len(arrays)), len(arrays), 1)(
        *(a.astype(object) for a in arrays)
    ).astype(np.int64)


def _classes(columns, shape):
    """A number for each distinct combination."""
    code = np.zeros(shape, np.int64)
    for column in columns:
        code = code * (column.max() + 1) + column
        if code.max() >> 40:
            code = np.unique(code, return_inverse=True)[1].reshape(shape)
    return code


class BruteForce:
    """A table has a row for each input and a column for each outcome of the randoms."""

    def __init__(self, circuit, *, bits=False, groups=False, operands=True):
        self.circuit, self.bits, self.groups, self.operands = circuit, bits, groups, operands
        inputs = [v for s in circuit.inputs for v in s.values]
        randoms = [s.result for s in circuit.body if s.op is Op.RANDOM]
        rows, columns = (
            np.array(list(product(*(range(v.type.modulus) for v in values))))
            for values in (inputs, randoms)
        )
        self.shape, self.column = (len(rows), len(columns)), (len(rows), 1)
        self.table = {v: rows[:, [i]] for i, v in enumerate(inputs)}
        self.table |= {v: columns[None, :, i] for i, v in enumerate(randoms)}
        for s in circuit.body:
            if s.op is not Op.RANDOM:
                args = [self._read(a) for a in s.args]
                self.table[s.result] = _apply(s.op, s.result.type, s.args[0].type, args)
        self.shared = [s for s in circuit.inputs if s.port.kind is not Kind.PUBLIC]
        self.known = [self.table[s.values[0]] for s in circuit.inputs if s not in self.shared]
        self.secrets = _classes(self.known + [self._secret(s) for s in self.shared], self.column)
        self.exposed = []
        for s in circuit.outputs:
            if s.port.kind is Kind.PUBLIC:
                y = np.broadcast_to(self.table[s.values[0]], self.shape)
                fixed = (y == y[:, :1]).all() and self._determines(self.secrets, y[:, :1])
                self.known += [y[:, :1]] if fixed else []
                self.exposed += [] if fixed else [y]
        self._view = cache(self._view)

    def _read(self, value):
        return np.array([[value.bits]]) if isinstance(value, ir.Const) else self.table[value]

    def _secret(self, sharing):
        op, scalar = Op.ADD if sharing.port.kind is Kind.ARITH else Op.XOR, sharing.port.type
        return reduce(
            lambda *pair: _apply(op, scalar, scalar, pair), map(self._read, sharing.values)
        )

    @staticmethod
    def _determines(view, table):
        _, first, kind = np.unique(view.ravel(), return_index=True, return_inverse=True)
        return (table == table[first[kind]]).all()

    def _view(self, choice):
        pairs = zip(self.shared, choice, strict=True)
        shares = [self.table[s.values[i]] for s, indices in pairs for i in indices]
        return _classes(self.known + shares, self.column)

    def _places(self, claim):
        """(values seen, output, prescribed index)"""
        seen = {value: [value] for value in self.table}
        for s in self.circuit.body:
            moves = s.op is Op.RESIZE or (s.op in SHIFTS and isinstance(s.args[1], ir.Const))
            simple = s.op in BITWISE | {Op.COPY} or (moves and not self.groups)
            if self.operands and not self.bits and not simple:
                seen[s.result] += s.args
        yield from ((values, None, None) for values in seen.values())
        labels = defaultdict(list)
        for value, values in seen.items():
            labels[value.label] += values
        for label, values in labels.items():
            if self.groups and label:
                yield values, None, label.index if isinstance(label, Share) else None
        outputs = [s for s in self.circuit.outputs if s.port.kind is not Kind.PUBLIC]
        for i in range(self.circuit.shares):
            if claim is Claim.PINI:
                yield [s.values[i] for s in outputs], 0, i
            else:
                yield from (([s.values[i]], k, None) for k, s in enumerate(outputs))

    def _probes(self, claim):
        for values, output, index in self._places(claim):
            tables = [self._read(value) for value in values]
            if self.bits:
                for i in range(max((value.type.width for value in values), default=0)):
                    yield [table >> i & 1 for table in tables], output, index
            else:
                yield tables, output, index

    def _choices(self, claim, granted, count):
        """The largest sets of indices, one for each input, that the simulator may ask for."""
        inputs = len(self.shared)
        others = [i for i in range(self.circuit.shares) if i not in granted]
        if claim is Claim.MIMO_SNI:
            shares = list(product(range(inputs), others))
            for picked in combinations(shares, min(count, len(shares))):
                yield tuple(granted + tuple(i for j, i in picked if j == k) for k in range(inputs))
            return
        sets = [granted + more for more in combinations(others, min(count, len(others)))]
        yield from (
            ((s,) * inputs for s in sets) if claim is Claim.PINI else product(sets, repeat=inputs)
        )

    def _safe(self, claim, probes):
        columns = self.exposed + [table for tables, _, _ in probes for table in tables]
        seen = _classes(columns, self.shape)
        if claim is Claim.PROBING:
            order = np.argsort(self.secrets.ravel(), kind="stable")
            count = len(np.unique(self.secrets))
            view = self._view(((),) * len(self.shared))[order].reshape(count, -1)[:, 0]
            return self._determines(view, np.sort(seen[order].reshape(count, -1)))
        granted = tuple(sorted({index for _, _, index in probes} - {None}))
        count = sum(i is None and (o is None or claim is Claim.NI) for _, o, i in probes)
        seen = np.sort(seen)
        return any(
            self._determines(self._view(c), seen) for c in self._choices(claim, granted, count)
        )

    def smallest_attack(self, claim, order):
        """How many probes break the claim, or None if it holds."""
        probes = list(self._probes(claim))
        outputs = max(len(self.circuit.outputs), 1) if claim is Claim.MIMO_SNI else 1
        for size in range(order * outputs + 1):
            pool = probes if size <= order else [p for p in probes if order > 1 or p[1] is not None]
            for chosen in combinations(pool, size):
                counts = Counter(output for _, output, _ in chosen)
                if counts.pop(None, 0) + max(counts.values(), default=0) > order:
                    continue
                if not self._safe(claim, chosen):
                    return size
        return None
