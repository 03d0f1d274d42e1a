"""Whether two terms are equal.

They are compared on a *cone*: the operations above some cut, with unknowns below it. Equal there
means equal. The cut starts at the terms that both sides share, and moves down until a proof is
found. Sums and XORs have normal forms; z3 gets the rest, once for each shape of cone.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from maskc.compiler.ir import smt
from maskc.compiler.ir.ops import DIVISIONS, Op
from maskc.compiler.ir.types import Residue
from maskc.verify.terms.term import FULL, ON_LIMBS, Signature, Term, count

_SIZES = (4, 16, 64, 400)
"""Operations in the cones that are tried."""
_SOLVED_SIZES = (32, 160)
_ALWAYS_SOLVED = 8
"""So small a cone is quick, and is tried even when the budget is spent."""
_SOLVER_STEPS = 150_000
_UNANSWERED = 10
_MULTIPLIED_BITS = 18
"""Beyond this many unknown bits in a product or a reduction, z3 only runs out of steps."""


class Answer(Enum):
    EQUAL = "equal"
    DIFFERENT = "different"
    DOUBTFUL = "different on a cone, whose unknowns may depend on each other"
    UNKNOWN = "unknown"


class _Node(NamedTuple):
    op: Op | None
    signature: Signature | None
    args: tuple[int, ...]
    constant: int | None
    largest: int = 0
    ones: int = 0


class _Shape(NamedTuple):
    nodes: tuple[_Node, ...]
    bounds: tuple[tuple[tuple[int, ...], int], ...]
    ends: tuple[int, int]


@dataclass
class Budget:
    questions: int
    """How many questions z3 may still get. One that it cannot answer counts as many."""
    known: dict[_Shape, bool] = field(default_factory=dict)
    """Whether each shape so far is proved."""
    asked: set[_Shape] = field(default_factory=set)


def compare(a: Term, b: Term, budget: Budget, solve: bool, hard: bool) -> Answer:
    """z3 is asked only with `solve`, and unless `hard` only about small cones."""
    shapes: list[_Shape] = []
    whole: set[_Shape] = set()
    for cone in islice(_cones(a, b), None if solve else 2):
        shape = _shape(cone, a, b)
        if shape not in budget.known:
            budget.known[shape] = _agree(shape, _as_sum) or _agree(shape, _as_xor)
        if budget.known[shape]:
            return Answer.EQUAL
        shapes.append(shape)
        below = {a, b, *(arg for term in cone for arg in term.args)}.difference(cone)
        whole |= set() if any(term.op for term in below) else {shape}
    if not solve:
        return Answer.UNKNOWN
    for shape in sorted(shapes, key=lambda shape: len(shape.nodes)):
        most = _SOLVED_SIZES[hard] if budget.questions > 0 else _ALWAYS_SOLVED * hard
        if len(shape.nodes) > most or _is_hard(shape):
            # A cone that ends above the hard part shows nothing either way.
            return Answer.UNKNOWN
        answer = _solved(shape)
        if shape not in budget.asked:
            budget.asked.add(shape)
            budget.known[shape] = answer is Answer.EQUAL
            budget.questions -= _UNANSWERED if answer is Answer.UNKNOWN else 1
        if answer is not Answer.DIFFERENT or shape in whole:
            return answer
    return Answer.DOUBTFUL


def _cones(a: Term, b: Term) -> Iterator[list[Term]]:
    """Operations, latest first. Shared terms are opened last, for the bounds that they imply."""
    sides, opened = {a: 1, b: 2}, list[Term]()
    for shared in (False, True):
        cut = [(-t.number, t) for t in sides if t not in opened]
        heapq.heapify(cut)
        start = given = len(opened)
        limits = [start + size for size in (_SIZES[:2] if shared else _SIZES)]
        while cut and len(opened) < limits[-1]:
            term = heapq.heappop(cut)[1]
            if term.op is None:
                continue
            if sides[term] == 3 and not shared:
                sides |= {arg: 3 for arg in term.args if arg in sides}
                continue
            opened.append(term)
            for arg in term.args:
                if arg not in sides:
                    heapq.heappush(cut, (-arg.number, arg))
                sides[arg] = sides.get(arg, 0) | sides[term]
            if len(opened) in limits:
                given = len(opened)
                yield list(opened)
        if len(opened) > given:
            yield list(opened)


def _shape(cone: list[Term], a: Term, b: Term) -> _Shape:
    inside = set(cone)
    terms = sorted({a, b, *cone, *(arg for t in cone for arg in t.args)}, key=lambda t: t.number)
    at = {term: position for position, term in enumerate(terms)}
    nodes = tuple(
        _Node(t.op, t.signature, tuple(at[arg] for arg in t.args), None)
        if t in inside
        else _Node(None, None, (), t.constant, t.largest, t.ones)
        for t in terms
    )
    wholes = (t.whole for t in terms if t.whole and all(limb in at for limb in t.whole[0]))
    bounds = tuple((tuple(at[limb] for limb in limbs), largest) for limbs, largest in wholes)
    return _Shape(nodes, bounds, (at[a], at[b]))


_Form = dict[tuple[int, int], int]
"""From an unknown's position and rotation to its coefficient or mask. _ONE has the constant."""
_ONE = (-1, 0)
_Rule = Callable[[int, _Node, list[_Form], int | None], _Form]


