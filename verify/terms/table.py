"""Makes terms, and keeps one for each value.

A new term that agrees with an older one on every sample is compared with it, and replaced by it if
they are equal. So two programs that compute a value in different ways meet again at that value,
and no later proof has to look below it.

The table also knows which probes see each term. A probe that sees the operands sees the result.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from itertools import count as counter
from itertools import islice
from typing import Any

import numpy as np

from maskc.compiler.ir.ops import COMMUTATIVE, Op, evaluator
from maskc.compiler.ir.source import NOWHERE, Location
from maskc.compiler.ir.types import Word
from maskc.verify.terms import proofs
from maskc.verify.terms.proofs import Answer
from maskc.verify.terms.term import (
    FULL,
    LANES,
    ON_LIMBS,
    Limbs,
    Samples,
    Signature,
    Term,
    count,
    largest_of,
)

Probes = frozenset[Hashable] | None
"""The probes that see a value. None is all of them: the value is public."""
UNSEEN: Probes = frozenset()

_ON_SAMPLES: dict[Op, Callable[[Any, Any], Any]] = {
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.SHL: operator.lshift,
    Op.SHR: operator.rshift,
}
_CANDIDATES = 3
_PATIENCE = 32
"""After so many misses, the reference's own terms get only the quick proofs. Bitsliced code has
thousands that differ so seldom that they agree on every sample."""
_USUAL = LANES - LANES // 8
"""A term that has one value in more samples than this has hardly been tested."""


def meet(a: Probes, b: Probes) -> Probes:
    return b if a is None else a if b is None or a is b else a & b


class Table:
    def __init__(self, questions: int, eager: bool = False) -> None:
        """z3 gets so many `questions`; if `eager`, also about terms that hardly vary."""
        self.at, self.assuming = NOWHERE, False
        """Where terms are being made, and whether samples may stand in for a proof there."""
        self.tested: dict[Location, None] = {}
        """The places where samples have stood in for a proof."""
        self.misses = 0
        """How many comparisons have found no proof."""
        self.seen: dict[Term, Probes] = {}
        self._known: dict[Term, Term] = {}
        self._companions: dict[Term, Term] = {}
        self._budget, self._eager = proofs.Budget(questions), eager
        self._numbers = counter()
        self._random = np.random.default_rng(eager)
        self._made: dict[object, Term] = {}
        self._constants: dict[int, Term] = {}
        self._alike: dict[bytes, list[Term]] = defaultdict(list)
        self.zero, self.one = self.constant(0), self.constant(1)

    def constant(self, number: int) -> Term:
        if (term := self._constants.get(number)) is None:
            samples = np.full(LANES, number, np.uint32)
            term = Term(next(self._numbers), samples, number, number, number, number)
            self._constants[number] = term
        return term

    def unknown(self, largest: int, probes: Probes = UNSEEN, limbs: int = 1) -> Limbs:
        """A new number from 0 to `largest`. A quarter of its samples lie at the edges."""
        size = max(-(-largest.bit_length() // 32), 1)
        edges = [min(max(x, 0), largest) for x in (0, 1, 2, largest // 2, largest - 1, largest)]
        picks = self._random.permutation(LANES) % (4 * len(edges))
        if size == 1:
            column = self._random.integers(largest, size=LANES, dtype=np.uint32, endpoint=True)
            special = np.array(edges, np.uint32)[picks % len(edges)]
            columns = [np.where(picks < len(edges), special, column)]
        else:
            data, step = self._random.bytes(LANES * (4 * size + 4)), 4 * size + 4
            drawn = (int.from_bytes(data[i : i + step]) for i in range(0, len(data), step))
            pairs = zip(picks.tolist(), drawn, strict=True)
            numbers = [edges[i] if i < len(edges) else x % (largest + 1) for i, x in pairs]
            columns = [_limb(numbers, i) for i in range(size)]
        made = []
        for position, samples in enumerate(columns):
            top = min(largest >> 32 * position, FULL)
            made.append(term := Term(next(self._numbers), samples, top, _fill(top)))
            self.seen[term] = probes
            self._alike[samples.tobytes()].append(term)
        made = made if largest else [self.zero]
        if size > 1:
            made[-1].whole = tuple(made), largest
        return (*made, *[self.zero] * (limbs - size))

    def make(self, op: Op, args: Limbs, signature: Signature = ON_LIMBS) -> Term:
        """A limb of an operation, with no simplification but that of the samples."""
        on_limbs = signature is ON_LIMBS
        if on_limbs and op in COMMUTATIVE and _rank(args[0]) > _rank(args[1]):
            args = args[::-1]
        key, probes = (op, args, None if on_limbs else signature), self.probes(args)
        term = self._made.get(key)
        if term is None:
            samples = _evaluated(op, args, signature)
            term = Term(next(self._numbers), samples, *_bounds(op, args, signature))
            term.surely = _surely(op, *args) if signature is ON_LIMBS else 0
            term.op, term.args, term.signature, term.assuming = op, args, signature, self.assuming
            self._made[key] = term = self._representative(term)
        self._learn(term, probes)
        return self._known.get(term, term)

    def same(self, a: Limbs, b: Limbs) -> bool:
        """Numbers of different lengths are compared with zeros on top."""
        longest = max(len(a), len(b))
        a, b = ((*x, *[self.zero] * (longest - len(x))) for x in (a, b))
        return all(
            x is y or (bool((x.samples == y.samples).all()) and self._equal(x, [y]))
            for x, y in zip(a, b, strict=True)
        )

    def _representative(self, term: Term) -> Term:
        if not term.ones:
            return self.zero
        alike, first = self._alike[term.samples.tobytes()], int(term.samples[0])
        flat = int(term.samples[-1]) == first and bool((term.samples == first).all())
        others = [self.constant(first)] * flat + alike[-_CANDIDATES << 2 * self._eager :][::-1]
        # Terms that hardly vary agree on samples by chance, so samples say nothing about them.
        varies = bool(others) and np.unique(term.samples, return_counts=True)[1].max() <= _USUAL
        solve = varies or self._eager or self.probes(term.args) == UNSEEN
        spare = self._eager and flat and not first  # Such as the top of a reduced product.
        solve &= self.assuming or self._eager or self.misses < _PATIENCE
        if found := self._equal(term, others, solve, assume=varies or spare):
            return found
        alike.append(term)
        return term

    def _equal(
        self, new: Term, others: list[Term], solve: bool = True, assume: bool = True
    ) -> Term | None:
        """The older term that `new` is equal to, if any. Agreeing on samples is never enough for a
        value that no single probe sees."""
        probes, undecided = self.probes((new,) if new in self.seen else new.args), list[Term]()
        for old in others:
            common, wanted = (
                meet(probes, self.probes((old,))),
                solve and (self._eager or not old.assuming),
            )
            answer = proofs.compare(new, old, self._budget, wanted, common is None or self.assuming)
            if answer is Answer.EQUAL:
                return old
            self.misses += 1
            unsure = answer is Answer.UNKNOWN or (self._eager and answer is Answer.DOUBTFUL)
            if unsure and common != UNSEEN and not old.assuming:
                undecided.append(old)
        if (self.assuming or self._eager) and assume and undecided:
            self.tested[self.at] = None
            return undecided[0]
        return None

    def probes(self, limbs: Limbs) -> Probes:
        """Those that see all the limbs."""
        found: Probes = None
        for term in limbs:
            if term.constant is None:
                found = meet(found, self.seen.get(term, UNSEEN))
        return found

    def show(self, limbs: Limbs, probe: Hashable | None) -> None:
        """Lets this probe see the limbs. None makes them public."""
        for term in limbs:
            self._learn(term, None if probe is None else frozenset((probe,)))

    def accompany(self, term: Term, by: Term) -> None:
        """From now on a probe that is shown `term` also sees `by`."""
        if term is not by:
            self._companions[term] = by

    def _learn(self, term: Term, probes: Probes) -> None:
        old = self.seen.get(term, UNSEEN)
        if old is not None and term.constant is None:
            self.seen[term] = old | probes if old and probes is not None else probes
            if term in self._companions:
                self._learn(self._companions[term], probes)

    def suppose(self, condition: Term) -> None:
        """For the rest of the scope, the bit is one."""
        if condition.constant is None:
            self._known[condition] = self.one

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For code that may not run: what it shows or supposes ends with it."""
        seen, known = self.seen, self._known
        self.seen, self._known = dict(seen), dict(known)
        yield
        self.seen, self._known = seen, known


