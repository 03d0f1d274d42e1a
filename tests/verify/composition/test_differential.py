"""The checker never accepts a claim that exact enumeration refutes."""

import random
from collections import Counter

import pytest

from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Claim
from maskc.verify.composition.checker import Checker
from maskc.verify.composition.demand import Rejection
from tests.support.enumeration import Enumeration, TooLarge
from tests.support.graphs import ISW, LINEAR, PINI, REFRESH, Graph, index

CLAIMS = (Claim.NI, Claim.SNI, Claim.PINI, Claim.MIMO_SNI)
STEPS = {"xor": 5, "isw": 3, "pini": 2, "refresh": 5, "linear": 2, "random": 1, "subset": 1}
NESTED = {"call": 2, "loop": 1}


def grow(graph, pool, rng, steps, nested):
    weights = STEPS | (NESTED if nested else {})
    for step in rng.choices(list(weights), list(weights.values()), k=steps):
        a, b = rng.choice(pool[-2:]), rng.choice(pool)
        match step:
            case "xor":
                pool.append(graph.xor(a, b))
            case "isw" | "pini":
                pool.append(graph.apply(ISW if step == "isw" else PINI, a, b))
            case "refresh":
                pool.append(graph.apply(REFRESH, b))
            case "linear" if rng.random() < 0.3:
                pool.append(graph.apply(REFRESH, graph.apply(LINEAR, b, isolated=True)))
            case "linear":
                pool.append(graph.apply(LINEAR, b))
            case "random":
                pool.append(graph.compute(Op.RANDOM))
            case "subset":
                low = graph.compute(Op.XOR, graph.share(a, 0), graph.share(b, 1), shares=range(2))
                pool.append(graph.xor(graph.apply(REFRESH, low), graph.share(a, graph.shares - 1)))
            case "call":
                pool += graph.call(random_graph(graph.shares, rng, nested=False).function, a, b)
            case "loop":
                carried = graph.var()
                graph.store(carried, a)
                with graph.loop(index(2)):
                    inner = grow(graph, [b, graph.load(carried)], rng, rng.randint(1, 2), False)
                    graph.store(carried, inner[-1])
                pool.append(graph.load(carried))
    return pool


def random_graph(shares, rng, nested=True):
    graph = Graph(shares)
    pool = [
        graph.apply(REFRESH, graph.input(isolated=True)) if rng.random() < 0.2 else graph.input()
        for _ in range(rng.randint(1, 2))
    ]
    grow(graph, pool, rng, rng.randint(1, 4 if nested else 2), nested)
    return graph.output(pool[-1], *rng.choices(pool, k=rng.randint(0, 1)))


def accepts(graph, claim, hardened):
    try:
        Checker(graph.shares, hardened).export(graph.export(), claim)
    except Rejection:
        return False
    return True


@pytest.mark.parametrize(
    ("order", "hardened", "circuits"),
    [
        (1, False, 300),
        (1, True, 200),
        (2, False, 25),
        pytest.param(1, False, 3000, marks=pytest.mark.slow),
        pytest.param(1, True, 1500, marks=pytest.mark.slow),
        pytest.param(2, False, 300, marks=pytest.mark.slow),
        pytest.param(2, True, 40, marks=pytest.mark.slow),
    ],
)
def test_agrees_with_exact_enumeration(order, hardened, circuits):
    tally = Counter()
    for seed in range(circuits):
        graph = random_graph(order + 1, random.Random(f"{circuits} {seed}"))
        try:
            exact = Enumeration(graph.function, graph.shares)
        except TooLarge:
            continue
        for claim in CLAIMS:
            accepted, true = accepts(graph, claim, hardened), exact.holds(claim, hardened)
            assert true or not accepted, f"seed {seed}: accepted a false {claim.value}"
            tally[accepted, true] += 1
    # Neither side is vacuous: many claims are false, and most true ones are found.
    assert tally[False, False] > circuits / 4
    assert tally[True, True] > tally[False, True]
