import random
from collections import Counter
from functools import cache

import pytest

from maskc.compiler.frontend import load
from maskc.compiler.ir.circuit import trace
from maskc.compiler.options import Options
from maskc.verify.leaf import QUICK_BUDGET, Outcome, check
from maskc.verify.leaf.narrow import narrowed
from tests.support.brute_force import BruteForce, cases
from tests.support.mutants import MUTATIONS, dropped

MODULES = ["refresh", "multiply", "reveal", "convert"]


@cache
def leaves(module):
    return load(f"gadgets.{module}", Options()).checks


@pytest.mark.parametrize("groups", [False, True])
@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("module", MODULES)
def test_every_leaf_is_proved_within_the_budget_of_compile(module, order, groups):
    for gadget in leaves(module):
        circuit = trace(gadget, order + 1)
        verdict = check(circuit, gadget.claim, order, groups=groups, budget=QUICK_BUDGET)
        assert verdict.proved, f"{gadget.name}: {verdict}"


@pytest.mark.slow
@pytest.mark.parametrize("order", [4, 5])
@pytest.mark.parametrize("module", ["refresh", "multiply"])
def test_refreshes_and_products_at_high_orders(module, order):
    for gadget in leaves(module):
        # Groups are the stronger model, but they leave fewer probes to combine in a ring.
        groups = "pini_and" not in gadget.name or order == 4
        verdict = check(trace(gadget, order + 1), gadget.claim, order, groups=groups)
        assert verdict.proved, f"{gadget.name}: {verdict}"


@pytest.mark.parametrize("module", MODULES[:2] + MODULES[3:])
def test_no_random_can_be_dropped_from_a_strong_leaf(module):
    for gadget in leaves(module):
        if gadget.claim.value == "sni":
            for mutant in dropped(trace(gadget, 2)):
                assert check(mutant, gadget.claim, 1).outcome is Outcome.REFUTED, gadget.name


def small_instances(gadget):
    for shares in (2, 3):
        # A residue needs two bits to stay one.
        fitting = (narrowed(trace(gadget, shares), width) for width in (2, 1))
        usable = (c for c in fitting if cases(c) <= 4096 and c.outputs[0].port.type.modulus > 1)
        if circuit := next(usable, None):
            yield circuit


@pytest.mark.parametrize("sample", [1, pytest.param(6, marks=pytest.mark.slow)])
@pytest.mark.parametrize("module", MODULES)
def test_mutants_get_the_verdict_of_brute_force(module, sample):
    rng, outcomes = random.Random(0), Counter()
    for gadget in leaves(module):
        for circuit in small_instances(gadget):
            order = circuit.shares - 1
            for mutants in (list(mutation(circuit)) for mutation in MUTATIONS):
                for mutant in rng.sample(mutants, min(sample, len(mutants))):
                    groups = rng.random() < 0.5
                    attack = BruteForce(mutant, groups=groups).smallest_attack(gadget.claim, order)
                    outcome = check(mutant, gadget.claim, order, groups=groups).outcome
                    assert outcome is (Outcome.PROVED if attack is None else Outcome.REFUTED)
                    outcomes[outcome] += 1
    assert outcomes[Outcome.REFUTED]


@pytest.mark.slow
def test_the_folded_product_on_four_shares_by_brute_force():
    """No paper covers it, and maskVerif cannot prove it, so this is its second opinion."""
    (gadget,) = (gadget for gadget in leaves("multiply") if "pini_and" in gadget.name)
    circuit = narrowed(trace(gadget, 4), 1)
    assert BruteForce(circuit, groups=True).smallest_attack(gadget.claim, 3) is None
    assert BruteForce(next(iter(dropped(circuit)))).smallest_attack(gadget.claim, 3) is not None