def _rank(term: Term) -> tuple[bool, int]:
    return term.constant is not None, term.number


def _fill(largest: int) -> int:
    return (1 << largest.bit_length()) - 1


def _limb(numbers: list[int], position: int) -> Samples:
    return np.array([number >> 32 * position & FULL for number in numbers], np.uint32)


def _evaluated(op: Op, args: Limbs, signature: Signature) -> Samples:
    if signature is ON_LIMBS and op in _ON_SAMPLES:
        samples: Samples = _ON_SAMPLES[op](args[0].samples, args[1].samples)
        return samples
    limbs, columns = iter(args), []
    for scalar in signature.operands:
        low, *others = (term.samples.tolist() for term in islice(limbs, count(scalar)))
        for position, limb in enumerate(others, 1):
            low = [x | y << 32 * position for x, y in zip(low, limb, strict=True)]
        columns.append(low)
    function = evaluator(op, signature.result, signature.operands[0], len(columns))
    return _limb([_total(function, row) for row in zip(*columns, strict=True)], signature.limb)


def _total(function: Callable[..., int], operands: tuple[int, ...]) -> int:
    """A divisor is zero only in a sample that an earlier check has ruled out."""
    try:
        return function(*operands)
    except ZeroDivisionError:
        return 0


def _surely(op: Op, a: Term, b: Term) -> int:
    """Enough to see that the spare bits of two NOTs cancel."""
    if op is Op.XOR:
        return a.surely & ~b.ones | b.surely & ~a.ones
    return a.surely << b.constant & FULL if op is Op.SHL and b.constant else 0


