"""The passes after the gadget graph are trusted, so their output is enumerated exactly."""

import pytest

from maskc.cli import api
from maskc.compiler.ir import nodes as ir
from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import Share
from maskc.compiler.passes import pipeline
from maskc.compiler.passes.analysis import tuning
from maskc.verify.proof.findings import Status
from tests.support.commands import save
from tests.support.probing import examine

# Parameters and result, body, the same in Python, and how many low bits of a gate hold secrets.
# The last must grow if a pass packs more into a gate: the bits above it go unmasked here.
SPECS = {
    "product": ("(x: secret u1, y: secret u1) -> secret u1", "x & (x ^ y)", lambda x, y: x & ~y, 1),
    "own bits": ("(x: secret u2) -> secret u1", "x[0] | x[1]", lambda x: int(x > 0), 2),
    "one leaf": ("(x: secret u1) -> secret u1", "multiply.pini_and<u1>(x, ~x)", lambda x: 0, 1),
    "to Boolean": ("(x: secret arith u2) -> secret u2", "x", lambda x: x, 3),
    "to additive": ("(x: secret u2) -> secret arith u2", "x", lambda x: x, 2),
    "to residue": ("(x: secret u1) -> secret mod<3>", "x as mod<3>", lambda x: x, 1),
    "lazy residues": (
        "(x: secret mod<3>, y: secret mod<3>) -> secret mod<3>",
        "(x + y) * (2 * x - y + 1)",
        lambda x, y: (x + y) * (2 * x - y + 1) % 3,
        1,
    ),
    "verdict": ("(x: secret u2) -> public u1", "reveal(x == 2)", lambda x: int(x == 2), 2),
    "low bits": ("(x: secret arith u3) -> public u2", "reveal(x as u2)", lambda x: x % 4, 2),
    "high bit": ("(x: secret u3) -> public u3", "reveal(x << 2)", lambda x: x % 2 * 4, 3),
    "key": ("(k: inout secret [u1; 2]) -> secret u1", "k[0] & k[1]", lambda a, b: a & b, 1),
    "random": (
        "(x: secret u1) -> secret u1",
        "let r = random<u1>(); refresh(x ^ r) ^ r",
        lambda x: x,
        1,
    ),
}


@pytest.fixture
def build(tmp_path):
    def built(text, order=1, leakage=api.Leakage.TRANSITION, strategy=api.Strategy.PINI):
        options = api.Options(order, api.Target.M4, strategy, leakage)
        return api.build(save(tmp_path / "s.mask", text), options)

    return built


def assert_hides(build, name, claim, **options):
    signature, body, function, bits = SPECS[name]
    built = build(
        f"use gadgets.multiply; export fn f{signature} is {claim} {{ {body} }}", **options
    )
    results, leaks = examine(built.machine, built.options.hardened, bits)
    assert built.proof.status.passes
    assert all(values[0] == function(*secrets) for secrets, values in results.items())
    assert not leaks


@pytest.mark.parametrize("name", SPECS)
@pytest.mark.parametrize(("claim", "strategy"), [("pini", "pini"), ("mimo_sni", "sni")])
def test_no_whole_label_depends_on_the_secrets(build, name, claim, strategy):
    assert_hides(build, name, claim, strategy=api.Strategy(strategy))


@pytest.mark.parametrize("name", SPECS)
def test_no_two_labels_depend_on_the_secrets(build, name):
    assert_hides(build, name, "pini", order=2)


@pytest.mark.slow
@pytest.mark.parametrize("budget", [0, 10**6], ids=["rolled", "written out"])
def test_no_two_labels_on_five_shares_depend_on_the_secrets(build, budget, monkeypatch):
    monkeypatch.setattr(tuning, "INLINED_LEAF_INSTRUCTIONS", budget)
    assert_hides(build, "one leaf", "pini", order=4)


@pytest.mark.parametrize("order", [1, 2])
def test_a_product_without_its_refresh_is_seen(build, order):
    """ISW of a secret and itself: a cross term holds two shares."""
    built = build(
        "use gadgets.multiply;"
        "export fn f(x: secret u1) -> secret u1 is ni { multiply.isw_and<u1>(x, ~x) }",
        order,
        api.Leakage.VALUE,
        api.Strategy.SNI,
    )
    assert not examine(built.machine, groups=False)[1]
    body = built.graph.exports[0].function.body
    body[:] = [
        ir.Compute(Op.COPY, s.results, s.args) if isinstance(s, ir.Apply) and s.reason else s
        for s in body
    ]
    leaky = pipeline.lower(built.graph, built.options, lambda *_: False)
    assert {len(probes) for probes in examine(leaky, groups=False)[1]} == {order}


# On 32 bits, the first shift holds the unmasked high bit of x[1] until it is cleared.
SHIFT_IN_A_GROUP = """
gadget double(x: secret u2) -> secret u2 is pini computes x << 1 {
    let r = random<u2>() & 1;
    let masked = x[1] ^ r;
    at 0 { let low = (masked << 1) ^ (x[0] << 1); }
    return [low, r << 1];
}
export fn f(x: secret u2) -> secret u2 is pini { double(x) }
"""


def test_a_group_is_not_used_if_a_shift_brings_more_bits_into_it(build):
    built = build(SHIFT_IN_A_GROUP)
    assert built.proof.status is Status.CHECKED
    assert not examine(built.machine, groups=True)[1]
    grouped = pipeline.lower(built.graph, built.options, lambda *_: True)
    assert examine(grouped, groups=True)[1] == {frozenset({Share(0)})}
