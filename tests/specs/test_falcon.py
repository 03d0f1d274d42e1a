import json
import math
import random
import statistics

import numpy as np
import pytest

from maskc.compiler.ir.source import InputError
from maskc.compiler.ir.types import Status
from maskc.verify.execution.runner import Fill
from tests.support import falcon
from tests.support.falcon import NORM_BOUND, SIGMA, SIGNATURE_BYTES, double, own_key
from tests.support.schemes import (
    build,
    compiled,
    flash_under_transition,
    flipped,
    interpreted,
    machine_code_passes,
    ram,
    revealed_types,
)

slow = pytest.mark.slow
SPEC = "falcon.falcon"
NONCE = bytes(range(40))


def accepts(logn, pk, message, signature):
    padded = signature.ljust(SIGNATURE_BYTES[logn], b"\0")
    return interpreted(SPEC, LOGN=logn).call("verify", pk, message, padded).value


def outside_keys(vectors, logn):
    keys = json.loads((vectors / "falcon_sign.json").read_text())["keys"]
    return [key for key in keys if key["n"] == 1 << logn]


def imported(runner, sk):
    outcome = runner.call("import_key", sk)
    assert outcome.status is Status.OK
    return outcome.raw_results[0]


def checked_signature(runner, key, pk, message, nonce=NONCE):
    outcome = runner.call("sign", key, nonce, message)
    signature = bytes(outcome.value)
    assert signature[1:41] == nonce
    assert falcon.squared_norm(pk, message, signature) <= NORM_BOUND[pk[0]]
    return outcome


@pytest.mark.parametrize("logn", [9, pytest.param(10, marks=slow)])
def test_verify_accepts_outside_signatures(vectors, logn):
    for key in outside_keys(vectors, logn):
        for case in key["signatures"]:
            pk, message, signature = map(bytes.fromhex, (key["pk"], case["msg"], case["sig"]))
            assert falcon.squared_norm(pk, message, signature) == case["norm2"]
            assert accepts(logn, pk, message, signature)
            assert not accepts(logn, pk, message + b"!", signature)


def test_verify_rejects_altered_bits():
    pk, _, message, signature = own_key(9).values()
    assert accepts(9, pk, message, signature)
    for bit in 0, 8, 8 * 41 + 7, 8 * 300, 8 * 665:
        assert not accepts(9, pk, message, flipped(signature, bit))
    for bit in 0, 8, 8 * 896:
        assert not accepts(9, flipped(pk, bit), message, signature)


def test_verify_rejects_other_encodings_of_the_same_values():
    pk, _, message, signature = own_key(9).values()
    s2 = falcon.decompressed(signature, 512)
    start = len(falcon.compressed(s2[: s2.index(0)]))
    assert not accepts(9, pk, message, flipped(signature, 8 * 41 + start ^ 7))

    bits = falcon.bits_of(pk[1:])
    at = next(i for i in range(0, len(bits), 14) if int(bits[i : i + 14], 2) + falcon.Q < 1 << 14)
    bits = f"{bits[:at]}{int(bits[at : at + 14], 2) + falcon.Q:014b}{bits[at + 14 :]}"
    assert not accepts(9, pk[:1] + falcon.bytes_of(bits, 896), message, signature)


@pytest.mark.parametrize("byte", [0x00, 0x01, 0xFF])
def test_verify_survives_garbage(byte):
    pk, _, message, signature = own_key(9).values()
    assert not accepts(9, pk, message, signature[:41] + bytes([byte] * 625))


def test_other_degrees_are_refused():
    with pytest.raises(InputError, match="degree 512"):
        interpreted(SPEC, LOGN=8)


def test_import_refuses_malformed_keys():
    sk = own_key(9)["sk"]
    header, forbidden = flipped(sk, 0), sk[:-1] + b"\x80"
    no_inverse, unrelated_f = sk[:1] + bytes(384) + sk[385:], flipped(sk, 8 * 1000)
    for bad in header, forbidden, no_inverse, unrelated_f:
        assert interpreted(SPEC, LOGN=9).call("import_key", bad).status is Status.FAIL