def _bounds(op: Op, args: Limbs, signature: Signature) -> tuple[int, int]:
    """The largest value, and the bits that may be set."""
    largest, ones = min(signature.result.modulus - 1 >> 32 * signature.limb, FULL), FULL
    a, b = args[0], args[-1]
    if signature is ON_LIMBS:
        match op, b.constant:
            case Op.AND, _:
                largest, ones = min(a.largest, b.largest), a.ones & b.ones
            case Op.OR | Op.XOR, _:
                ones = (a.ones | b.ones) & ~(a.surely & b.surely if op is Op.XOR else 0)
            case Op.SHL, int(by):
                largest, ones = a.largest << by, a.ones << by
            case Op.SHR, int(by):
                largest, ones = a.largest >> by, a.ones >> by
            case Op.ADD, _:
                largest = a.largest + b.largest
            case Op.MUL, _:
                largest = a.largest * b.largest
            case Op.DIVU, int(by) if by:
                largest = a.largest // by
            case Op.REMU, int(by) if by:
                largest = by - 1
    elif op is Op.MUL and isinstance(signature.result, Word):
        half = len(args) // 2
        product = largest_of(args[:half]) * largest_of(args[half:])
        largest = min(largest, product >> 32 * signature.limb)
    elif op is Op.SELECT:
        largest, ones = max(args[1].largest, b.largest), args[1].ones | b.ones
    ones &= _fill(min(largest, FULL))
    return min(largest, ones), ones
