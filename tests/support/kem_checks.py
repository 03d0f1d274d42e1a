"""What a KEM must do, on any runner."""

import json
import random

from tests.support.schemes import flipped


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
