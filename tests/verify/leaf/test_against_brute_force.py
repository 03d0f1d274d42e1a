import random
from collections import Counter
from functools import reduce

import pytest

from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, Claim, Kind, Private, Residue, Share, Word
from maskc.verify.leaf import Outcome, ProbeModel, check, exact
from tests.support.brute_force import BruteForce, cases
from tests.support.circuits import Builder, isw, multiplied, refreshed
from tests.support.mutants import MUTATIONS

RINGS = [
    (BIT, Kind.BOOLEAN),
    (BIT, Kind.BOOLEAN),
    (Word(2), Kind.BOOLEAN),
    (Word(2), Kind.ARITH),
    (Residue(3), Kind.ARITH),
    (Residue(4), Kind.ARITH),
]


def stray_operation(rng, builder, x, y):
    choices = [
        lambda: x + y,
        lambda: x - y,
        lambda: x * y,
        lambda: -x,
        lambda: x * 2,
        lambda: x + 1,
    ]
    if isinstance(builder.scalar, Word):
        choices += [lambda: x ^ y, lambda: x & y, lambda: x | y, lambda: ~x, lambda: x << 1]
        choices += [lambda: x >> 1, lambda: x & 1, lambda: (x ^ y) - y]
        choices += [lambda: builder.apply(rng.choice([Op.ROTL, Op.ROTR, Op.SAR]), x, 1)]
        bit = builder.apply(Op.RESIZE, y, scalar=BIT)
        choices += [lambda: builder.apply(Op.SELECT, bit, -x, x, scalar=builder.scalar)]
    return rng.choice(choices)()


def random_gadget(rng):
    """Mostly sound steps on sharings, so that both verdicts are common, and a few stray ones."""
    scalar, kind = rng.choice(RINGS)
    n = rng.choice([2, 3, 3, 4] if scalar == BIT else [2, 2, 3])
    builder = Builder(n, scalar, kind)
    pool = [builder.input(name) for name in "ab"[: rng.choice([1, 2])]]
    if rng.random() < 0.1:
        pool[0][0] = builder.product(pool[0][0], builder.input("p", kind=Kind.PUBLIC)[0])
    randoms = []
    for step in range(rng.randint(1, 5)):
        x, y = list(pool[-1]), rng.choice(pool)
        i, j = rng.sample(range(n), 2)
        builder.label = rng.choice([None, None, None, Private(-1 - step), Share(i)])
        match rng.choice("mmmmrpsooe"):
            case "m":
                randoms.append(
                    rng.choice(randoms) if randoms and rng.random() < 0.2 else builder.random()
                )
                x[i] = builder.join(x[i], randoms[-1])
                builder.label = None
                x[j] = builder.remove(x[j], randoms[-1])
            case "r":
                x = refreshed(builder, x)
            case "p" if n < 4:
                x = multiplied(builder, x, y)
            case "s":
                x = [builder.join(*pair) for pair in zip(x, y, strict=True)]
            case "o":
                x[i] = stray_operation(rng, builder, x[i], rng.choice([*randoms, y[i], y[j]]))
            case "e":
                x[i], x[j] = x[j], x[i]
        pool.append(x)
    builder.label = None
    if rng.random() < 0.25:
        return builder.circuit(public=[reduce(builder.join, pool[-1])])
    return builder.circuit(
        *([pool[-1], rng.choice(pool)] if n < 4 and rng.random() < 0.3 else pool[-1:])
    )


def random_problems(seed, count):
    rng = random.Random(seed)
    while count:
        circuit = random_gadget(rng)
        order = rng.choice([circuit.shares - 1] * 3 + [1])
        if cases(circuit) <= 4096 and len(circuit.body) ** order <= 2500:
            count -= 1
            model = {"bits": 0.2, "groups": 0.3, "operands": 0.5}
            yield circuit, order, {name: rng.random() < p for name, p in model.items()}


def verdicts(circuit, order, claims=Claim, **model):
    """Ours, and whether brute force finds the claim true."""
    oracle = BruteForce(circuit, **model)
    probe = ProbeModel.BIT if model.pop("bits", False) else ProbeModel.WORD
    for claim in claims:
        verdict = check(circuit, claim, order, probe=probe, **model)
        yield verdict, oracle.smallest_attack(claim, order)


def assert_agreement(problems):
    outcomes = Counter()
    for circuit, order, model in problems:
        for verdict, attack in verdicts(circuit, order, **model):
            assert verdict.outcome is (Outcome.PROVED if attack is None else Outcome.REFUTED)
            assert attack is None or len(verdict.witness.probes) == attack
            outcomes[verdict.outcome] += 1
    return outcomes


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(s, marks=pytest.mark.slow) for s in range(2, 12))]
)
def test_random_gadgets(seed):
    outcomes = assert_agreement(random_problems(seed, 50))
    assert min(outcomes[Outcome.PROVED], outcomes[Outcome.REFUTED]) > 40


@pytest.mark.parametrize(
    "seed", [20, *(pytest.param(s, marks=pytest.mark.slow) for s in range(21, 25))]
)
def test_rules_and_sampling_alone_are_never_wrong(seed, monkeypatch):
    """At real widths nothing can be enumerated, and these two are all that there is."""
    monkeypatch.setattr(exact, "MAX_CASES", 0)
    outcomes = Counter()
    for circuit, order, model in random_problems(seed, 30):
        for verdict, attack in verdicts(circuit, order, **model):
            assert verdict.outcome is not (Outcome.REFUTED if attack is None else Outcome.PROVED)
            outcomes[verdict.outcome] += 1
    assert outcomes[Outcome.UNDECIDED] < outcomes.total() / 10


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_mutants_of_isw(mutation):
    mutants = list(mutation(isw(3)))[:4]
    outcomes = assert_agreement((mutant, 2, {}) for mutant in mutants)
    assert outcomes[Outcome.REFUTED] > len(mutants)
