"""Decides whether two terms are always equal, by asking z3 about the small part that differs."""

import heapq
from collections.abc import Callable
from functools import lru_cache
from operator import mul
from random import Random
from typing import Any

import z3

from maskc.compiler.ir import smt
from maskc.verify.isa.arithmetic import FUNCTIONS
from maskc.verify.isa.model import WORD, Primitive
from maskc.verify.machine.terms import Term

P = Primitive
_ATTEMPTS = ((48, 0), (48, 3), (160, 12))
"""How many terms to open, and how many of those may be ones that both sides contain."""
_RESOURCES = 3_000_000
"""z3's deterministic limit. An answer that needs more counts as `not equal`."""

_Node = tuple[Primitive | None, tuple[int, ...], tuple[int, ...] | None, int]
"""A Term whose operands are positions in a list. An atom has its `ones` in place of an offset."""


def equal(a: Term, b: Term) -> bool:
    """True is proved. Every term that is not opened stands for any value within its `ones`."""
    if a is b:
        return True
    return any(
        all(_valid(*_shape(a, b, *attempt, case)) for case in _cases(a, b)) for attempt in _ATTEMPTS
    )


def _cases(a: Term, b: Term) -> list[dict[Term, int]]:
    """Code selects by multiplying, which z3 finds hard until it knows the condition."""
    conditions = (term.operands[0] for term in (a, b) if term.primitive is P.SELECT)
    bit = next((c for c in conditions if c.ones == 1 and c.constant is None), None)
    return [{bit: 0}, {bit: 1}] if bit else [{}]


def _shape(
    a: Term, b: Term, budget: int, common: int, case: dict[Term, int]
) -> tuple[tuple[_Node, ...], int, int]:
    sides = {a: 1, b: 2}
    queue = sorted((-term.number, term) for term in sides)
    opened: set[Term] = set()
    while queue:
        _, term = heapq.heappop(queue)
        if not term.operands or len(opened) >= budget or (sides[term] == 3 and common <= 0):
            continue
        common -= sides[term] == 3
        opened.add(term)
        for operand in term.operands:
            if operand not in sides:
                heapq.heappush(queue, (-operand.number, operand))
            sides[operand] = sides.get(operand, 0) | sides[term]
    nodes: list[_Node] = []
    positions: dict[Term, int] = {}

    def place(term: Term) -> int:
        if term not in positions:
            if term in case:
                nodes.append((None, (), (), case[term]))
            elif term in opened or term.weights == ():
                operands = tuple(place(operand) for operand in term.operands)
                nodes.append((term.primitive, operands, term.weights, term.offset))
            else:
                nodes.append((None, (), None, term.ones))
            positions[term] = len(nodes) - 1
        return positions[term]

    left, right = place(a), place(b)
    return tuple(nodes), left, right


def _word(bits: int) -> Any:
    return z3.BitVecVal(bits, 32)


def _bit(truth: Any) -> Any:
    return z3.If(truth, _word(1), _word(0))


def _high(a: Any, b: Any, c: Any, d: Any) -> Any:
    a, b, c, d = (z3.ZeroExt(32, word) for word in (a, b, c, d))
    return z3.Extract(63, 32, a * b + c + d)


def _leading_zeros(a: Any) -> Any:
    zeros = _word(32)
    for position in range(32):
        zeros = z3.If(z3.Extract(position, position, a) == 1, _word(31 - position), zeros)
    return zeros


_MEANING: dict[Primitive, Callable[..., Any]] = {
    P.ADD: lambda a, b: a + b,
    P.SUB: lambda a, b: a - b,
    P.MUL: lambda a, b: z3.If(a == 0, _word(0), z3.If(a == 1, b, z3.If(b == 1, a, a * b))),
    P.AND: lambda a, b: a & b,
    P.OR: lambda a, b: a | b,
    P.XOR: lambda a, b: a ^ b,
    P.SHL: lambda a, b: a << b,
    P.SHR: z3.LShR,
    P.SAR: lambda a, b: a >> b,
    P.ROR: z3.RotateRight,
    P.EQ: lambda a, b: _bit(a == b),
    P.LTU: lambda a, b: _bit(z3.ULT(a, b)),
    P.LTS: lambda a, b: _bit(a < b),
    P.SELECT: lambda c, a, b: z3.If(c == 0, b, a),
    P.CLZ: _leading_zeros,
    P.DIVU: lambda a, b: z3.If(b == 0, b, z3.UDiv(a, b)),
    P.DIVS: lambda a, b: z3.If(b == 0, b, a / b),
    P.CARRY: lambda a, b, c: z3.LShR(a & b | (a | b) & ~(a + b + c), 31),
    P.HIGH: _high,
}


def _refuted(nodes: tuple[_Node, ...], left: int, right: int) -> bool:
    """Whether they differ on a few arbitrary values. Most unequal terms do, which saves asking
    z3."""
    random = Random(0)
    for sparseness in (0, 0, 2, 5):
        words: list[int] = []
        for primitive, positions, weights, bits in nodes:
            operands = [words[position] for position in positions]
            if primitive is P.SELECT and operands[0] > 1:
                break
            if primitive:
                words.append(FUNCTIONS[primitive](*operands))
            elif weights is None:
                words.append(bits & random.getrandbits(32 >> sparseness))
            else:
                words.append(sum(map(mul, operands, weights), bits) & WORD)
        else:
            if words[left] != words[right]:
                return True
    return False


@lru_cache(maxsize=1 << 16)
@smt.deferred_interrupt()
def _valid(nodes: tuple[_Node, ...], left: int, right: int) -> bool:
    if _refuted(nodes, left, right):
        return False
    solver = smt.solver("QF_BV", _RESOURCES)
    words: list[Any] = []
    for primitive, positions, weights, bits in nodes:
        operands = [words[position] for position in positions]
        if primitive:
            words.append(_MEANING[primitive](*operands))
        elif weights is None:
            words.append(z3.BitVec(f"x{len(words)}", 32) & bits)
        else:
            words.append(sum((x * k for x, k in zip(operands, weights, strict=True)), _word(bits)))
        if primitive is P.SELECT:
            # The machine IR promises that a condition is a bit; so is a flag.
            solver.add(z3.ULE(operands[0], 1))
    solver.add(words[left] != words[right])
    return bool(solver.check() == z3.unsat)
