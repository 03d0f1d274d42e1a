"""Proofs of compiled specs."""

import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir import walk
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Word
from maskc.verify.composition import boundary
from maskc.verify.composition.checker import Checker
from maskc.verify.composition.demand import Rejection
from maskc.verify.leaf import ProbeModel
from maskc.verify.proof import effort, leaves
from maskc.verify.proof.findings import Status, Topic
from maskc.verify.proof.prover import Prover
from tests.support.commands import LEAKY_GADGET, PRODUCT, SOUND_GADGET, TAG, save

KOGGE_STONE = """
export fn add(x: secret u32, y: secret u32) -> secret u32 is CLAIM {
    var g = x & y;
    var p = x ^ y;
    for round in 0..4 {
        g ^= p & (g << (1 << round));
        p &= p << (1 << round);
    }
    g ^= p & (g << 16);
    return x ^ y ^ (g << 1);
}
"""
HARDENED = {"target": api.Target.M4, "leakage": api.Leakage.TRANSITION}


@pytest.fixture
def build(tmp_path):
    return lambda text, **options: api.build(
        save(tmp_path / "s.mask", text), api.Options(**options)
    )


def inserted(program):
    return [
        (block, s)
        for function in walk.functions(program)
        for block in walk.blocks(function.body)
        for s in block
        if isinstance(s, ir.Apply | ir.RefreshArray) and s.reason
    ]


def without_refresh(s):
    if isinstance(s, ir.Apply):
        return [ir.Compute(Op.COPY, s.results, s.args, at=s.at)]
    # To the checker, one element stands for the array.
    element = ir.Value(s.source.type, s.source.kind, shares=range(3))
    return [ir.Load(element, ir.Place(s.source)), ir.Store(ir.Place(s.target), element)]


@pytest.mark.parametrize(("claim", "count"), [("ni", 4), ("sni", 5), ("mimo_sni", 7)])
def test_kogge_stone_needs_few_refreshes(build, claim, count):
    proof = build(KOGGE_STONE.replace("CLAIM", claim), order=2, strategy=api.Strategy.SNI).proof
    assert (proof.status, len(proof.exports[0].refreshes)) == (Status.CHECKED, count)


@pytest.mark.parametrize("strategy", api.Strategy)
@pytest.mark.parametrize("spec", [KOGGE_STONE.replace("CLAIM", "mimo_sni"), TAG + PRODUCT])
def test_each_inserted_refresh_is_needed(build, spec, strategy):
    graph = build(spec, order=2, strategy=strategy).graph

    def check():
        for export in graph.exports:
            Checker(3).export(export, export.claim)
            boundary.require_masked_stored_shares(export, 3, hardened=False)
            boundary.require_fresh_results(export, 3)

    check()
    for block, refresh in inserted(graph):
        position, saved = block.index(refresh), list(block)
        block[position : position + 1] = without_refresh(refresh)
        with pytest.raises(Rejection, match=r"two shares|no SNI gadget|fresh"):
            check()
        block[:] = saved


def test_a_users_gadget_is_never_cited(build, monkeypatch):
    monkeypatch.setattr(effort, "DEFAULT_BUDGET", 1)
    (failure,) = build(SOUND_GADGET, order=2).proof.failures
    assert (failure.topic, failure.status) == (Topic.LEAF, Status.UNPROVEN)


def test_a_leaky_gadget_fails_the_exports_that_use_it(build):
    proof = build(LEAKY_GADGET + TAG).proof
    assert [export.status for export in proof.exports] == [Status.REFUTED, Status.CHECKED]


