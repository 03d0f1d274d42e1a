"""The rule for permutations that draw nothing: against enumeration, and on leaky twins."""

import random
from collections import Counter
from dataclasses import replace
from itertools import product

import pytest

from maskc.cli import api, execution
from maskc.compiler.ir import linear, walk
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.options import Options, Target
from maskc.compiler.passes import pipeline
from maskc.verify.composition.checker import Checker
from maskc.verify.composition.demand import Rejection
from maskc.verify.execution.plain import PlainRunner
from maskc.verify.lowering.functions import check_lowering
from tests.support.commands import save
from tests.support.planting import Code

SPEC = """\
fn mix(a: [u32; 10]) -> [u32; 10] {
    return [rotl(a[i] ^ (if i < 9 { a[i + 1] } else { 0 }), 3 * i + 1) unroll for i in 0..10];
}
fn chi(b: [u32; 10]) -> [u32; 10] {
    return [b[i] ^ (~b[i - i % 5 + (i + 1) % 5] & b[i - i % 5 + (i + 2) % 5])
        unroll for i in 0..10];
}
export fn permute(state: secret [u32; 10]) -> secret [u32; 10] {
    var a = state;
    for round in 0..40 {
        a = chi(mix(a));
        a[0] ^= round as u32;
    }
    return a;
}
"""
M4 = Options(1, Target.M4)


def first_shares(gates, secrets, shares):
    def literal(values, element, flipped):
        return values[element] ^ flipped

    return tuple(
        shares[k] ^ (literal(shares, *gates[k][0]) & literal(secrets, *gates[k][1]))
        if k in gates
        else shares[k]
        for k in range(len(shares))
    )


def is_uniform(gates, size):
    vectors = list(product((0, 1), repeat=size))
    return all(len({first_shares(gates, x, s) for s in vectors}) == 2**size for x in vectors)


def test_the_test_for_cycles_is_enumeration():
    rng, verdicts = random.Random(0), Counter()
    for _ in range(400):
        size = rng.choice([3, 4, 5])
        gates = {
            k: tuple((e, rng.random() < 0.5) for e in rng.sample(sorted({*range(size)} - {k}), 2))
            for k in rng.sample(range(size), rng.randint(size - 1, size))
        }
        verdicts[verdict := linear.permutes_shares(gates)] += 1
        assert verdict == is_uniform(gates, size)
    assert min(verdicts[True], verdicts[False]) > 40


def views(gates, secrets, shares):
    """What each probe sees in one layer: all that has one label, with the operands of its steps."""
    others = tuple(x ^ s for x, s in zip(secrets, shares, strict=True))
    seen = {"share 0": shares, "share 1": others}
    for k, ((p, not_p), (q, not_q)) in gates.items():
        ps, qs = (shares[p] ^ not_p, others[p]), (shares[q] ^ not_q, others[q])
        for i, x in enumerate((shares[k], others[k])):
            own = x ^ ps[i] & qs[i]
            seen[k, i] = own, ps[i], qs[1 - i], own ^ ps[i] & qs[1 - i]
    return seen | {"overwritten": (shares, first_shares(gates, secrets, shares))}


def test_no_label_shows_a_secret_in_two_layers_but_an_update_in_place_does():
    chi = {k: (((k + 1) % 5, True), ((k + 2) % 5, False)) for k in range(5)}
    gates = chi | {1: chi[1][::-1]}
    assert not is_uniform(chi, 5) and is_uniform(gates, 5)
    vectors, distributions = list(product((0, 1), repeat=5)), {}
    for secrets in vectors:
        after, counts = first_shares(gates, secrets, secrets), {}
        for shares in vectors:
            layers = (
                views(gates, secrets, shares),
                views(gates, after, first_shares(gates, secrets, shares)),
            )
            for layer, seen in enumerate(layers):
                for probe, view in seen.items():
                    counts.setdefault((layer, probe), Counter())[view] += 1
        for probe, count in counts.items():
            distributions.setdefault(probe, set()).add(frozenset(count.items()))
    leaky = {probe for (_, probe), found in distributions.items() if len(found) > 1}
    assert leaky == {"overwritten"}


@pytest.fixture
def build(tmp_path):
    return api.build(save(tmp_path / "rounds.mask", SPEC), M4)


def parts(graph):
    (function,) = (f for f in walk.functions(graph) if f.uniform)
    steps = function.body[-1].body
    return function, steps, next(s.function for s in steps if s.function.name.endswith("layer"))


def test_the_rounds_draw_nothing_and_leak_nothing(build):
    assert parts(build.graph) and not build.proof.failures
    state = list(range(7, 17))
    outcome = execution.runner_of(build).call("permute", state)
    assert outcome.value == PlainRunner(build.spec.program).call("permute", state).value
    assert outcome.random_bytes == 80
    assert not Code.of(build.machine, M4).assess(instructions=4000).leaky


@pytest.mark.parametrize("changes", [{"order": 2}, {"random_cost": 0}])
def test_it_is_for_order_1_and_for_randoms_that_cost_something(tmp_path, changes):
    build = api.build(save(tmp_path / "rounds.mask", SPEC), replace(M4, **changes))
    assert not any(function.uniform for function in walk.functions(build.graph))


def without_the_refresh(function, steps, layer):
    function.body[0].function.body.clear()


def without_the_clear(function, steps, layer):
    steps[:] = [s for s in steps if not s.function.name.endswith("clear")]


def leaving_the_old_shares(function, steps, layer):
    body = layer.body[0].body
    body[:] = [s for s in body if not (isinstance(s, ir.Store) and not s.value.secret)]


def with_results_on_their_share_index(function, steps, layer):
    for s in walk.statements(layer.body):
        if isinstance(s, ir.Apply):
            s.results[0].isolated = False


def with_every_product_one_way(function, steps, layer):
    statements = list(walk.statements(layer.body))
    negated = {s.result for s in statements if isinstance(s, ir.Compute) and s.op is Op.NOT}
    for s in statements:
        if isinstance(s, ir.Apply) and s.args[2] in negated:
            s.args = s.args[0], s.args[2], s.args[1]


def with_a_step_that_loses_a_word(function, steps, layer):
    first, *_, last = (s for s in steps[0].function.body if isinstance(s, ir.Store))
    last.value = first.value


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (without_the_refresh, "a refresh and a loop"),
        (without_the_clear, "old and new shares"),
        (leaving_the_old_shares, "old and new shares"),
        (with_results_on_their_share_index, "only be stored"),
        (with_every_product_one_way, "layer is not one to one"),
        (with_a_step_that_loses_a_word, "step is not one to one"),
    ],
)
def test_a_twin_is_rejected(build, plant, message):
    graph = build.graph
    plant(*parts(graph))
    with pytest.raises(Rejection, match=message):
        Checker(2, hardened=True).export(graph.exports[0], graph.exports[0].claim)


def test_machine_ir_that_gives_a_result_the_old_label(build):
    machine = pipeline.lower(build.graph, M4, lambda *_: True)
    (layer,) = (f for f in walk.functions(machine) if f.name.endswith("layer"))
    statements = list(walk.statements(layer.body))
    old = next(s.result.label for s in statements if isinstance(s, ir.Load))
    next(s.value for s in statements if isinstance(s, ir.Store) and s.value.secret).label = old
    assert check_lowering(build.graph, machine, M4, lambda *_: True)[layer].mismatch
