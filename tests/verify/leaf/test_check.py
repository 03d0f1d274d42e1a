import pickle
import time
from functools import reduce

import pytest
import z3

from maskc.compiler.ir.ops import Op
from maskc.compiler.ir.types import BIT, Claim, Kind, Private, Residue, Share, Word
from maskc.verify.leaf import Outcome, ProbeModel, check
from tests.support.circuits import Builder, isw, multiplied, refreshed

U32 = Word(32)
RINGS = [
    (U32, Kind.BOOLEAN),
    (U32, Kind.ARITH),
    (Word(128), Kind.ARITH),
    (Residue(3329), Kind.ARITH),
    (Residue(549824583172097), Kind.ARITH),
]


def refuted(*args, **options):
    verdict = check(*args, **options)
    assert verdict.outcome is Outcome.REFUTED, verdict
    return verdict.witness


@pytest.mark.parametrize("ring", RINGS, ids=str)
def test_isw_is_sni_but_not_pini(ring):
    assert check(isw(4, *ring), Claim.SNI, 3).proved
    assert refuted(isw(4, *ring), Claim.PINI, 3).needs == ("a0", "b1")


@pytest.mark.slow
def test_isw_is_sni_at_order_6():
    assert check(isw(7, U32), Claim.SNI, 6).proved


@pytest.mark.parametrize("ring", RINGS, ids=str)
def test_witness_names_probes_lines_and_needs(ring):
    b = Builder(3, *ring)
    a, r = b.input("a"), b.random()
    circuit = b.circuit([b.join(b.join(a[0], r), a[1]), b.remove(a[2], r), b.constant(0)])
    witness = refuted(circuit, Claim.PROBING, 2, operands=False)
    assert [(p.name, p.at.line) for p in witness.probes] == [("z0[0]", 5), ("z0[1]", 6)]
    assert witness.needs == ("a",)
    assert refuted(circuit, Claim.NI, 2, operands=False).needs == ("a0", "a1", "a2")


@pytest.mark.parametrize(
    ("scalar", "factor", "masks"),
    [(U32, 2, False), (U32, 3, True), (Residue(3329), 2, True), (Residue(3327), 3, False)],
)
def test_only_a_unit_multiple_of_a_random_masks(scalar, factor, masks):
    b = Builder(2, scalar, Kind.ARITH)
    a = b.input("a")
    _ = a[0] + b.random() * factor + a[1]
    verdict = check(b.circuit(a), Claim.PROBING, 1, operands=False)
    assert verdict.outcome is (Outcome.PROVED if masks else Outcome.REFUTED)


@pytest.mark.parametrize(("op", "masks"), [(Op.ROTL, True), (Op.SHL, False), (Op.SHR, False)])
def test_a_shifted_random_leaves_bits_bare(op, masks):
    b = Builder(2, U32)
    a = b.input("a")
    _ = a[0] ^ b.apply(op, b.random(), 1) ^ a[1]
    verdict = check(b.circuit(a), Claim.NI, 1)
    assert verdict.outcome is (Outcome.PROVED if masks else Outcome.REFUTED)


@pytest.mark.parametrize("ring", RINGS[:4], ids=str)
@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_reveal_is_ni_given_its_result(ring, order):
    b = Builder(order + 1, *ring)
    total = reduce(b.join, refreshed(b, b.input("a")))
    assert check(b.circuit(public=[total]), Claim.NI, order).proved


@pytest.mark.parametrize("ring", RINGS[:4], ids=str)
def test_reveal_needs_its_refresh(ring):
    b = Builder(4, *ring)
    total = reduce(b.join, b.input("a"))
    assert len(refuted(b.circuit(public=[total]), Claim.NI, 3).probes) == 1


@pytest.mark.parametrize("ring", RINGS[:2], ids=str)
def test_a_product_can_be_revealed(ring):
    b = Builder(3, *ring)
    product = refreshed(b, multiplied(b, b.input("a"), b.input("b")))
    assert check(b.circuit(public=[reduce(b.join, product)]), Claim.NI, 2).proved


def test_a_share_is_not_declassified_by_returning_it():
    b = Builder(2, U32)
    a = b.input("a")
    circuit = b.circuit(public=[~a[0]])
    assert refuted(circuit, Claim.NI, 1).probes == ()
    assert refuted(circuit, Claim.PROBING, 1).needs == ("a",)


def test_mimo_sni_counts_shares_over_all_inputs():
    b = Builder(3, U32)
    x, y = b.input("x"), b.input("y")
    circuit = b.circuit(refreshed(b, [p ^ q for p, q in zip(x, y, strict=True)]))
    assert check(circuit, Claim.SNI, 2).proved
    assert len(refuted(circuit, Claim.MIMO_SNI, 2).needs) == 2


