"""Faults are planted in the output of each pass. The chain must refuse each one that does harm."""

import random
from collections import Counter
from dataclasses import dataclass

import pytest

from maskc.cli import api
from maskc.cli.driver import chain
from maskc.compiler.options import Options, Target
from maskc.verify.proof.prover import Prover
from tests.support import faults
from tests.support.commands import save


@dataclass
class Case:
    text: str
    bounds: list
    """Of each argument: a number that it stays below, or a list of those."""
    twins: list

    def samples(self):
        rng = random.Random(5)

        def one(bound):
            return list(map(one, bound)) if isinstance(bound, list) else rng.randrange(bound)

        return [*(a for pair in self.twins for a in pair), *(one(self.bounds) for _ in range(150))]


CASES = {
    "gates": Case(
        "export fn f(a: secret u4, b: secret u4) -> secret u4 { return a & b ^ (a | b << 1) & a; }",
        [16, 16],
        [((0, 0), (15, 15)), ((5, 0), (0, 9))],
    ),
    "conversion": Case(
        "export fn f(a: secret arith u3, b: secret u3) -> secret u3 { return a + a + 1 ^ b; }",
        [8, 8],
        [((0, 0), (7, 5))],
    ),
    "residues": Case(
        "export fn f(a: secret mod<13>, b: secret mod<13>, k: public mod<13>) -> secret mod<13> {"
        " return a * b + k * a - b; }",
        [13, 13, 13],
        [((0, 0, 3), (7, 12, 3))],
    ),
    "reveals": Case(
        """
        export fn f(a: secret [u4; 3], n: public u8) -> public [u4; 3] {
            var log: [u4; 3] = [0; 3];
            for i in 0..3 {
                if n == i as u8 { fail; }
                log[i] = reveal(a[i] & a[0] >> 1);
            }
            return log;
        }""",
        [[16] * 3, 5],
        [(([0, 0, 0], 0), ([15, 15, 15], 0)), (([15, 0, 0], 1), ([15, 7, 7], 1))],
    ),
    "calls": Case(
        """
        fn mix(s: inout [u4; 12], k: u4) {
            for i in 0..12 { s[i] ^= rotl(k, 1) ^ s[(i + 1) % 12]; }
        }
        export fn f(s: inout secret [u4; 12], k: secret u4, n: public u8) {
            for round in 0..n as u32 % 3 { mix(s, k); s[0] &= s[5]; mix(s, s[1]); }
        }""",
        [[16] * 12, 16, 6],
        [(([0] * 12, 0, 1), ([15] * 12, 9, 1))],
    ),
}
BUILDS = [(1, Target.M4), (1, Target.C), (2, Target.M4), (4, Target.C)]
PER_BUILD = 54
"""Twice for each pass."""


def planted(spec, options, position, rng, kinds=faults.FAULTS):
    """The build, and a list that receives the pass and its fault."""
    names, found = [], []

    def observe(name, program):
        names.append(name)
        if position in (len(names) - 1, name):
            found.append((name, faults.plant(program, rng, kinds)))

    return api.Build(spec, options, observe), found


def verdict(build):
    inspection = chain.Inspection(Prover(build.options))
    try:
        build.machine  # noqa: B018
    except Exception:
        return "stopped in a pass"
    if chain.prove_graph(build, inspection).failures:
        return "composition"
    for link in (chain.lowering, chain.masking):
        if not all(finding.status.passes for finding in link(build, inspection)):
            return link.__name__
    return None


@pytest.mark.slow
@pytest.mark.parametrize(("order", "target"), BUILDS)
@pytest.mark.parametrize("name", CASES)
def test_each_planted_fault_is_refused_or_harmless(tmp_path, name, order, target):
    case, options, passes = CASES[name], Options(order, target), []
    path = save(tmp_path / "spec.mask", case.text)
    sound = api.build(path, options, observe=lambda name, _: passes.append(name))
    assert not sound.proof.failures and not faults.harm(sound, case.samples(), case.twins)
    rng, outcomes, harmful = random.Random(f"{name}{order}{target.value}"), Counter(), []
    for number in range(PER_BUILD):
        build, found = planted(sound.spec, options, number % len(passes), rng)
        outcome = verdict(build)
        assert found[0][1]
        if not outcome and (harm := faults.harm(build, case.samples(), case.twins)):
            harmful.append((number, *found[0], harm))
        outcomes[outcome or "harmless"] += 1
    print(dict(outcomes))
    assert not harmful


@pytest.mark.parametrize(
    ("name", "after", "fault"),
    [
        ("gates", "expand", faults.reorder_a_leaf),
        ("gates", "limbs", faults.reuse_a_draw),
        ("gates", "spans", faults.swap_a_share),
        ("gates", "simplify", faults.break_an_equality),
        ("reveals", "bounds", faults.move_a_reveal),
    ],
)
def test_the_oracle_and_the_chain_both_see_harm(tmp_path, name, after, fault):
    case, options = CASES[name], Options(1, Target.M4)
    spec = api.build(save(tmp_path / "spec.mask", case.text), options).spec
    for seed in range(20):
        build, _ = planted(spec, options, after, random.Random(seed), [fault])
        outcome = verdict(build)
        if outcome != "stopped in a pass" and faults.harm(build, case.samples(), case.twins):
            assert outcome
            return
    pytest.fail("no fault did harm")
