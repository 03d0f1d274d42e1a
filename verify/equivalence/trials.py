"""Runs a gadget and its plain function on seeded inputs, through the reference interpreter."""

import random
from collections.abc import Sequence
from functools import reduce

from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.abi import Access
from maskc.compiler.ir.interpreter import Argument, Failure, Interpreter
from maskc.compiler.ir.ops import evaluator
from maskc.compiler.ir.types import Kind, Scalar
from maskc.verify.equivalence.miter import joiner
from maskc.verify.straighten import Param, access, length

_RUN_TIME_LENGTHS = (5, 1, 9, 33, 2, 70)
_Shares = list[list[int]]
"""Of one parameter: the elements of each share, or of its one public copy."""


class Mismatch(Exception):
    """The argument describes the inputs and both results."""


def run_trials(
    body: ir.Function, plain: ir.Function, kinds: Sequence[Kind], shares: int, count: int
) -> int:
    """How many trials ran to their end. `kinds` has the sharing of each of `plain`'s parameters."""
    generator = random.Random(0)
    interpreter, finished = Interpreter(generator.randrange), 0
    params = plain.params
    for trial in range(count):
        shared = _inputs(params, kinds, shares, generator, trial)
        expected = [_join(p, kind, s) for p, kind, s in zip(params, kinds, shared, strict=True)]
        described = ", ".join(
            f"{p.name} = {_shown(s)}"
            for p, s in zip(params, shared, strict=True)
            if access(p) is not Access.OUT
        )
        try:
            interpreter.run(plain, _arguments(params, expected))
        except Failure:
            continue
        try:
            _run(interpreter, body, shared, shares)
        except Failure as failure:
            raise Mismatch(f"it fails at {failure.at} for {described}") from None
        for param, kind, result, wanted in zip(params, kinds, shared, expected, strict=True):
            if (got := _join(param, kind, result)) != wanted:
                outcome = f"{param.name} is {_shown([got])}, not {_shown([wanted])}"
                raise Mismatch(f"{outcome}, for {described}")
        finished += 1
    return finished


def _run(interpreter: Interpreter, body: ir.Function, shared: list[_Shares], shares: int) -> None:
    if body.sharewise:
        for i in range(shares):
            interpreter.run(body, _arguments(body.params, [s[i % len(s)] for s in shared]))
        return
    columns = [[share[0] for share in each] for each in shared]
    interpreter.run(body, _arguments(body.params, columns))
    shared[:] = [[[share] for share in column] for column in columns]


def _arguments(params: Sequence[Param], values: Sequence[list[int]]) -> list[Argument]:
    return [v if isinstance(p, ir.Buffer) else v[0] for p, v in zip(params, values, strict=True)]


def _inputs(
    params: Sequence[Param],
    kinds: Sequence[Kind],
    shares: int,
    generator: random.Random,
    trial: int,
) -> list[_Shares]:
    corners, free = trial % 2 == 1, _RUN_TIME_LENGTHS[trial // 2 % len(_RUN_TIME_LENGTHS)]

    def sample(scalar: Scalar) -> int:
        top = scalar.modulus - 1
        choices = (0, 1, top, top // 2, (top + 1) // 2)
        return generator.choice(choices) if corners else generator.randrange(scalar.modulus)

    found: list[_Shares] = []
    for position, (param, kind) in enumerate(zip(params, kinds, strict=True)):
        if position and length(params[position - 1]) is None:
            found.append([[free]])
            continue
        elements = range(length(param) or free)
        if kind is Kind.PUBLIC and isinstance(param, ir.Value) and param.type.width == 32:
            # It may be a loop's bound, or an index.
            found.append([[generator.randrange(free if corners else 256)]])
            continue
        copies = range(1 if kind is Kind.PUBLIC else shares)
        found.append([[sample(param.type) for _ in elements] for _ in copies])
    return found


def _join(param: Param, kind: Kind, shares: _Shares) -> list[int]:
    join = evaluator(joiner(kind), param.type, param.type, 2)
    return [reduce(join, column) for column in zip(*shares, strict=True)]


def _shown(shares: _Shares) -> str:
    def elements(share: list[int]) -> str:
        text = ", ".join([*map(hex, share[:4]), *["..."] * (len(share) > 4)])
        return text if len(share) == 1 else f"[{text}]"

    return (
        elements(shares[0]) if len(shares) == 1 else f"shares ({', '.join(map(elements, shares))})"
    )
