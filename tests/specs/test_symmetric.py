"""AES and its modes, Ascon, SHA-2 and HMAC, against pycryptodome and hashlib."""

import hashlib
import hmac
import random

import pytest
from Crypto.Cipher import AES, Ascon
from Crypto.Hash import CMAC

from maskc.compiler.frontend.sources import SHIPPED
from maskc.compiler.ir.types import Status
from tests.support.commands import maskc
from tests.support.schemes import build, compiled, flipped

LENGTHS = [0, 1, 15, 16, 17, 33, 100]
SLOW = pytest.mark.slow
AES_BUILDS = [(16, 1, "m4"), (24, 2, "c"), pytest.param(32, 3, "m4", marks=SLOW)]
BUILDS = [(1, "m4"), pytest.param(2, "c", marks=SLOW)]


def imported(runner, key):
    return runner.call("import_key", key).raw["result"]


@pytest.mark.parametrize(("size", "order", "target"), AES_BUILDS)
def test_aes_and_its_modes(size, order, target):
    runner, rng = compiled("aes.aes", order, target, KEY_BYTES=size), random.Random(size)
    secret, block = rng.randbytes(size), rng.randbytes(16)
    key, ecb = imported(runner, secret), AES.new(secret, AES.MODE_ECB)
    assert bytes(runner.call("encrypt", key, block).value) == ecb.encrypt(block)
    assert bytes(runner.call("decrypt", key, block).value) == ecb.decrypt(block)
    for length in LENGTHS:
        data, counter = rng.randbytes(length), rng.randbytes(length % 16).ljust(16, b"\xff")
        ctr = AES.new(secret, AES.MODE_CTR, nonce=b"", initial_value=counter)
        assert bytes(runner.call("ctr", key, counter, data)["data"]) == ctr.encrypt(data)
        assert bytes(runner.call("cmac", key, data).value) == CMAC.new(secret, data, AES).digest()


def check_aead(runner, size, nonce_size, model):
    rng = random.Random(size)
    secret = rng.randbytes(size)
    key = imported(runner, secret)
    for length in LENGTHS:
        nonce, aad, data = map(rng.randbytes, (nonce_size, rng.choice(LENGTHS), length))
        cipher = model(secret, nonce)
        cipher.update(aad)
        text, tag = cipher.encrypt_and_digest(data)
        sealed = runner.call("seal", key, nonce, aad, data)
        assert (bytes(sealed["data"]), bytes(sealed["result"])) == (text, tag)
        assert bytes(runner.call("open", key, nonce, aad, text, tag)["data"]) == data
        forged = runner.call("open", key, nonce, aad, text, flipped(tag, rng.randrange(128)))
        assert (forged.status, bytes(forged["data"])) == (Status.FAIL, text)


@pytest.mark.parametrize(("size", "order", "target"), AES_BUILDS)
def test_gcm(size, order, target):
    runner = compiled("aes.gcm", order, target, KEY_BYTES=size)
    check_aead(runner, size, 12, lambda key, nonce: AES.new(key, AES.MODE_GCM, nonce=nonce))


@pytest.mark.parametrize(("order", "target"), BUILDS)
def test_ascon(order, target):
    runner = compiled("ascon.ascon", order, target)
    check_aead(runner, 16, 16, lambda key, nonce: Ascon.new(key=key, nonce=nonce))


@pytest.mark.parametrize(("order", "target"), BUILDS)
@pytest.mark.parametrize("name", ["sha256", "sha512"])
def test_sha2_and_hmac(name, order, target):
    hashes, macs = (compiled(spec, order, target) for spec in ("hash.sha2", "hash.hmac"))
    rng, block = random.Random(1), hashlib.new(name).block_size
    for length in (0, 3, block * 7 // 8 - 1, block * 7 // 8, block, block + 1):
        data, message = rng.randbytes(length), rng.randbytes(length // 2)
        assert bytes(hashes.call(name, data).value) == hashlib.new(name, data).digest()
        assert bytes(macs.call(name, data, message).value) == hmac.digest(data, message, name)


def test_bytes_that_c_moves_as_words_pass_the_chain():
    assert not build("aes.aes", 1, "c").proof.failures


def test_the_vectors_in_the_shipped_specs():
    result = maskc("test", SHIPPED, "--target", "plain")
    assert result.status == 0 and "example_vectors" in result.out


@SLOW
@pytest.mark.parametrize(
    ("spec", "export"),
    [("aes.aes", "ctr"), ("aes.gcm", "seal"), ("ascon.ascon", "seal"), ("hash.hmac", "sha256")],
)
def test_a_stored_key_does_not_leak(spec, export):
    assert not build(spec, 1, "m4").proof.failures
    result = maskc("leak", spec, export, "--traces", 400, "-j", 1)
    assert result.status == 0 and "one stored key" in result.out