@pytest.mark.parametrize("order", [1, 2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("module", ["multiply", "convert", "refresh", "reveal"])
def test_compile_checks_the_library_up_to_four_shares(module, order):
    """There some gadgets take shortcuts that their citations do not cover."""
    built = api.build(f"gadgets.{module}", api.Options(order=order))
    proof = built.prove(Prover(built.options), built.spec.checks)
    assert {f.status for f in proof.findings if f.topic is Topic.LEAF} == {Status.CHECKED}


def test_groups_are_used_only_if_proved(build):
    grouped = SOUND_GADGET.replace("z[i] ^= r;", "at i { z[i] ^= r; }")
    careless = SOUND_GADGET.replace("z[i] ^= r;", "at j { z[i] ^= r; }")
    on_no_share = SOUND_GADGET.replace("z[i] ^= r;", "at i - 1 { z[i] ^= r; }")
    for text, expected in ((grouped, True), (careless, False), (on_no_share, True)):
        built = build(text, **HARDENED)
        (gadget,) = built.spec.checks
        assert Prover(built.options).grouped(gadget, 2) == expected
        assert built.proof.status is Status.CHECKED


def test_only_bitwise_instances_share_an_obligation():
    library = api.build("gadgets.multiply").spec.library

    def tasks(name):
        gadgets = [library.gadget("gadgets.multiply", name, (Word(w),)) for w in (8, 32)]
        return {leaves._task(leaves.Leaf(g, 3, g.claim), effort.QUICK) for g in gadgets}

    assert (len(tasks("isw_and")), len(tasks("isw_mul"))) == (1, 2)


INEXACT = """
use gadgets.adder;
use raccoon.rounding;
gadget halve(x: secret arith u8) -> secret arith u8 is sharewise computes inexact
    cites "A Paper That Proves Nothing Here"
{ return x >> 1; }
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("reveal(halve(x))", Status.UNPROVEN),
        ("reveal(share<0>(x))", Status.UNPROVEN),
        ("reveal(adder.sum_of_shares<8, 0, 1>(x))", Status.UNPROVEN),
        ("reveal(rounding.approx_shift<3329, 4, 2>(x as mod<3329>)) as u8", Status.UNPROVEN),
        ("reveal(x >> 1)", Status.TESTED),
    ],
)
def test_revealing_a_function_of_the_shares_is_unproven(build, body, expected):
    proof = build(
        f"{INEXACT} export fn f(x: secret arith u8) -> public u8 {{ return {body}; }}"
    ).proof
    assert proof.status is expected
    assert all(finding.topic is Topic.DISCLOSURE for finding in proof.failures)


@pytest.mark.parametrize(
    ("call", "expected"),
    [("sign(key, key.vk)[0]", Status.CITED), ("commit(key, key.s)[0][0] as u8", Status.UNPROVEN)],
)
def test_a_citation_covers_a_schemes_operations_and_not_their_steps(build, call, expected):
    built = build(f"""use raccoon.raccoon;
    export fn f(key: inout raccoon.Key) -> public u8 is ni {{ return raccoon.{call}; }}""")
    assert {f.status for f in built.proof.findings if f.topic is Topic.DISCLOSURE} == {expected}


MASKED_BY_ITS_OPERAND = """
gadget g(a: secret u8, b: secret u8) -> secret u8 is probing computes a {
    return [(a[0] ^ b[1]) ^ a[1], b[1]];
}
export fn f(x: secret u8, y: LABEL u8) -> secret u8 is ni { return g(x, y); }
"""


@pytest.mark.parametrize(
    ("label", "expected"), [("secret", Status.CHECKED), ("public", Status.UNPROVEN)]
)
def test_a_probing_leaf_needs_a_uniform_sharing_on_each_port(build, label, expected):
    built = build(MASKED_BY_ITS_OPERAND.replace("LABEL", label))
    assert built.prove(Prover(built.options, claim=api.Claim.PROBING)).status is expected


def test_an_export_that_rests_on_one_bit_probes_says_so(build):
    built = build(MASKED_BY_ITS_OPERAND.replace("LABEL", "secret") + PRODUCT)
    proof = built.prove(Prover(built.options, claim=api.Claim.PROBING, probe=ProbeModel.BIT))
    assert [export.findings[0].claim for export in proof.exports] == [
        "probing secure at order 1, one-bit probes",
        "probing secure at order 1",
    ]