def _agree(shape: _Shape, rule: _Rule) -> bool:
    forms: list[_Form] = []
    for position, node in enumerate(shape.nodes):
        if node.constant is not None:
            form = {_ONE: node.constant}
        else:
            args = [forms[i] for i in node.args] if node.signature == ON_LIMBS else []
            form = rule(position, node, args, shape.nodes[node.args[1]].constant if args else None)
        forms.append({key: number for key, number in form.items() if number})
    return forms[shape.ends[0]] == forms[shape.ends[1]]


def _as_sum(position: int, node: _Node, args: list[_Form], constant: int | None) -> _Form:
    if args and node.op in (Op.ADD, Op.SUB):
        (a, b), sign = args, 1 if node.op is Op.ADD else -1
        return {key: a.get(key, 0) + sign * b.get(key, 0) & FULL for key in a | b}
    if constant is not None and node.op in (Op.MUL, Op.SHL):
        factor = constant if node.op is Op.MUL else 1 << constant
        return {key: number * factor & FULL for key, number in args[0].items()}
    return {(position, 0): 1}


def _as_xor(position: int, node: _Node, args: list[_Form], constant: int | None) -> _Form:
    if args and node.op in (Op.XOR, Op.OR):
        a, b = args
        if node.op is Op.XOR or not any(x & y for x in a.values() for y in b.values()):
            return {key: a.get(key, 0) ^ b.get(key, 0) for key in a | b}
    if constant is not None and node.op is Op.AND:
        return {key: mask & constant for key, mask in args[0].items()}
    if constant is not None and node.op in (Op.SHL, Op.SHR):
        left = constant if node.op is Op.SHL else -constant
        return {
            (x, turn if x < 0 else turn + left): mask << left & FULL if left > 0 else mask >> -left
            for (x, turn), mask in args[0].items()
        }
    return {(position, 0): FULL if node.op else node.ones}


def _is_hard(shape: _Shape) -> bool:
    unknown = sum(n.ones.bit_count() for n in shape.nodes if n.op is None and n.constant is None)
    return unknown > _MULTIPLIED_BITS and any(_multiplies(shape, node) for node in shape.nodes)


def _multiplies(shape: _Shape, node: _Node) -> bool:
    if node.op is not Op.MUL or node.signature is None:
        return node.op in (*DIVISIONS, Op.REDUCE, Op.REDUCE_SIGNED, Op.GFMUL, Op.LOOKUP)
    by_constant = node.signature == ON_LIMBS and shape.nodes[node.args[1]].constant is not None
    return isinstance(node.signature.result, Residue) or not by_constant


@lru_cache(maxsize=1 << 14)
@smt.deferred_interrupt()
def _solved(shape: _Shape) -> Answer:
    import z3

    from maskc.verify.equivalence.solver import Undecided, meaning

    context = z3.Context()  # A shared one would let earlier questions steer this one.
    solver, terms = smt.solver("QF_BV", _SOLVER_STEPS, context), list[Any]()

    def joined(positions: tuple[int, ...]) -> Any:
        limbs = [terms[position] for position in reversed(positions)]
        return z3.Concat(limbs) if len(limbs) > 1 else limbs[0]

    for position, node in enumerate(shape.nodes):
        if node.constant is not None:
            term = z3.BitVecVal(node.constant, 32, context)
        elif node.op is None or node.signature is None:
            term = z3.BitVec(f"x{position}", 32, context) & node.ones
            solver.add(z3.ULE(term, node.largest))
        else:
            (result, operands, limb), limbs = node.signature, iter(node.args)
            args = [
                z3.Extract(scalar.width - 1, 0, joined(tuple(islice(limbs, count(scalar)))))
                for scalar in operands
            ]
            try:
                term = z3.ZeroExt(32, meaning(node.op, result, args))
            except Undecided:
                return Answer.UNKNOWN
            term = z3.Extract(32 * limb + 31, 32 * limb, term)
        terms.append(term)
    solver.add([z3.ULE(joined(limbs), largest) for limbs, largest in shape.bounds])
    solver.add(terms[shape.ends[0]] != terms[shape.ends[1]])
    answer = solver.check()
    if answer == z3.unknown:
        return Answer.UNKNOWN
    return Answer.EQUAL if answer == z3.unsat else Answer.DIFFERENT