@pytest.mark.parametrize("twice", [False, True])
def test_mimo_sni_probes_each_output_in_full(twice):
    b = Builder(3, U32)
    z = refreshed(b, b.input("x"))
    circuit = b.circuit(refreshed(b, z), refreshed(b, z)) if twice else b.circuit(z, z)
    assert check(circuit, Claim.SNI, 2).proved
    assert check(circuit, Claim.MIMO_SNI, 2).proved == twice


def test_an_addition_shows_its_operands():
    b = Builder(2, Residue(3329), Kind.ARITH)
    a, r = b.input("a"), b.random()
    _ = (a[0] + r) + (a[1] - r * 2)
    assert check(b.circuit(a), Claim.NI, 1, operands=False).proved
    assert refuted(b.circuit(a), Claim.NI, 1).needs == ("a0", "a1")


@pytest.mark.parametrize(
    ("labels", "secure"),
    [((Share(0), Share(1)), True), ((Share(1), Share(0)), False), ((Private(-1),) * 2, False)],
)
def test_a_probe_sees_its_whole_group(labels, secure):
    b = Builder(2, U32)
    z, r = b.input("a"), b.random()
    for i, b.label in enumerate(labels):
        z[i] ^= r
    circuit = b.circuit(z)
    assert check(circuit, Claim.SNI, 1).proved
    assert check(circuit, Claim.SNI, 1, groups=True).proved == secure


def two_share_adder(width, optimised):
    """Algorithms 8 and 11 of "Efficient Side-Channel Protections of ARX Ciphers"."""
    b = Builder(2, Word(width))

    def guard(x, u):
        return (x >> 1) ^ (u << width - 1)

    def conjunction(x, y, mask):
        return [(x[0] & y[i]) ^ mask[i] ^ (x[1] & y[i]) for i in range(2)]

    def unmasked_conjunction(x, y):
        return [(share & y[0]) ^ (share | ~y[1]) for share in x]

    x, y = b.input("x"), b.input("y")
    m, u = guard(x[0], b.random()), x[0]
    g = [s ^ m for s in unmasked_conjunction(x, y)] if optimised else conjunction(x, y, [m, m])
    p = total = [x[i] ^ y[i] for i in range(2)]
    for k in range((width - 2).bit_length()):
        if k:
            shifted = [share << (1 << k - 1) for share in p]
            if optimised:
                p = unmasked_conjunction(p, shifted)
            else:
                p, u = conjunction(p, shifted, [guard(p[0], u)] * 2), p[0]
        g = conjunction(p, [share << (1 << k) for share in g], g)
    return b, [total[i] ^ (g[i] << 1) for i in range(2)], y


@pytest.mark.parametrize("width", [8, pytest.param(32, marks=pytest.mark.slow)])
@pytest.mark.parametrize("optimised", [False, True])
def test_two_share_adders_resist_bit_probes_only(optimised, width):
    b, z, _ = two_share_adder(width, optimised)
    circuit = b.circuit(z)
    assert check(circuit, Claim.PROBING, 1, probe=ProbeModel.BIT).proved
    assert len(refuted(circuit, Claim.PROBING, 1).probes) == 1


def test_two_share_adders_do_not_chain():
    b, z, y = two_share_adder(32, optimised=False)
    circuit = b.circuit([z[i] ^ y[i] for i in range(2)])
    (probe,) = refuted(circuit, Claim.PROBING, 1, probe=ProbeModel.BIT).probes
    assert probe.name.startswith("bit 1 of")


def test_a_reduced_width_is_not_a_proof():
    """Multiplying by an odd number is a bijection, which no rule knows."""
    b = Builder(2, U32, Kind.ARITH)
    a = b.input("a")
    _ = b.random() * (a[0] | 1) + a[0] + a[1]
    verdict = check(b.circuit(a), Claim.NI, 1, operands=False)
    assert (verdict.outcome, verdict.reduced_width) == (Outcome.UNDECIDED, 4)
    assert "holds at the reduced width 4" in str(verdict)


def test_a_leak_too_rare_to_sample_is_not_proved():
    b = Builder(2, U32)
    a, r = b.input("a"), b.random()
    _ = b.apply(Op.EQ, a[0] ^ r ^ a[1], b.random() & r & 0x7FFFFFFF, scalar=BIT)
    assert not check(b.circuit(a), Claim.NI, 1, operands=False).proved


def test_budget_and_deadline_leave_it_undecided():
    circuit = isw(4)
    steps = check(circuit, Claim.SNI, 3).steps
    assert check(pickle.loads(pickle.dumps(circuit)), Claim.SNI, 3, budget=steps).proved
    assert "budget" in check(circuit, Claim.SNI, 3, budget=steps - 1).reason
    assert "time" in check(circuit, Claim.SNI, 3, deadline=time.monotonic() - 1).reason


@pytest.mark.parametrize("width", [8, 16, 32])
def test_goubins_identity_holds(width):
    a, r, s = z3.BitVecs("a r s", width)
    solver = z3.Solver()
    solver.add(((a ^ r) - r) ^ ((a ^ s) - s) != ((a ^ r ^ s) - (r ^ s)) ^ a)
    assert solver.check() == z3.unsat
