import json
import random

import pytest

from maskc.compiler.ir.types import Status
from tests.support.kems import MLKEM, SABLE, SCABBARD, pack, unpack
from tests.support.schemes import compiled, flipped, interpreted

ALL = [*MLKEM, *SCABBARD]
MLKEM768 = MLKEM[1]


def named(value):
    return getattr(value, "name", None)


def decapsulated(runner, key, ct):
    return bytes(runner.call("decaps", key, ct).value)


def check_against_model(runner, kem, seed=0):
    generator = random.Random(seed)
    coins, message = generator.randbytes(kem.keygen_coins), generator.randbytes(32)
    pk, sk = kem.keygen(coins)
    ct, shared = kem.encaps(pk, message)

    generated = runner.call("keygen", coins)
    assert bytes(generated.value[0]) == pk
    assert bytes(runner.call("export_key", generated.raw_results[1]).value) == sk
    assert tuple(map(bytes, runner.call("encaps", pk, message).value)) == (ct, shared)
    assert decapsulated(runner, generated.raw_results[1], ct) == shared

    (imported,) = runner.call("import_key", sk).raw_results
    assert decapsulated(runner, imported, ct) == shared
    for bad in (flipped(ct, generator.randrange(8 * len(ct))), generator.randbytes(len(ct))):
        assert decapsulated(runner, imported, bad) == kem.decaps(sk, bad) != shared


def cases_of(vectors, kem):
    cases = json.loads((vectors / f"{kem.name}.json").read_text())["cases"]
    return [{name: bytes.fromhex(text) for name, text in case.items()} for case in cases]


def check_against_vectors(runner, cases):
    for case in cases:
        generated = runner.call("keygen", case["coins_keygen"])
        assert bytes(generated.value[0]) == case["pk"]
        assert bytes(runner.call("export_key", generated.raw_results[1]).value) == case["sk"]
        sent = runner.call("encaps", case["pk"], case["coins_encaps"]).value
        assert tuple(map(bytes, sent)) == (case["ct"], case["ss"])
        (key,) = runner.call("import_key", case["sk"]).raw_results
        assert decapsulated(runner, key, case["ct"]) == case["ss"]
        assert decapsulated(runner, key, case["ct_tampered"]) == case["ss_rejected"]


@pytest.mark.parametrize("kem", ALL, ids=named)
def test_the_spec_agrees_with_its_model(kem):
    check_against_model(interpreted(kem.spec, **kem.defines), kem)


@pytest.mark.parametrize("kem", SCABBARD, ids=named)
def test_scabbard_reproduces_its_authors_vectors(vectors, kem):
    runner, cases = interpreted(kem.spec), cases_of(vectors, kem)
    check_against_vectors(runner, cases[:1])
    stages = interpreted("kem.scabbard_stages", SCHEME=kem.name.upper())
    for case in cases:
        s = runner.call("import_key", case["sk"]).value["s"]
        assert bytes(stages.call("decrypt", s, case["ct"]).value) == case["m"]
        assert bytes(stages.call("decrypt", s, case["ct_random"]).value) == case["m_random"]
        assert kem.decrypt(case["sk"], case["ct_random"]) == case["m_random"]


def test_encapsulation_refuses_a_key_with_an_unreduced_coefficient():
    runner = interpreted("kem.mlkem", **MLKEM768.defines)
    pk, _ = MLKEM768.keygen(bytes(64))
    fields = unpack(pk[:-32], 12)
    for index, value, status in (
        (0, 3329, Status.FAIL),
        (-1, 4095, Status.FAIL),
        (5, 3328, Status.OK),
    ):
        changed = fields.copy()
        changed[index] = value
        assert runner.call("encaps", pack(changed, 12) + pk[-32:], bytes(32)).status is status


def test_import_refuses_a_key_whose_hash_is_wrong():
    runner = interpreted("kem.mlkem", **MLKEM768.defines)
    _, sk = MLKEM768.keygen(bytes(64))
    for byte in (1152, len(sk) - 33):
        assert runner.call("import_key", flipped(sk, 8 * byte)).status is Status.FAIL


@pytest.mark.parametrize("kem", SCABBARD, ids=named)
def test_scabbard_decrypts_under_any_stored_secret(kem):
    """A stored coefficient can be larger than any that the sampler gives."""
    pk, sk = kem.keygen(bytes(96))
    count = kem.rank * kem.n
    sk = pack([1 << (kem.es - 1)] * count, kem.es) + sk[count * kem.es // 8 :]
    ct = pack([1 << (kem.ep - 1)] * (count - 1) + [1], kem.ep) + bytes(kem.n * kem.ev // 8)
    s = interpreted(kem.spec).call("import_key", sk).value["s"]
    stages = interpreted("kem.scabbard_stages", SCHEME=kem.name.upper())
    assert bytes(stages.call("decrypt", s, ct).value) == kem.decrypt(sk, ct)
