"""The KEMs as plain algorithms, in the interpreter."""

import pytest

from maskc.compiler.ir.types import Status
from tests.support.kem_checks import cases_of, check_against_model, named
from tests.support.kems import MLKEM, SCABBARD, pack, unpack
from tests.support.schemes import flipped, interpreted

MLKEM768 = MLKEM[1]


@pytest.mark.parametrize("kem", [*MLKEM, *SCABBARD], ids=named)
def test_the_spec_agrees_with_its_model(kem):
    check_against_model(interpreted(kem.spec, **kem.defines), kem)


@pytest.mark.parametrize("kem", SCABBARD, ids=named)
def test_scabbard_decrypts_like_its_authors_code(vectors, kem):
    runner, cases = interpreted(kem.spec), cases_of(vectors, kem)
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
    _, sk = kem.keygen(bytes(96))
    count = kem.rank * kem.n
    sk = pack([1 << (kem.es - 1)] * count, kem.es) + sk[count * kem.es // 8 :]
    ct = pack([1 << (kem.ep - 1)] * (count - 1) + [1], kem.ep) + bytes(kem.n * kem.ev // 8)
    s = interpreted(kem.spec).call("import_key", sk).value["s"]
    stages = interpreted("kem.scabbard_stages", SCHEME=kem.name.upper())
    assert bytes(stages.call("decrypt", s, ct).value) == kem.decrypt(sk, ct)
