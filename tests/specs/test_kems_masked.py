"""The KEMs as generated code. MASKC_EVERY_BUILD=1 tests each on both targets at orders 0 to 3."""

import os
import random
from itertools import product

import pytest

from maskc.cli import api, execution
from maskc.cli.leakage import subject_of
from maskc.compiler.ir.types import Status
from maskc.compiler.options import Leakage
from maskc.verify.execution.runner import Fill
from maskc.verify.execution.toolchain import Toolchain
from maskc.verify.leakage.assessment import assess
from maskc.verify.leakage.batch import Plan
from tests.support.kem_checks import (
    cases_of,
    check_against_model,
    check_against_vectors,
    decapsulated,
    named,
)
from tests.support.kems import ESPADA, FLORETE, MLKEM, SABLE, SCABBARD
from tests.support.schemes import (
    build,
    compiled,
    flash_under_transition,
    flipped,
    machine_code_passes,
    options,
)

QUICK = (SABLE, 1, "m4")
SOME_BUILDS = [
    (MLKEM[0], 0, "m4"),
    (MLKEM[1], 1, "m4"),
    (MLKEM[2], 2, "c"),
    QUICK,
    (FLORETE, 3, "m4"),
    (ESPADA, 1, "c"),
]
EVERY_BUILD = product([MLKEM[1], *SCABBARD], range(4), ["c", "m4"])
BUILDS = dict.fromkeys(
    [*SOME_BUILDS, *(EVERY_BUILD if os.environ.get("MASKC_EVERY_BUILD") else ())]
)


def each(builds):
    marked = [pytest.param(*b, marks=() if b == QUICK else pytest.mark.slow) for b in builds]
    return pytest.mark.parametrize(("kem", "order", "target"), marked, ids=named)


@each(BUILDS)
def test_generated_code_agrees_with_the_model(kem, order, target):
    check_against_model(compiled(kem.spec, order, target, **kem.defines), kem, seed=order + 1)


@each(b for b in BUILDS if b[0] in SCABBARD)
def test_generated_scabbard_reproduces_its_authors_vectors(vectors, kem, order, target):
    check_against_vectors(compiled(kem.spec, order, target), cases_of(vectors, kem))


def test_decapsulation_refreshes_the_key_and_keeps_it_through_a_failure():
    runner = compiled(SABLE.spec, 1, "m4")
    pk, sk = SABLE.keygen(bytes(range(96)))
    ct, shared = SABLE.encaps(pk, bytes(32))
    (key,) = runner.call("import_key", sk).raw_results
    runner.generator.seed(0)  # Rejection sampling decides how often `fill` is called.
    done = runner.call("decaps", key, ct)
    assert done.raw["key"] != key
    for fail_at in (0, 1, done.fills // 2, done.fills - 1):
        runner.generator.seed(0)
        failed = runner.call("decaps", key, ct, fill=Fill(fail_at=fail_at))
        assert failed.status is Status.RNG and failed.results == [[0] * 32]
        assert failed["key"] == done["key"]
    assert decapsulated(runner, done.raw["key"], ct) == shared


@pytest.mark.slow
@pytest.mark.parametrize("kem", [MLKEM[1], SABLE], ids=named)
def test_the_proof_covers_the_machine_code_and_decapsulation_reveals_nothing(kem):
    built = build(kem.spec, 1, "m4", **kem.defines)
    assert not built.proof.failures
    assert machine_code_passes(built)
    revealing = {export.name for export in built.proof.exports if export.reveals}
    assert revealing == {"keygen", "encaps", "import_key"}


@pytest.mark.slow
def test_the_papers_variant_reveals_one_bit_and_gives_the_same_secrets():
    variant = api.build(SABLE.spec, options(1, REVEAL_COMPARISON=1))
    (decaps,) = (export for export in variant.proof.exports if export.name == "decaps")
    assert [reveal.type for reveal in decaps.reveals] == ["u1"]
    check_against_model(execution.runner_of(variant), SABLE)


@pytest.mark.slow
@pytest.mark.parametrize(("order", "target", "k"), [(1, "m4", 3), (2, "c", 4)])
def test_compress_is_exact_on_every_input_under_many_sharings(order, target, k):
    runner = compiled("kem.mlkem_stages", order, target, K=k)
    widths = {"message": 1, "u": 11 if k == 4 else 10, "v": 5 if k == 4 else 4}
    inputs = [x % 3329 for x in range(14 * 256)] * (3 if target == "m4" else 30)
    for start, (name, d) in product(range(0, len(inputs), 256), widths.items()):
        f = inputs[start : start + 256]
        expected = [(2 * (x << d) + 3329) // (2 * 3329) % (1 << d) for x in f]
        assert runner.call(f"compress_{name}", f).value == expected


@pytest.mark.slow
def test_a_change_in_any_word_of_the_ciphertext_rejects_it():
    runner, ct = compiled("kem.mlkem_stages", 1, "m4", K=3), random.Random(0).randbytes(1088)
    shared, rejection = bytes(range(32)), bytes(range(32, 64))
    assert bytes(runner.call("select", ct, ct, shared, rejection).value) == shared
    for bit in range(0, 8 * len(ct), 31):
        assert (
            bytes(runner.call("select", flipped(ct, bit), ct, shared, rejection).value) == rejection
        )


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["sample", "multiply", "compress_u", "select"])
def test_a_stage_leaks_only_without_its_masks(stage):
    subject, source_map = subject_of(
        build("kem.mlkem_stages", 1, "m4", K=3), stage, Toolchain.find()
    )
    for masked in (True, False):
        plan = Plan(Leakage.TRANSITION, traces=400, instructions=20_000, masked=masked)
        assert assess(subject, source_map, plan, api.Executor()).leaky != masked


@pytest.mark.slow
@pytest.mark.parametrize("kem", [MLKEM[2], FLORETE], ids=named)
def test_the_largest_fit_a_small_board_with_four_shares(kem):
    assert flash_under_transition(kem.spec, 3, **kem.defines) <= 128 * 1024