def test_fft_matches_numpy(tmp_path):
    spec = tmp_path / "transform.mask"
    spec.write_text(
        "use falcon.poly;\n"
        "export fn fft(f: public [i16; 128]) -> public [u64; 128] { return poly.fft(f); }\n"
    )
    f = np.random.default_rng(1).integers(-1000, 1000, 128)
    words = interpreted(str(spec)).call("fft", f.tolist()).value
    points = np.exp(1j * np.pi * (4 * np.arange(64) + 1) / 128)
    values = np.array([double(x) for x in words]).view(complex)
    np.testing.assert_allclose(values, np.polyval(f[::-1], points), atol=1e-8)


@pytest.fixture(scope="module")
def signer():
    runner = compiled(SPEC, 0, "c", LOGN=9)
    return runner, imported(runner, own_key(9)["sk"])


def test_signatures_are_spherical_gaussians(signer):
    """A wrong tree would still sign, but be wider or narrower along the secret basis."""
    (runner, key), (pk, sk, *_), generator = signer, own_key(9).values(), random.Random(2)
    vectors = []
    for _ in range(40):
        message = generator.randbytes(generator.randrange(200))
        signature = bytes(checked_signature(runner, key, pk, message).value)
        assert runner.call("verify", pk, message, signature).value
        vectors.append(falcon.short_vector(pk, message, signature))
    norms = [sum(x * x for x in vector) / SIGMA[9] ** 2 for vector in vectors]
    assert statistics.mean(norms) == pytest.approx(1024, abs=4.5 * math.sqrt(2048 / 40))
    assert statistics.stdev(norms) == pytest.approx(math.sqrt(2048), rel=0.5)

    bits = falcon.bits_of(sk[1:769])
    small = [(int(bits[i : i + 6], 2) + 32) % 64 - 32 for i in range(0, len(bits), 6)]
    twist = np.exp(1j * np.pi * np.arange(512) / 512)
    f, g = np.fft.fft(np.reshape(small, (2, 512)) * twist)
    s1, s2 = np.fft.fft(np.reshape(vectors, (-1, 2, 512)) * twist).transpose(1, 0, 2)
    length = abs(f) ** 2 + abs(g) ** 2
    for component in s1 * g.conj() - s2 * f.conj(), s1 * f + s2 * g:
        variances = np.mean(abs(component) ** 2, axis=0) / length / 512 / SIGMA[9] ** 2
        for quarter in np.split(variances[np.argsort(length)], 4):
            assert quarter.mean() == pytest.approx(1, abs=0.09)


@slow
@pytest.mark.parametrize(("logn", "order"), [(9, 1), (10, 0)])
def test_signing_keeps_the_key(logn, order):
    runner, (pk, sk, *_) = compiled(SPEC, order, "c", LOGN=logn), own_key(logn).values()
    key = imported(runner, sk)
    first = checked_signature(runner, key, pk, b"")
    assert (first.raw["key"] != key) == (order > 0)
    failed = runner.call("sign", first.raw["key"], NONCE, b"", fill=Fill(fail_at=first.fills // 2))
    assert failed.status is Status.RNG
    assert failed["key"] == first["key"]
    checked_signature(runner, failed.raw["key"], pk, b"again")
    assert bytes(runner.call("export_key", failed.raw["key"]).value) == sk


@slow
def test_signing_under_outside_keys(vectors):
    runner = compiled(SPEC, 1, "c", LOGN=9)
    for key in outside_keys(vectors, 9):
        pk, sk = bytes.fromhex(key["pk"]), bytes.fromhex(key["sk"])
        checked_signature(runner, imported(runner, sk), pk, b"message")


@slow
def test_hardened_signer_is_proved_and_fits():
    built = build(SPEC, 1, "m4", LOGN=9)
    assert not built.proof.failures
    assert revealed_types(built, "sign") == ["mod<12289>", "u1", "u1"]
    assert revealed_types(built, "import_key") == ["u1"]
    assert machine_code_passes(built)
    assert max(ram(built, "import_key"), ram(built, "sign")) <= 256_000
    assert flash_under_transition(SPEC, 1, LOGN=9) <= 384_000
